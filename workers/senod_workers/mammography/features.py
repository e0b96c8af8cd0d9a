"""Describe each candidate in units of the noise around it, so that gain and offset change nothing."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.spatial import KDTree

from senod_workers.arrays import Points, Values
from senod_workers.mammography.filters import resized, sample
from senod_workers.mammography.frame import Frame
from senod_workers.mammography.prepare import Prepared
from senod_workers.mammography.surprise import SCALES_MM, Scale, find_candidates, scale_space

FEATURE_SET = 1
"""Raised whenever a feature changes, since a model fits one set only."""

_ANGLES = np.arange(16) * np.pi / 8
_DIRECTIONS = np.stack([np.sin(_ANGLES), np.cos(_ANGLES)], axis=1)


@dataclass(frozen=True)
class Candidates:
    """Possible calcifications, in the working image."""

    points: Points
    long_axis_mm: Values
    features: Values
    spacing_mm: float
    frame: Frame


def describe_candidates(prepared: Prepared) -> Candidates:
    """Find the peaks of surprise and measure each."""
    spacing_mm = prepared.spacing_mm
    scales = scale_space(prepared.image, prepared.tissue, spacing_mm=spacing_mm)
    peaks = find_candidates(scales, prepared.tissue)
    if len(peaks) == 0:
        return Candidates(np.empty((0, 2)), np.empty(0), np.empty((0, 0)), spacing_mm, prepared.frame)
    at = peaks[:, 0], peaks[:, 1]
    excess = np.stack([scale.excess[at] for scale in scales], axis=1)
    spread = np.stack([scale.spread[at] for scale in scales], axis=1)
    noise = spread[:, 0]
    centres, long_px, short_px = _extent(scales[0], peaks, excess, spacing_mm)
    in_noise_units = [
        *excess.T,
        *(c / noise for scale in scales[:4] for c in _curvatures(scale, peaks)),
        *(c / noise for radius in (0.3, 0.55, 1.0, 1.8) for c in _ring(scales[0], peaks, radius / spacing_mm)),
        *(c / noise for radius in (0.7, 1.4, 2.6) for c in _ring(scales[2], peaks, radius / spacing_mm)),
    ]
    features = np.stack(
        [
            *np.arcsinh(in_noise_units),
            *np.log(spread[:, 1:4] / noise[:, None]).T,
            np.log(long_px * spacing_mm),
            short_px / long_px,
            *_surroundings(prepared, scales, peaks, excess),
        ],
        axis=1,
    )
    return Candidates(centres, long_px * spacing_mm, features.astype(np.float32), spacing_mm, prepared.frame)


def _curvatures(scale: Scale, peaks: Points) -> tuple[Values, Values]:
    """Both principal curvatures: a speck falls off in every direction, a vessel only in one."""
    step = max(1.0, scale.sigma_px)
    offsets = np.moveaxis(np.mgrid[-1:2, -1:2], 0, -1) * step
    grid = sample(scale.patch, peaks[:, None, None] + offsets)
    down = 2 * grid[:, 1, 1] - grid[:, 0, 1] - grid[:, 2, 1]
    across = 2 * grid[:, 1, 1] - grid[:, 1, 0] - grid[:, 1, 2]
    twist = (grid[:, 0, 0] + grid[:, 2, 2] - grid[:, 0, 2] - grid[:, 2, 0]) / 4
    mean, gap = (down + across) / 2, np.hypot((down - across) / 2, twist)
    return mean - gap, mean + gap


def _ring(scale: Scale, peaks: Points, radius_px: float) -> tuple[Values, Values, Values]:
    """Contrast against a ring: its median, its brightest point, and its brightest diameter."""
    ring = sample(scale.patch, peaks[:, None] + radius_px * _DIRECTIONS)
    centre = scale.patch[peaks[:, 0], peaks[:, 1]]
    diameters = (ring[:, :8] + ring[:, 8:]) / 2
    return centre - np.median(ring, axis=1), centre - ring.max(axis=1), centre - diameters.max(axis=1)


def _extent(finest: Scale, peaks: Points, excess: Values, spacing_mm: float) -> tuple[Points, Values, Values]:
    """Return each speck's centre, and its longest and shortest width at half its height, in pixels."""
    sigma_px = np.take(SCALES_MM, excess.argmax(axis=1)) / spacing_mm
    steps = 16
    radii = (4 * sigma_px[:, None] + 2) * np.linspace(0, 1, steps + 1)
    rays = sample(finest.patch, peaks[:, None, None] + radii[:, None, :, None] * _DIRECTIONS[:, None])
    floor = np.median(rays[:, :, -1], axis=1)[:, None, None]
    height = (rays - floor) / np.maximum(rays[:, :, :1] - floor, 1e-6)
    height[:, :, 0], height[:, :, -1] = 1, 0
    first_below = (height < 0.5).argmax(axis=2)[..., None]
    before, after = (np.take_along_axis(height, first_below - i, axis=2)[..., 0] for i in (1, 0))
    reach = (first_below[..., 0] - (0.5 - after) / (before - after)) * radii[:, 1:2]
    # A ray that runs along a fibre would otherwise stretch the speck.
    bounded = np.minimum(reach, 2 * np.median(reach, axis=1, keepdims=True))
    widths = bounded[:, :8] + bounded[:, 8:]
    return peaks + bounded @ _DIRECTIONS / 8, widths.max(axis=1), widths.min(axis=1)


def _surroundings(prepared: Prepared, scales: list[Scale], peaks: Points, excess: Values) -> list[Values]:
    """Distance to the skin, the tissue's density, and how many strong peaks lie near."""
    at = peaks[:, 0], peaks[:, 1]
    air_px = cv2.distanceTransform(prepared.tissue.astype(np.uint8), cv2.DIST_L2, 3)[at]
    small = tuple(max(1, n // 8) for n in prepared.image.shape)
    inside = resized(prepared.tissue.astype(np.float32), small) > 0.5
    levels = np.sort(resized(scales[-1].patch, small)[inside])
    typical_noise = np.median(resized(scales[0].spread, small)[inside])
    strength = excess[:, :3].max(axis=1)
    strong = KDTree(peaks[strength > 4.5])
    near = [
        strong.query_ball_point(peaks, radius_mm / prepared.spacing_mm, return_length=True) - (strength > 4.5)
        for radius_mm in (2.0, 6.0)
    ]
    return [
        np.log1p(np.minimum(air_px * prepared.spacing_mm, 10)),
        np.searchsorted(levels, scales[-1].patch[at]) / len(levels),
        np.log(scales[0].spread[at] / typical_noise),
        *np.log1p(near),
    ]
