"""What the daemon and its workers say to each other. Importing this loads no image code."""

from enum import StrEnum
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field
from pydicom import uid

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


class Kind(StrEnum):
    """The kinds of result that a destination can ask for."""

    REPORT = "report"
    OVERLAY = "overlay"
    PRESENTATION_STATE = "presentation_state"


class Topic(StrEnum):
    """What a result is about. Each topic has its own chain of reports."""

    CALCIFICATIONS = "calcifications"
    AESTHETICS = "aesthetics"


class Point(StrEnum):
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


class CopyJob(Message):
    """Take the fingerprint of input 0, which has the UID of an earlier image. There is no output."""

    kind: Literal["copy"] = "copy"


class StudyImage(Message):
    is_new: bool
    """False if an earlier revision already dealt with this image."""
    failure: Reason | None = None
    """Set if no analysis exists. The input is then the received file, not an analysis file."""


class StudyJob(Message):
    """Make the results of a study. Input n belongs to `images[n]`."""

    kind: Literal["study"] = "study"
    revision: int
    predecessor: Reference | None
    images: list[StudyImage]


class Setup(Message):
    """How the daemon is set to analyse. Workers fetch a model from it by this hash."""

    calcification_model: str = Field(pattern="^[0-9a-f]{64}$")
    operating_point: Point


Job = ImageJob | CopyJob | StudyJob


class Claim(Message):
    setup: Setup
    case_id: str
    job_id: int
    attempt: int
    lease_seconds: float
    job: Annotated[Job, Field(discriminator="kind")]


class ImageOutcome(Message):
    kind: Literal["image"] = "image"
    reason: Reason | None
    """None if the image was searched."""
    view: str | None
    """Side and view, such as `L MLO`, if the header gives both."""
    clusters: int = 0
    calcifications: int = 0
    fingerprint: str | None = None

    @property
    def findings(self) -> dict[str, object]:
        """What logs and `senod status` say of an image that was searched."""
        return {} if self.reason else self.model_dump(include={"clusters", "calcifications"})


class CopyOutcome(Message):
    kind: Literal["copy"] = "copy"
    fingerprint: str | None


class ResultEntry(Reference):
    kind: Kind
    sop_class_uid: str


class StudyOutcome(Message):
    """Output n is the file of `results[n]`."""

    kind: Literal["study"] = "study"
    results: list[ResultEntry]
    twins: list[int]
    """The inputs that were set aside for their For Presentation twins."""


Outcome = ImageOutcome | CopyOutcome | StudyOutcome


class Commit(Message):
    outcome: Annotated[Outcome, Field(discriminator="kind")]
