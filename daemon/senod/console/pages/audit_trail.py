"""The audit trail, and its search by account, case and date."""

import math
from datetime import date, datetime, time
from typing import Annotated
from urllib.parse import urlencode

from fastapi import APIRouter, Form, Query, Response
from pydantic import BaseModel, BeforeValidator, Field

from senod.console.user_request import LAST_ID, PAGE_SIZE, Operator
from senod.ledger.access import audit

router = APIRouter()

_Day = Annotated[
    Annotated[date, Field(ge=date(1971, 1, 1), le=date(2999, 12, 31))] | None, BeforeValidator(lambda day: day or None)
]


class _AuditChoices(BaseModel):
    account: str = Field("", max_length=100)
    since: _Day = None
    until: _Day = None
    """The last day that is included."""


class _AuditForm(_AuditChoices):
    words: str = Field("", max_length=300)


class _AuditAddress(_AuditChoices):
    case: str = ""
    """A case's ID."""
    search: str = ""
    """The session's key for the words, which may name a patient and so stay out of the address."""
    before: int = Field(LAST_ID, ge=0, le=LAST_ID)


@router.post("/audit")
def search(user: Operator, form: Annotated[_AuditForm, Form()]) -> Response:
    """Take the search form, and lead to its results under an address that names no patient."""
    key = user.session.remember_search(form.words) if form.words.strip() else ""
    return user.redirect(_link(_AuditAddress(**form.model_dump(exclude={"words"}), search=key)))


@router.get("/audit")
def audit_trail(user: Operator, asked: Annotated[_AuditAddress, Query()]) -> Response:
    """List who did what, the latest first."""
    words = user.session.searches.get(asked.search, asked.case)
    has_lapsed = bool(asked.search and not words)
    wanted = audit.Filter(
        account=asked.account.strip().casefold(),
        case_words=words,
        since=datetime.combine(asked.since, time.min).timestamp() if asked.since else -math.inf,
        until=datetime.combine(asked.until, time.max).timestamp() if asked.until else math.inf,
    )
    with user.read() as db:
        rows = [] if has_lapsed else audit.latest(db, wanted, before_id=asked.before, limit=PAGE_SIZE + 1)
    first = _link(asked, before=LAST_ID)
    return user.page(
        "pages/audit_trail",
        rows=rows[:PAGE_SIZE],
        asked=asked,
        words=words,
        has_lapsed=has_lapsed,
        is_filtered=first != _link(_AuditAddress()),
        first=first if asked.before < LAST_ID else None,
        more=_link(asked, before=rows[-2].id) if len(rows) > PAGE_SIZE else None,
    )


def _link(address: _AuditAddress, **changes: int) -> str:
    return f"/audit?{urlencode(address.model_copy(update=changes).model_dump(exclude_defaults=True))}"
