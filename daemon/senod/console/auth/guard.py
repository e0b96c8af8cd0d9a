"""What every request to the console passes before its body is read. A path that is not listed needs a session."""

import re
from http import HTTPStatus
from urllib.parse import parse_qsl, urlencode

from fastapi import HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse, RedirectResponse
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from senod.console.auth.sessions import Session, Sessions, cookie_name
from senod.console.error_pages import error_response, page_of_form, wants_page
from senod.console.rendering import STATIC
from senod.console.upload import MOST_FILE_MB, MOST_FILES
from senod.context import Context
from senod.ledger.access import audit

_MOST_BYTES = {"/login": 16_000, "/upload": (MOST_FILES * MOST_FILE_MB + 1) * 10**6}
_MOST_OTHER_BYTES = 100_000

_PLAIN = re.compile(r"[\w.-]+", re.ASCII)
"""The values of an address that are carried through the login form."""

_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def to_login(request: Request) -> Response:
    """Answer a request without a session: send a script a 401, and a browser to the login form.

    That leads back to the page that was asked for, or to the one whose form was sent.
    """
    if not wants_page(request):
        return JSONResponse({"detail": "Your session has ended. Log in again."}, HTTPStatus.UNAUTHORIZED)
    page = f"{request.url.path}?{request.url.query}" if request.method == "GET" else page_of_form(request) or "/"
    path, _, query = page.partition("?")
    query = urlencode({name: value for name, value in parse_qsl(query) if _PLAIN.fullmatch(value)})
    back = path + (f"?{query}" if query else "")
    return RedirectResponse("/login" if back == "/" else f"/login?{urlencode({'next': back})}", HTTPStatus.SEE_OTHER)


def guarded(app: ASGIApp, context: Context, sessions: Sessions) -> ASGIApp:
    """Wrap the application so that each request is checked first, and each response gets the security headers."""

    async def guard(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
                if scope["path"].startswith(f"{STATIC}/") and message["status"] == HTTPStatus.OK:
                    MutableHeaders(scope=message)["Cache-Control"] = "max-age=86400, immutable"
            await send(message)

        request = Request(scope)
        session = sessions.find(request.cookies.get(cookie_name(context, "session"), ""), context.clock())
        if session and cookie_name(context, "logout") in request.cookies:
            await run_in_threadpool(log_out, context, sessions, session)
            session = None
        request.state.session = session
        await (_refusal(request, context) or app)(scope, receive, send_with_headers)

    return guard


def log_out(context: Context, sessions: Sessions, session: Session) -> None:
    """End a session at its user's wish.

    A page's Log out button only sets the `logout` cookie, so that it holds even while the daemon cannot be reached.
    """
    if sessions.end(session):
        with context.ledger.transaction() as db:
            audit.record(db, session.account_name, "logged_out", context.clock())


def _refusal(request: Request, context: Context) -> Response | None:
    path = request.scope["path"]
    if request.state.session is None and path != "/login" and not path.startswith("/static/"):
        return to_login(request)
    if "Transfer-Encoding" in request.headers:
        words = "The request must state its length."
        return error_response(request, context, HTTPException(HTTPStatus.LENGTH_REQUIRED, words))
    limit = _MOST_BYTES.get(path, _MOST_OTHER_BYTES)
    if int(request.headers.get("Content-Length", 0)) > limit:
        words = f"Nothing was kept: senod takes up to {limit / 10**6:g} MB at a time here."
        return error_response(request, context, HTTPException(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, words))
    return None
