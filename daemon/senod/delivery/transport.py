"""What a queue asks of the code that carries results to one destination, and what that code answers.

Every `Transport` stores files. One to a PACS is also an `AskableTransport`, and reads the status of each C-STORE or
STOW-RS with `outcome_of`.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path
from typing import Literal, Protocol

from pydicom import Dataset
from pydicom.errors import InvalidDicomError
from pydicom.uid import KeyObjectSelectionDocumentStorage

from senod.errors import SetupError
from senod.reasons import DeliveryFailure, explain
from senod_workers.contract import Reference
from senod_workers.images.headers import text

FILING_KEYWORDS = ("PatientID", "IssuerOfPatientID", "PatientName", "PatientBirthDate", "PatientSex", "AccessionNumber")
"""What a note repeats of the study that it goes into."""

NO_STUDY_UID = "2.25.1"

_WARNINGS = {0x0001, 0x0107, 0x0116, *range(0xB000, 0xC000)}
"""PS3.7 Annex C."""
_OUT_OF_RESOURCES = set(range(0xA700, 0xA800)) - set(range(0xA770, 0xA77A))
"""dcm4chee uses A770 to A779 for rejected objects and conflicting patients, which do not pass by themselves."""
_ALREADY_REJECTED = {0xA770, 0xA774}
"""dcm4chee has this rejection note, or has rejected its objects, already."""
_NOTHING_TO_REJECT = 0xA772
"""dcm4chee lacks an object that the note names: it was never stored, or has been deleted by hand."""


@dataclass(frozen=True)
class ResultFile:
    """One frozen result, as a DICOM file."""

    path: Path
    sop_class_uid: str
    sop_instance_uid: str
    offer: Callable[[], bool]
    """Call this just before the first byte leaves, and skip the file if it returns False."""


@dataclass(frozen=True)
class Stored:
    """The destination has the file."""

    file: ResultFile
    warning: str | None = None
    """A code such as `warning_B000`."""
    can_be_committed: bool = True
    """False for a rejection note that had nothing left to do, which the destination has not kept."""


class Setback(Enum):
    """What kind of failure a delivery met, which decides when it is tried again."""

    TRANSIENT = auto()
    """It may pass by itself."""
    TIMED_OUT = auto()
    """The destination stopped answering on this file, and may do so again."""
    AWAITING = auto()
    """Nothing has failed: the destination has the file, and has yet to commit it."""
    REFUSED = auto()
    """It takes a person to lift it."""


@dataclass(frozen=True)
class Undelivered:
    """The destination has not acknowledged a file."""

    file: ResultFile | None
    """None if the destination could not be reached at all."""
    reason: str
    """A `DeliveryFailure`, or `refused_XXXX` with the status."""
    setback: Setback = Setback.TRANSIENT
    comment: str | None = None
    """The destination's own words. They may name a patient, so they are for the operator and never for a log."""


class PeerError(SetupError):
    """A destination or an archive has not done what was asked. Its message holds nothing that the peer said."""

    def __init__(
        self, reason: str, setback: Setback = Setback.TRANSIENT, comment: str | None = None, *, is_outage: bool = False
    ) -> None:
        """The arguments are those of `Undelivered`. In an outage, no other request would fare better."""
        super().__init__(explain(reason))
        self.reason, self.setback, self.comment, self.is_outage = reason, setback, comment or None, is_outage

    def words(self, peer: str) -> str:
        """Return the message with other words for the peer, such as its name."""
        return re.sub("^the (destination|archive)", lambda _: peer, str(self))

    def outcome(self, file: ResultFile | None) -> Undelivered:
        """Return what this means for the delivery of a file."""
        return Undelivered(None if self.is_outage else file, self.reason, self.setback, self.comment)


class ClassesRefusedError(SetupError):
    """The destination answers, but does not accept these SOP classes."""

    def __init__(self, classes: Sequence[str]) -> None:
        super().__init__(f"it does not accept: {', '.join(classes)}")
        self.classes = classes


class Transport(Protocol):
    """Carries results to one destination. Two threads may use it at once."""

    def store(self, files: Sequence[ResultFile]) -> Iterator[Stored | Undelivered]:
        """Send the files in order, and yield what became of each.

        It may end early, as when the connection is lost. A file that got no answer stays due.
        """

    def check(self, classes: Sequence[str]) -> str:
        """Say how the destination answers, storing nothing. Raise `SetupError` if it would not take these classes."""


@dataclass(frozen=True)
class Holding:
    """What a destination has of one study."""

    filings: list[Dataset]
    """Its record of the study, with `FILING_KEYWORDS`. There is one for each patient under whom it has the study."""
    result_uids: set[str]
    """Those that it has of the results that it was asked for."""


class AskableTransport(ABC):
    """A transport to a PACS, which can be asked whether it still holds some results, and under whom.

    Not every PACS answers searches, or lets senod make them.
    """

    @abstractmethod
    def search(self, level: Literal["STUDY", "IMAGE"], keys: dict[str, str]) -> list[Dataset]:
        """Return the matches, or raise `PeerError`. A key with an empty value asks for that attribute."""

    def look_up(self, study_uid: str, results: Sequence[Reference]) -> Holding:
        """Ask for a study and these results in it, or raise `PeerError`."""
        study = {"StudyInstanceUID": study_uid}
        matches = self.search("STUDY", study | dict.fromkeys(FILING_KEYWORDS, ""))
        # A server may ignore a key, so each match is checked.
        filings = [match for match in matches if text(match, "StudyInstanceUID") == study_uid]
        found = set()
        for series_uid in dict.fromkeys(result.series_instance_uid for result in results) if filings else ():
            matches = self.search("IMAGE", study | {"SeriesInstanceUID": series_uid, "SOPInstanceUID": ""})
            found |= {text(match, "SOPInstanceUID") for match in matches}
        return Holding(filings, found & {result.sop_instance_uid for result in results})

    def why_not_askable(self) -> str | None:
        """Return why the destination does not answer such questions, or None if it does."""
        try:
            self.look_up(NO_STUDY_UID, [])
        except PeerError as error:
            return error.words("it")
        return None


def one_at_a_time(
    files: Sequence[ResultFile], send: Callable[[ResultFile], Stored | Undelivered]
) -> Iterator[Stored | Undelivered]:
    """Do `Transport.store` with a function that sends one file or raises `PeerError`. An outage or a hang ends it."""
    for file in filter(lambda file: file.offer(), files):
        try:
            yield send(file)
        except (OSError, InvalidDicomError):
            yield Undelivered(file, DeliveryFailure.RESULT_UNREADABLE, Setback.REFUSED)
        except PeerError as error:
            yield error.outcome(file)
            if error.is_outage or error.setback is Setback.TIMED_OUT:
                return


def outcome_of(file: ResultFile, status: int, comment: str | None = None) -> Stored | Undelivered:
    """Return what became of a file that the destination answered with this status and Error Comment."""
    is_note = file.sop_class_uid == KeyObjectSelectionDocumentStorage
    if status == 0:
        return Stored(file)
    if is_note and status in _ALREADY_REJECTED:
        return Stored(file, can_be_committed=False)
    if status in _WARNINGS or (is_note and status == _NOTHING_TO_REJECT):
        return Stored(file, f"warning_{status:04X}", can_be_committed=status in _WARNINGS)
    return failure_of(file, status, comment)


def failure_of(file: ResultFile, status: int, comment: str | None = None) -> Undelivered:
    """Return the failure for a status that means that the file was not stored."""
    comment = str(comment) if comment else None
    if status in _OUT_OF_RESOURCES:
        return Undelivered(file, DeliveryFailure.OUT_OF_RESOURCES, comment=comment)
    return Undelivered(file, f"refused_{status:04X}", Setback.REFUSED, comment)
