"""Notice rows that were lost or overwritten. DICOM has no checksum, so only the picture can tell."""

import numpy as np

from senod_workers.arrays import Image
from senod_workers.reasons import NotSearchedError, Reason

_SAMPLES = 256
_LEAST_GAP_MM = 1.0
"""A detector's dead line is narrower."""
_LEAST_WIDTH_MM = 15.0


def check_rows(stored: Image, spacing_mm: tuple[float, float]) -> None:
    """Raise `NotSearchedError` if a blank band crosses the breast, or if rows hold noise in place of a picture."""
    step = max(1, stored.shape[1] // _SAMPLES)
    rows = stored[:, ::step].astype(np.float32)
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
    """Tissue changes slowly, and even a line of text is mostly background."""
    low, high = np.percentile(rows[::4], [1, 99])
    is_noise = (jumps > 0.15 * (high - low)).mean(axis=1) > 0.55
    return bool(3 <= is_noise.sum() < 0.9 * len(rows))
