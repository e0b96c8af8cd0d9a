"""Call a peer that has a `url`, with its credentials. No error that leaves here quotes a URL, a header or a body."""

import json
import re
import socket
import ssl
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from http import HTTPStatus
from pathlib import Path
from typing import Any
from urllib.parse import quote, quote_plus, urlencode, urlsplit

import httpx

from senod.delivery import PeerError, Setback
from senod.reasons import DeliveryFailure
from senod.settings.peers import OAuth2, Peer
from senod.tls import peer_context
from senod_workers import __version__

MOST_ANSWER_BYTES = 16 << 20
"""A page of search results is about 1 kB a match, and some servers send thousands whatever the limit."""
LONGEST_PAUSE_SECONDS = 600
"""The most that a Retry-After header is obeyed for, so that a wrong one cannot stop a day's results."""
PLAIN_IN_A_QUERY = "*,/:?@!$'()"
"""These are sent as they are, as RFC 3986 allows. Orthanc 1.10 decodes no escape in a DICOMweb query."""

_UNSENT_BYTES = 128 * 1024
"""With no more than this in the socket's buffer, the wait for an answer starts when the transfer has really ended."""
_COMMENT_CHARACTERS = 200


class WebLink:
    """The way to one HTTP peer. Several threads may use it at once."""

    def __init__(self, peer: Peer) -> None:
        """Raise `SetupError` if a certificate cannot be loaded."""
        assert peer.url is not None
        self._peer, self._url = peer, httpx.URL(peer.url)
        is_encrypted = urlsplit(peer.url).scheme == "https" or peer.oauth2
        self._tls = peer_context(peer) if is_encrypted else None
        self._token, self._token_expires_at, self._token_lock = "", 0.0, threading.Lock()
        self._busy_until = 0.0

    def connect(self) -> httpx.Client:
        """Return a client for `request`, which the caller closes. It follows no redirect and reads no variable."""
        options = [(socket.IPPROTO_TCP, socket.TCP_NOTSENT_LOWAT, _UNSENT_BYTES)]
        tls = self._tls or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        return httpx.Client(
            headers={"User-Agent": f"senod/{__version__}", "Accept-Encoding": "identity"},
            timeout=httpx.Timeout(self._peer.timeout_seconds, connect=min(10, self._peer.timeout_seconds)),
            trust_env=False,
            transport=httpx.HTTPTransport(verify=tls, socket_options=options, proxy=self._peer.proxy),
        )

    @contextmanager
    def request(self, http: httpx.Client, method: str, path: str = "", **options: Any) -> Iterator[httpx.Response]:
        """Yield the answer, with its body unread. Raise `PeerError` if none comes, or it tells of an outage.

        The `content` among the options must be able to be read twice, since an expired token is renewed at once.
        """
        if time.monotonic() < self._busy_until:
            raise PeerError(DeliveryFailure.BUSY, is_outage=True)
        url = self._url_of(path, options.pop("params", {}))
        name = self._peer.tls and self._peer.tls.server_name
        request = http.build_request(method, url, extensions={"sni_hostname": name} if name else None, **options)
        with _as_peer_errors():
            response = self._send(http, request)
            if response.status_code == HTTPStatus.UNAUTHORIZED and self._peer.oauth2:
                response.close()
                self._token_expires_at = 0
                response = self._send(http, request)
            try:
                self._raise_for_outage(response)
                yield response
            finally:
                response.close()

    def _url_of(self, path: str, params: Mapping[str, object]) -> httpx.URL:
        """Return the peer's URL with a further path, and with further parameters after its own."""
        root, _, own_query = self._url.raw_path.decode().partition("?")
        further = urlencode(params, safe=PLAIN_IN_A_QUERY, quote_via=quote)
        query = "&".join(filter(None, [own_query, further]))
        target = (root.rstrip("/") + path if path else root) + (f"?{query}" if query else "")
        return self._url.copy_with(raw_path=target.encode())

    def _send(self, http: httpx.Client, request: httpx.Request) -> httpx.Response:
        peer = self._peer
        if token := self._bearer_token(http):
            request.headers["Authorization"] = f"Bearer {token}"
        basic = (peer.username, peer.password or "") if peer.username is not None else None
        return http.send(request, auth=basic, stream=True)

    def _raise_for_outage(self, response: httpx.Response) -> None:
        if response.status_code in (HTTPStatus.UNAUTHORIZED, HTTPStatus.PROXY_AUTHENTICATION_REQUIRED):
            setback = Setback.TRANSIENT if self._peer.token_file else Setback.REFUSED  # its renewal may be late
            raise PeerError(DeliveryFailure.CREDENTIALS_REFUSED, setback, is_outage=True)
        self._raise_if_busy(response)

    def _raise_if_busy(self, response: httpx.Response) -> None:
        if response.status_code in (HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.SERVICE_UNAVAILABLE):
            with suppress(KeyError, ValueError):  # for a date, the queue's own wait serves
                self._busy_until = time.monotonic() + min(int(response.headers["Retry-After"]), LONGEST_PAUSE_SECONDS)
            raise PeerError(DeliveryFailure.BUSY, is_outage=True)

    def _bearer_token(self, http: httpx.Client) -> str | None:
        peer = self._peer
        if peer.oauth2 is None:
            return _read_token(peer.token_file) if peer.token_file else peer.token
        with self._token_lock:
            if time.monotonic() >= self._token_expires_at:
                self._renew_token(http, peer.oauth2)
            return self._token

    def _renew_token(self, http: httpx.Client, oauth2: OAuth2) -> None:
        """Get a token by client credentials. A token server that is down or busy is waited for."""
        form = {"grant_type": "client_credentials"} | ({"scope": oauth2.scope} if oauth2.scope else {})
        client = quote_plus(oauth2.client_id), quote_plus(oauth2.client_secret)  # RFC 6749, 2.3.1
        try:
            with http.stream("POST", oauth2.token_url, data=form, auth=client) as response:
                self._raise_if_busy(response)
                body = read_body(response)
        except httpx.HTTPError:
            raise PeerError(DeliveryFailure.NO_TOKEN, is_outage=True) from None
        try:
            answer = json.loads(body)
            self._token = answer["access_token"].encode("ascii").decode()
            self._token_expires_at = time.monotonic() + 0.9 * float(answer.get("expires_in") or 3600)
        except (ValueError, LookupError, TypeError, AttributeError):
            setback = Setback.TRANSIENT if response.is_server_error else Setback.REFUSED
            raise PeerError(DeliveryFailure.NO_TOKEN, setback, is_outage=True) from None


def _read_token(file: Path) -> str:
    """Return the token in a file. Another program renews it, and may be writing it just now."""
    with suppress(OSError, UnicodeError):
        if re.fullmatch(r"[!-~]+", token := file.read_text(encoding="utf-8-sig").strip()):
            return token
    raise PeerError(DeliveryFailure.NO_TOKEN, is_outage=True)


def read_body(response: httpx.Response) -> bytes:
    """Return the body of an answer, or raise `PeerError` if it is absurdly long."""
    body = bytearray()
    for chunk in response.iter_bytes():
        body += chunk
        if len(body) > MOST_ANSWER_BYTES:
            raise PeerError(DeliveryFailure.BAD_ANSWER)
    return bytes(body)


def failure(status: int, body: bytes = b"") -> PeerError:
    """Return the error for an HTTP status that is no success. The start of the body is its comment."""
    comment = " ".join(body[: 4 * _COMMENT_CHARACTERS].decode(errors="replace").split())[:_COMMENT_CHARACTERS]
    if status == HTTPStatus.INSUFFICIENT_STORAGE:
        return PeerError(DeliveryFailure.OUT_OF_RESOURCES, comment=comment)
    if status >= HTTPStatus.INTERNAL_SERVER_ERROR or status == HTTPStatus.REQUEST_TIMEOUT:
        return PeerError(DeliveryFailure.SERVER_ERROR, comment=f"{status} {comment}".strip())
    return PeerError(f"refused_{status}", Setback.REFUSED, comment)


@contextmanager
def _as_peer_errors() -> Iterator[None]:
    try:
        yield
    except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError, UnicodeError) as error:
        reason = DeliveryFailure.TLS_FAILED if _is_from_tls(error) else DeliveryFailure.UNREACHABLE
        raise PeerError(reason, is_outage=True) from None
    except httpx.TimeoutException:
        raise PeerError(DeliveryFailure.TIMED_OUT, Setback.TIMED_OUT) from None
    except httpx.HTTPError as error:  # in TLS 1.3, a refused client certificate shows only after the handshake
        is_refused = _is_from_tls(error) and "ALERT" in str(error)
        reason = DeliveryFailure.TLS_FAILED if is_refused else DeliveryFailure.ABORTED
        raise PeerError(reason, is_outage=is_refused) from None


def _is_from_tls(error: BaseException | None) -> bool:
    return error is not None and (isinstance(error, ssl.SSLError) or _is_from_tls(error.__cause__ or error.__context__))
