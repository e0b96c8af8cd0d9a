"""The photographs that await review. The list shows neither a picture nor a grade."""

from typing import Annotated

from fastapi import APIRouter, Form, Query, Response

from senod.console import readings
from senod.console.user_request import LAST_ID, PAGE_SIZE, Clinician, find_case
from senod.ledger import audit, reviews

router = APIRouter()


@router.get("/review")
def review_list(visit: Clinician, after: Annotated[int, Query(ge=0, le=LAST_ID)] = 0) -> Response:
    with visit.read() as db:
        cases, total = reviews.awaited(db, after=after, limit=PAGE_SIZE + 1), reviews.count_awaited(db)
        photographs = [readings.of_case(db, case["id"]) for case in cases[:PAGE_SIZE]]
    visit.record_view("listed_cases", None)
    return visit.page(
        "review_list",
        rows=[(case, readings.standing(own), len(own)) for case, own in zip(cases, photographs, strict=False)],
        total=total,
        first="/review" if after else None,
        more=f"/review?after={cases[-2]['place']}" if len(cases) > PAGE_SIZE else None,
    )


@router.post("/cases/{case_id}/close-review")
def close(visit: Clinician, case_id: str, last_image_id: Annotated[int, Form(ge=0, le=LAST_ID)]) -> Response:
    now, days = visit.context.clock(), visit.context.settings.retention.days
    with visit.context.ledger.transaction() as db:
        reviews.close(db, find_case(db, case_id)["id"], now, last_seen_image_id=last_image_id)
        audit.record(db, visit.account.name, "closed_review", now, case_id=case_id)
    return visit.go("/review", f"Closed, with nothing sent. Its unsigned photographs can be found for {days:g} days.")
