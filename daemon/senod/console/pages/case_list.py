"""Find a case, or make a list of cases to work down."""

from dataclasses import replace
from typing import Annotated

from fastapi import APIRouter, Depends, Form, Query, Request, Response

from senod.console.user_request import LAST_ID, PAGE_SIZE, Anyone
from senod.console.work_list import ALL_CASES, Day, WorkList, fault_in_days
from senod.ledger.reading import exams, work_lists
from senod.ledger.reading.work_lists import Content, Order, ReadBy, State
from senod.operations.status import case_summary

router = APIRouter()

_STATES: dict[State, str] = {
    "all": "Any state",
    "attention": "Failed or undelivered",
    "progress": "In progress",
    "review": "Awaiting review",
    "signed": "Signed",
    "withdrawn": "Withdrawn",
}
_CONTENTS: dict[Content, str] = {
    "all": "Any images",
    "mammograms": "Mammograms",
    "photographs": "Photographs",
    "marked": "With attention marks",
    "unmarked": "With no attention mark",
}
_READ_BY: dict[ReadBy, str] = {
    "all": "Read or unread",
    "nobody": "Unread",
    "me": "Read by me",
    "others": "Read by others only",
    "disputed": "Disputed",
}
_ORDERS: dict[Order, str] = {"newest": "Newest first", "score": "Highest score first"}


@router.post("/cases")
def search(
    user: Anyone,
    words: Annotated[str, Form(max_length=300)] = "",
    state: Annotated[State, Form()] = "all",
    content: Annotated[Content, Form()] = "all",
    read_by: Annotated[ReadBy, Form()] = "all",
    first: Annotated[Day, Form(alias="from")] = None,
    last: Annotated[Day, Form(alias="to")] = None,
    order: Annotated[Order, Form()] = "newest",
) -> Response:
    """Take the search form, and lead to its results under an address that names no patient."""
    key = user.session.remember_search(words) if words.strip() else ""
    return user.redirect(WorkList("cases", key, state, content, read_by, first, last, order).address)


@router.get("/cases")
def case_list(
    user: Anyone,
    request: Request,
    asked: Annotated[WorkList, Depends()],
    before: Annotated[int | None, Query(ge=0, le=LAST_ID)] = None,
) -> Response:
    """List the cases that match. The menu's link, which asks for nothing, gives the days and order last chosen."""
    session, reader, now = user.session, user.account.name, user.context.clock()
    listed = session.last_list = replace(asked, source="cases") if request.query_params else session.case_list
    if "order" in request.query_params:  # not so in the overview's links
        session.case_list = replace(listed, search="")
    sought = listed.case_search(session.searches)
    with user.read() as db:
        rows = work_lists.find_cases(db, sought, reader, after=before, limit=PAGE_SIZE + 1) if sought else []
        cases = [
            (row, case_summary(db, row, user.context.settings), exams.find(db, row.id)) for row in rows[:PAGE_SIZE]
        ]
        readers_at = work_lists.readers_at(db, now)
    user.record_view("listed_cases", None)
    return user.page(
        "pages/case_list",
        cases=cases,
        listed=listed,
        readers_at=readers_at,
        words=sought.words if sought else "",
        choices={"state": _STATES, "content": _CONTENTS, "read_by": _READ_BY, "order": _ORDERS},
        fault=fault_in_days(listed.first, listed.last),
        has_lapsed=sought is None,
        today=replace(listed, first=user.today, last=user.today).address,
        cleared=ALL_CASES.address if listed != ALL_CASES else None,
        first=listed.address if before is not None else None,
        more=f"{listed.address}&before={rows[-2].place}" if len(rows) > PAGE_SIZE else None,
    )
