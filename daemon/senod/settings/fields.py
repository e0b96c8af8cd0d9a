"""The kinds of value that several sections of the settings share: addresses, tokens and `tls` tables."""

from ipaddress import ip_address
from pathlib import Path
from typing import Annotated, Self
from urllib.parse import SplitResult, urlsplit

from pydantic import Field, StringConstraints, model_validator

from senod.errors import SetupError
from senod_workers.topics.settings import AeTitle as AeTitle
from senod_workers.topics.settings import AnyCase as AnyCase
from senod_workers.topics.settings import Section as Section

Host = Annotated[str, StringConstraints(strip_whitespace=True, pattern=r"^[\w.:%-]+$")]
Port = Annotated[int, Field(ge=1, le=65535)]
OwnToken = Annotated[str, StringConstraints(min_length=16, pattern=r"^[!-~]+$")]
"""A secret that senod itself asks for, and so can require to be long."""


class ServerTls(Section):
    """What a listening port presents."""

    certificate: Path
    key: Path


class ReceiverTls(ServerTls):
    """What the DICOM port presents, and the authority of its senders if they must show a certificate."""

    client_ca: Path | None = None


class ClientTls(Section):
    """What senod trusts, and presents, when it calls a peer."""

    ca: Path | None = None
    certificate: Path | None = None
    key: Path | None = None
    server_name: Host | None = None

    @model_validator(mode="after")
    def _has_both_halves(self) -> Self:
        if (self.certificate is None) != (self.key is None):
            raise ValueError("give both certificate and key, or neither")
        return self


def is_loopback(host: str) -> bool:
    """Return whether a name or address means this machine only."""
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def split_url(url: str, schemes: tuple[str, ...], problem: str) -> SplitResult:
    """Return the parts of a URL, or raise `ValueError(problem)` unless it has one of the schemes and a host."""
    try:
        parts = urlsplit(url)
        if parts.scheme in schemes and parts.hostname and parts.port != 0:
            return parts
    except ValueError:  # its message could quote part of a password
        pass
    raise ValueError(problem)


def bad_setting(key: str, problem: str) -> SetupError:
    """Return the error that names a key and its problem, on one line even if the key holds a line break."""
    return SetupError(f"bad setting {repr(key)[1:-1]}: {problem}")
