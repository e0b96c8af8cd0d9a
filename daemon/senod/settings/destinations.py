"""`[[destinations]]`: who gets results, and which."""

from collections.abc import Set
from typing import Annotated, ClassVar, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from senod.settings.fields import AeTitle, AnyCase
from senod.settings.peers import Peer
from senod_workers import analyses
from senod_workers.contract import Kind
from senod_workers.mammography.calcifications.spec import CALCIFICATIONS


def _registered(topic: str) -> str:
    if topic not in analyses.specs():
        raise ValueError(f"Input should be {' or '.join(map(repr, analyses.specs()))}")
    return topic


TopicName = Annotated[str, AnyCase, AfterValidator(_registered)]


def _default_topics() -> list[str]:
    """Return the topics that a destination gets if it names none."""
    return [topic for topic, spec in analyses.specs().items() if spec.is_sent_by_default]


class Destination(Peer):
    """A PACS, a viewer or a reading worklist."""

    section: ClassVar[str] = "destinations"

    protocol: Annotated[Literal["dicom", "hl7", "webhook"], AnyCase] = "dicom"
    results: list[Annotated[Kind, AnyCase]] = Field([Kind.REPORT, Kind.OVERLAY, Kind.PHOTOGRAPH], min_length=1)
    topics: list[TopicName] = Field(default_factory=_default_topics, min_length=1)
    signed_grades_only: bool = False
    senders: Annotated[list[AeTitle], Field(min_length=1)] | None = None
    rejection_notes: bool = True
    commitment: bool = False
    compress: bool | None = None
    application: str = ""
    facility: str = ""
    flag_from: Annotated[float, Field(ge=0, le=1)] | None = None

    @property
    def address(self) -> str:
        """Where it is. The ledger recognises a renamed destination by this."""
        if self.url:
            return self.url.partition("?")[0]  # the query may hold a secret
        return f"{self.ae_title or self.protocol}@{self.host}:{self.port}"

    @property
    def is_dimse(self) -> bool:
        """Whether it is reached by DICOM associations."""
        return self.url is None and self.protocol == "dicom"

    @property
    def compresses(self) -> bool:
        """Whether overlays may go as JPEG-LS. A DICOMweb server cannot be asked whether its viewers can read that."""
        return self.url is None if self.compress is None else self.compress

    @model_validator(mode="after")
    def _has_only_keys_that_apply(self) -> Self:
        if self.protocol == "hl7" and (self.url or self.ae_title):
            raise ValueError("an HL7 receiver has a host and a port, and no url or ae_title")
        if self.protocol == "webhook" and not self.url:
            raise ValueError("a webhook needs a url")
        if self.protocol != "hl7" and (self.application or self.facility):
            raise ValueError('application and facility are only for protocol = "hl7"')
        if self.protocol == "dicom" and self.flag_from is not None:
            raise ValueError('flag_from is only for protocol = "hl7" or "webhook"')
        if self.commitment and not self.is_dimse:
            raise ValueError("commitment is only for a destination with an ae_title")
        return self

    def takes(self, kind: str, topic: str, *, is_signed: bool) -> bool:
        """Return whether it gets results of this kind and topic. `is_signed` says if a clinician signed the grade."""
        if self.protocol != "dicom":  # a worklist is told only of the calcification report
            return kind == Kind.REPORT and topic == CALCIFICATIONS
        if kind not in self.results or topic not in self.topics:
            return False
        is_preliminary = analyses.specs()[topic].is_reviewed and kind != Kind.PHOTOGRAPH and not is_signed
        return not (is_preliminary and self.signed_grades_only)

    def serves(self, senders: Set[str]) -> bool:
        """Whether a study with images from these AE titles has its results sent here."""
        return self.senders is None or not senders.isdisjoint(self.senders)
