"""The visits that await review, and the signed ones that await a second opinion. No list shows a grade."""

from typing import Annotated

from fastapi import APIRouter, Form, Query, Response

from senod.console.grading import blindness, photographs
from senod.console.user_request import LAST_ID, PAGE_SIZE, Clinician, find_case
from senod.ledger.access import audit
from senod.ledger.review import blind_grades, reviews
from senod_workers.words import counted

router = APIRouter()

After = Annotated[int, Query(ge=0, le=LAST_ID)]
"""The place of the last visit on the page before."""


@router.get("/review")
def review_list(user: Clinician, after: After = 0) -> Response:
    """List the visits that await review, the longest waiting first."""
    account = user.account.name
    with user.read() as db:
        cases, total = reviews.awaited(db, after=after, limit=PAGE_SIZE + 1), reviews.count_awaited(db)
        rows = []
        for case in cases[:PAGE_SIZE]:
            views, why_not_blind = photographs.of_case(db, case.id), blindness.why_not_blind(db, account, case)
            rows.append((case, photographs.representative(views), len(views), why_not_blind))
    user.record_view("listed_cases", None)
    return user.page(
        "grading/review_list",
        rows=rows,
        total=total,
        first="/review" if after else None,
        more=f"/review?after={cases[-2].place}" if len(cases) > PAGE_SIZE else None,
    )


@router.get("/panel")
def second_opinions(user: Clinician, after: After = 0) -> Response:
    """List the signed visits whose signed photograph this account has not graded. The list shows no grade."""
    with user.read() as db:
        cases = blind_grades.not_graded_by(db, user.account.name, after=after, limit=PAGE_SIZE + 1)
        rows = []
        for case in cases[:PAGE_SIZE]:
            signed = reviews.in_force(reviews.history(db, case.id))[0]
            rows.append((case, signed, blindness.why_not_blind(db, user.account.name, case)))
    user.record_view("listed_cases", None)
    return user.page(
        "grading/second_opinions",
        rows=rows,
        first="/panel" if after else None,
        more=f"/panel?after={cases[-2].place}" if len(cases) > PAGE_SIZE else None,
    )


@router.post("/cases/{case_id}/close-review")
def close(user: Clinician, case_id: str, last_image_id: Annotated[int, Form(ge=0, le=LAST_ID)]) -> Response:
    """Take a visit off the review list, with nothing signed or sent."""
    now, days = user.context.clock(), user.context.settings.retention.days
    with user.context.ledger.transaction() as db:
        reviews.close(db, find_case(db, case_id).id, now, last_seen_image_id=last_image_id)
        audit.record(db, user.account.name, "closed_review", now, case_id=case_id)
    return user.redirect(
        "/review",
        f"Taken off the list, with nothing sent. Its unsigned photographs are kept for {counted(days, 'day')}.",
    )
