"""What a search of one image finds. Positions are in stored pixels.

Analysis files hold these classes. A field with a default was added later, and the default is what older files mean.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

from senod_workers.arrays import PixelPoint
from senod_workers.orientation import Orientation

Outline = tuple[PixelPoint, ...]
"""The corners of a polygon. The first is not repeated."""


class Appearance(StrEnum):
    """What a calcification, a group of them or an artefact looks like. All calcified kinds but `FINE` are benign."""

    FINE = "fine"
    COARSE = "coarse"
    """Coarse or rim: one large or very dense body."""
    VASCULAR = "vascular"
    SKIN = "skin"
    DIFFUSE = "diffuse"
    """Scattered over the breast, and no denser here than elsewhere."""
    FOREIGN_BODY = "foreign_body"
    """A clip, a wire or a pellet."""
    DEFECT = "detector_defect"
    """A dead or hot line, a scratch, dust or a film's edge."""


class Strength(StrEnum):
    """How plain a mark is. Both need attention. A strong mark always has a higher score than a faint one."""

    STRONG = "strong"
    FAINT = "faint"


@dataclass(frozen=True)
class Calcification:
    """One calcification. `certainty` is the chance, from 0 to 1, that a reader would mark it as one."""

    centre: PixelPoint
    long_axis_mm: float
    certainty: float
    kind: Appearance | None = None
    """Nothing in an analysis from before calcifications were typed."""


@dataclass(frozen=True)
class Cluster:
    """Calcifications that lie close together. `certainty` is the chance that three of them are real.

    A mark may list fewer than three, where specks touch or are too faint to be told apart.
    """

    centre: PixelPoint
    outline: Outline
    long_axis_mm: float
    certainty: float
    members: tuple[Calcification, ...]
    kind: Appearance | None = None
    """`FINE` if it needs attention. A `FINE` one that needs none is too faint or too sparse."""
    needs_attention: bool = True
    score: float | None = None
    """From 0 to 1, how much it resembles the clusters that radiologists outline. It says nothing of malignancy."""
    strength: Strength | None = None
    """Nothing if it needs no attention, or in an analysis from before marks had two strengths."""

    @property
    def is_strong(self) -> bool:
        """Tell whether it is a strong mark. One from before marks had two strengths counts as strong."""
        return self.needs_attention and self.strength is not Strength.FAINT


@dataclass(frozen=True)
class Artefact:
    """Something bright that is no calcification: a `FOREIGN_BODY` or a `DEFECT`."""

    centre: PixelPoint
    outline: Outline
    long_axis_mm: float
    kind: Appearance


@dataclass(frozen=True)
class Findings:
    """What the search of one image found.

    `clusters` starts with those that need attention, the highest score first. `calcifications` holds those that
    belong to no cluster, the most certain first.
    """

    breast: Outline
    pectoral: Outline | None
    clusters: tuple[Cluster, ...]
    calcifications: tuple[Calcification, ...]
    artefacts: tuple[Artefact, ...] = ()
    score: float | None = None
    """From 0 to 1, the chance that the image holds a cluster that needs attention."""
    nipple: PixelPoint | None = None
    upright: Orientation | None = None
    """The turn from stored pixels to the chest wall on the left and the head at the top."""

    @property
    def attention_marks(self) -> tuple[Cluster, ...]:
        """Return the clusters that need a reader's attention, the highest score first."""
        return tuple(cluster for cluster in self.clusters if cluster.needs_attention)

    @property
    def specks(self) -> tuple[Calcification, ...]:
        """Return every calcification, in a cluster or not."""
        return (*(member for cluster in self.clusters for member in cluster.members), *self.calcifications)


def breast_score(views: Iterable[Findings]) -> float | None:
    """Return the score of one breast from its searched views, or nothing if none of them has a score."""
    return exam_score(score for view in views for score in (view.score, *(mark.score for mark in view.attention_marks)))


def exam_score(scores: Iterable[float | None]) -> float | None:
    """Return the highest score of an exam's images or breasts, or nothing if none of them has one.

    So an exam has the score of its best mark, and a reader meets no other. It says nothing of cancer.
    """
    return max((score for score in scores if score is not None), default=None)
