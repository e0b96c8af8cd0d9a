"""Turn a marked image into labelled candidates."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from senod_workers.arrays import Points, Values
from senod_workers.learning.datasets.dataset import prepare_image
from senod_workers.learning.datasets.marked import MarkedImage, distances_to_boxes
from senod_workers.mammography.calcifications.candidates import Candidates, describe_candidates
from senod_workers.mammography.prepare import Prepared

POSITIVE, NEGATIVE, UNKNOWN = 1, 0, -1

MARKS_AT_FULL_WEIGHT = 30
"""A patient with more marks than this counts for less with each, so that no one patient decides."""

_ON_MARK_MM = 0.35
_NEAR_MARK_MM = 1.0


@dataclass(frozen=True)
class Example:
    """A marked image with its candidates, each labelled `POSITIVE`, `NEGATIVE` or `UNKNOWN`."""

    image: MarkedImage
    candidates: Candidates
    labels: Values

    @property
    def patient(self) -> str:
        """Return the id that folds are split on."""
        return self.image.row.patient_id

    def in_mm(self, points: Points) -> Points:
        """Turn points of the working image into mm from the stored image's corner."""
        return _in_mm(self.image, self.candidates, points)


def make_example(image: MarkedImage, *, working_mm: float) -> Example:
    """Read an image, find its candidates and label them."""
    return labelled(image, prepare_image(image, working_mm=working_mm))


def labelled(image: MarkedImage, prepared: Prepared) -> Example:
    """Find and label the candidates of a working image, with the daemon's own first stage."""
    candidates = describe_candidates(prepared)
    return Example(image, candidates, _labels(image, _in_mm(image, candidates, candidates.points)))


def mark_weights(examples: Sequence[Example]) -> Values:
    """Return, for each example, the weight of each of its marks."""
    marks: Counter[str] = Counter()
    for example in examples:
        marks[example.patient] += int((example.labels == POSITIVE).sum())
    weights: Values = np.sqrt(
        MARKS_AT_FULL_WEIGHT / np.maximum(MARKS_AT_FULL_WEIGHT, [marks[e.patient] for e in examples])
    )
    return weights


def _in_mm(image: MarkedImage, candidates: Candidates, points: Points) -> Points:
    return (candidates.frame.to_stored(np.reshape(points, (-1, 2))) + 0.5) * image.row.spacing_mm


def _labels(image: MarkedImage, points_mm: Points) -> Values:
    """Label each point. The most surprising candidate on each mark is positive. Others near a mark teach nothing."""
    labels = np.full(len(points_mm), UNKNOWN if image.row.labels == "partial" else NEGATIVE)
    to_specks = distances_to_boxes(points_mm, image.calcifications)
    to_marks = np.hstack([to_specks, distances_to_boxes(points_mm, image.clusters)])
    labels[(to_marks < _NEAR_MARK_MM).any(axis=1)] = UNKNOWN
    for on_mark in (to_specks < _ON_MARK_MM).T:
        labels[np.flatnonzero(on_mark)[:1]] = POSITIVE
    return labels
