"""Put the console's pages together."""

from http import HTTPStatus

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import RedirectResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp

from senod.console import grading, pages, upload
from senod.console.auth import login
from senod.console.auth.guard import guarded, to_login
from senod.console.auth.sessions import Sessions
from senod.console.auth.throttle import Throttle
from senod.console.error_pages import error_response
from senod.console.rendering import STATIC
from senod.console.sent_forms import RepeatedFormError
from senod.console.user_request import current_user
from senod.context import Context


def console_app(context: Context) -> ASGIApp:
    """Return the console as an ASGI application, with every page behind the login."""
    app, sessions = FastAPI(openapi_url=None), Sessions(context.settings.console.idle_minutes * 60)
    app.state.context, app.state.sessions, app.state.throttle = context, sessions, Throttle()
    app.state.reachability = pages.Reachability(context)
    for kind in (HTTPException, RequestValidationError, ClientDisconnect, RepeatedFormError, Exception):
        app.add_exception_handler(kind, _answer_error)
    app.mount(STATIC, StaticFiles(packages=[("senod.console", "static")]))
    app.include_router(login.router)
    # Grading comes first, or `/cases/{case_id}/{action}` would take its `close-review` for an action.
    for router in (*grading.ROUTERS, *pages.ROUTERS, *upload.ROUTERS):
        app.include_router(router, dependencies=[Depends(current_user)])
    return guarded(app, context, sessions)


def _answer_error(request: Request, error: Exception) -> Response:
    if isinstance(error, RepeatedFormError):
        return RedirectResponse(error.led_to, HTTPStatus.SEE_OTHER)
    if isinstance(error, HTTPException) and error.status_code == HTTPStatus.UNAUTHORIZED:
        return to_login(request)
    return error_response(request, request.app.state.context, error)
