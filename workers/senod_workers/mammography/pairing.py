"""Match marks between the CC and a side view of one breast, and say which part of the breast a pair lies in."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy  # which loads each of its parts when it is first used

from senod_workers.arrays import Values
from senod_workers.mammography.location import SIDE_VIEWS, Location

TOLERANCE_MM = 15.0
"""How far a finding's depth may differ between two views: half of a 3 cm strip. Fitted to no data."""
MARGIN_MM = 5.0
"""A pair stands only if every other way of matching is worse by a mismatch of this size."""
CENTRAL_MM = 7.0
"""Nearer to the nipple line than this, a point is put on neither side of it. Positioning moves it as far."""


@dataclass(frozen=True)
class Region:
    """A part of the breast, seen from the front."""

    height: str | None
    """`upper`, `lower`, or None at the level of the nipple."""
    flank: str | None
    """`outer`, `inner`, or None in line with the nipple."""

    @property
    def name(self) -> str:
        """The region in a radiologist's words, such as `upper outer quadrant` or `lower central`."""
        if self.height and self.flank:
            return f"{self.height} {self.flank} quadrant"
        return f"{self.height or self.flank or ''} central".strip()


def mismatch_mm(one: Location, other: Location) -> float:
    """Return how far two views disagree on a finding's depth, by the strip or by the arc, whichever fits better.

    Readers use both: the strip is exact for a rigid breast, and the arc needs no direction of the nipple line.
    """
    return min(abs(one.depth_mm - other.depth_mm), abs(one.distance_mm - other.distance_mm))


def pair(in_cc: Sequence[Location], in_side_view: Sequence[Location]) -> list[tuple[int, int]]:
    """Return the indices of the marks that match. Marks that could as well be matched otherwise are left out."""
    if not (in_cc and in_side_view):
        return []
    mismatches = np.reshape([mismatch_mm(a, b) for a in in_cc for b in in_side_view], (len(in_cc), len(in_side_view)))
    # Squares keep two neighbours in their order of depth. The constant makes a lone match at the limit still count.
    gains = np.where(mismatches <= TOLERANCE_MM, TOLERANCE_MM**2 + MARGIN_MM**2 - mismatches**2, 0)
    best, pairs = _total(gains), []
    for row, column in zip(*scipy.optimize.linear_sum_assignment(gains, maximize=True), strict=True):
        without = gains.copy()
        without[row, column] = 0
        if best - _total(without) >= MARGIN_MM**2:
            pairs.append((int(row), int(column)))
    return pairs


def region(in_cc: Location, in_side_view: Location, side_view: str) -> Region | None:
    """Return the region of a finding that two views show, or None if a view's directions are unknown.

    An oblique view shows an outer finding higher than it is, and an inner one lower. The CC view tells by how much.
    """
    if in_cc.offset_mm is None or in_side_view.offset_mm is None:
        return None
    lean = SIDE_VIEWS[side_view]
    height_mm = (in_side_view.offset_mm - in_cc.offset_mm * np.sin(lean)) / np.cos(lean)
    return Region(_either(height_mm, "upper", "lower"), _either(in_cc.offset_mm, "outer", "inner"))


def _total(gains: Values) -> float:
    return float(gains[scipy.optimize.linear_sum_assignment(gains, maximize=True)].sum())


def _either(offset_mm: float, positive: str, negative: str) -> str | None:
    return None if abs(offset_mm) < CENTRAL_MM else positive if offset_mm > 0 else negative
