"""The exams to read for the figures and for learning, and the way from one exam of any list to the next."""

import threading
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Response

from senod.console.user_request import Anyone, Clinician
from senod.console.work_list import SAMPLE_ON_OFFER, UNCERTAIN_ON_OFFER, WorkList
from senod.ledger.reading import exams, verdicts, work_lists
from senod.ledger.work import previews

router = APIRouter()

_handing = threading.Lock()
"""Readers who ask at the same moment are handed their exams one after the other."""


def _list_to_follow(user: Anyone, asked: Annotated[WorkList, Depends()]) -> WorkList:
    return asked if asked.source else user.session.last_list


Followed = Annotated[WorkList, Depends(_list_to_follow)]
"""The list that the address names, or else the one that the session saw last."""


@router.get("/reading")
def reading_list(user: Clinician) -> Response:
    """List the unread exams of the random sample, and apart from them those with the most uncertain marks."""
    reader, now = user.account.name, user.context.clock()
    with user.context.ledger.transaction() as db:
        work_lists.fill_sample(db, reader, now, size=SAMPLE_ON_OFFER)
        sample = work_lists.unread_sample(db, reader, now, limit=SAMPLE_ON_OFFER)
        uncertain = work_lists.most_uncertain(db, reader, now, limit=UNCERTAIN_ON_OFFER)
        listed_exams = {case.id: exams.find(db, case.id) for case in (*sample, *uncertain)}
        kept_images, kept_bytes = verdicts.kept(db)
        for case in (*sample[:1], *uncertain[:1]):
            previews.ask_ahead(db, case.id, now)
    user.session.last_list = WorkList("sample")
    user.record_view("listed_cases", None)
    return user.page(
        "pages/reading_list",
        sample=sample,
        uncertain=uncertain,
        exams=listed_exams,
        kept_images=kept_images,
        kept_bytes=kept_bytes,
    )


@router.get("/reading/next")
def next_exam(
    user: Clinician, listed: Followed, after: str | None = None, page: Literal["judge", "mammograms"] = "judge"
) -> Response:
    """Hand the reader the list's next exam, or lead back to the list if there is none."""
    reader, searches, now = user.account.name, user.session.searches, user.context.clock()
    with _handing:
        if listed.source == "sample":
            with user.context.ledger.transaction() as db:
                work_lists.fill_sample(db, reader, now, size=SAMPLE_ON_OFFER)
        with user.read() as db:  # a long search must not hold up the receiver
            case = listed.next_exam(db, reader, searches, now, after=after)
        if case:
            with user.context.ledger.transaction() as db:
                work_lists.go_to(db, reader, case.id, now)
            return user.redirect(f"/cases/{case.id}/{page}?{listed.query}")
    if listed.case_search(searches) is None:
        return user.redirect(listed.address)
    return user.redirect(listed.address, "That is the end of the list. Below is what has been read, and what has not.")
