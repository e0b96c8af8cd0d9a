"""Log in and out."""

import math
import re
import secrets
import threading
from http import HTTPStatus
from typing import Annotated, Literal

import structlog
from fastapi import APIRouter, Form, Query, Request, Response
from fastapi.responses import RedirectResponse

from senod.console.auth import guard, passwords
from senod.console.auth.sessions import cookie_name
from senod.console.rendering import patient_stamp, render, span
from senod.console.user_request import Anyone
from senod.context import Context
from senod.ledger.access import accounts, audit
from senod.ledger.access.accounts import Account
from senod.ledger.queries import case_lists

log = structlog.get_logger()
router = APIRouter()

Field = Annotated[str, Form()]

_OWN_PAGE = re.compile(r"(/[\w-]+)+(\?[\w=&.-]*)?")
_hashing = threading.Semaphore(2)
"""At most two passwords are hashed at once, since each takes 19 MB."""


@router.get("/login")
def login_form(request: Request, back: Annotated[str, Query(alias="next")] = "/") -> Response:
    """Show the login form."""
    return _form(request, back)


@router.post("/login")
def log_in(request: Request, name: Field = "", password: Field = "", csrf: Field = "", back: Field = "/") -> Response:
    """Check the password, start a session, and lead back to the page that was asked for."""
    state, name = request.app.state, name.strip().casefold()[:100]
    context, address = state.context, request.client.host if request.client else ""
    if not csrf or not secrets.compare_digest(csrf.encode(), _form_token(request).encode()):
        return _form(request, back, "The form had expired. Try again.", HTTPStatus.FORBIDDEN)
    if wait := math.ceil(state.throttle.begin(name, address, context.clock())):
        response = _form(request, back, f"Too many tries. Wait {span(wait)}.", HTTPStatus.TOO_MANY_REQUESTS)
        response.headers["Retry-After"] = str(wait)
        return response
    account = _verify(context, name, password)
    if account is None:
        log.warning("login_failed", address=address)
        return _form(request, back, "The name or the password is wrong.", HTTPStatus.UNAUTHORIZED)
    state.throttle.succeed(name, address)
    response = RedirectResponse(back if _OWN_PAGE.fullmatch(back) else "/", HTTPStatus.SEE_OTHER)
    _set_cookie(response, context, "session", state.sessions.start(account, context.clock()).token)
    if (logout := cookie_name(context, "logout")) in request.cookies:
        response.delete_cookie(logout)
    return response


@router.post("/logout")
def log_out(request: Request, user: Anyone) -> Response:
    """End the session, also from a tab that an earlier session opened."""
    guard.log_out(user.context, request.app.state.sessions, user.session)
    response = RedirectResponse("/login", HTTPStatus.SEE_OTHER)
    response.delete_cookie(cookie_name(user.context, "session"))
    return response


@router.get("/session")
def session_state(request: Request, user: Anyone) -> dict[str, object]:
    """Tell an open page whether its own session is still the browser's, and how long that lasts if left idle.

    The page is current unless a patient whom it names has been withdrawn or renamed since it was made.
    """
    token, stamps = request.headers.get("X-CSRF-Token", ""), set(request.headers.get("X-Patients", "").split())
    with user.read() as db:
        cases = [case_lists.find_case(db, stamp.partition(":")[0]) for stamp in stamps]
    present_stamps = {patient_stamp(case.id, case.patient_name, case.state) for case in cases if case}
    return {
        "is_same": secrets.compare_digest(token.encode(), user.session.csrf.encode()),
        "is_current": stamps == present_stamps,
        "seconds_left": request.app.state.sessions.seconds_left(user.session, user.context.clock()),
    }


def _verify(context: Context, name: str, password: str) -> Account | None:
    """Return the account if the password is right. An unknown name is never recorded: it may be a password."""
    with context.ledger.transaction() as db:
        account = accounts.find(db, name)
    with _hashing:
        is_right = passwords.is_right(password, account.password_hash if account else None)
    if account:
        with context.ledger.transaction() as db:
            audit.record(db, account.name, "logged_in" if is_right else "login_failed", context.clock())
    return account if is_right else None


def _form_token(request: Request) -> str:
    return request.cookies.get(cookie_name(request.app.state.context, "login"), "")


def _form(request: Request, back: str, problem: str | None = None, status: int = HTTPStatus.OK) -> Response:
    context, token = request.app.state.context, _form_token(request) or secrets.token_urlsafe(32)
    with context.ledger.transaction() as db:
        has_accounts = bool(accounts.every(db))
    notice = ("bad", problem) if problem else None
    response = render("login", status, csrf=token, back=back, notice=notice, has_accounts=has_accounts)
    _set_cookie(response, context, "login", token)
    return response


def _set_cookie(response: Response, context: Context, purpose: Literal["login", "session"], value: str) -> None:
    is_tls = context.settings.http.tls is not None
    response.set_cookie(cookie_name(context, purpose), value, httponly=True, samesite="lax", secure=is_tls)
