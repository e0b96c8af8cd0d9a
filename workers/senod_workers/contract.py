"""What the daemon and its workers say to each other. Importing this loads no image code."""

from datetime import date
from enum import StrEnum
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from senod_workers.aesthetics.grade import Grade
from senod_workers.aesthetics.landmarks import Landmarks
from senod_workers.aesthetics.review import Review
from senod_workers.constants import uids
from senod_workers.reasons import Reason

TASK_NAME = "senod.run_job"

MAMMOGRAM_CLASSES = (
    uids.DigitalMammographyXRayImageStorageForPresentation,
    uids.DigitalMammographyXRayImageStorageForProcessing,
)
GENERAL_X_RAY_CLASSES = (
    uids.ComputedRadiographyImageStorage,
    uids.DigitalXRayImageStorageForPresentation,
    uids.DigitalXRayImageStorageForProcessing,
)
TOMOSYNTHESIS_CLASSES = (
    uids.BreastTomosynthesisImageStorage,
    uids.BreastProjectionXRayImageStorageForPresentation,
    uids.BreastProjectionXRayImageStorageForProcessing,
)

LOSSLESS_SYNTAXES = (
    uids.ExplicitVRLittleEndian,
    uids.ImplicitVRLittleEndian,
    uids.ExplicitVRBigEndian,
    uids.DeflatedExplicitVRLittleEndian,
    uids.RLELossless,
    uids.JPEGLossless,
    uids.JPEGLosslessSV1,
    uids.JPEGLSLossless,
    uids.JPEG2000Lossless,
    uids.HTJ2KLossless,
    uids.HTJ2KLosslessRPCL,
)
_MAY_BE_LOSSY = (uids.JPEGBaseline8Bit, uids.JPEGExtended12Bit, uids.JPEGLSNearLossless, uids.JPEG2000, uids.HTJ2K)
DECODABLE_SYNTAXES = (*LOSSLESS_SYNTAXES, *_MAY_BE_LOSSY)

STANDARD_VIEWS = ("R CC", "L CC", "R MLO", "L MLO")
MAX_OBJECT_MB = 500
TOP_LEVEL = 4095
"""The brightest level of the picture on which a reader sets a window."""
UPLOAD_SENDER = "SENOD_CONSOLE"
"""The AE title that stands for the console, as the sender of what is uploaded there."""


class Kind(StrEnum):
    """The kinds of result that a destination can ask for."""

    REPORT = "report"
    OVERLAY = "overlay"
    PRESENTATION_STATE = "presentation_state"
    MEASUREMENTS = "measurements"
    """The marks of one image as a TID 1500 report, which viewers such as OHIF draw on the original."""
    PHOTOGRAPH = "photograph"
    """One that was uploaded in the console, so that the destination does not have it."""


USUAL_KINDS = frozenset({Kind.REPORT, Kind.OVERLAY, Kind.PRESENTATION_STATE})
"""What is made where no destination says what it wants."""


Scalar = bool | int | float | str | None


class WorklistState(StrEnum):
    """What a reading worklist is told of an exam. None says that it is normal: only calcifications are sought."""

    MARKED = "marked"
    NOT_MARKED = "not_marked"
    NOT_FULLY_SEARCHED = "not_fully_searched"

    @property
    def words(self) -> str:
        """The state as a reader sees it."""
        return self.value.replace("_", " ")


class OperatingPoint(StrEnum):
    """The operating points of a calcification model, from the fewest marks to the most."""

    SPECIFIC = "specific"
    BALANCED = "balanced"
    SENSITIVE = "sensitive"


class Retraction(StrEnum):
    """Why a result is taken back."""

    CORRECTED = "corrected"
    LOST_CONFLICT = "lost_conflict"
    WITHDRAWN = "withdrawn"
    SUPERSEDED = "superseded"

    @property
    def sentence(self) -> str:
        """The cause in words, which name no patient."""
        return {
            Retraction.CORRECTED: "the header of its image was corrected",
            Retraction.LOST_CONFLICT: "its image turned out not to belong in this study",
            Retraction.WITHDRAWN: "the study was withdrawn",
            Retraction.SUPERSEDED: "a new result takes its place",
        }[self]


class Message(BaseModel):
    """One immutable message, which refuses a field that it does not know."""

    model_config = ConfigDict(frozen=True, extra="forbid")


class Reference(Message):
    """Where to find an earlier report."""

    series_instance_uid: str
    sop_instance_uid: str


class Filing(Message):
    """The details of a header that an archive may correct without making it another study. The ledger stores these."""

    patient_name: str = ""
    birth_date: str = ""
    sex: str = ""
    accession: str = ""


class Likeness(Message):
    """What an image shows, whatever its encoding. The ledger and analysis files store these."""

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


class ImageJob(Message):
    """Analyse input 0. The one output is the image's analysis file."""

    kind: Literal["image"] = "image"
    sender: str
    called_title: str


class PreviewJob(Message):
    """Draw input 0, whose analysis file is input 1. The one output is the picture, if there can be one."""

    kind: Literal["preview"] = "preview"


class CopyJob(Message):
    """Take the likeness of input 0, which has the UID of an earlier image. There is no output."""

    kind: Literal["copy"] = "copy"
    format_1_fingerprints: set[str] = set()
    """Of the earlier images that the ledger knows only by these."""
    analysis_files: int = 0
    """How many of their analysis files follow input 0."""


class Rejected(Reference):
    """A result that a rejection note names."""

    sop_class_uid: str


class NoteJob(Reference):
    """Write the rejection note with these UIDs. There is no input, and the one output is the note."""

    kind: Literal["note"] = "note"
    cause: Retraction
    rejected: list[Rejected]
    filed_under: dict[str, Any]
    """The patient and study attributes, as DICOM JSON."""


class StudyImage(Message):
    """One image of a study's job."""

    is_new: bool
    """False if an earlier revision already dealt with this image."""
    failure: Reason | None = None
    """Set if no analysis exists. The input is then the received file, not an analysis file."""
    was_set_aside: bool = False
    """An earlier revision graded another view in its place."""
    can_be_redone: bool = False
    """The daemon still has its file, and can have it analysed again."""


class Signing(Message):
    """A review that this revision reports."""

    review: Review
    image: int
    """Its place among the study's images. The received file is the input after theirs."""


class StudyJob(Message):
    """Make the results of a study. Input n belongs to `images[n]`."""

    kind: Literal["study"] = "study"
    revision: int
    predecessors: dict[str, Reference]
    images: list[StudyImage]
    signing: Signing | None = None
    is_signed: bool = False
    """An earlier revision has a signed grade, which only another signature replaces."""
    case_key: str
    precedence: list[int]
    """The images, in the order in which their patient and study attributes count. A corrected one comes first."""
    issuer: str = ""
    """The Issuer of Patient ID, which may be known only from an archive's copy."""
    unsearched: list[Unsearched] = []
    stale_topics: list[str] = []
    """These get a new report even if none of their images is new, since the last one no longer holds."""


class TopicSetup(Message):
    """How the daemon has set one topic."""

    settings: dict[str, Any]
    model: str | None = Field(pattern="^[0-9a-f]{64}$")
    """The hash by which workers fetch the topic's model from the daemon."""


class Setup(Message):
    """How the daemon is set to analyse."""

    topics: dict[str, TopicSetup] = {}
    kinds: frozenset[Kind] = USUAL_KINDS
    """The kinds of result to make. Reports and overlays are always made."""
    assumed_spacing_mm: dict[str, float] = {}
    """By sender, for X-rays whose header gives no spacing."""
    shadow_model: str | None = Field(None, pattern="^[0-9a-f]{64}$")
    """The hash of a calcification model that searches each mammogram too, and whose marks go in no result."""


Job = ImageJob | CopyJob | StudyJob | PreviewJob | NoteJob


class Claim(Message):
    """One attempt at a job, as a worker gets it."""

    setup: Setup
    case_id: str
    job_id: int
    attempt: int
    lease_seconds: float
    job: Annotated[Job, Field(discriminator="kind")]
    inputs: list[str]
    """Where each input lies below the data directory, for a worker that shares it."""


def attempt_prefix(job_id: int, attempt: int) -> str:
    """Return how the names of an attempt's temporary files begin, so that the daemon can erase what it leaves."""
    return f"job-{job_id}-{attempt}-"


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
    """A group of calcifications that a reader can judge. The ledger stores this class and the next five."""

    centre: tuple[float, float]
    box: Box
    score: float
    needs_attention: bool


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
    """A cluster's rank on its image, as the overlay and the report give it."""


class Sketch(Message):
    """How the picture in an analysis file stands in for the preview, until a worker has drawn that.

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


class Survey(Message):
    """What the figures and the reading list need of one mammogram."""

    device: str
    searched: Searched | None


class ImageOutcome(Message):
    """What became of one image. Its analysis file is output 0."""

    kind: Literal["image"] = "image"
    reason: Reason | None
    """None if the image was searched."""
    view: str | None
    """Side and view, such as `L MLO`, if the header gives both."""
    topic: str | None = None
    """The first that wants the image."""
    findings: dict[str, Scalar] = {}
    """What logs and `senod status` say of it, from each topic that analysed it."""
    measured: Measured | None = None
    likeness: Likeness | None = None
    survey: Survey | None = None


class CopyOutcome(Message):
    """What a copy shows."""

    kind: Literal["copy"] = "copy"
    likeness: Likeness | None
    format_1_matches: dict[str, Likeness] = {}
    """The earlier images that have the same pixels, by their format-1 fingerprints."""


class NoteOutcome(Message):
    """The rejection note is output 0."""

    kind: Literal["note"] = "note"


class PreviewOutcome(Message):
    """The console's picture of an image. Positions are in the picture's own pixels."""

    kind: Literal["preview"] = "preview"
    reason: Reason | None = None
    """Why there is no picture."""
    shape: tuple[int, int] | None = None
    px_per_mm: float | None = None
    marks: list[Mark] = []
    landmarks: Landmarks | None = None
    tilt_degrees: float = 0.0
    """How far the body leans clockwise in a photograph, where that is known."""
    notes: list[str] = []
    placing: list[tuple[float, float]] | None = None
    """Where the stored pixel (0, 0) lies, and the steps for one stored row and one column. With it, output 1 is the
    picture in levels up to `TOP_LEVEL`."""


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


class StudyOutcome(Message):
    """The results of one revision. Output n is the file of `results[n]`."""

    kind: Literal["study"] = "study"
    results: list[ResultEntry]
    set_aside: dict[int, Reason] = {}
    """The images for which another stands, by their places."""
    signed: Measured | None = None
    """Of the photograph that was signed with landmarks."""
    filed_under: dict[str, Any] | None = None
    """The patient and study attributes of the results, as DICOM JSON. A rejection note needs them."""
    outdated: list[int] = []
    """The images to analyse again first, since a report would mix their settings with others. There is no result."""
    worklist: dict[str, WorklistFlag] = {}
    """By topic, for each new report that has a flag."""


JobOutcome = ImageOutcome | CopyOutcome | StudyOutcome | PreviewOutcome | NoteOutcome


class Commit(Message):
    """What a worker hands in at the end of a job."""

    outcome: Annotated[JobOutcome, Field(discriminator="kind")]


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
