"""The messages of a job: what a worker is asked to do, and what it hands in."""

from typing import Annotated, Any, Literal

from pydantic import Field

from senod_workers.contract.common import USUAL_KINDS, Kind, Message, Retraction, Scalar
from senod_workers.contract.landmarks import Landmarks
from senod_workers.contract.review import Review
from senod_workers.contract.stored import (
    Likeness,
    MammogramSummary,
    Mark,
    Measured,
    Reference,
    ResultEntry,
    Unsearched,
    WorklistFlag,
)
from senod_workers.reasons import Reason

TASK_NAME = "senod.run_job"


class ImageJob(Message):
    """Analyse input 0. The one output is the image's analysis file."""

    kind: Literal["image"] = "image"
    sender: str
    called_title: str


class PreviewJob(Message):
    """Draw input 0, whose analysis file is input 1. The one output is the picture, if there can be one."""

    kind: Literal["preview"] = "preview"


class CopyJob(Message):
    """Decode input 0 and give its `Likeness`, to be compared with an earlier image of its UID. There is no output."""

    kind: Literal["copy"] = "copy"
    format_1_fingerprints: set[str] = set()
    """Those of the earlier images under its UID that format 1 stored, and that have no likeness yet."""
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
    """Its place among the study's images. The received files of the signings are the inputs after theirs."""


class StudyJob(Message):
    """Make the results of a study. Input n belongs to `images[n]`."""

    kind: Literal["study"] = "study"
    revision: int
    predecessors: dict[str, Reference]
    images: list[StudyImage]
    signings: list[Signing] = []
    """First the one that gives the visit's grade, then other views' later ones, which have no landmarks."""
    is_signed: bool = False
    """An earlier revision has a signed grade, which only another signature replaces."""
    case_key: str
    precedence: list[int]
    """The images, in the order in which their patient and study attributes count. A corrected one comes first."""
    issuer: str = ""
    """The Issuer of Patient ID, which may be known only from an archive's copy."""
    unsearched: list[Unsearched] = []
    is_only_fetched: bool = False
    """Nothing of the study will be sent, so only a topic that a clinician reviews makes results."""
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


class JobAttempt(Message):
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
    survey: MammogramSummary | None = None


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


class StudyOutcome(Message):
    """The results of one revision. Output n is the file of `results[n]`."""

    kind: Literal["study"] = "study"
    results: list[ResultEntry]
    set_aside: dict[int, Reason] = {}
    """By their places, the images that the results pass over for another, such as a For Processing twin."""
    signed: Measured | None = None
    """The grade and measures of the photograph that was signed with landmarks."""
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
