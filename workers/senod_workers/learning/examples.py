"""Turn a marked image into labelled candidates."""

from dataclasses import dataclass

import cv2
import numpy as np

from senod_workers.arrays import Points, Values
from senod_workers.images.views import VIEWS_WITHOUT_MUSCLE
from senod_workers.learning.dataset import DatasetError, MarkedImage, distances_to_boxes
from senod_workers.mammography.features import Candidates, describe_candidates
from senod_workers.mammography.prepare import prepare
from senod_workers.reasons import NotSearchedError

POSITIVE, NEGATIVE, UNKNOWN = 1, 0, -1

_ON_MARK_MM = 0.35
_NEAR_MARK_MM = 1.0


@dataclass(frozen=True)
class Example:
    image: MarkedImage
    candidates: Candidates
    labels: Values

    @property
    def patient(self) -> str:
        return self.image.row.patient_id


def make_example(image: MarkedImage, *, working_mm: float) -> Example:
    """Run the daemon's own first stage, so that the SVM learns from what it will be shown."""
    pixels = cv2.imread(str(image.path), cv2.IMREAD_ANYDEPTH)
    if pixels is None:
        raise DatasetError(f"{image.path}: not a readable image")
    spacing_mm = image.row.spacing_mm
    try:
        prepared = prepare(
            pixels,
            spacing_mm=(spacing_mm, spacing_mm),
            working_mm=working_mm,
            may_show_muscle=image.row.view not in VIEWS_WITHOUT_MUSCLE,
        )
    except NotSearchedError as error:
        raise DatasetError(f"{image.path}: {error.reason.sentence}") from error
    candidates = describe_candidates(prepared)
    return Example(image, candidates, _labels(image, (prepared.frame.to_stored(candidates.points) + 0.5) * spacing_mm))


def _labels(image: MarkedImage, points_mm: Points) -> Values:
    """The most surprising candidate on each mark is positive. Others near a mark teach nothing."""
    labels = np.full(len(points_mm), UNKNOWN if image.row.labels == "partial" else NEGATIVE)
    to_specks = distances_to_boxes(points_mm, image.calcifications)
    to_marks = np.hstack([to_specks, distances_to_boxes(points_mm, image.clusters)])
    labels[(to_marks < _NEAR_MARK_MM).any(axis=1)] = UNKNOWN
    for on_mark in (to_specks < _ON_MARK_MM).T:
        labels[np.flatnonzero(on_mark)[:1]] = POSITIVE
    return labels
