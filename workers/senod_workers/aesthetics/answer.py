"""What the aesthetic grading made of one photograph. The names of these fields are keys of the analysis file."""

from dataclasses import dataclass

from senod_workers.aesthetics.assessment import Assessment
from senod_workers.contract.landmarks import Landmarks
from senod_workers.contract.review import Review
from senod_workers.topics.answer import Answer


@dataclass(frozen=True)
class GradedPhotograph:
    """A photograph's assessment, with its landmarks and how the patient stood."""

    assessment: Assessment
    landmarks: Landmarks
    """In stored pixels."""
    is_automatic: bool
    """Whether senod found the landmarks, and no person placed or checked them."""
    arms_down: bool = True
    """False only in analysis files from before raised arms were declined."""
    frontality: float = 0.0
    """The greater, the more squarely the patient faces the camera."""
    tilt_degrees: float = 0.0
    """The lean that the finder saw. The measures are level only if the landmarks state it too."""

    @property
    def preference(self) -> tuple[bool, bool, float]:
        """A key that ranks views. Of several, the one to report has the greatest."""
        return not self.is_automatic, self.arms_down, self.frontality


@dataclass(frozen=True, kw_only=True)
class PhotographAnswer(Answer):
    """The answer for one photograph. It has either `graded` or a `reason`."""

    graded: GradedPhotograph | None = None
    review: Review | None = None
    """Set if a person has signed it."""
