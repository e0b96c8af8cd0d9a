"""All that happened to one case."""

from collections import Counter
from collections.abc import Iterator, Sequence

from fastapi import APIRouter, Response

from senod.console.grading import photographs
from senod.console.rendering import action_name, field_name
from senod.console.user_request import Anyone, find_case
from senod.ledger.results import notes
from senod.ledger.review import reviews
from senod.ledger.review.reviews import Signed
from senod.ledger.studies import retention
from senod.ledger.work import previews
from senod.operations.status import Report, case_story
from senod.reasons import Hold
from senod_workers.words import counted

router = APIRouter()


@router.get("/cases/{case_id}")
def case_page(user: Anyone, case_id: str) -> Response:
    """Show a case's images, signed grades, results and timeline."""
    with user.read() as db:
        case = find_case(db, case_id)
        story, signatures = case_story(db, case, user.context.settings), reviews.history(db, case_id)
        views = photographs.of_case(db, case_id)
    user.record_view("viewed", case_id)
    if user.is_clinician and case.has_mammograms:
        with user.context.ledger.transaction() as db:
            previews.ask_ahead(db, case_id, user.context.clock())
    return user.page(
        "pages/case",
        case=case,
        story=story,
        hold=Hold(story["hold"]) if story["hold"] else None,
        can_be_dismissed=story["hold"] in retention.NEEDS_A_PERSON,
        note_kind=notes.NOTE,
        signatures=signatures,
        automatic={view.image.id: view.automatic for view in views},
        view_numbers={view.image.id: number for number, view in enumerate(views, start=1)},
        photograph=photographs.representative(views),
        timeline=sorted(_events(story, signatures), key=lambda event: event[0]),
    )


def _events(story: Report, signatures: Sequence[Signed]) -> Iterator[tuple[str, str]]:
    """Yield each event's time and words. What happened within one minute is told once."""
    arrivals = [(image["received"], f"received from {story['sender']}") for image in story["images"]]
    yield from _counted(arrivals, "image")
    for signed in signatures:
        time = signed.review.signed_at.astimezone().isoformat(timespec="seconds")
        yield time, f"Version {signed.review.version} of the grade signed by {signed.review.reviewer}"
    results = {row["sop_instance_uid"]: row for row in story["deliveries"]}.values()
    yield from _counted([(row["created_at"], f"made, as revision {row['revision']}") for row in results], "result")
    taken = [(each["time"], row["destination"]) for row in story["deliveries"] for each in row["acknowledgements"]]
    yield from _counted([(time, f"acknowledged by {destination}") for time, destination in taken], "result")
    for change in story["corrections"]:
        yield change["time"], f"{field_name(change['field'])} corrected in {counted(change['images'], 'image')}"
    for action in story["actions"]:
        if action["action"] != "signed":
            subject = f" ({action['subject']})" if action["subject"] else ""
            who = action["account"] or "the command line"
            yield action["time"], f"{action_name(action['action'])}{subject}, by {who}"
    if story["expired"] and story["images"]:
        yield story["expired"], "Pixels deleted" + (", but for the signed photograph" if story["is_signed"] else "")


def _counted(events: Sequence[tuple[str, str]], noun: str) -> Iterator[tuple[str, str]]:
    """Yield the events with the same words and minute as one, with their number and the time of the last."""
    last = {(time[:16], what): time for time, what in sorted(events)}
    for key, number in Counter((time[:16], what) for time, what in events).items():
        yield last[key], f"{counted(number, noun)} {key[1]}"
