"""The levelled picture, and masks of the patient and of each breast, from the landmarks."""

import cv2
import numpy as np

from senod_workers.aesthetics.measuring.asymmetry import spline
from senod_workers.arrays import Image, Mask, Points, Values
from senod_workers.contract.landmarks import Breast, Landmarks
from senod_workers.images.masks import without_holes

_SMALL_PX = 256
_MAX_DEVIATIONS = 4
_LEAST_SPREAD = np.diag([15.0, 2.5, 2.5]) ** 2
"""In OpenCV's 8-bit L*a*b*. The arms and belly vary more than the chest shows."""


def levelled_picture(rgb: Image, landmarks: Landmarks) -> tuple[Image, Landmarks]:
    """Return the picture and its landmarks turned until the body is upright, on a canvas that loses no corner."""
    if not landmarks.tilt_degrees:
        return rgb, landmarks
    rows, columns = rgb.shape[:2]
    turn = cv2.getRotationMatrix2D((0, 0), landmarks.tilt_degrees, 1)
    corners = np.array([(0, 0), (columns, 0), (0, rows), (columns, rows)]) @ turn[:, :2].T
    turn[:, 2] = left, top = -corners.min(axis=0)
    level = landmarks.levelled(about=(0, 0)).moved(lambda point: (point[0] + float(top), point[1] + float(left)))
    size = np.ceil(np.ptp(corners, axis=0)).astype(int).tolist()
    return cv2.warpAffine(rgb, turn, size, flags=cv2.INTER_CUBIC), level


def breast_mask(shape: tuple[int, ...], breast: Breast) -> Mask:
    """Return the inside of the contour and its chord."""
    return _polygon(shape, spline(breast.contour))


def patient_mask(rgb: Image, landmarks: Landmarks) -> Mask:
    """Return the chest and all that joins it in the colour of its skin, without holes.

    The corners above the shoulders show the background, which keeps out a wall of nearly that colour.
    """
    rows, columns = rgb.shape[:2]
    size = np.maximum(np.round(np.array([rows, columns]) * min(1, _SMALL_PX / max(rows, columns))), 1).astype(int)
    lab = cv2.cvtColor(cv2.resize(rgb, size[::-1].tolist(), interpolation=cv2.INTER_AREA), cv2.COLOR_RGB2Lab)
    points = (np.array([landmarks.notch, *landmarks.right.contour, *landmarks.left.contour]) + 0.5) * size
    points = points / (rows, columns) - 0.5
    chest = _polygon(lab.shape, cv2.convexHull(points.astype(np.float32)).reshape(-1, 2))
    corners = np.zeros_like(chest)
    corners[: max(int(points[0, 0] - 0.15 * np.ptp(points[:, 1])), 0)] = True
    corners[:, max(int(points[:, 1].min()), 0) : int(points[:, 1].max()) + 1] = False

    from_skin = _deviations(lab, lab[chest])
    is_skin = from_skin < _MAX_DEVIATIONS
    if corners.sum() > 10:
        is_skin &= from_skin < _deviations(lab, lab[corners])
    opened = cv2.morphologyEx(is_skin.astype(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3), dtype=np.uint8))
    _, parts = cv2.connectedComponents(np.maximum(opened, chest), connectivity=4)
    patient = without_holes(np.isin(parts, parts[chest])).astype(np.uint8)
    return cv2.resize(patient, (columns, rows), interpolation=cv2.INTER_NEAREST_EXACT).astype(bool)


def _deviations(lab: Image, sample: Values) -> Image:
    """Return each pixel's Mahalanobis distance from the sample's colours."""
    offsets = lab - sample.mean(axis=0)
    precision = np.linalg.inv(np.cov(sample.T, bias=True) + _LEAST_SPREAD)
    deviations: Image = np.sqrt((offsets @ precision * offsets).sum(axis=2))
    return deviations


def _polygon(shape: tuple[int, ...], corners: Points) -> Mask:
    mask = np.zeros(shape[:2], dtype=np.uint8)
    cv2.fillPoly(mask, [np.round(corners[:, ::-1] * 16).astype(np.int32)], (1,), shift=4)
    return mask.astype(bool)
