"""TLS contexts from the settings. All speak TLS 1.2 or later, and every client checks its server."""

import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from senod.errors import SetupError
from senod.settings.fields import ClientTls, ReceiverTls, ServerTls
from senod.settings.peers import Peer


def server_context(tls: ServerTls, key: str) -> ssl.SSLContext:
    """Return the context of a listening port. `key` names the setting, for the error."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    _present(context, tls.certificate, tls.key, key)
    if isinstance(tls, ReceiverTls) and tls.client_ca:
        context.verify_mode = ssl.CERT_REQUIRED
        with _loading(key, tls.client_ca):
            context.load_verify_locations(tls.client_ca)
    return context


class SwitchableContext:
    """The context of a port whose certificate can be replaced while it listens. Open connections keep theirs."""

    def __init__(self, tls: ServerTls, key: str) -> None:
        self._key = key
        self.listening = self._current = server_context(tls, key)
        self.listening.sni_callback = self._choose  # called in every handshake, also when the client names no server

    def load(self, tls: ServerTls) -> None:
        """Present this certificate from now on, or raise `SetupError` with nothing changed."""
        self._current = server_context(tls, self._key)

    def _choose(self, connection: ssl.SSLSocket | ssl.SSLObject, _name: str | None, _context: object) -> None:
        connection.context = self._current


def client_context(tls: ClientTls, key: str) -> ssl.SSLContext:
    """Return the context for calling a server. With no `ca`, the system's authorities are trusted."""
    with _loading(key, tls.ca):
        context = ssl.create_default_context(cafile=tls.ca)
    if tls.certificate and tls.key:
        _present(context, tls.certificate, tls.key, key)
    return context


def peer_context(peer: Peer) -> ssl.SSLContext:
    """Return the context for calling a destination, an archive or a modality worklist."""
    return client_context(peer.tls or ClientTls(), f"{peer.section}.tls of {peer.name}")


def pinned_context(tls: ServerTls | None) -> ssl.SSLContext:
    """Return the context for calling the daemon from its own machine. It trusts only that certificate, by any name."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if tls is not None:
        context.check_hostname = False
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        with _loading("http.tls", tls.certificate):
            leaf = tls.certificate.read_text().partition(ssl.PEM_HEADER)[2].partition(ssl.PEM_FOOTER)[0]
            context.load_verify_locations(cadata=f"{ssl.PEM_HEADER}{leaf}{ssl.PEM_FOOTER}")
    return context


def expiry_times(file: Path, key: str) -> list[float]:
    """Return when each certificate in a PEM file expires, in seconds since the epoch."""
    from cryptography import x509  # slow to import, and `senod status` needs this module

    with _loading(key, file):
        return [each.not_valid_after_utc.timestamp() for each in x509.load_pem_x509_certificates(file.read_bytes())]


def _present(context: ssl.SSLContext, certificate: Path, private_key: Path, key: str) -> None:
    with _loading(key, certificate, private_key):
        context.load_cert_chain(certificate, private_key, password="")  # never ask on a terminal


@contextmanager
def _loading(key: str, *files: Path | None) -> Iterator[None]:
    """Turn a failure to load these files into a `SetupError` that names their setting."""
    try:
        yield
    except (OSError, ValueError) as error:
        is_content = isinstance(error, ssl.SSLError) or not isinstance(error, OSError)
        cause = "not PEM, encrypted, or not a pair" if is_content else getattr(error, "strerror", "")
        raise SetupError(f"bad setting {key}: cannot load {' and '.join(map(str, files))}: {cause}") from error
