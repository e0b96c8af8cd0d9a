"""Trace a breast's contour as the best path along edges and creases, near where the belief expects it."""

from dataclasses import dataclass

import numpy as np
import scipy  # which loads each of its parts when it is first used

from senod_workers.aesthetics.asymmetry import spline
from senod_workers.aesthetics.finding.picture import Chest, sample, sample_each
from senod_workers.aesthetics.finding.prior import ARMPITS, CONTOUR_POINTS, CONTOURS, DOWN, NIPPLES, POINTS, Belief
from senod_workers.arrays import Mask, Points, Values

SAMPLES = 49
SUPPORTED = 0.35
"""The evidence at which a point of a path counts as seen."""

_SPLINE = spline(np.eye(CONTOUR_POINTS), SAMPLES)
_DENSE = spline(np.eye(CONTOUR_POINTS), 4 * SAMPLES - 3)
STEPS = np.arange(-4, 5)
_FAINT_SLOPE = np.array([0.006, 0.008, 0.008])
_PLAIN = np.interp(np.arange(1, SAMPLES), (12, 18), (0.55, 0.8))
"""The evidence past which, in a wide search, a link gains little. It is lower beside the arm."""
_NEAR_PX = 12
_STRAY_COST = 0.035


@dataclass(frozen=True)
class Trace:
    """A path from lateral to medial."""

    points: Points
    evidence: Values
    prominence: Values
    """How far the evidence stands above that a few pixels to either side."""


def evidence(chest: Chest, points: Points, outward: Points, areola: Mask | None = None) -> Values:
    """Rate (..., 2) points from 0 to about 1.5 as part of a contour with these normals.

    A breast ends in a crease, sharp or soft, in a step down into its shadow, or against another colour. A step up
    counts for less, as it may be the far side of that shadow, and not at all at an areola's rim.
    """
    light, red, yellow = (1 / (_FAINT_SLOPE + 2 * chest.grain)).tolist()
    y, x = (outward[..., axis].astype(np.float32) for axis in (0, 1))
    images = [*chest.edges[0], *chest.edges[1], *chest.creases, *chest.folds, chest.steepest]
    *slopes, steepest = sample_each(images, points[..., 0], points[..., 1])
    down, sideways, creases, folds = (slopes[start : start + 3] for start in range(0, 12, 3))
    lighter, redder, yellower = (one * y + other * x for one, other in zip(down, sideways, strict=True))
    along = np.abs(down[0] * x - sideways[0] * y)
    other = 0.6 * (light * np.maximum(lighter, 0) + np.sqrt((red * redder) ** 2 + (yellow * yellower) ** 2))
    if areola is not None:
        other = other * ~areola
    total = light * (np.maximum(-lighter, 0) + 1.2 * np.maximum(_bend(creases, y, x), 0) - 0.7 * along) + other
    # A sharp edge bends the coarse picture too, some way off, and that is no fold.
    soft = _bend(folds, y, x) / float(_FAINT_SLOPE[0] + 0.5 * chest.grain[0])
    soft -= steepest * float(0.1 / _FAINT_SLOPE[0])
    total = np.maximum(total, 5 * (soft if areola is None else soft * ~areola))
    excess = np.maximum(total - 0.3, 0)
    return np.asarray(0.5 * np.log(1 + excess / (1 + excess / 30)))


def normals(curve: Points, side: int) -> Points:
    """Return unit vectors that point out of the breast along a contour. Side 0 is the patient's right."""
    tangent = np.gradient(curve, axis=0)
    outward: Points = (
        tangent[:, ::-1] * (1, -1) * (1 - 2 * side) / (np.linalg.norm(tangent, axis=1, keepdims=True) + 1e-9)
    )
    return outward


def trace(chest: Chest, belief: Belief, side: int, *, areola_px: float, reach_px: int) -> Trace:
    """Return the best path for one side's contour, within `reach_px` of where the belief expects it."""
    curve = _SPLINE @ belief.points[CONTOURS[side]]
    nipple = belief.points[NIPPLES[side]]
    # Rays leave a vertical spine, so they never cross.
    middle = curve[8:-8, 1].mean()
    hub = curve[:, 0].max() - 0.55 * np.ptp(curve[:, 1])
    rays = curve - np.column_stack([np.minimum(curve[:, 0], hub), np.full(SAMPLES, middle)])
    lengths = np.linalg.norm(rays, axis=1, keepdims=True) + 1e-9
    rays /= lengths
    offsets = np.arange(-reach_px, reach_px + 1.0)
    grid = curve[:, None] + offsets[:, None] * rays[:, None]

    before = np.clip(np.arange(len(offsets)) + STEPS[:, None], 0, len(offsets) - 1)
    gain = _link_evidence(chest, grid, before, side, nipple, 1.3 * areola_px + 2)

    if reach_px > _NEAR_PX:
        # An arm against the wall, or a waistband, is a stronger edge than any fold.
        gain -= 0.85 * np.maximum(gain - _PLAIN[:, None, None], 0)
    probes = _probes(side, rays)
    spread = np.sqrt((probes @ belief.covariance * probes).sum(axis=1))[:, None] + 2
    cost = _STRAY_COST * 4 * np.log1p((offsets / spread) ** 2 / 4) + 5.0 * (offsets < -0.7 * lengths)
    # The nipple lies within its contour.
    toward = nipple - curve
    beside = np.abs(toward[:, 0] * rays[:, 1] - toward[:, 1] * rays[:, 0]) < 5
    cost += 2.0 * (beside[:, None] & (offsets < (toward * rays).sum(axis=1)[:, None] + 1))
    # Beyond the first plain edge lie the arm, the wall or the far side of a shadow.
    crossed = np.maximum.accumulate(gain[:, len(STEPS) // 2 - 1 : len(STEPS) // 2 + 2].max(axis=1) - 0.4, axis=1)
    cost[1:, 6:] += np.interp(np.arange(1, SAMPLES), (14, 22), (0.9, 0.7))[:, None] * np.maximum(crossed[:, :-6], 0)
    path = best_path(gain - cost[1:, None], before, bend_cost=0.09 if reach_px > _NEAR_PX else 0.04)

    points = grid[np.arange(SAMPLES), path]
    outward = normals(_smooth(points), side)
    on_areola = np.linalg.norm(points - nipple, axis=1) < 1.3 * areola_px + 2
    shifts = np.array([-1, 0, 1, -9, -7, -5, 5, 7, 9])[:, None, None]
    profile = evidence(chest, points + shifts * outward, outward, on_areola)
    peak = profile[:3].max(axis=0)
    return Trace(points, peak, peak - np.minimum(profile[3:6].mean(axis=0), profile[6:].mean(axis=0)))


def _link_evidence(chest: Chest, grid: Points, before: Values, side: int, nipple: Values, areola_px: float) -> Values:
    """Return the evidence of each (link, step, place) between the rays of a (ray, place, 2) grid."""
    # Rows and columns are kept apart, which is several times faster than pairs.
    places = np.ascontiguousarray(grid.transpose(2, 0, 1), np.float32)
    links = places[:, 1:, None] - places[:, :-1].take(before, axis=2)
    rows, columns = middles = places[:, 1:, None] - links / 2
    outward = np.array([links[1], -links[0]]) * ((1 - 2 * side) / (np.sqrt((links * links).sum(axis=0)) + 1e-9))
    on_areola = (rows - float(nipple[0])) ** 2 + (columns - float(nipple[1])) ** 2 < areola_px**2
    return evidence(chest, np.moveaxis(middles, 0, -1), np.moveaxis(outward, 0, -1), on_areola)


def follow(belief: Belief, traces: list[Trace], *, error_px: float) -> Belief:
    """Move the contours onto the paths, as far as the picture supports these. Points may slide along them."""
    fitted = belief
    for _ in range(3):
        probes, values, errors = [], [], []
        for side, path in enumerate(traces):
            dense = _DENSE @ fitted.points[CONTOURS[side]]
            nearest = scipy.spatial.distance.cdist(path.points, dense).argmin(axis=1)
            outward = normals(dense, side)[nearest]
            seen = (path.evidence > SUPPORTED) & (nearest > 0) & (nearest < len(dense) - 1)
            probes.append(_probes(side, outward, _DENSE[nearest])[seen])
            values.append((path.points * outward).sum(axis=1)[seen])
            errors.append(error_px / np.minimum(path.evidence[seen], 1))
        fitted = belief.given(np.vstack(probes), np.concatenate(values), np.concatenate(errors))
    return fitted


def armpit_row(chest: Chest, belief: Belief, side: int) -> float | None:
    """Return the row at which the trunk's side edge stops, if it plainly does."""
    contour = _SPLINE @ belief.points[CONTOURS[side]]
    reach = 3 * belief.spread(ARMPITS[side], DOWN) + 8
    rows = np.arange(contour[0, 0] + reach, contour[0, 0] - reach, -2.0)
    flank = contour[: SAMPLES // 3]
    columns = np.interp(rows, np.maximum.accumulate(flank[:, 0]), flank[:, 1])[:, None] + np.arange(-10, 11)
    grid = np.stack(np.broadcast_arrays(rows[:, None], columns), axis=-1)
    gain = evidence(chest, grid, np.array([0.0, 2.0 * side - 1]))
    before = np.clip(np.arange(21) + STEPS[3:-3, None], 0, 20)
    near = gain - 0.002 * np.arange(-10, 11) ** 2
    path = best_path(np.repeat(near[1:, None], 3, axis=1), before)
    along = gain[np.arange(len(rows)), path]
    level = float(np.percentile(along, 85))
    end = int(np.cumsum(along - 0.6 * level).argmax())
    if (
        level < 0.5
        or not 3 <= end < len(rows) - 4
        or along[end - 3 : end + 1].mean() - along[end + 2 : end + 7].mean() < 0.35 * level
    ):
        return None
    # Above an armpit, chest and arm are one skin. Above a bend in the outline they are not.
    inner, outer = sample(chest.smooth, grid[end, path[end]] + np.array([(-12, -12), (-12, 12)]))
    joined = (
        np.linalg.norm((inner - outer) * (0.3, 1, 1)) < 0.13
        and sample(chest.unlike_skin, grid[end, path[end]] - (12, 0)) < 1
    )
    return float(rows[end]) if joined else None


def _bend(second_slopes: list[Values], y: Values, x: Values) -> Values:
    return np.asarray((second_slopes[0] * y + 2 * second_slopes[1] * x) * y + second_slopes[2] * x * x)


def _probes(side: int, directions: Points, weights: Values = _SPLINE) -> Values:
    """Return the rows that take a shape to how far points of one contour lie along `directions`."""
    probes = np.zeros((len(weights), POINTS, 2))
    probes[:, CONTOURS[side]] = weights[:, :, None] * directions[:, None]
    return probes.reshape(len(weights), -1)


def best_path(gain: Values, before: Values, *, bend_cost: float = 0.04) -> Values:
    """Return the place at each point of the path with the most gain, by dynamic programming.

    `gain` is (link, step, place), and `before` the place that each step comes from. A change of step costs.
    """
    steps = np.arange(len(before))
    bend = (bend_cost * np.subtract.outer(steps, steps)[..., None] ** 2).astype(np.float32)
    totals = [np.zeros(before.shape, np.float32)]
    for link in gain.astype(np.float32):
        totals.append((totals[-1].take(before, axis=1) - bend).max(axis=0) + link)
    step, place = np.unravel_index(totals.pop().argmax(), before.shape)
    path = [place]
    for total in reversed(totals):
        place = before[step, place]
        step = (total[:, place] - bend[:, step, 0]).argmax()
        path.append(place)
    return np.array(path[::-1])


def _smooth(points: Points) -> Points:
    smooth = points.copy()
    smooth[1:-1] = (points[:-2] + 2 * points[1:-1] + points[2:]) / 4
    return smooth
