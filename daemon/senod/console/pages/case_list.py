"""Find a case."""

from typing import Annotated, Literal
from urllib.parse import urlencode

from fastapi import APIRouter, Form, Query, Response

from senod.console.user_request import LAST_ID, PAGE_SIZE, Anyone
from senod.ledger import patients
from senod.operations.status import case_summary

router = APIRouter()

State = Literal["all", "attention", "progress", "review", "signed", "withdrawn"]
Content = Literal["all", "mammograms", "photographs"]

_STATES = {
    "all": ("Any state", "1"),
    "attention": ("Failed or undelivered", "expired_at IS NULL AND hold IN ('undelivered', 'conflict', 'failed')"),
    "progress": ("In progress", "expired_at IS NULL AND hold = 'in_progress'"),
    "review": ("Awaiting review", "awaits_review = 1"),
    "signed": ("Signed", "EXISTS (SELECT 1 FROM reviews WHERE case_id = cases.id)"),
    "withdrawn": ("Withdrawn", "state = 'withdrawn'"),
}
_CONTENTS = {
    "all": ("Any images", "1"),
    "mammograms": ("Mammograms", "has_mammograms"),
    "photographs": ("Photographs", "has_photographs"),
}


@router.post("/cases")
def search(
    visit: Anyone,
    words: Annotated[str, Form(max_length=300)] = "",
    state: Annotated[State, Form()] = "all",
    content: Annotated[Content, Form()] = "all",
) -> Response:
    key = visit.session.remember(words) if words.strip() else ""
    return visit.go(f"/cases?{urlencode({'search': key, 'state': state, 'content': content})}")


@router.get("/cases")
def case_list(
    visit: Anyone,
    search: str = "",
    state: State = "all",
    content: Content = "all",
    before: Annotated[int, Query(ge=0, le=LAST_ID)] = LAST_ID,
) -> Response:
    words = visit.session.searches.get(search, "")
    matches, bounds = patients.matching(words) if words else ("1", [])
    with visit.read() as db:
        rows = db.execute(
            f"""SELECT rowid AS place, * FROM cases WHERE rowid IN (
                    SELECT rowid FROM cases WHERE {matches} AND {_STATES[state][1]} AND {_CONTENTS[content][1]}
                    AND rowid < ? ORDER BY rowid DESC LIMIT ?) ORDER BY rowid DESC""",
            (*bounds, before, PAGE_SIZE + 1),
        ).fetchall()
        cases = [(row, case_summary(db, row, visit.context.settings)) for row in rows[:PAGE_SIZE]]
    visit.record_view("listed_cases", None)
    first = f"/cases?{urlencode({'search': search, 'state': state, 'content': content})}"
    return visit.page(
        "case_list",
        cases=cases,
        words=words,
        choices={"state": (_STATES, state), "content": (_CONTENTS, content)},
        is_filtered=bool(words) or state != "all" or content != "all",
        first=first if before < LAST_ID else None,
        more=f"{first}&before={rows[-2]['place']}" if len(rows) > PAGE_SIZE else None,
    )
