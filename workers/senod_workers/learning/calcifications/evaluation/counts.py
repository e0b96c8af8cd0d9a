"""Count what a method finds and what it marks in vain, in the same way for senod and for the paper's methods.

A *sweep* holds one method's marks at each setting of its threshold. A few settings are named, as its operating points.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial import KDTree

from senod_workers.arrays import Points, Values
from senod_workers.learning.datasets import (
    CLUSTER_TOLERANCE_MM,
    SPECK_TOLERANCE_MM,
    MarkedImage,
    box_centres,
    distances_to_boxes,
)
from senod_workers.learning.paper.protocol import match

_ROUNDING_MM = 1e-9


@dataclass(frozen=True)
class Marks:
    """One image's marks: (n, 2) rows and columns, in mm from the stored corner. `specks_mm` includes members."""

    specks_mm: Points
    clusters_mm: Points | None = None
    """None if the method marks no clusters at all."""


@dataclass(frozen=True)
class Published:
    """What the paper reports for a method, under its own protocol."""

    sensitivity: float
    false_positives: float


@dataclass(frozen=True)
class Sweep:
    """One method's marks on each image, by image id: one `Marks` for each setting of its threshold."""

    name: str
    marks: Mapping[str, Sequence[Marks]]
    points: Mapping[str, int]
    """The settings that get a row in the tables, by name."""
    published: Mapping[str, Published] = field(default_factory=dict)
    """By the name of the point."""
    note: str = ""
    """A paragraph for the report of the whole data set."""

    def __post_init__(self) -> None:
        if len({len(settings) for settings in self.marks.values()}) != 1:
            raise ValueError(f"{self.name}: a sweep needs images, each with the same number of settings")
        if not all(0 <= index < self.settings for index in self.points.values()):
            raise ValueError(f"{self.name}: a point names no setting")

    @property
    def settings(self) -> int:
        """Return how many settings the sweep has."""
        return len(next(iter(self.marks.values())))


class Ratio(Enum):
    """A figure that is a ratio of two sums over images. The value is its column in the CSV."""

    SPECKS_FOUND = "calcification_sensitivity"
    SPECK_MARKS = "marks_a_normal_image"
    CLUSTERS_FOUND = "cluster_sensitivity"
    CLUSTER_MARKS = "cluster_marks_a_normal_image"
    CLEAN_NORMALS = "normal_images_without_cluster_mark"
    PAPER_FOUND = "paper_sensitivity"
    PAPER_FALSE = "paper_false_positives_an_image"
    BENIGN_MARKS = "attention_marks_a_benign_image"

    @property
    def is_share(self) -> bool:
        """Tell whether the measure is a share from 0 to 1, rather than a count an image."""
        return self not in (Ratio.SPECK_MARKS, Ratio.CLUSTER_MARKS, Ratio.PAPER_FALSE, Ratio.BENIGN_MARKS)


Tally = dict[Ratio, Values]
"""For each measure, (images, 2) counts and totals. An image that a measure leaves out has zeros."""


def tally(images: Sequence[MarkedImage], sweep: Sweep, setting: int) -> Tally:
    """Score one setting of a sweep on `images`, which may be any of those that it covers."""
    counts = {measure: np.zeros((len(images), 2), dtype=np.int64) for measure in Ratio}
    for index, image in enumerate(images):
        if image.row.image_id not in sweep.marks:
            raise ValueError(f"{sweep.name} was not run on {image.source}")
        marks = sweep.marks[image.row.image_id][setting]
        found = _speck_counts(image, np.reshape(marks.specks_mm, (-1, 2)))
        if marks.clusters_mm is not None:
            found |= _cluster_counts(image, np.reshape(marks.clusters_mm, (-1, 2)))
        for measure, pair in found.items():
            counts[measure][index] = pair
    return counts


def ratio(counts: Values) -> float | None:
    """Return a measure's value from its tally, or nothing if no image counts toward it."""
    count, total = counts.sum(axis=0)
    return float(count / total) if total else None


def specks_found(specks_mm: Points, boxes: Values) -> int:
    """Return the most calcifications that can each be given a mark of their own."""
    if not (len(specks_mm) and len(boxes)):
        return 0
    tolerance_mm = SPECK_TOLERANCE_MM + _ROUNDING_MM
    reach_mm = np.linalg.norm(boxes[:, 2:] - boxes[:, :2], axis=1) / 2 + tolerance_mm
    nearby = KDTree(specks_mm).query_ball_point(box_centres(boxes), reach_mm)
    near = distances_to_boxes(specks_mm[sorted(set().union(*nearby))], boxes) <= tolerance_mm
    return int(near[linear_sum_assignment(near, maximize=True)].sum())


def _speck_counts(image: MarkedImage, specks_mm: Points) -> dict[Ratio, tuple[int, int]]:
    if image.row.labels == "normal":
        return {Ratio.SPECK_MARKS: (len(specks_mm), 1)}
    if not image.row.is_fully_marked:
        return {}
    matching, marked = match(specks_mm, image), len(image.calcifications)
    return {
        Ratio.SPECKS_FOUND: (specks_found(specks_mm, image.calcifications), marked),
        Ratio.PAPER_FOUND: (int(matching.true.sum()), marked),
        Ratio.PAPER_FALSE: (int(matching.false.sum()), 1),
    }


def _cluster_counts(image: MarkedImage, clusters_mm: Points) -> dict[Ratio, tuple[int, int]]:
    marks = (len(clusters_mm), 1)
    if image.row.labels == "normal":
        return {Ratio.BENIGN_MARKS: marks, Ratio.CLUSTER_MARKS: marks, Ratio.CLEAN_NORMALS: (not marks[0], 1)}
    if image.is_benign:
        return {Ratio.BENIGN_MARKS: marks}
    near = distances_to_boxes(clusters_mm, image.clusters) <= CLUSTER_TOLERANCE_MM + _ROUNDING_MM
    return {Ratio.CLUSTERS_FOUND: (int(near.any(axis=0).sum()), len(image.clusters))}
