"""Take burned-in text off the breast, where its strokes would be marked as calcifications."""

import cv2
import numpy as np

from senod_workers.arrays import Image

_LEAST_AREA_PX = 4
_MOST_STROKE_PX = 12
_REACH_PX = 4
_MOST_PIECES = 5000


def erase_lettering(density: Image) -> None:
    """Fill each stroke of the whitest value from the tissue around it.

    A calcification may be as white, but the detector blurs it. Text has no such halo.
    """
    white, air = float(density.max()), float(np.percentile(density[::8, ::8], 3))
    is_white = (density == white).view(np.uint8)
    left, top, width, height = cv2.boundingRect(is_white)
    box = _around(left, top, width, height)
    density, is_white = density[box], is_white[box]
    count, labels, stats, _ = cv2.connectedComponentsWithStats(is_white)
    for label in range(1, min(count, _MOST_PIECES)):
        *corner_and_size, area = stats[label].tolist()
        if area < _LEAST_AREA_PX:
            continue
        near = _around(*corner_and_size)
        patch, piece = density[near], (labels[near] == label).view(np.uint8)
        if _is_lettering(patch, piece, white, air):
            _fill(patch, is_white[near])


def _around(left: int, top: int, width: int, height: int) -> tuple[slice, slice]:
    return np.s_[
        max(0, top - _REACH_PX) : top + height + _REACH_PX, max(0, left - _REACH_PX) : left + width + _REACH_PX
    ]


def _is_lettering(patch: Image, piece: Image, white: float, air: float) -> bool:
    away = cv2.distanceTransform(1 - piece, cv2.DIST_L1, 3)
    rim, beyond = patch[(away == 1) & (patch < white)], patch[(away == _REACH_PX) & (patch < white)]
    if rim.size == 0 or beyond.size == 0 or cv2.distanceTransform(piece, cv2.DIST_L1, 3).max() > _MOST_STROKE_PX:
        return False
    ground = float(np.median(beyond))
    is_on_tissue = np.percentile(beyond, 90) > air + 0.1 * (white - air)
    return bool(
        is_on_tissue and white - ground > 0.1 * (white - air) and np.median(rim) < ground + 0.08 * (white - ground)
    )


def _fill(patch: Image, holes: Image) -> None:
    """Grow the known pixels inward, one ring at a time."""
    known = (1 - holes).astype(np.float32)
    for _ in range(_MOST_STROKE_PX + 1):
        weight = cv2.boxFilter(known, -1, (5, 5), normalize=False)
        reached = (known == 0) & (weight > 0.5)
        patch[reached] = cv2.boxFilter(patch * known, -1, (5, 5), normalize=False)[reached] / weight[reached]
        known[reached] = 1
        if known.all():
            return
