"""Describe each candidate in units of the noise around it, so that gain and offset change nothing."""

import numpy as np

from senod_workers.arrays import Points, Values
from senod_workers.mammography.calcifications.detector.specks.surprise import SCALES_MM, STRONG_EXCESS, Scale
from senod_workers.mammography.filters import row_medians, sample_around
from senod_workers.mammography.working_image import WorkingImage

_ANGLES = np.arange(16) * np.pi / 8
_DIRECTIONS = np.stack([np.sin(_ANGLES), np.cos(_ANGLES)], axis=1)


def measure(
    prepared: WorkingImage, scales: list[Scale], peaks: Points, skin_mm: Values
) -> tuple[Points, Values, Values]:
    """Return each peak's centre, its length in mm, and its `FEATURE_COUNT` features."""
    spacing_mm = prepared.spacing_mm
    at = peaks[:, 0], peaks[:, 1]
    excess = np.stack([scale.excess[at] for scale in scales], axis=1)
    spread = np.stack([scale.spread_at(peaks) for scale in scales], axis=1)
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
            *np.arcsinh(_lines(scales, centres, spacing_mm)),
            np.log1p(np.minimum(skin_mm, 10)),
            *_surroundings(prepared, scales[0], peaks, excess),
        ],
        axis=1,
    )
    return centres, long_px * spacing_mm, features.astype(np.float32)


def _curvatures(scale: Scale, peaks: Points) -> tuple[Values, Values]:
    """Return both principal curvatures. A speck falls off in every direction, a vessel only in one."""
    step = max(1.0, scale.sigma_px)
    offsets = np.moveaxis(np.mgrid[-1:2, -1:2], 0, -1) * step
    grid = sample_around(scale.patch, peaks, offsets)
    down = 2 * grid[:, 1, 1] - grid[:, 0, 1] - grid[:, 2, 1]
    across = 2 * grid[:, 1, 1] - grid[:, 1, 0] - grid[:, 1, 2]
    twist = (grid[:, 0, 0] + grid[:, 2, 2] - grid[:, 0, 2] - grid[:, 2, 0]) / 4
    mean, gap = (down + across) / 2, np.hypot((down - across) / 2, twist)
    return mean - gap, mean + gap


def _ring(scale: Scale, peaks: Points, radius_px: float) -> tuple[Values, Values, Values]:
    """Return the contrast against a ring's median, its brightest point, and its brightest diameter."""
    ring = sample_around(scale.patch, peaks, radius_px * _DIRECTIONS)
    centre = scale.patch[peaks[:, 0], peaks[:, 1]]
    diameters = (ring[:, :8] + ring[:, 8:]) / 2
    return centre - row_medians(ring), centre - ring.max(axis=1), centre - diameters.max(axis=1)


def _lines(scales: list[Scale], centres: Points, spacing_mm: float) -> list[Values]:
    """Measure how bright the rays around a peak stay. A vessel or a fibre goes on, to one side or to both."""
    angles = np.arange(24) * np.pi / 12
    directions = np.stack([np.sin(angles), np.cos(angles)], axis=1)
    measures = []
    for scale, from_mm, to_mm in ((scales[1], 0.5, 1.3), (scales[1], 1.3, 3.0), (scales[2], 1.5, 4.5)):
        steps = np.linspace(from_mm, to_mm, 7)[:, None, None] / spacing_mm
        rays = sample_around(scale.excess, centres, steps * directions).mean(axis=1)
        through = np.minimum(rays[:, :12], rays[:, 12:])
        measures += [rays.max(axis=1), through.max(axis=1), rays.std(axis=1), rays.mean(axis=1)]
    return measures


def _extent(finest: Scale, peaks: Points, excess: Values, spacing_mm: float) -> tuple[Points, Values, Values]:
    """Return each speck's centre, and its longest and shortest width at half its height, in pixels."""
    sigma_px = np.take(SCALES_MM, excess.argmax(axis=1)) / spacing_mm
    steps = 16
    step_px = (4 * sigma_px[:, None] + 2) / steps
    rays = sample_around(finest.patch, peaks, np.arange(steps + 1)[:, None] * _DIRECTIONS[:, None], step_px)
    floor = row_medians(rays[:, :, -1])[:, None, None]
    height = (rays - floor) / np.maximum(rays[:, :, :1] - floor, 1e-6)
    height[:, :, 0], height[:, :, -1] = 1, 0
    first_below = (height < 0.5).argmax(axis=2)[..., None]
    before, after = (np.take_along_axis(height, first_below - i, axis=2)[..., 0] for i in (1, 0))
    reach = (first_below[..., 0] - (0.5 - after) / (before - after)) * step_px
    # A ray that runs along a fibre would otherwise stretch the speck.
    bounded = np.minimum(reach, 2 * row_medians(reach)[:, None])
    widths = bounded[:, :8] + bounded[:, 8:]
    return peaks + bounded @ _DIRECTIONS / 8, widths.max(axis=1), widths.min(axis=1)


def _surroundings(prepared: WorkingImage, finest: Scale, peaks: Points, excess: Values) -> list[Values]:
    """Return the noise against the whole breast's, and the strong peaks nearby."""
    is_strong = excess[:, :3].max(axis=1) > STRONG_EXCESS
    down, across = (np.subtract.outer(axis, axis[is_strong]) for axis in peaks.T.astype(np.int32))
    squares_px = down**2 + across**2
    near = [(squares_px <= (radius_mm / prepared.spacing_mm) ** 2).sum(axis=1) - is_strong for radius_mm in (2.0, 6.0)]
    return [np.log(finest.spread_at(peaks) / finest.typical_spread(prepared.tissue)), *np.log1p(near)]
