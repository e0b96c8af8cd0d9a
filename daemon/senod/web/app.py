"""Put the HTTP routes together, each behind the token or the login that it needs."""

import secrets
from http import HTTPStatus
from typing import Annotated

from fastapi import Body, FastAPI, Request, Response
from fastapi.responses import JSONResponse
from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Receive, Scope, Send

from senod.archives import ImageRecord
from senod.console.app import console_app
from senod.context import Context
from senod.delivery import PeerError
from senod.dicomweb import receiver as stow
from senod.dimse import Expected
from senod.errors import SetupError
from senod.jobs.api import job_routes
from senod.ledger.work.jobs import StaleAttemptError
from senod.operations.archive_check import retrieve_and_discard
from senod.operations.fetch_orders import running_archive
from senod.operations.orders import AnyOrder, carry_out
from senod.storage.ballast import room_to_write
from senod.storage.spool import OPERATOR_TOKEN, is_disk_full
from senod.web.monitoring import monitoring_routes

OPEN_PATHS = ("/health", "/metrics")


def web_app(context: Context, expected: Expected) -> ASGIApp:
    """Return the application that serves every HTTP route of the daemon."""
    app = FastAPI(openapi_url=None)
    app.add_exception_handler(StaleAttemptError, lambda _request, _error: Response(status_code=HTTPStatus.CONFLICT))
    app.add_exception_handler(ClientDisconnect, lambda _request, _error: Response(status_code=HTTPStatus.BAD_REQUEST))
    app.add_exception_handler(SetupError, lambda _request, error: JSONResponse(str(error), HTTPStatus.CONFLICT))
    app.add_exception_handler(Exception, _on_error)
    app.include_router(job_routes(context))
    app.include_router(stow.stow_routes(context))
    app.include_router(monitoring_routes(context))

    @app.post("/operator/orders")
    def order(order: AnyOrder) -> str:
        with room_to_write(context.spool.root):
            return carry_out(order, context.ledger, context.settings, context.clock())

    @app.post("/operator/trial-moves")
    def try_move(archive: Annotated[str, Body()], image: ImageRecord) -> None:
        try:
            retrieve_and_discard(context, expected, running_archive(archive, context.settings), "move", image)
        except PeerError as error:
            raise SetupError(error.words("the archive")) from error

    tokens = {"jobs": context.token, "models": context.token, "operator": context.spool.token(OPERATOR_TOKEN)}
    return _guarded(app, console_app(context), tokens)


def _on_error(_request: Request, error: Exception) -> Response:
    """Answer an unexpected error with 500, or with 507 on a full disk. The server still logs the error."""
    status = HTTPStatus.INSUFFICIENT_STORAGE if is_disk_full(error) else HTTPStatus.INTERNAL_SERVER_ERROR
    return Response(status_code=status, headers={"Connection": "close"})


def _guarded(app: ASGIApp, console: ASGIApp, tokens: dict[str, str]) -> ASGIApp:
    """Wrap the application in the check of each request's token or login.

    `tokens` gives the token for the first part of a path. Any other path is the console's, and needs a login.
    The check comes before any body is read.
    """

    async def guard(scope: Scope, receive: Receive, send: Send) -> None:
        root = scope["path"].removeprefix("/").partition("/")[0]
        is_open = scope["path"] in OPEN_PATHS or root == stow.ROOT  # STOW-RS checks its senders' tokens itself
        token, given = tokens.get(root), Headers(scope=scope).get("Authorization", "")
        if is_open or (token and secrets.compare_digest(given.encode(), f"Bearer {token}".encode())):
            await app(scope, receive, send)
        elif token is None:
            await console(scope, receive, send)
        else:
            refusal = JSONResponse({"detail": "token needed"}, HTTPStatus.UNAUTHORIZED, {"WWW-Authenticate": "Bearer"})
            await refusal(scope, receive, send)

    return guard
