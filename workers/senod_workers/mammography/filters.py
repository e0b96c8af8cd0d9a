"""Small image operations that the stages share. Each treats an image and its mirror alike.

They need only OpenCV and NumPy. Importing SciPy would take as long as searching a mammogram.
"""

from typing import Literal

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from senod_workers.arrays import Image, Mask, Points, Values

Ends = Literal["wrap", "symmetric", "reflect"]
"""How a series is continued beyond its ends, in the words of `np.pad`."""


def resized(image: Image, shape: tuple[int, ...]) -> Image:
    """Resample over the same extent: by area when shrinking, so that no speck falls between samples."""
    # OpenCV halves ten times as fast as it shrinks by an uneven ratio.
    while all(old % 2 == 0 and old >= 4 * new for old, new in zip(image.shape, shape, strict=False)):
        image = cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    method = cv2.INTER_AREA if shape[0] * shape[1] <= image.size else cv2.INTER_LINEAR
    return cv2.resize(image, (shape[1], shape[0]), interpolation=method)


def resampled(image: Image, shape: tuple[int, ...], *, may_overwrite: bool = False) -> Image:
    """Resample through a Lanczos filter. Unlike `resized`, it leaves the same grain everywhere, at any ratio."""
    if image.shape == shape:
        return image
    across, down = (_lanczos(max(1.0, image.shape[axis] / shape[axis])) for axis in (1, 0))
    filtered = cv2.sepFilter2D(image, -1, across, down, image if may_overwrite else None)
    return cv2.resize(filtered, (shape[1], shape[0]), interpolation=cv2.INTER_CUBIC)


def _lanczos(width_px: float) -> Values:
    reach = int(np.ceil(3 * width_px)) - 1
    steps = np.arange(-reach, reach + 1) / width_px
    taps = np.sinc(steps) * np.sinc(steps / 3)
    return np.asarray(taps / taps.sum(), np.float32)


def blur(image: Image, sigma_px: float) -> Image:
    """Return a Gaussian blur. A wide one runs on a shrunken copy, which costs the same at any width."""
    return _restored(_shrunken_blur(image, sigma_px), image.shape)


def masked_blur(image: Image, weight: Image, sigma_px: float) -> Image:
    """Return the Gaussian mean of the pixels that have weight, so that air never darkens the tissue beside it."""
    return MaskedBlur(weight, sigma_px)(image)


class MaskedBlur:
    """`masked_blur` for several images that have the same weights."""

    def __init__(self, weight: Image, sigma_px: float) -> None:
        self._weight, self._sigma_px = weight, sigma_px
        self._coverage = np.maximum(_shrunken_blur(weight, sigma_px), np.float32(1e-6))

    def __call__(self, image: Image) -> Image:
        """Return the blurred image."""
        return _restored(_shrunken_blur(image * self._weight, self._sigma_px) / self._coverage, image.shape)


def _shrunken_blur(image: Image, sigma_px: float) -> Image:
    if sigma_px < 4:
        return cv2.GaussianBlur(image, (0, 0), sigma_px)
    return cv2.GaussianBlur(resized(image, tuple(max(1, round(2 * n / sigma_px)) for n in image.shape)), (0, 0), 2)


def _restored(image: Image, shape: tuple[int, ...]) -> Image:
    return image if image.shape == shape else resized(image, shape)


def morphology(mask: Mask, operation: int, radius_px: float) -> Mask:
    """Apply one of OpenCV's `MORPH_*` operations with a disc. The frame's edge erodes nothing."""
    reach = max(1, round(radius_px))
    rows, columns = np.ogrid[-reach : reach + 1, -reach : reach + 1]
    disc = (np.hypot(rows, columns) <= reach + 0.3).astype(np.uint8)
    return cv2.morphologyEx(mask.astype(np.uint8), operation, disc).view(bool)


def sample(image: Image, points: Points) -> Values:
    """Interpolate `image` at (n, ..., 2) points, of which n is below 32,767."""
    flat = points.reshape(len(points), -1, 2).astype(np.float32)
    return _remapped(image, flat[..., 0], flat[..., 1]).reshape(points.shape[:-1])


def sample_around(image: Image, centres: Points, offsets: Points, scales: Values | float = 1.0) -> Values:
    """Interpolate `image` at the same (..., 2) offsets from each centre, times its scale. The result is (n, ...)."""
    starts, steps = centres.astype(np.float32), offsets.reshape(-1, 2).T.astype(np.float32, order="C")
    lengths = np.reshape(scales, (-1, 1)).astype(np.float32)
    rows, columns = (starts[:, axis, None] + lengths * steps[axis] for axis in (0, 1))
    return _remapped(image, rows, columns).reshape(len(centres), *offsets.shape[:-1])


def _remapped(image: Image, rows: Values, columns: Values) -> Values:
    return cv2.remap(image, columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)


def row_medians(values: Values) -> Values:
    """Return the median along the last axis. For short rows, sorting is several times as fast as `np.median`."""
    ordered, count = np.sort(values, axis=-1), values.shape[-1]
    medians: Values = (ordered[..., (count - 1) // 2] + ordered[..., count // 2]) / 2
    return medians


def running_mean(series: Values, sigma: float, ends: Ends = "symmetric") -> Values:
    """Return the Gaussian mean around each item of a series. An item is a number, or a row of them."""
    reach = int(4 * sigma + 0.5)
    weights = cv2.getGaussianKernel(2 * reach + 1, sigma)[:, 0]
    means: Values = _neighbourhoods(series, reach, ends) @ weights
    return means.astype(series.dtype)


def running_median(series: Values, length: int, ends: Ends) -> Values:
    """Return the median of the `length` items around each item of a series. `length` is odd."""
    return row_medians(_neighbourhoods(series, length // 2, ends))


def _neighbourhoods(series: Values, reach: int, ends: Ends) -> Values:
    """Return each item with the `reach` before and after it, along a new last axis."""
    widths = [(reach, reach), *[(0, 0)] * (series.ndim - 1)]
    return sliding_window_view(np.pad(series, widths, ends), 2 * reach + 1, axis=0)


def outline(mask: Mask, *, tolerance_px: float) -> Points:
    """Return the corners of a polygon around the largest region of `mask`."""
    contours, _ = cv2.findContours(mask.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    corners = cv2.approxPolyDP(max(contours, key=cv2.contourArea), tolerance_px, closed=True)
    return corners[:, 0, ::-1].astype(np.float64)
