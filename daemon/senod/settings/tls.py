"""The `tls` tables: which certificates a link presents and trusts."""

from pathlib import Path
from typing import Self

from pydantic import (
    model_validator,
)

from senod.settings.fields import Host, Section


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
