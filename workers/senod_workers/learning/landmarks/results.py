"""Run the finder on a picture whose landmarks are known, and say what its errors do to the measures and the grade."""

import math
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.spatial.distance import cdist

from senod_workers.aesthetics.finding import find_gradable
from senod_workers.aesthetics.grade import grade_measures
from senod_workers.aesthetics.measuring.asymmetry import asymmetry, spline
from senod_workers.aesthetics.model import shipped_model
from senod_workers.contract.grade import Grade
from senod_workers.contract.landmarks import Breast, Landmarks
from senod_workers.contract.measures import DIMENSIONLESS
from senod_workers.learning.landmarks.pictures import (
    KnownPicture,
)
from senod_workers.reasons import NotSearchedError, Reason


@dataclass(frozen=True)
class LandmarkResult:
    """What one set of landmarks gives, by the shipped model."""

    measures: dict[str, float]
    grade: Grade
    severity: float
    """The expected grade, from 1 to 4."""
    words: str
    """As a reader sees the grade, such as "good to fair"."""

    @classmethod
    def of(cls, landmarks: Landmarks) -> "LandmarkResult":
        """Measure and grade the landmarks."""
        measures = {name: value for name, value in asymmetry(landmarks).items() if name in DIMENSIONLESS}
        grading = grade_measures(measures, shipped_model())
        return cls(measures, grading.grade, float(np.dot(grading.probabilities, (1, 2, 3, 4))), grading.words)


@dataclass(frozen=True)
class PictureResult:
    """What the finder made of one picture.

    A picture has either a `reason` why it was declined, or `found` and `errors`.
    """

    name: str
    patient: str
    skin_tone: str
    truth: LandmarkResult
    has_scale_mark: bool
    reason: Reason | None = None
    found: LandmarkResult | None = None
    errors: dict[str, float] = field(default_factory=dict)
    found_scale_mark: bool = False
    tilt_error_degrees: float | None = None


def try_finder(picture: KnownPicture) -> PictureResult:
    """Run the finder on one picture, and compare what it finds with the truth."""
    truth = picture.truth
    result = PictureResult(
        picture.name, picture.patient, picture.skin_tone, LandmarkResult.of(truth), truth.scale_mark is not None
    )
    try:
        found = find_gradable(picture.rgb).landmarks
    except NotSearchedError as error:
        return replace(result, reason=error.reason)
    return replace(
        result,
        found=LandmarkResult.of(found),
        errors=landmark_errors(found, truth, picture.rgb.shape),
        found_scale_mark=found.scale_mark is not None,
        tilt_error_degrees=abs(found.tilt_degrees - truth.tilt_degrees),
    )


def landmark_errors(found: Landmarks, truth: Landmarks, shape: tuple[int, ...]) -> dict[str, float]:
    """Return mean distances as shares of the picture's diagonal. The scale mark has one only if both sets hold it."""
    sides = ((found.right, truth.right), (found.left, truth.left))
    distances = {
        "contours": [_between_curves(ours, true) for ours, true in sides],
        "nipples": [math.dist(ours.nipple, true.nipple) for ours, true in sides],
        "notch": [math.dist(found.notch, truth.notch)],
        "contour ends": [math.dist(ours.contour[end], true.contour[end]) for ours, true in sides for end in (0, -1)],
    }
    if found.scale_mark and truth.scale_mark:
        distances["scale mark"] = [math.dist(found.scale_mark, truth.scale_mark)]
    return {name: float(np.mean(each)) / math.hypot(*shape[:2]) for name, each in distances.items()}


def _between_curves(first: Breast, second: Breast) -> float:
    """Return the mean distance between two contours.

    To the nearest point of the other curve, both ways, so that a contour which is too short errs too.
    """
    distances = cdist(spline(first.contour), spline(second.contour))
    return float(distances.min(axis=0).mean() + distances.min(axis=1).mean()) / 2
