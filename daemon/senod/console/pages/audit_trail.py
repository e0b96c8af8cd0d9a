"""The audit trail."""

from typing import Annotated
from urllib.parse import urlencode

from fastapi import APIRouter, Query, Response

from senod.console.user_request import LAST_ID, PAGE_SIZE, Operator
from senod.ledger import audit

router = APIRouter()


@router.get("/audit")
def audit_trail(
    user: Operator, account: str = "", before: Annotated[int, Query(ge=0, le=LAST_ID)] = LAST_ID
) -> Response:
    """List who did what, the latest first."""
    with user.read() as db:
        rows = audit.latest(db, account=account, before_id=before, limit=PAGE_SIZE + 1)
    first = f"/audit?{urlencode({'account': account})}"
    return user.page(
        "audit_trail",
        rows=rows[:PAGE_SIZE],
        account=account,
        first=first if before < LAST_ID else None,
        more=f"{first}&before={rows[-2]['id']}" if len(rows) > PAGE_SIZE else None,
    )
