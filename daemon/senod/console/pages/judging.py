"""Judge a study's marks at full resolution."""

from http import HTTPStatus

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import FileResponse

from senod.console.pages import mammograms
from senod.console.pages.mammograms import NamedMammogram
from senod.console.pages.reading_list import Followed
from senod.console.user_request import Clinician, RowId, UserRequest, find_case, find_image
from senod.console.work_list import WorkList
from senod.ledger.access import audit
from senod.ledger.database import Db
from senod.ledger.entries import ImageEntry
from senod.ledger.reading import exams, stored_mammograms, verdicts, work_lists
from senod.ledger.work import previews
from senod.site_figures import MOST_LABELS, Judgement
from senod_workers.contract import TOP_LEVEL, Message, PreviewOutcome

router = APIRouter()

_ORDER = ("R MLO", "L MLO", "R CC", "L CC")


class VerdictChange(Message):
    """A reader's whole judgement of an image, and the version that it replaces."""

    version: int
    judgement: Judgement


@router.get("/cases/{case_id}/judge")
def judge(user: Clinician, request: Request, case_id: str, listed: Followed, again: bool = False) -> Response:
    """Show the searched images one by one, with this reader's own verdicts and nobody else's.

    A list's link to an exam that a colleague has taken meanwhile leads to a question first. `again` answers it.
    """
    reader, now = user.account.name, user.context.clock()
    with user.context.ledger.transaction() as db:
        case, exam = find_case(db, case_id), exams.find(db, case_id)
        readers_at = work_lists.readers_at(db, now).get(case_id, [])
        read_by = [name for name in exam.finished_by if name != reader] if exam else []
        colleagues = {"read_by": read_by, "being_read_by": [name for name in readers_at if name != reader]}
        is_own = reader in readers_at or bool(exam and reader in exam.begun_by)
        is_asked_for = again or listed.holds_read_exams or "list" not in request.query_params
        if any(colleagues.values()) and not (is_own or is_asked_for):
            audit.record_view(db, reader, "listed_cases", now, case_id=None)
            return user.page("pages/exam_taken", case=case, listed=listed, **colleagues)
        work_lists.go_to(db, reader, case_id, now)
        named = mammograms.of_case(db, case_id)
        drawn = [
            (each, previews.ask_for(db, each.image, now))
            for each in sorted(named, key=_place_in_tabs)
            if each.judged and each.image.file
        ]
        images = [
            _for_script(db, each, preview.outcome, reader)
            for each, preview in drawn
            if preview and preview.outcome.placing
        ]
        left_out = len(stored_mammograms.of_case(db, case_id)) - len(images)
    is_awaited = any(preview is None for _, preview in drawn)
    if not is_awaited:
        _draw_next_exam(user, listed, case_id)
    user.record_view("viewed_mammograms", case_id)
    uncertain = listed.source == "uncertain"
    return user.page(
        "pages/judge",
        case=case,
        listed=listed,
        headline=mammograms.headline(named),
        start={"images": images, "uncertain": uncertain, "top_level": TOP_LEVEL, "most_labels": MOST_LABELS},
        is_awaited=is_awaited,
        left_out=left_out,
        counts_for_figures=bool(exam and exam.finished_by[:1] == [reader]),
        **colleagues,
    )


@router.get("/cases/{case_id}/images/{image_id}/levels")
def levels(user: Clinician, case_id: str, image_id: RowId) -> Response:
    """Return a mammogram's picture as 16-bit levels, and record that it was seen."""
    with user.read() as db:
        find_image(db, case_id, image_id)
        preview = previews.find(db, image_id)
    if preview is None or preview.levels_file is None:
        raise HTTPException(HTTPStatus.NOT_FOUND, "There is no picture of this image.")
    user.record_view("viewed_mammograms", case_id)
    path = user.context.spool.root / preview.levels_file
    return FileResponse(path, media_type="application/octet-stream", headers={"Content-Encoding": "gzip"})


@router.post("/cases/{case_id}/images/{image_id}/judgement")
def save(user: Clinician, case_id: str, image_id: RowId, change: VerdictChange) -> dict[str, int]:
    """Replace this reader's judgement of an image, and return its new version."""
    context, reader, now = user.context, user.account.name, user.context.clock()
    with context.ledger.transaction() as db:
        image = find_image(db, case_id, image_id)
        earlier, version = verdicts.of_reader(db, image_id, reader)
        if change.version < version and change.judgement == earlier:
            return {"version": version}  # sent again, since the answer was lost
        if change.version != version:
            raise HTTPException(HTTPStatus.CONFLICT, "You have judged this image in another tab. Reload the page.")
        _check(db, image, change.judgement, earlier)
        verdicts.save(db, image, reader, change.judgement, now, quota_bytes=context.settings.reading.quota_bytes)
        work_lists.go_to(db, reader, case_id, now)
        audit.record_view(db, reader, "judged_mammograms", now, case_id=case_id)
    return {"version": version + 1}


def _place_in_tabs(mammogram: NamedMammogram) -> int:
    """Return the sort key of a mammogram's tab. The standard views come first, each followed by its repeats."""
    view = mammogram.image.view
    return _ORDER.index(view) if view in _ORDER else len(_ORDER)


def _draw_next_exam(user: UserRequest, listed: WorkList, case_id: str) -> None:
    """Have the list's next exam drawn while this one is judged."""
    now = user.context.clock()
    with user.read() as db:
        following = listed.next_exam(db, user.account.name, user.session.searches, now, after=case_id)
    if following:
        with user.context.ledger.transaction() as db:
            previews.ask_ahead(db, following.id, now)


def _check(db: Db, image: ImageEntry, judgement: Judgement, earlier: Judgement) -> None:
    """Refuse a judgement that the image cannot have."""
    if image.state == "pending":  # the page tries again
        raise HTTPException(HTTPStatus.SERVICE_UNAVAILABLE, "This image is being analysed.")
    found = (each.judged for each in stored_mammograms.of_case(db, image.case_id) if each.image.id == image.id)
    judged = next(found, None)
    if judged is None or not image.file:
        raise HTTPException(HTTPStatus.CONFLICT, "This image was not searched, or has expired.")
    if not judgement.lies_within(judged.search.shape):
        raise HTTPException(HTTPStatus.UNPROCESSABLE_ENTITY, "A label lies outside the image.")
    is_unjudged = not all(map(judgement.verdict_on, judged.attention_marks))
    if judgement.is_fully_read and not earlier.is_fully_read and is_unjudged:
        raise HTTPException(HTTPStatus.CONFLICT, "An attention mark has no verdict yet. Reload the page to see it.")


def _for_script(db: Db, mammogram: NamedMammogram, preview: PreviewOutcome, reader: str) -> dict[str, object]:
    """Return an image as judge.js needs it. Only attention marks have a `number`."""
    image, judged = mammogram.image, mammogram.judged
    assert judged is not None
    judgement, version = verdicts.of_reader(db, image.id, reader)
    marks = [mark.model_dump(mode="json") | {"number": number} for number, mark in mammogram.numbered_marks]
    others = [mark.model_dump(mode="json") for mark in judged.search.marks if not mark.needs_attention]
    return {
        "address": f"/cases/{image.case_id}/images/{image.id}",
        "name": mammogram.name,
        "stored_shape": judged.search.shape,
        "marks": marks + others,
        "judgement": judgement.model_dump(mode="json"),
        "version": version,
    } | preview.model_dump(include={"shape", "px_per_mm", "placing"})
