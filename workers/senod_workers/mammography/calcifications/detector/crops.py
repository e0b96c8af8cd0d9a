"""The picture of a place that the cluster network sees: its fine detail, in units of its own noise."""

import cv2
import numpy as np

from senod_workers.arrays import Image, Points, Values
from senod_workers.mammography.calcifications.detector.specks import CONTEXT_RATIO, MIN_SPREAD, SCALES_MM
from senod_workers.mammography.filters import blur

CROP_PX, CROP_MM = 112, 0.13
"""The side of a crop, and the size of its pixels."""
WINDOW_MM = 20.0
"""The side of the square of the working image from which a crop is made. Training turns and shifts the crop in it."""
_BACKGROUND_MM = 1.0
_KNEE = 8.0
"""In noise units. Contrast above it is compressed."""
_UNTURNED = np.eye(2, 3)


def cut_window(image: Image, centre: Points, spacing_mm: float) -> Image:
    """Return the square of `WINDOW_MM` around a point. Beyond the image's edge it is smooth, as the air is."""
    reach = round(WINDOW_MM / 2 / spacing_mm)
    row, column = np.clip(np.rint(centre).astype(int), 0, np.subtract(image.shape, 1))
    inside = image[max(0, row - reach) : row + reach + 1, max(0, column - reach) : column + reach + 1]
    top, left = max(0, reach - row), max(0, reach - column)
    bottom, right = 2 * reach + 1 - np.add(inside.shape, (top, left))
    if not (top or bottom or left or right):
        return inside
    mirrored = cv2.copyMakeBorder(inside.astype(np.float32), top, bottom, left, right, cv2.BORDER_REFLECT)
    window = blur(mirrored, _BACKGROUND_MM / spacing_mm).astype(image.dtype)  # a sharp mirror would double each speck
    window[top : top + inside.shape[0], left : left + inside.shape[1]] = inside
    return window


def resample(window: Image, spacing_mm: float, turn: Values = _UNTURNED) -> Image:
    """Return the middle of a window at `CROP_MM` a pixel. `turn` is a (2, 3) affine map in mm about that middle."""
    step = CROP_MM / spacing_mm
    if step > 1.4:  # so that no speck falls between samples
        window = blur(window, 0.35 * step)
    linear = turn[:, :2] * step
    shift = (len(window) - 1) / 2 + turn[:, 2] / spacing_mm - linear.sum(axis=1) * (CROP_PX - 1) / 2
    method = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    matrix = np.column_stack([linear, shift])
    return cv2.warpAffine(window, matrix, (CROP_PX, CROP_PX), flags=method, borderMode=cv2.BORDER_REFLECT)


def noise_of(picture: Image, spacing_mm: float) -> float:
    """Return the spread of the finest scale of surprise. A median keeps specks from raising it."""
    sigma_px = SCALES_MM[0] / spacing_mm
    detail = np.abs(blur(picture, sigma_px) - blur(picture, CONTEXT_RATIO * sigma_px))[::2, ::2]
    return max(1.48 * float(np.median(detail)), 0.25 * float(detail.mean()), MIN_SPREAD)


def normalise(crop: Image) -> Image:
    """Take off a crop's background, divide it by its noise, and compress what is bright."""
    contrast = crop - blur(crop, _BACKGROUND_MM / CROP_MM)
    normalised: Image = np.arcsinh(contrast / np.float32(_KNEE * noise_of(crop, CROP_MM)))
    return normalised


def crop_of(window: Image, spacing_mm: float) -> Image:
    """Return what the cluster network sees of a window."""
    return normalise(resample(window.astype(np.float32), spacing_mm))
