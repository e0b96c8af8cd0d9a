"""The records that the ledger keeps as JSON, and the little that the daemon reads from an analysis file.

Stored records must still load, so a new field needs a default.
"""

import json
from datetime import date
from pathlib import Path
from typing import Any, Literal
from zipfile import ZipFile

from senod_workers.contract.common import Kind, Message, WorklistState
from senod_workers.contract.grade import Grade
from senod_workers.reasons import Reason


class Reference(Message):
    """The UIDs by which an object, such as an earlier report, is found in its study."""

    series_instance_uid: str
    sop_instance_uid: str


class Filing(Message):
    """The details of a header that an archive may correct without making it another study. The ledger stores these."""

    patient_name: str = ""
    birth_date: str = ""
    sex: str = ""
    accession: str = ""


class Likeness(Message):
    """What an image shows, whatever its encoding, so that a copy is recognised. Analysis files store it too."""

    pixels: str | None
    """A hash of the decoded pixels, or None if they cannot be decoded."""
    shown: dict[str, str]
    """What the header says of them, such as the side and the view."""

    @property
    def side_and_view(self) -> str | None:
        """A label such as `L MLO`, if the header gives both."""
        parts = self.shown["side"], self.shown["view"].split()[0]
        return None if "unknown" in parts else " ".join(parts)


class Unsearched(Message):
    """A breast image that was received and has no analysis. The ledger stores these."""

    reason: Reason
    view: str | None
    """Side and view, such as `L MLO`, if the header gives both."""
    header: dict[str, Any] | None = None
    """The fields of its `Header`, if its UID is beyond dispute. A study with no other mammogram is reported by this."""


class Measured(Message):
    """What the ledger keeps of a graded photograph."""

    grade: Grade
    probabilities: tuple[float, float, float, float]
    model: str
    measures: dict[str, float]
    extractor: str


Box = tuple[float, float, float, float]
"""Top, left, bottom and right in stored pixels, with pixel centres on whole numbers."""


class Proposal(Message):
    """A group of calcifications that a reader can judge."""

    centre: tuple[float, float]
    box: Box
    score: float
    needs_attention: bool
    is_strong: bool = True
    """Of a group that needs attention. A mark from before there were two strengths is strong."""


class Shadow(Message):
    """What a model that runs in shadow would have marked."""

    model: str
    marks: list[Proposal]


class Mark(Message):
    """One mark on a preview."""

    points: list[tuple[float, float]]
    """The (row, column) corners of a cluster's outline, or the centre of one calcification."""
    radius_mm: float | None = None
    label: str
    number: int | None = None
    """A cluster's rank on its image. Its number in the exam comes with the report: see `WorklistFlag.numbers`."""
    is_strong: bool = True


class Sketch(Message):
    """How to show the small picture in an analysis file in place of the preview, until a worker has drawn that.

    The first four fields are those that the preview will have.
    """

    shape: tuple[int, int]
    px_per_mm: float
    marks: list[Mark]
    notes: list[str]
    size: tuple[int, int]
    """The width and the height of the analysis file's picture."""
    part: tuple[int, int, int, int]
    """The left, top, width and height of the breast in that picture."""
    matrix: tuple[float, float, float, float, float, float]
    """From that part to the preview, as SVG's `matrix` has it. The preview's pixel centres are whole numbers."""


class Searched(Message):
    """What the search of a mammogram found, and in what."""

    model: str
    side: str | None
    shape: tuple[int, int]
    spacing_mm: tuple[float, float]
    score: float | None
    noise: float | None
    """In stored values, so it compares only images of one device."""
    marks: list[Proposal]
    shadow: Shadow | None = None
    sketch: Sketch | None = None


class MammogramSummary(Message):
    """What the figures and the reading list need of one mammogram."""

    device: str
    searched: Searched | None


class ResultEntry(Reference):
    """What the ledger keeps of one result."""

    kind: Kind
    topic: str
    sop_class_uid: str
    sources: list[int] = []
    """The study's images that it speaks of. If one of them turns out wrong, so is this result."""


class WorklistFlag(Message):
    """What one report means for a reading worklist."""

    state: WorklistState
    score: float | None
    """From 0 to 1: the exam's, by which a worklist can be sorted. None if nothing was searched."""
    report_uid: str
    has_strong_mark: bool = False
    numbers: dict[str, list[int]] = {}
    """The number in the exam of each mark, by the SOP Instance UID of its image. The ledger keeps these by image."""

    def is_flagged(self, flag_from: float | None = None) -> bool:
        """Return whether the exam's score reaches `flag_from`, or without that, whether it has a strong mark."""
        if flag_from is None:
            return self.has_strong_mark
        return self.score is not None and self.score >= flag_from


class Upload(Reference):
    """The header of a photograph that is uploaded in the console."""

    study_instance_uid: str
    patient_id: str
    patient_name: str
    issuer: str
    birth_date: date | None
    sex: Literal["F", "M", "O", ""]
    study_date: date
    accession: str
    is_ordered: bool = False
    """The study's UID, its accession number and the procedure below are those of an order in a modality worklist."""
    requested_procedure_id: str = ""
    requested_procedure: str = ""


def read_patient_and_study(analysis_file: Path) -> dict[str, Any] | None:
    """Return an analysed image's patient and study as DICOM JSON, or None if its header could not be read."""
    with ZipFile(analysis_file) as bundle:
        header = json.loads(bundle.read("analysis.json"))["header"]
    return dict(header["patient_and_study"]) if header else None
