"""`[[destinations]]`: who gets results, and which."""

from collections.abc import Set
from typing import Annotated

from pydantic import (
    Field,
    StringConstraints,
)

from senod.settings.fields import AeTitle, AnyCase, Host, Port, Section
from senod.settings.tls import ClientTls
from senod.settings.topics import TopicName, default_topics
from senod_workers import analyses
from senod_workers.contract import Kind


class Destination(Section):
    """One `[[destinations]]` block: a PACS or viewer, and the results that it gets."""

    name: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=64)]
    ae_title: AeTitle
    host: Host
    port: Port
    results: list[Annotated[Kind, AnyCase]] = Field([Kind.REPORT, Kind.OVERLAY, Kind.PHOTOGRAPH], min_length=1)
    topics: list[TopicName] = Field(default_factory=default_topics, min_length=1)
    signed_grades_only: bool = False
    senders: Annotated[list[AeTitle], Field(min_length=1)] | None = None
    tls: ClientTls | None = None
    timeout_seconds: float = Field(60, gt=0, le=3600)
    rejection_notes: bool = True

    @property
    def address(self) -> str:
        """Where it is, by which the ledger knows it under a new name."""
        return f"{self.ae_title}@{self.host}:{self.port}"

    def takes(self, kind: str, topic: str, *, is_signed: bool) -> bool:
        """Return whether it gets results of this kind and topic. `is_signed` says if a clinician signed the grade."""
        if kind not in self.results or topic not in self.topics:
            return False
        is_preliminary = analyses.specs()[topic].is_reviewed and kind != Kind.PHOTOGRAPH and not is_signed
        return not (is_preliminary and self.signed_grades_only)

    def serves(self, senders: Set[str]) -> bool:
        """Whether a study with images from these AE titles has its results sent here."""
        return self.senders is None or not senders.isdisjoint(self.senders)
