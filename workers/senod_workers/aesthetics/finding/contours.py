"""Trace a breast's contour as the best path along the network's edge, near where the belief expects it."""

from dataclasses import dataclass

import numpy as np

from senod_workers.aesthetics.finding.picture import distances, sample
from senod_workers.aesthetics.finding.prior import CONTOUR_POINTS, CONTOURS, POINTS, Belief
from senod_workers.aesthetics.measuring.asymmetry import spline
from senod_workers.arrays import Image, Points, Values

SAMPLES = 49
"""The points of a traced path."""
SUPPORTED = 0.35
"""The evidence at which a point of a path counts as seen."""

_SPLINE = spline(np.eye(CONTOUR_POINTS), SAMPLES)
"""The matrix that takes a contour's points to `SAMPLES` points on their spline."""
_DENSE = spline(np.eye(CONTOUR_POINTS), 4 * SAMPLES - 3)
_STEPS = np.arange(-4, 5)
"""How many pixels a path may move outward from one ray to the next."""
_STRAY_COST = 0.035
_BEND_COST = 0.02
_RIDGE_PX = np.arange(-4, 4.1, 0.5)
"""The places across a path among which the middle of its ridge is sought."""


@dataclass(frozen=True)
class Trace:
    """A path from lateral to medial."""

    points: Points
    evidence: Values
    """The edge's height at each point, from 0 to 1."""


def trace(edge: Image, belief: Belief, side: int, *, reach_px: int) -> Trace:
    """Return the best path along the map of one breast's edge, within `reach_px` of where the belief expects it."""
    curve = _SPLINE @ belief.points[CONTOURS[side]]
    # Rays leave a vertical spine, so they never cross.
    middle = curve[8:-8, 1].mean()
    hub = curve[:, 0].max() - 0.55 * np.ptp(curve[:, 1])
    rays = curve - np.column_stack([np.minimum(curve[:, 0], hub), np.full(SAMPLES, middle)])
    lengths = np.linalg.norm(rays, axis=1, keepdims=True) + 1e-9
    rays /= lengths
    offsets = np.arange(-reach_px, reach_px + 1.0)
    grid = curve[:, None] + offsets[:, None] * rays[:, None]

    probes = _probes(side, rays)
    spread = np.sqrt((probes @ belief.covariance * probes).sum(axis=1))[:, None] + 2
    cost = _STRAY_COST * 4 * np.log1p((offsets / spread) ** 2 / 4) + 5.0 * (offsets < -0.7 * lengths)
    points = grid[np.arange(SAMPLES), _best_path(sample(edge, grid) - cost)]

    # A millimetre or two can change a grade, so each point settles on its ridge to a fraction of a pixel.
    outward = _normals(_smooth(points), side)
    across = sample(edge, points[:, None] + _RIDGE_PX[:, None] * outward[:, None])
    heights = across.max(axis=1)
    weights = np.maximum(across - 0.6 * heights[:, None], 1e-6)
    return Trace(points + (weights @ _RIDGE_PX / weights.sum(axis=1))[:, None] * outward, heights)


def follow(belief: Belief, traces: list[Trace], *, error_px: float) -> Belief:
    """Move the contours onto the paths, as far as the picture supports these. Points may slide along them."""
    fitted = belief
    for _ in range(3):
        probes, values, errors = [], [], []
        for side, path in enumerate(traces):
            dense = _DENSE @ fitted.points[CONTOURS[side]]
            nearest = distances(path.points, dense).argmin(axis=1)
            outward = _normals(dense, side)[nearest]
            seen = (path.evidence > SUPPORTED) & (nearest > 0) & (nearest < len(dense) - 1)
            probes.append(_probes(side, outward, _DENSE[nearest])[seen])
            values.append((path.points * outward).sum(axis=1)[seen])
            errors.append(error_px / np.minimum(path.evidence[seen], 1))
        fitted = belief.given(np.vstack(probes), np.concatenate(values), np.concatenate(errors))
    return fitted


def _normals(curve: Points, side: int) -> Points:
    """Return unit vectors that point out of the breast along a contour. Side 0 is the patient's right."""
    tangent = np.gradient(curve, axis=0)
    outward: Points = (
        tangent[:, ::-1] * (1, -1) * (1 - 2 * side) / (np.linalg.norm(tangent, axis=1, keepdims=True) + 1e-9)
    )
    return outward


def _probes(side: int, directions: Points, weights: Values = _SPLINE) -> Values:
    """Return the rows that take a shape to how far points of one contour lie along `directions`."""
    probes = np.zeros((len(weights), POINTS, 2))
    probes[:, CONTOURS[side]] = weights[:, :, None] * directions[:, None]
    return probes.reshape(len(weights), -1)


def _best_path(gain: Values) -> Values:
    """Return the place on each ray of the path with the most gain, by dynamic programming.

    `gain` is (ray, place). A change of step, which is a bend in the path, costs.
    """
    places = gain.shape[1]
    before = np.clip(np.arange(places) + _STEPS[:, None], 0, places - 1)
    bend = (_BEND_COST * np.subtract.outer(_STEPS, _STEPS)[..., None] ** 2).astype(np.float32)
    totals = [np.broadcast_to(gain[0], before.shape)]
    for ray in gain[1:]:
        totals.append((totals[-1].take(before, axis=1) - bend).max(axis=0) + ray)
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
