"""The photographs that await review. The list shows neither a picture nor a grade."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from senod.console import readings
from senod.console.visit import LAST_ID, PAGE_SIZE, Clinician
from senod.ledger import reviews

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
