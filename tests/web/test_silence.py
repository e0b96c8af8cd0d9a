"""HTTP connections that say nothing, or stop in the middle, are closed."""

import socket
import ssl
import time
from contextlib import suppress

import pytest

from support.needs import HOST

FORM = b"Host: 127.0.0.1\r\nContent-Type: application/json\r\nContent-Length: 10\r\n"


def connect(stack, daemon, ca=None):
    connection = socket.create_connection((HOST, daemon.settings.http.port), timeout=20)
    if ca:
        connection = ssl.create_default_context(cafile=ca).wrap_socket(connection, server_hostname=HOST)
    return stack.enter_context(connection)


def order(daemon):
    token = daemon.context.spool.token("operator-token")
    return b"POST /operator/orders HTTP/1.1\r\n" + FORM + f"Authorization: Bearer {token}\r\n\r\n".encode()


@pytest.mark.parametrize("has_tls", [False, True])
def test_a_silent_connection_and_a_stalled_request_are_closed(coordinate, stack, certificates, has_tls):
    daemon = coordinate(http={"timeout_seconds": 1} | ({"tls": certificates.server} if has_tls else {}))
    connections = [connect(stack, daemon)]
    for said in (b"", b"GET /health HTTP/1.1\r\nHo", order(daemon) + b"{"):
        connections.append(connect(stack, daemon, has_tls and certificates.ca))
        connections[-1].sendall(said)
    for connection in connections:
        with suppress(ConnectionResetError):
            assert connection.recv(100) == b""


def test_a_slow_body_is_waited_for_and_a_head_that_never_ends_is_not(coordinate, stack):
    daemon = coordinate(http={"timeout_seconds": 1})
    body, head = connect(stack, daemon), connect(stack, daemon)
    body.sendall(order(daemon))
    refused = 0
    for _ in range(10):
        time.sleep(0.25)
        body.sendall(b" ")
        try:
            head.sendall(b"G")
        except OSError:
            refused += 1
    assert body.recv(100).startswith(b"HTTP/1.1 422") and refused
