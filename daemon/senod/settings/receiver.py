"""`[receiver]` and `[limits]`: where senod listens for DICOM, who may send, and the most that it takes in."""

from ipaddress import ip_address, ip_network
from typing import Self

from pydantic import Field, IPvAnyNetwork, model_validator

from senod.settings.fields import AeTitle, Host, OwnToken, Port, ReceiverTls, Section, is_loopback
from senod_workers.contract import MAX_OBJECT_MB


class Sender(Section):
    """A sender, known by its AE title, its address or both."""

    ae_title: AeTitle | None = None
    address: IPvAnyNetwork | None = None

    @model_validator(mode="after")
    def _names_someone(self) -> Self:
        if self.ae_title is None and self.address is None:
            raise ValueError("give an ae_title, an address or both")
        return self

    def matches(self, ae_title: str, address: str) -> bool:
        """Return whether a peer with this title and address is this sender."""
        peer = ip_address(address)
        peer = getattr(peer, "ipv4_mapped", None) or peer
        return self.ae_title in (None, ae_title) and (self.address is None or peer in ip_network(self.address))


class WebSender(Section):
    """A sender by STOW-RS. Its token stands for the AE title, by which it is routed and logged."""

    ae_title: AeTitle
    token: OwnToken = Field(repr=False)


class Receiver(Section):
    """The `[receiver]` section."""

    ae_title: AeTitle = "SENOD"
    host: Host = "127.0.0.1"
    port: Port = 11112
    quiet_seconds: float = Field(60, ge=0)
    timeout_seconds: float = Field(60, gt=0, le=86_400)
    allowed_senders: list[Sender] = Field(default_factory=list)
    bulk_senders: list[Sender] = Field(default_factory=list)
    bulk_called_titles: list[AeTitle] = Field(default_factory=list)
    web_senders: list[WebSender] = Field(default_factory=list)
    tls: ReceiverTls | None = None

    @model_validator(mode="after")
    def _is_guarded(self) -> Self:
        if not is_loopback(self.host) and not self.allowed_senders:
            raise ValueError("receiver.host is not a loopback address, so receiver.allowed_senders is needed")
        if len({sender.token for sender in self.web_senders}) < len(self.web_senders):
            raise ValueError("two of receiver.web_senders have the same token")
        return self


class Limits(Section):
    """The `[limits]` section."""

    object_mb: float = Field(MAX_OBJECT_MB, gt=0, le=10_000)
    megapixels: float = Field(100, gt=0, le=100)
    images_a_study: int = Field(200, ge=1, le=999)
    study_age_days: int | None = Field(None, ge=0, le=36_500)
    associations: int = Field(32, ge=1, le=256)
    reserve_mb: float | None = Field(None, ge=0)
