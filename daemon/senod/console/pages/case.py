"""All that happened to one case, and the means to mend it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Literal

from fastapi import APIRouter, Response

from senod.console import photographs
from senod.console.rendering import words
from senod.console.user_request import Anyone, Operator, find_case
from senod.errors import SetupError
from senod.ledger import reviews
from senod.ledger.reviews import Signed
from senod.operations.orders import Order, carry_out
from senod.operations.status import Report, case_story
from senod.reasons import Hold

router = APIRouter()


@router.get("/cases/{case_id}")
def case_page(user: Anyone, case_id: str) -> Response:
    """Show a case's images, signed grades, results and timeline."""
    with user.read() as db:
        case = find_case(db, case_id)
        story, signatures = case_story(db, case, user.context.settings), reviews.history(db, case_id)
        views = photographs.of_case(db, case_id)
    user.record_view("viewed", case_id)
    return user.page(
        "case",
        case=case,
        story=story,
        hold=Hold(story["hold"]) if story["hold"] else None,
        signatures=signatures,
        photograph=photographs.representative(views),
        timeline=sorted(_events(story, signatures), key=lambda event: event[0]),
    )


@router.post("/cases/{case_id}/{action}")
def act_on_case(user: Operator, case_id: str, action: Literal["retry", "resend"]) -> Response:
    """Carry out an operator's action on the case, and say what came of it."""
    with user.read() as db:
        page = f"/cases/{find_case(db, case_id)['id']}"
    context, order = user.context, Order(action=action, case_id=case_id)
    try:
        answer = carry_out(order, context.ledger, context.settings, context.clock(), user.account.name)
    except SetupError as error:
        return user.redirect(page, f"Nothing was done: {error}.", tone="bad")
    return user.redirect(page, f"{words(answer)}.")


def _events(story: Report, signatures: Sequence[Signed]) -> Iterator[tuple[str, str]]:
    """Yield each event's time and words. What happened within one minute is told once."""
    arrivals = [(image["received"], f"received from {story['sender']}") for image in story["images"]]
    yield from _counted(arrivals, "image")
    for signed in signatures:
        time = signed.review.signed_at.astimezone().isoformat(timespec="seconds")
        yield time, f"Version {signed.review.version} of the grade signed by {signed.review.reviewer}"
    results = {row["sop_instance_uid"]: row for row in story["deliveries"]}.values()
    yield from _counted([(row["created_at"], f"made, as revision {row['revision']}") for row in results], "result")
    delivered = [row for row in story["deliveries"] if row["delivered_at"]]
    yield from _counted([(row["delivered_at"], f"acknowledged by {row['destination']}") for row in delivered], "result")
    for action in story["actions"]:
        if action["action"] != "signed":
            yield action["time"], f"{words(action['action'])}, by {action['account'] or 'the command line'}"
    if story["expired"] and story["images"]:
        yield story["expired"], "Pixels deleted" + (", but for the signed photograph" if story["is_signed"] else "")


def _counted(events: Sequence[tuple[str, str]], noun: str) -> Iterator[tuple[str, str]]:
    last = {(time[:16], what): time for time, what in sorted(events)}
    for key, count in Counter((time[:16], what) for time, what in events).items():
        yield last[key], f"{count} {noun}{'s' * (count > 1)} {key[1]}"
