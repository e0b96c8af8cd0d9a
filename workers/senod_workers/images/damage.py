"""Notice pixels that were lost or overwritten. DICOM has no checksum, so only the picture can tell."""

import numpy as np

from senod_workers.arrays import Image
from senod_workers.reasons import NotSearchedError, Reason

_SAMPLES = 256
_TILE = (32, 8)
"""In rows and samples."""
_LEAST_GAP_MM = 1.0
"""A detector's dead line is narrower."""
_LEAST_WIDTH_MM = 15.0


def check_damage(density: Image, spacing_mm: tuple[float, float]) -> None:
    """Raise `NotSearchedError` if a blank band crosses the breast, or if noise stands in for part of the picture."""
    step = max(1, density.shape[1] // _SAMPLES)
    rows = np.ascontiguousarray(density[:, ::step])
    jumps = np.abs(np.diff(rows, axis=1))
    if _has_gap(jumps > 0, spacing_mm[0], step * spacing_mm[1]) or _has_noise(rows, jumps):
        raise NotSearchedError(Reason.DAMAGED)


def _has_gap(varies: Image, row_mm: float, column_mm: float) -> bool:
    shown = np.flatnonzero(varies.any(axis=1))
    # The rows next to a gap are partly lost themselves.
    return any(
        (varies[shown[index - 1]] & varies[shown[index + 2]]).sum() * column_mm >= _LEAST_WIDTH_MM
        for index in np.flatnonzero((np.diff(shown) - 1) * row_mm >= _LEAST_GAP_MM)
        if 0 < index < len(shown) - 2
    )


def _has_noise(rows: Image, jumps: Image) -> bool:
    """Return whether noise fills a part of the image. If it fills all, the search finds no breast."""
    span = np.ptp(np.percentile(rows[::4], [1, 99]))
    is_row_noise = (jumps > 0.15 * span).mean(axis=1) > 0.55
    # In real mammograms a tile's typical bend stays under a third of this limit. Text leaves most of a tile flat.
    is_bent = np.abs(np.diff(rows, 2, axis=0)) > 0.1 * span
    down, across = (size // side for size, side in zip(is_bent.shape, _TILE, strict=True))
    tiles = is_bent[: down * _TILE[0], : across * _TILE[1]].reshape(down, _TILE[0], across, _TILE[1])
    is_tile_noise = tiles.mean(axis=(1, 3)) > 0.65
    return any(least <= noisy.sum() < 0.9 * noisy.size for least, noisy in ((3, is_row_noise), (6, is_tile_noise)))
