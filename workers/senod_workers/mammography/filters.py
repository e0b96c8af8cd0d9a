"""Small image operations that the stages share. Each treats an image and its mirror alike."""

import cv2
import numpy as np

from senod_workers.arrays import Image, Mask, Points, Values


def resized(image: Image, shape: tuple[int, ...]) -> Image:
    """Resample over the same extent: by area when shrinking, so that no speck falls between samples."""
    method = cv2.INTER_AREA if shape[0] * shape[1] <= image.size else cv2.INTER_LINEAR
    return cv2.resize(image, (shape[1], shape[0]), interpolation=method)


def resampled(image: Image, shape: tuple[int, ...]) -> Image:
    """Resample through a Lanczos filter. Unlike `resized`, it leaves the same grain everywhere, at any ratio."""
    if image.shape == shape:
        return image
    across, down = (_lanczos(max(1.0, image.shape[axis] / shape[axis])) for axis in (1, 0))
    return cv2.resize(cv2.sepFilter2D(image, -1, across, down), (shape[1], shape[0]), interpolation=cv2.INTER_CUBIC)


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
    total, coverage = _shrunken_blur(image * weight, sigma_px), _shrunken_blur(weight, sigma_px)
    return _restored(total / np.maximum(coverage, np.float32(1e-6)), image.shape)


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
    return cv2.morphologyEx(mask.astype(np.uint8), operation, disc).astype(bool)


def sample(image: Image, points: Points) -> Values:
    """Interpolate `image` at (n, ..., 2) points, of which n is below 32,767."""
    flat = points.reshape(len(points), -1, 2).astype(np.float32)
    values = cv2.remap(image, flat[..., 1], flat[..., 0], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
    return values.reshape(points.shape[:-1])


def outline(mask: Mask, *, tolerance_px: float) -> Points:
    """Return the corners of a polygon around the largest region of `mask`."""
    contours, _ = cv2.findContours(mask.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    corners = cv2.approxPolyDP(max(contours, key=cv2.contourArea), tolerance_px, closed=True)
    return corners[:, 0, ::-1].astype(np.float64)
