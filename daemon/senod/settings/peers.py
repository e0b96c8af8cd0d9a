"""What destinations, archives and modality worklists share: where a peer is, and how senod proves itself to it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, ClassVar, Self, TypeVar
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, StringConstraints, ValidationInfo, field_validator, model_validator

from senod.errors import SetupError
from senod.settings.fields import AeTitle, ClientTls, Host, Port, Section, is_loopback, split_url


def _web_address(url: str) -> str:
    parts = split_url(url.strip(), ("http", "https"), "must look like https://HOST/PATH")
    if "@" in parts.netloc:
        raise ValueError("must hold no password: use username and password")
    if not url.isprintable():
        raise ValueError("must hold no control characters")
    return url.strip()


def _is_private(url: str) -> bool:
    """Return whether nobody on the network can read what is sent to a URL."""
    parts = urlsplit(url)
    return parts.scheme == "https" or is_loopback(parts.hostname or "")


Url = Annotated[str, AfterValidator(_web_address)]
Token = Annotated[str, StringConstraints(strip_whitespace=True, pattern=r"^[!-~]+$")]


class OAuth2(Section):
    """The client credentials with which senod gets a token (RFC 6749, 4.4)."""

    token_url: Url
    client_id: str
    client_secret: str = Field(repr=False)
    scope: str | None = None


class Peer(Section):
    """A system that senod calls: at a `url`, or at a `host` and `port`."""

    section: ClassVar[str]
    """The list of the settings file in which it stands."""

    name: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=64)]
    url: Url | None = Field(None, repr=False)
    host: Host | None = Field(None, validate_default=True)
    port: Port | None = Field(None, validate_default=True)
    ae_title: AeTitle | None = None
    tls: ClientTls | None = None
    timeout_seconds: float = Field(60, gt=0, le=3600)
    username: str | None = None
    password: str | None = Field(None, repr=False)
    token: Token | None = Field(None, repr=False)
    token_file: Path | None = None
    oauth2: OAuth2 | None = None
    proxy: Url | None = None

    @property
    def is_dimse(self) -> bool:
        """Whether it is reached by DICOM associations."""
        return self.url is None

    @property
    def socket_address(self) -> tuple[str, int]:
        """The host and port of a peer that has no `url`."""
        assert self.host is not None and self.port is not None
        return self.host, self.port

    @field_validator("host", "port", "ae_title")
    @classmethod
    def _has_one_address(cls, value: object, info: ValidationInfo) -> object:
        if info.data.get("url") and value is not None:
            raise ValueError("leave it out, since there is a url")
        if not info.data.get("url") and value is None and info.field_name != "ae_title":
            raise ValueError("it is needed, unless there is a url")
        return value

    @model_validator(mode="after")
    def _fits_its_protocol(self) -> Self:
        credentials = [each for each in (self.username, self.token, self.token_file, self.oauth2) if each is not None]
        if self.is_dimse and self.ae_title is None:
            raise ValueError("ae_title is needed, unless there is a url")
        if (self.username is None) != (self.password is None):
            raise ValueError("give both username and password, or neither")
        if len(credentials) > 1:
            raise ValueError("give only one of username, token, token_file and oauth2")
        if self.url is None:
            if credentials or self.proxy:
                raise ValueError("username, token, token_file, oauth2 and proxy need a url")
        elif self.tls and urlsplit(self.url).scheme != "https":
            raise ValueError("tls needs a url that starts with https://")
        elif credentials:
            urls = [self.url, self.oauth2.token_url] if self.oauth2 else [self.url]
            if not all(map(_is_private, urls)):
                raise ValueError("credentials may cross the network only to a url that starts with https://")
        return self


SomePeer = TypeVar("SomePeer", bound=Peer)


def peer_named(name: str | None, peers: Sequence[SomePeer], kind: str) -> SomePeer:
    """Return the peer with this name, or raise `SetupError` with the names that this kind of peer has."""
    for peer in peers:
        if peer.name == name:
            return peer
    names = ", ".join(peer.name for peer in peers) or "none"
    raise SetupError(f"no {kind} has that name; the settings have {names}")
