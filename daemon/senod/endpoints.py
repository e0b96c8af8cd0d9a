"""The sections of the settings that say who senod talks to, and how safely."""

from collections.abc import Set
from ipaddress import ip_address, ip_network
from pathlib import Path
from typing import Annotated, Self
from urllib.parse import SplitResult, urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    IPvAnyNetwork,
    StringConstraints,
    field_validator,
    model_validator,
)

from senod_workers.contract import Kind, Topic


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def _ae_title(value: str) -> str:
    title = value.strip()
    if not (1 <= len(title) <= 16 and title.isascii() and title.isprintable() and "\\" not in title):
        raise ValueError("an AE title is 1 to 16 ASCII characters, with no backslash")
    return title


def _split(url: str, schemes: tuple[str, ...], problem: str) -> SplitResult:
    try:
        parts = urlsplit(url)
        if parts.scheme in schemes and parts.hostname and parts.port != 0:
            return parts
    except ValueError:  # its message could quote part of a password
        pass
    raise ValueError(problem)


def _daemon_url(url: str) -> str:
    parts = _split(url, ("http", "https"), "must look like https://HOST:PORT")
    if parts.scheme == "http" and not is_loopback(parts.hostname or ""):
        raise ValueError("must start with https://, because it is not a loopback address")
    return url


AnyCase = BeforeValidator(lambda word: str(word).strip().lower())
AeTitle = Annotated[str, AfterValidator(_ae_title)]
DaemonUrl = Annotated[str, AfterValidator(_daemon_url)]
Host = Annotated[str, StringConstraints(strip_whitespace=True, pattern=r"^[\w.:%-]+$")]
Port = Annotated[int, Field(ge=1, le=65535)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class ServerTls(Section):
    certificate: Path
    key: Path


class ReceiverTls(ServerTls):
    client_ca: Path | None = None


class ClientTls(Section):
    ca: Path | None = None
    certificate: Path | None = None
    key: Path | None = None
    server_name: Host | None = None

    @model_validator(mode="after")
    def _has_both_halves(self) -> Self:
        if (self.certificate is None) != (self.key is None):
            raise ValueError("give both certificate and key, or neither")
        return self


class Sender(Section):
    ae_title: AeTitle | None = None
    address: IPvAnyNetwork | None = None

    @model_validator(mode="after")
    def _names_someone(self) -> Self:
        if self.ae_title is None and self.address is None:
            raise ValueError("give an ae_title, an address or both")
        return self

    def matches(self, ae_title: str, address: str) -> bool:
        peer = ip_address(address)
        peer = getattr(peer, "ipv4_mapped", None) or peer
        return self.ae_title in (None, ae_title) and (self.address is None or peer in ip_network(self.address))


class Receiver(Section):
    ae_title: AeTitle = "SENOD"
    host: Host = "127.0.0.1"
    port: Port = 11112
    quiet_seconds: float = Field(60, ge=0)
    timeout_seconds: float = Field(60, gt=0, le=86_400)
    allowed_senders: list[Sender] = []
    bulk_senders: list[Sender] = []
    bulk_called_titles: list[AeTitle] = []
    tls: ReceiverTls | None = None

    @model_validator(mode="after")
    def _is_guarded(self) -> Self:
        if not is_loopback(self.host) and not self.allowed_senders:
            raise ValueError("receiver.host is not a loopback address, so receiver.allowed_senders is needed")
        return self


class Http(Section):
    host: Host = "127.0.0.1"
    port: Port = 8112
    token: Annotated[str, StringConstraints(min_length=16, pattern=r"^[!-~]+$")] | None = Field(None, repr=False)
    tls: ServerTls | None = None

    @model_validator(mode="after")
    def _is_guarded(self) -> Self:
        if not is_loopback(self.host) and self.tls is None:
            raise ValueError("http.host is not a loopback address, so http.tls is needed")
        return self

    @property
    def url(self) -> str:
        """Where the daemon's own machine finds it."""
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host)
        return f"{'https' if self.tls else 'http'}://{f'[{host}]' if ':' in host else host}:{self.port}"


class Broker(Section):
    url: str | None = Field(None, repr=False)
    ca: Path | None = None

    @field_validator("url")
    @classmethod
    def _is_redis(cls, url: str | None) -> str | None:
        if url is not None:
            problem = "must look like redis://HOST:PORT/0, or be left out for the embedded broker"
            parts = _split(url, ("redis", "rediss"), problem)
            if not parts.password and not is_loopback(parts.hostname or ""):
                raise ValueError("a Redis on the network needs a password: redis://:PASSWORD@HOST:PORT/0")
        return url


class Destination(Section):
    name: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=64)]
    ae_title: AeTitle
    host: Host
    port: Port
    results: list[Annotated[Kind, AnyCase]] = Field([Kind.REPORT, Kind.OVERLAY, Kind.PHOTOGRAPH], min_length=1)
    topics: list[Annotated[Topic, AnyCase]] = Field(list(Topic), min_length=1)
    signed_grades_only: bool = False
    senders: Annotated[list[AeTitle], Field(min_length=1)] | None = None
    tls: ClientTls | None = None

    def takes(self, kind: str, topic: str, *, is_signed: bool) -> bool:
        is_preliminary = topic == Topic.AESTHETICS and kind != Kind.PHOTOGRAPH and not is_signed
        return kind in self.results and topic in self.topics and not (is_preliminary and self.signed_grades_only)

    def serves(self, senders: Set[str]) -> bool:
        """Whether a study with images from these AE titles has its results sent here."""
        return self.senders is None or not senders.isdisjoint(self.senders)
