"""Measure the camera's roll from the outline of the neck, shoulders and waist, to a fraction of a degree.

One side of the outline is mirrored onto the other. A roll opens a gap between them that grows steadily along the body.
A dropped shoulder, a swung arm or a bent neck opens one in its own part only, so each is fitted beside the roll.
"""

import math
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import scipy  # which loads each of its parts when it is first used

from senod_workers.aesthetics.finding.picture import Chest, distances, sample
from senod_workers.aesthetics.finding.prior import ARMPITS, Belief
from senod_workers.aesthetics.finding.trunk import Axis, Outline
from senod_workers.arrays import Points, Values

_MAX_POINTS = 500
_MIN_PAIRS = 12
_REACH = 0.11
"""The widest gap between an edge and its mirror image, in armpit widths: about 3.5 cm."""
_EDGE_ERROR = 0.006
"""The scatter of one pair of edges, in armpit widths: about 2 mm."""
_KNOT_SPACING = 0.16
"""In armpit widths. The outline's own unevenness changes over about 5 cm."""

# How far people differ from their mirror image, as standard deviations in armpit widths (about 32 cm) or radians.
# They are estimates of ordinary posture, adjusted on the tuning phantoms, and no measurement of people.
_SHOULDER_DROP = 0.04
_TRUNK_SHIFT = 0.05
_LIMB_SWING = 0.08
_UNEVENNESS = 0.012
_BESIDE_BREAST = 0.01
_EVEN = 0.12
"""Each kind of unevenness is also tried at this share of its usual size, since a part may well be even."""


@dataclass(frozen=True)
class _Edges:
    """Outline points in the axis's frame and in armpit widths, with the patient's right mirrored onto her left."""

    places: Points
    """Down from the armpits, and out from the axis."""
    normals: Points
    steps: Values
    """The change of colour along each normal."""
    is_left: Values
    faces_inward: Values
    """The skin lies on the far side from the axis, as along the inside of an arm."""
    weights: Values


@dataclass(frozen=True)
class _LinearFit:
    """One least-squares explanation of the gaps."""

    values: Values
    """The roll, the shift, and then the size of each unevenness."""
    roll_variance: float
    log_evidence: float


def refine_axis(chest: Chest, belief: Belief, outline: Outline, rough: Axis) -> Axis:
    """Return the axis with its tilt measured closely, and with the standard error of that."""
    axis, width = rough, belief.width
    level = belief.points[list(ARMPITS)].mean(axis=0)
    if not outline.weight.any():
        return rough
    for _ in range(2):
        axis = replace(axis, point=axis.point + ((level - axis.point) @ axis.down) * axis.down)
        edges = _edges(chest, outline, axis, width)
        own, gaps, weights = _gaps(edges)
        if len(own) < _MIN_PAIRS:
            return rough
        fold = float(((belief.points - axis.point) @ axis.down).max()) / width
        (roll, shift), error = _solve(edges, own, gaps, weights, fold)
        axis = replace(
            axis,
            point=axis.point + shift * width * axis.across,
            tilt_degrees=axis.tilt_degrees + math.degrees(roll),
            error_degrees=math.degrees(error),
        )
    return axis


def _edges(chest: Chest, outline: Outline, axis: Axis, width: float) -> _Edges:
    """Place the outline's points to a fraction of a pixel, and mirror one side onto the other."""
    pixels = np.argwhere(outline.weight > 0)
    doubled = outline.doubled[tuple(pixels.T)]
    angles = np.arctan2(doubled[:, 1], doubled[:, 0]) / 2
    normals = np.column_stack([np.sin(angles), np.cos(angles)])
    before, at, after = (sample(outline.steepness, pixels + step * normals) for step in (-1, 0, 1))
    to_summit = np.clip((after - before) / np.maximum(4 * at - 2 * (before + after), 1e-6), -1, 1)  # of their parabola
    points = pixels + to_summit[:, None] * normals
    frame = np.column_stack([axis.down, axis.across])
    places = (points - axis.point) @ frame / width
    mirror = np.column_stack([np.ones(len(places)), np.sign(places[:, 1])])
    normals = normals * np.where((normals @ frame * mirror) @ (-0.5, 1) < 0, -1, 1)[:, None]
    inner, outer = points - 3 * normals, points + 3 * normals
    return _Edges(
        places * mirror,
        normals @ frame * mirror,
        (sample(chest.colour, outer) - sample(chest.colour, inner)) * (0.5, 2, 2),
        places[:, 1] > 0,
        sample(chest.unlike_skin, outer) < sample(chest.unlike_skin, inner) - 0.2,
        outline.weight[tuple(pixels.T)],
    )


def _gaps(edges: _Edges) -> tuple[Values, Values, Values]:
    """Pair edges of the two sides that choose each other.

    Return the left one's index, how far it lies beyond the right one along its normal, and the pair's weight.
    """
    left, right = np.flatnonzero(edges.is_left), np.flatnonzero(~edges.is_left)
    left = left[:: max(1, -(-len(left) // _MAX_POINTS))]
    if not (len(left) and len(right)):
        return left[:0], np.zeros(0), np.zeros(0)
    one, other = np.nonzero(distances(edges.places[left], edges.places[right]) < _REACH)
    first, second = left[one], right[other]
    offsets = edges.places[first] - edges.places[second]
    normals, steps = edges.normals, edges.steps
    parallel = (normals[first] * normals[second]).sum(axis=1)
    gaps = (offsets * normals[first]).sum(axis=1)
    aside = (offsets**2).sum(axis=1) - gaps**2
    sizes = np.linalg.norm(steps, axis=1)
    unlike = np.linalg.norm(steps[first] - np.sign(parallel)[:, None] * steps[second], axis=1)
    unlike /= sizes[first] + sizes[second] + 0.02
    costs = np.full((len(left), len(right)), np.inf)
    costs[one, other] = (1 - np.abs(parallel)) / 0.03 + aside / 0.01**2 + (unlike / 0.4) ** 2 + (gaps / 0.05) ** 2
    best = costs.argmin(axis=1)
    least = costs.min(axis=1)
    kept = (least < 6) & (least < costs.min(axis=0)[best] + 1)
    own, partner = left[kept], right[best[kept]]
    gaps = ((edges.places[own] - edges.places[partner]) * normals[own]).sum(axis=1)
    return own, gaps, np.minimum(edges.weights[own], edges.weights[partner]) * np.exp(-least[kept] / 4)


def _postures(edges: _Edges, own: Values, fold: float) -> tuple[Values, list[Values]]:
    """Return the gaps that a unit of roll and of shift would open, and those of each usual unevenness.

    The first array also holds the swing of the arms and the head, which is always allowed for. `fold` is how far the
    breasts reach below the armpits.
    """
    (down, out), (normal_down, normal_out) = edges.places[own].T, edges.normals[own].T
    is_arm = (out > 0.56) | (edges.faces_inward[own] & (down > 0) & (out > 0.4))
    below_neck = np.clip((out - 0.2) / 0.3, 0, 1)
    is_flank = (down > 0) & ~is_arm

    def swing(row: float, column: float) -> Values:
        return np.asarray(normal_down * (out - column) - normal_out * (down - row))

    head = np.clip((-0.42 - down) / 0.15, 0, 1) * (out < 0.35)
    limbs = [
        is_arm * swing(-0.1, 0.55),
        head * swing(-0.4, 0),
        0.2 * head * normal_out,
        0.3 * (out > 0.35) * (down < -0.45) * normal_out,
    ]
    rigid = np.column_stack([2 * swing(0, 0), 2 * normal_out, *(_LIMB_SWING * limb for limb in limbs)])
    knots = np.array(list(product(np.arange(-1, 1.1, _KNOT_SPACING), np.arange(0.15, 0.9, _KNOT_SPACING))))
    bumps = np.exp(-((edges.places[own, None] - knots) ** 2).sum(axis=2) / _KNOT_SPACING**2)
    bumps = bumps[:, bumps.max(axis=0) > 0.2] * np.where(normal_out - normal_down < 0, -1, 1)[:, None]
    beside = is_flank * np.clip((fold + 0.3 - down) / 0.3, 0, 1)
    return rigid, [
        _SHOULDER_DROP * (below_neck * ~is_flank * normal_down)[:, None],
        _TRUNK_SHIFT * (np.where(down > 0, 1, below_neck) * normal_out)[:, None],
        _UNEVENNESS * bumps * (~is_arm * below_neck)[:, None],
        _UNEVENNESS * bumps * (~is_arm * (1 - below_neck))[:, None],
        _BESIDE_BREAST * np.hstack([bumps * is_arm[:, None], bumps * beside[:, None]]),
    ]


def _solve(edges: _Edges, own: Values, gaps: Values, weights: Values, fold: float) -> tuple[Values, float]:
    """Return the roll in radians and the axis's shift, and the roll's standard error.

    Each choice of which parts are even gives a linear fit, and the fits count by how well they explain the gaps.
    """
    rigid, parts = _postures(edges, own, fold)
    terms = np.hstack([rigid, *parts])
    free = np.concatenate([[0.05**-2] * 2, np.ones(rigid.shape[1] - 2)])
    sizes = [part.shape[1] for part in parts]

    def fit(scales: tuple[float, ...], normal: Values, target: Values) -> _LinearFit:
        prior = np.concatenate([free, np.repeat(scales, sizes) ** -2.0])
        factor = scipy.linalg.cho_factor(normal + np.diag(prior), check_finite=False)
        values, column = scipy.linalg.cho_solve(
            factor, np.column_stack([target, np.arange(len(target)) == 0]), check_finite=False
        ).T
        log_evidence = (values @ target + np.log(prior).sum()) / 2 - np.log(factor[0].diagonal()).sum()
        return _LinearFit(values, column[0], log_evidence)

    trust = weights / _EDGE_ERROR**2
    for spread in (4, 2, 1.5, 1):  # edges that were paired wrongly lose their say step by step
        values = fit((1.0,) * len(parts), terms.T * trust @ terms, terms.T * trust @ gaps).values
        trust = weights / _EDGE_ERROR**2 / (1 + ((gaps - terms @ values) / (spread * _EDGE_ERROR)) ** 2) ** 2
    normal, target = terms.T * trust @ terms, terms.T * trust @ gaps
    fits = [fit(scales, normal, target) for scales in product((_EVEN, 1.0), repeat=len(parts))]
    evidence = np.array([each.log_evidence for each in fits])
    shares = np.exp(evidence - evidence.max())
    answers = np.array([each.values[:2] for each in fits])
    mean = np.average(answers, axis=0, weights=shares)
    variance = np.average([each.roll_variance for each in fits] + (answers[:, 0] - mean[0]) ** 2, weights=shares)
    return mean, math.sqrt(variance)
