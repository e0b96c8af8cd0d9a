"""The seven asymmetry measures of Cardoso and Cardoso (2007) and their dimensionless versions. NumPy only."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from senod_workers.arrays import PixelPoint, Points
from senod_workers.contract.landmarks import Landmarks

SCALE_CM = 25.0
"""How far below the notch the scale mark is drawn."""


@dataclass(frozen=True)
class BreastShape:
    """One breast in pixels, with the sternal notch as the origin."""

    curve: Points
    nipple: PixelPoint

    @property
    def low(self) -> float:
        """The row of the contour's lowest point."""
        return float(self.curve[:, 0].max())

    @property
    def nipple_to_fold(self) -> float:
        """The drop from the nipple to the contour's lowest point."""
        return self.low - self.nipple[0]

    @property
    def length(self) -> float:
        """The length of the contour."""
        return float(np.hypot(*np.diff(self.curve, axis=0).T).sum())

    @property
    def area(self) -> float:
        """The area between the contour and its chord."""
        return abs(signed_area(self.curve))


def spline(contour: Sequence[PixelPoint] | Points, samples: int = 400) -> Points:
    """Return (samples, 2) points on the natural cubic spline through `contour`, with a uniform parameter."""
    knots = np.asarray(contour, dtype=float)
    inner = len(knots) - 2
    bends = np.zeros_like(knots)
    if inner > 0:
        system = 4 * np.eye(inner) + np.eye(inner, k=1) + np.eye(inner, k=-1)
        bends[1:-1] = np.linalg.solve(system, np.diff(knots, 2, axis=0))
    place = np.linspace(0, len(knots) - 1, samples)
    piece = np.minimum(place.astype(int), inner)
    after = (place - piece)[:, None]
    before = 1 - after
    line = before * knots[piece] + after * knots[piece + 1]
    curve: Points = line + (before**3 - before) * bends[piece] + (after**3 - after) * bends[piece + 1]
    return curve


def signed_area(curve: Points) -> float:
    """Return the area closed by the chord: positive if the curve runs from the left, below the chord, to the right."""
    rows, columns = (curve - curve[0]).T
    return float(rows @ np.roll(columns, -1) - columns @ np.roll(rows, -1)) / 2


def cm_per_px(landmarks: Landmarks) -> float | None:
    """Return the size of a pixel, or None without a scale mark."""
    level = landmarks.levelled()
    return None if level.scale_mark is None else SCALE_CM / (level.scale_mark[0] - level.notch[0])


def breast_shapes(landmarks: Landmarks) -> tuple[BreastShape, BreastShape]:
    """Return the right and the left breast's smooth contour and nipple, levelled and measured from the notch."""
    level = landmarks.levelled()
    row, column = level.notch
    right, left = (
        BreastShape(spline(breast.contour) - level.notch, (breast.nipple[0] - row, breast.nipple[1] - column))
        for breast in (level.right, level.left)
    )
    return right, left


def asymmetry(landmarks: Landmarks) -> dict[str, float]:
    """Return `BRA` to `BOD` in cm and cm² if the scale is known, then `pBRA` to `pBOD`.

    The axes are the body's. Landmarks that state no tilt are measured along the picture's, as in the paper.
    """
    right, left = breast_shapes(landmarks)
    rise = right.nipple[0] - left.nipple[0]
    retraction = math.hypot(abs(right.nipple[1]) - abs(left.nipple[1]), rise)
    mirrored = (left.curve - left.curve[-1]) * (1, -1) + right.curve[-1]
    right_drop, left_drop = right.nipple_to_fold, left.nipple_to_fold
    # Each has its difference, the two sides' sum that makes it dimensionless, and its power of length.
    parts = {
        "BRA": (retraction, math.hypot(*right.nipple) + math.hypot(*left.nipple), 1),
        "LBC": (abs(right.low - left.low), right.low + left.low, 1),
        "UNR": (abs(rise), right.nipple[0] + left.nipple[0], 1),
        "BCE": (abs(right_drop - left_drop), abs(right_drop) + abs(left_drop), 1),
        "BCD": (abs(right.length - left.length), right.length + left.length, 1),
        "BAD": (abs(right.area - left.area), right.area + left.area, 2),
        "BOD": (_area_in_just_one(right.curve, mirrored), right.area + left.area, 2),
    }
    ratios = {f"p{name}": 2 * gap / total if gap else 0.0 for name, (gap, total, _) in parts.items()}
    if (scale := cm_per_px(landmarks)) is None:
        return ratios
    return {name: gap * scale**power for name, (gap, _, power) in parts.items()} | ratios


def _area_in_just_one(first: Points, second: Points) -> float:
    """Return the area inside one closed curve and not the other.

    Scan one row between each two vertices. A sliver where a curve crosses its own chord is outside it.
    """
    starts = np.vstack([first, second])
    ends = np.vstack([np.roll(first, -1, axis=0), np.roll(second, -1, axis=0)])
    levels = np.unique(starts[:, 0])
    rows = (levels[:-1] + levels[1:]) / 2
    line, edge = np.nonzero((starts[:, 0] <= rows[:, None]) != (ends[:, 0] <= rows[:, None]))
    along = (ends - starts)[edge]
    columns = starts[edge, 1] + (rows[line] - starts[edge, 0]) * along[:, 1] / along[:, 0]
    order = np.lexsort((columns, line))
    # Both curves run down their left side, so a downward edge enters. Every row ends outside both.
    enters, is_first = np.sign(along[order, 0]), edge[order] < len(first)
    in_just_one = ((enters * is_first).cumsum() > 0) != ((enters * ~is_first).cumsum() > 0)
    areas = np.diff(columns[order]) * np.diff(levels)[line[order][:-1]]
    return float(areas[in_just_one[:-1]].sum())
