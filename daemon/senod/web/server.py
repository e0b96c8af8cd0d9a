"""Serve HTTP in a thread, and close connections that stay silent. uvicorn closes only those that it has answered."""

import asyncio
import socket
import ssl
import threading
from functools import partial
from typing import Any

import h11
import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.h11_impl import H11Protocol

from senod.errors import SetupError
from senod.settings.operating import Http

STOP_SECONDS = 3
"""How long a request may go on after the daemon is asked to stop."""

_USER_TIMEOUT: int | None = getattr(socket, "TCP_USER_TIMEOUT", None)


def listen(http: Http) -> socket.socket:
    """Return the listening socket, or raise `SetupError`. On Linux it drops a client that stops reading."""
    try:
        family = socket.AF_INET6 if ":" in http.host else socket.AF_INET
        listener = socket.create_server((http.host, http.port), family=family)
    except OSError as error:
        raise SetupError(f"cannot listen on http.host {http.host}, http.port {http.port}: {error.strerror}") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    if _USER_TIMEOUT is not None:
        listener.setsockopt(socket.IPPROTO_TCP, _USER_TIMEOUT, round(http.timeout_seconds * 1000))
    return listener


def serve(
    app: ASGIApp, listener: socket.socket, tls: ssl.SSLContext | None, timeout_seconds: float, stopping: threading.Event
) -> threading.Thread:
    """Start a thread that serves `app` until `stopping` is set, and return it."""

    class Protocol(_ImpatientProtocol):
        patience_seconds = timeout_seconds

    config = uvicorn.Config(
        app,
        http=Protocol,
        log_config=None,
        access_log=False,
        lifespan="off",
        ws="none",
        server_header=False,
        proxy_headers=False,
        timeout_graceful_shutdown=STOP_SECONDS,
        ssl_context_factory=(lambda _config, _default: tls) if tls else None,
    )
    server = uvicorn.Server(config)

    def run() -> None:
        with asyncio.Runner() as runner:
            if tls:  # uvicorn has no option for this
                loop: Any = runner.get_loop()
                loop.create_server = partial(loop.create_server, ssl_handshake_timeout=timeout_seconds)
            runner.run(server.serve([listener]))

    def stop_when_asked() -> None:
        stopping.wait()
        server.should_exit = True

    threading.Thread(target=stop_when_asked, daemon=True).start()
    thread = threading.Thread(target=run, name="http", daemon=True)
    thread.start()
    return thread


class _ImpatientProtocol(H11Protocol):
    """Closes a connection after waiting `patience_seconds` for a request's whole head, or for more of its body."""

    patience_seconds: float

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._waiting_since = self.loop.time()
        self._close_if_silent()

    def connection_lost(self, exc: Exception | None) -> None:
        self._next_check.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        if self.conn.their_state is not h11.IDLE:
            self._waiting_since = self.loop.time()

    def _close_if_silent(self) -> None:
        self._next_check = self.loop.call_later(self.patience_seconds / 10, self._close_if_silent)
        if self.conn.their_state not in (h11.IDLE, h11.SEND_BODY) or self.flow.read_paused:
            self._waiting_since = self.loop.time()
        elif self.loop.time() - self._waiting_since > self.patience_seconds and not self.transport.is_closing():
            self.transport.close()
