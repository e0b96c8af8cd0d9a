"""Refuse landmarks that no upright frontal torso has. The limits are wide: a poor result must still pass."""

import math
from collections.abc import Iterator

import numpy as np

from senod_workers.aesthetics.measuring.asymmetry import signed_area
from senod_workers.arrays import PixelPoint, Points
from senod_workers.contract.landmarks import Breast, Landmarks

MIN_CONTOUR_POINTS = 5
MAX_CONTOUR_POINTS = 400
MAX_STATED_TILT_DEGREES = 30
"""As far as the editor can turn a picture."""

_MAX_PX = 1e6
_MIN_CHEST_PX = 20


class LandmarkError(ValueError):
    """Landmarks cannot be used.

    The message starts with the point at fault, named as in a landmark file: `right.contour[3]`.
    """

    def __init__(self, point: str, cause: str) -> None:
        super().__init__(point, cause)
        self.point = point
        self.cause = cause

    def __str__(self) -> str:
        return f"{self.point} {self.cause}"


def check_landmarks(landmarks: Landmarks, shape: tuple[int, ...] | None = None) -> None:
    """Raise `LandmarkError` unless the landmarks fit an upright torso in a picture of `shape` (rows, columns)."""
    check_points(landmarks, shape)
    landmarks = landmarks.levelled()
    if landmarks.right.nipple[1] >= landmarks.left.nipple[1]:
        raise LandmarkError(
            "right.nipple", "must be left of left.nipple in the picture: the sides are the patient's own"
        )
    right, left = np.array(landmarks.right.contour), np.array(landmarks.left.contour)
    if right[:, 1].mean() >= left[:, 1].mean():
        raise LandmarkError(
            "right.contour", "must be left of left.contour in the picture: the sides are the patient's own"
        )
    chest_px = float(np.ptp(np.vstack([right, left])[:, 1]))
    if chest_px < _MIN_CHEST_PX:
        raise LandmarkError("right.contour", f"and left.contour span under {_MIN_CHEST_PX} pixels")
    _check_notch(landmarks, chest_px)
    for side, breast, inward in (("right", landmarks.right, 1), ("left", landmarks.left, -1)):
        _check_course(f"{side}.contour", np.array(breast.contour), inward)
        _check_place(side, breast, landmarks.notch, chest_px)
    if right[:, 1].max() - left[:, 1].min() > 0.25 * chest_px:
        raise LandmarkError("right.contour", "and left.contour overlap by more than a quarter of the chest")
    if landmarks.scale_mark is not None:
        _check_scale_mark(landmarks.scale_mark, landmarks.notch, chest_px)


def check_points(landmarks: Landmarks, shape: tuple[int, ...] | None = None) -> None:
    """Make the checks that hold whichever way up the picture is stored."""
    if not abs(landmarks.tilt_degrees) <= MAX_STATED_TILT_DEGREES:
        raise LandmarkError(
            "tilt_degrees", f"must lie between -{MAX_STATED_TILT_DEGREES} and {MAX_STATED_TILT_DEGREES}"
        )
    for side, breast in (("right", landmarks.right), ("left", landmarks.left)):
        if not MIN_CONTOUR_POINTS <= (count := len(breast.contour)) <= MAX_CONTOUR_POINTS:
            raise LandmarkError(
                f"{side}.contour", f"needs {MIN_CONTOUR_POINTS} to {MAX_CONTOUR_POINTS} points, and has {count}"
            )
    rows, columns = shape[:2] if shape else (_MAX_PX, _MAX_PX)
    for name, (row, column) in _named_points(landmarks):
        if not (math.isfinite(row) and math.isfinite(column)):
            raise LandmarkError(name, "is not a pair of finite numbers")
        if not (-0.5 <= row <= rows and -0.5 <= column <= columns):
            raise LandmarkError(name, "is outside the picture" + (f" of {columns} x {rows} pixels" if shape else ""))


def _named_points(landmarks: Landmarks) -> Iterator[tuple[str, PixelPoint]]:
    yield "notch", landmarks.notch
    if landmarks.scale_mark is not None:
        yield "scale_mark", landmarks.scale_mark
    for side, breast in (("right", landmarks.right), ("left", landmarks.left)):
        yield f"{side}.nipple", breast.nipple
        yield from ((f"{side}.contour[{index}]", point) for index, point in enumerate(breast.contour))


def _check_notch(landmarks: Landmarks, chest_px: float) -> None:
    row, column = landmarks.notch
    right, left = landmarks.right.nipple, landmarks.left.nipple
    if max(right[0], left[0]) - row < 0.1 * chest_px:
        raise LandmarkError("notch", "must be well above the nipples")
    if min(right[0], left[0]) - row > 1.4 * chest_px:
        raise LandmarkError("notch", "is too far above the nipples for the width of the chest")
    for side, nipple, gap_px in (("right", right, column - right[1]), ("left", left, left[1] - column)):
        if nipple[0] <= row:
            raise LandmarkError("notch", f"must be above {side}.nipple")
        if gap_px < 0.03 * chest_px:
            raise LandmarkError("notch", f"must be on the inner side of {side}.nipple")


def _check_course(name: str, contour: Points, inward: int) -> None:
    """Check that a contour runs smoothly around a breast. `inward` is the sign of a step toward the midline."""
    width_px = np.ptp(contour[:, 1])
    if inward * (contour[-1, 1] - contour[0, 1]) <= 0:
        raise LandmarkError(name, "must run from lateral to medial")
    if crossing := _first_crossing(contour):
        raise LandmarkError(f"{name}[{crossing[0]}]", f"starts a stretch that crosses the one from point {crossing[1]}")
    steps = np.diff(contour, axis=0)
    lengths = np.hypot(*steps.T)
    turns_back = (steps[:-1] * steps[1:]).sum(axis=1) < -0.7 * lengths[:-1] * lengths[1:]
    for index in np.flatnonzero(turns_back & (np.minimum(lengths[:-1], lengths[1:]) > 0.2 * width_px)):
        raise LandmarkError(f"{name}[{index + 1}]", "is far from both its neighbours")
    if inward * signed_area(contour) < 0.05 * width_px**2:
        raise LandmarkError(name, "must curve down around the breast")


def _first_crossing(contour: Points) -> tuple[int, int] | None:
    """Return the points that start the first two stretches of a contour that cross, if any do."""
    steps = np.diff(contour, axis=0)[:, None]
    offsets = contour[None] - contour[:-1, None]
    sides = steps[..., 0] * offsets[..., 1] - steps[..., 1] * offsets[..., 0]
    sides[np.abs(sides) < 1e-6] = 0
    straddles = sides[:, :-1] * sides[:, 1:] < 0
    pairs = np.argwhere(straddles & straddles.T)
    return (int(pairs[0, 0]), int(pairs[0, 1])) if len(pairs) else None


def _check_place(side: str, breast: Breast, notch: PixelPoint, chest_px: float) -> None:
    """Check a contour's size and height on the chest, and that its nipple lies in or near it."""
    contour = np.array(breast.contour)
    (top, first), (low, last) = contour.min(axis=0), contour.max(axis=0)
    width_px = last - first
    if width_px < 0.2 * chest_px:
        raise LandmarkError(f"{side}.contour", "spans less than a fifth of the chest")
    if top < notch[0]:
        raise LandmarkError(f"{side}.contour[{contour[:, 0].argmin()}]", "is above the notch")
    if low - notch[0] > 1.6 * chest_px:
        raise LandmarkError(f"{side}.contour[{contour[:, 0].argmax()}]", "is too far below the notch")
    row, column = breast.nipple
    margin_px = 0.1 * width_px
    highest = min(top, low - 0.6 * width_px)  # a contour may trace only the fold
    if not (highest <= row <= low + margin_px and first - margin_px <= column <= last + margin_px):
        raise LandmarkError(f"{side}.nipple", f"is far outside {side}.contour")


def _check_scale_mark(mark: PixelPoint, notch: PixelPoint, chest_px: float) -> None:
    drop_px = mark[0] - notch[0]
    if drop_px <= abs(mark[1] - notch[1]):
        raise LandmarkError("scale_mark", "must be below the notch")
    if not 0.3 <= drop_px / chest_px <= 1.4:
        raise LandmarkError("scale_mark", "cannot be 25 cm below the notch, given the width of the chest")
