"""What the daemon and its workers say to each other. Importing this loads no image code."""

from datetime import date
from enum import StrEnum
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field
from pydicom import uid

from senod_workers.aesthetics.grade import Grade
from senod_workers.aesthetics.landmarks import Landmarks
from senod_workers.aesthetics.review import Review
from senod_workers.reasons import Reason

TASK_NAME = "senod.run_job"

MAMMOGRAM_CLASSES = (
    uid.DigitalMammographyXRayImageStorageForPresentation,
    uid.DigitalMammographyXRayImageStorageForProcessing,
)
KEPT_CLASSES = (*MAMMOGRAM_CLASSES, uid.VLPhotographicImageStorage, uid.SecondaryCaptureImageStorage)

LOSSLESS_SYNTAXES = (
    uid.ExplicitVRLittleEndian,
    uid.ImplicitVRLittleEndian,
    uid.ExplicitVRBigEndian,
    uid.DeflatedExplicitVRLittleEndian,
    uid.RLELossless,
    uid.JPEGLossless,
    uid.JPEGLosslessSV1,
    uid.JPEGLSLossless,
    uid.JPEG2000Lossless,
    uid.HTJ2KLossless,
    uid.HTJ2KLosslessRPCL,
)
_MAY_BE_LOSSY = (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit, uid.JPEGLSNearLossless, uid.JPEG2000, uid.HTJ2K)
DECODABLE_SYNTAXES = (*LOSSLESS_SYNTAXES, *_MAY_BE_LOSSY)

STANDARD_VIEWS = ("R CC", "L CC", "R MLO", "L MLO")
MAX_OBJECT_MB = 500
SPACING_RANGE_MM = (0.02, 0.3)
UPLOAD_SENDER = "SENOD_CONSOLE"
"""The AE title that stands for the console, as the sender of what is uploaded there."""


class Kind(StrEnum):
    """The kinds of result that a destination can ask for."""

    REPORT = "report"
    OVERLAY = "overlay"
    PRESENTATION_STATE = "presentation_state"
    PHOTOGRAPH = "photograph"
    """One that was uploaded in the console, so that the destination does not have it."""


class Topic(StrEnum):
    """What a result is about. Each topic has its own chain of reports."""

    CALCIFICATIONS = "calcifications"
    AESTHETICS = "aesthetics"


class OperatingPoint(StrEnum):
    """The operating points of a calcification model, from the fewest marks to the most."""

    SPECIFIC = "specific"
    BALANCED = "balanced"
    SENSITIVE = "sensitive"


class Message(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Reference(Message):
    """Where to find an earlier report."""

    series_instance_uid: str
    sop_instance_uid: str


class ImageJob(Message):
    """Analyse input 0. The one output is the image's analysis file."""

    kind: Literal["image"] = "image"
    sender: str
    called_title: str


class PreviewJob(Message):
    """Draw input 0, whose analysis file is input 1. The one output is the picture, if there can be one."""

    kind: Literal["preview"] = "preview"


class CopyJob(Message):
    """Take the fingerprint of input 0, which has the UID of an earlier image. There is no output."""

    kind: Literal["copy"] = "copy"


class StudyImage(Message):
    is_new: bool
    """False if an earlier revision already dealt with this image."""
    failure: Reason | None = None
    """Set if no analysis exists. The input is then the received file, not an analysis file."""
    was_set_aside: bool = False
    """An earlier revision graded another view in its place."""


class Signing(Message):
    review: Review
    image: int
    """Its place among the study's images. The received file is the input after theirs."""


class StudyJob(Message):
    """Make the results of a study. Input n belongs to `images[n]`."""

    kind: Literal["study"] = "study"
    revision: int
    predecessors: dict[Topic, Reference]
    images: list[StudyImage]
    signing: Signing | None = None
    is_signed: bool = False
    """An earlier revision has a signed grade, which only another signature replaces."""


class Setup(Message):
    """How the daemon is set to analyse. Workers fetch a model from it by this hash."""

    calcification_model: str = Field(pattern="^[0-9a-f]{64}$")
    operating_point: OperatingPoint
    grade_model: str = Field(pattern="^[0-9a-f]{64}$")
    makes_presentation_states: bool = True
    assumed_spacing_mm: dict[str, float] = {}
    graded_senders: list[str] | None = None
    graded_called_titles: list[str] | None = None

    def grades(self, job: ImageJob) -> bool:
        if self.graded_senders is None and self.graded_called_titles is None:
            return True
        senders, titles = (UPLOAD_SENDER, *(self.graded_senders or ())), self.graded_called_titles or ()
        return job.sender in senders or job.called_title in titles


Job = ImageJob | CopyJob | StudyJob | PreviewJob


class Claim(Message):
    setup: Setup
    case_id: str
    job_id: int
    attempt: int
    lease_seconds: float
    job: Annotated[Job, Field(discriminator="kind")]


class Measured(Message):
    """What the ledger keeps of a graded photograph."""

    grade: Grade
    probabilities: tuple[float, float, float, float]
    model: str
    measures: dict[str, float]
    extractor: str


class ImageOutcome(Message):
    kind: Literal["image"] = "image"
    reason: Reason | None
    """None if the image was searched."""
    view: str | None
    """Side and view, such as `L MLO`, if the header gives both."""
    clusters: int = 0
    calcifications: int = 0
    topic: Topic | None = None
    measured: Measured | None = None
    fingerprint: str | None = None

    @property
    def findings(self) -> dict[str, object]:
        """What logs and `senod status` say of an image that was searched."""
        if self.measured:
            return {"grade": self.measured.grade.lower()}
        return {} if self.reason else self.model_dump(include={"clusters", "calcifications"})


class CopyOutcome(Message):
    kind: Literal["copy"] = "copy"
    fingerprint: str | None


class Mark(Message):
    points: list[tuple[float, float]]
    """The (row, column) corners of a cluster's outline, or the centre of one calcification."""
    radius_mm: float | None = None
    label: str


class PreviewOutcome(Message):
    """Positions are in the preview's own pixels."""

    kind: Literal["preview"] = "preview"
    reason: Reason | None = None
    """Why there is no picture."""
    shape: tuple[int, int] | None = None
    px_per_mm: float | None = None
    marks: list[Mark] = []
    landmarks: Landmarks | None = None
    notes: list[str] = []


class ResultEntry(Reference):
    kind: Kind
    topic: Topic = Topic.CALCIFICATIONS
    sop_class_uid: str


class StudyOutcome(Message):
    """Output n is the file of `results[n]`."""

    kind: Literal["study"] = "study"
    results: list[ResultEntry]
    twins: list[int]
    """The inputs that were set aside for their For Presentation twins."""
    other_views: list[int] = []
    """The photographs that were set aside for a better view."""
    signed: Measured | None = None
    """Of the photograph that was signed with landmarks."""


JobOutcome = ImageOutcome | CopyOutcome | StudyOutcome | PreviewOutcome


class Commit(Message):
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
