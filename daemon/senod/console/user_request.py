"""One request by someone who is logged in."""

import math
import secrets
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from http import HTTPStatus
from typing import Annotated

from fastapi import Depends, HTTPException, Path, Request
from fastapi.responses import HTMLResponse, RedirectResponse

from senod.console.auth.sessions import Session, cookie_name
from senod.console.rendering import render
from senod.console.sent_forms import SentForm, once_only
from senod.context import Context
from senod.jobs.dispatch import ROLL_CALL_SECONDS
from senod.ledger.access import accounts, audit
from senod.ledger.access.accounts import Account
from senod.ledger.access.roles import Role
from senod.ledger.database import Db, read_only
from senod.ledger.entries import CaseEntry, ImageEntry
from senod.ledger.queries import case_lists

LAST_ID = 2**63 - 1
"""The largest integer that SQLite stores."""
PAGE_SIZE = 50
"""Rows on one page of a list."""
_SILENT_SECONDS = 3 * ROLL_CALL_SECONDS
"""Workers count as silent once they have missed three roll calls."""

RowId = Annotated[int, Path(ge=0, le=LAST_ID)]
"""A part of an address that is the ID of an image, or of anything else in the ledger."""


@dataclass(frozen=True)
class UserRequest:
    """A request's account and session, with the means to read the ledger, audit and answer."""

    context: Context
    session: Session
    account: Account
    is_refresh: bool = False
    """Whether a page asks by itself, with perhaps nobody there."""
    sent_form: SentForm = field(default_factory=SentForm)
    form_key: str = field(default_factory=lambda: secrets.token_hex(8))
    """For the forms of the page that answers this request."""

    @property
    def logout_cookie(self) -> str:
        """The name of the cookie by which a page logs out."""
        return cookie_name(self.context, "logout")

    @property
    def is_clinician(self) -> bool:
        """Whether the account may see pictures, sign, upload and export."""
        return Role.CLINICIAN in self.account.roles

    @property
    def is_operator(self) -> bool:
        """Whether the account may act on cases and destinations, and read the audit trail."""
        return Role.OPERATOR in self.account.roles

    @property
    def has_workers(self) -> bool:
        """Whether a worker has been heard from lately."""
        last = max(self.context.workers_seen.copy().values(), default=-math.inf)
        return self.context.clock() - last < _SILENT_SECONDS

    @property
    def today(self) -> date:
        """The day in the daemon's time zone."""
        return datetime.fromtimestamp(self.context.clock(), UTC).astimezone().date()

    def read(self) -> AbstractContextManager[Db]:
        """Open the ledger for reading, on a connection of its own so that no page holds up the receiver."""
        return read_only(self.context.spool.ledger)

    def record(self, action: str, case_id: str | None = None) -> None:
        """Enter an action of this account in the audit trail."""
        with self.context.ledger.transaction() as db:
            audit.record(db, self.account.name, action, self.context.clock(), case_id=case_id)

    def record_view(self, action: str, *case_ids: str | None) -> None:
        """Enter in the audit trail that this account saw the cases, unless it did so a moment ago."""
        with self.context.ledger.transaction() as db:
            for case_id in case_ids:
                audit.record_view(db, self.account.name, action, self.context.clock(), case_id=case_id)

    def page(self, template: str, status: int = HTTPStatus.OK, /, **values: object) -> HTMLResponse:
        """Render a page, with the notice that the last request left for it."""
        notice = None
        if not self.is_refresh:
            notice, self.session.notice = self.session.notice, None
        return render(template, status, user=self, notice=notice, now=self.context.clock(), **values)

    def redirect(self, path: str, notice: str | None = None, *, tone: str = "good") -> RedirectResponse:
        """Send the browser to a page, which shows the notice. The tone is `good`, `warn` or `bad`.

        If the request's form is sent again, it gets this answer again and is not carried out.
        """
        self.session.notice = (tone, notice) if notice else None
        self.sent_form.led_to, self.sent_form.notice = path, self.session.notice
        return RedirectResponse(path, HTTPStatus.SEE_OTHER)


def find_case(db: Db, case_id: str) -> CaseEntry:
    """Return the case, or answer 404."""
    case = case_lists.find_case(db, case_id)
    if case is None:
        raise HTTPException(HTTPStatus.NOT_FOUND, "There is no such case.")
    return case


def find_image(db: Db, case_id: str, image_id: int) -> ImageEntry:
    """Return the case's image, or answer 404."""
    image = case_lists.find_image(db, case_id, image_id)
    if image is None:
        raise HTTPException(HTTPStatus.NOT_FOUND, "The case has no such image. It may have been withdrawn.")
    return image


def _is_logout_from_own_page(request: Request) -> bool:
    """Return whether this is a logout sent from one of the console's own pages.

    A tab of an earlier session has a stale token, yet must log out. The browser vouches for where it came from.
    """
    origin, host = request.headers.get("Origin", ""), request.headers.get("Host")
    is_own = request.headers.get("Sec-Fetch-Site") == "same-origin" or origin.partition("://")[2] == host
    return request.url.path == "/logout" and is_own


async def _check_csrf(request: Request) -> None:
    if request.method not in ("GET", "HEAD") and not _is_logout_from_own_page(request):
        given = request.headers.get("X-CSRF-Token") or (await request.form()).get("csrf")
        if not secrets.compare_digest(str(given).encode(), request.state.session.csrf.encode()):
            raise HTTPException(
                HTTPStatus.FORBIDDEN, "The page was from an earlier login, so nothing was changed. Open it again."
            )


def account_of(context: Context, session: Session) -> Account | None:
    """Return the session's account, unless it has been removed or given a new password."""
    with read_only(context.spool.ledger) as db:
        account = accounts.find(db, session.account_name)
    return account if account and account.password_hash == session.password_hash else None


def current_user(
    request: Request,
    _csrf: Annotated[None, Depends(_check_csrf)],
    sent_form: Annotated[SentForm, Depends(once_only, scope="function")],
) -> UserRequest:
    """Return who makes the request. The account is read each time, so that a change to it takes effect at once."""
    context, session, is_refresh = request.app.state.context, request.state.session, "X-Refresh" in request.headers
    account = account_of(context, session)
    if account is None:
        request.app.state.sessions.end(session)
        raise HTTPException(HTTPStatus.UNAUTHORIZED)
    if not is_refresh:
        session.used_at = context.clock()
    return UserRequest(context, session, account, is_refresh, sent_form)


Anyone = Annotated[UserRequest, Depends(current_user)]
"""The parameter of a page that every account may open. `Clinician` and `Operator` ask for that role too."""


def _only(role: Role) -> Callable[[UserRequest], UserRequest]:
    def check(user: Anyone) -> UserRequest:
        if role not in user.account.roles:
            raise HTTPException(HTTPStatus.FORBIDDEN, f"This needs an account with the role of {role}.")
        return user

    return check


Clinician = Annotated[UserRequest, Depends(_only(Role.CLINICIAN))]
Operator = Annotated[UserRequest, Depends(_only(Role.OPERATOR))]
