"""Fit a torso's landmarks around the likeliest pair of spots, by narrowing the shape prior with cue after cue."""

from dataclasses import dataclass

import numpy as np

from senod_workers.aesthetics.finding.contours import SAMPLES, Trace, follow, trace
from senod_workers.aesthetics.finding.midline import choose_scale_mark, find_ink, find_notch
from senod_workers.aesthetics.finding.network import Areola, BreastMaps, breast_maps, find_areola
from senod_workers.aesthetics.finding.picture import NIPPLES_APART_PX, Chest
from senod_workers.aesthetics.finding.prior import (
    ARMPITS,
    DOWN,
    MEDIAL_ENDS,
    NIPPLES,
    NOTCH,
    Belief,
    belief_from_nipples,
    probe,
    shipped_prior,
)
from senod_workers.aesthetics.finding.spots import Spot, likely_pairs, local_maxima
from senod_workers.aesthetics.finding.tilt import refine_axis
from senod_workers.aesthetics.finding.trunk import Axis, find_axis, find_outline, shoulder_heights
from senod_workers.arrays import Image, Points, Values

_MAX_PAIRS = 12
_ROUGH_PX = 9.0
"""The error allowed to a contour while it only steadies the other landmarks: about 1.5 cm."""
_MIN_WIDTH_PX = NIPPLES_APART_PX / 2
"""A fit has collapsed if its armpits are closer. On a torso they are about 1.5 times as far apart as the nipples."""

_PLAIN_MERIT = 0.8
"""A first tracing with this merit is of a torso, and no further pair of spots is tried."""

LOWER = slice(SAMPLES * 2 // 9, SAMPLES * 13 // 18)
"""The part of a trace that passes under the breast. Above it a contour fades into the chest."""


@dataclass(frozen=True)
class FirstTracing:
    """Both contours and areolae in the chest's frame, traced just well enough to compare pairs of spots."""

    chest: Chest
    maps: list[BreastMaps]
    start: Belief
    """What the two spots alone say of the shape."""
    traces: list[Trace]
    areolae: list[Areola | None]

    @property
    def merit(self) -> float:
        """From 0 to 1: how plainly this frame shows two lower contours and two areolae."""
        contours = [float(path.evidence[LOWER].mean()) for path in self.traces]
        return float(np.mean(contours + [areola.support if areola else 0.0 for areola in self.areolae]))

    @property
    def nipples(self) -> Points:
        """The centres of the areolae. Where one is missing, the spot that the chest was framed around stands in."""
        spots = self.start.points[list(NIPPLES)]
        return np.array([areola.centre if areola else spot for areola, spot in zip(self.areolae, spots, strict=True)])


@dataclass(frozen=True)
class TorsoFit:
    """Every landmark of one torso, with the cues that placed them. Positions are in the chest's frame."""

    areolae: list[Areola | None]
    chest: Chest
    belief: Belief
    traces: list[Trace]
    axis: Axis
    scale_mark: Values | None

    @property
    def tilt_degrees(self) -> float:
        """How far the body's axis leans clockwise in the picture."""
        return self.chest.tilt_degrees + self.axis.tilt_degrees


def fit_torso(colour: Image, spots: list[Spot]) -> TorsoFit | None:
    """Return the torso around the best supported pair of spots in a picture's log colours.

    Return None if no pair could be nipples, or if the shape collapses, as it can on a picture of something else.
    """
    tracings = []
    for pair in likely_pairs(spots, colour)[:_MAX_PAIRS]:
        tracings.append(_trace_around(colour, np.array([spot.centre for spot in pair])))
        if tracings[-1].merit > _PLAIN_MERIT:
            break
    if not tracings:
        return None
    best = max(tracings, key=lambda tracing: tracing.merit)
    return _complete(_levelled(colour, best))


def _trace_around(colour: Image, nipples: Points, tilt_degrees: float = 0.0) -> FirstTracing:
    """Frame the chest around two places in the picture, and trace a first contour under each."""
    chest = Chest.around(colour, nipples, tilt_degrees)
    maps, start = breast_maps(chest), belief_from_nipples(shipped_prior(), chest.from_picture(nipples))
    traces = _trace_both(maps, start, reach_px=38)
    areolae = [find_areola(each, path.points) for each, path in zip(maps, traces, strict=True)]
    return FirstTracing(chest, maps, start, traces, areolae)


def _levelled(colour: Image, first: FirstTracing) -> FirstTracing:
    """Trace again in a frame that undoes the camera's roll, around the areolae that the first tracing found.

    Every later cue then sees the same chest, however the camera was held.
    """
    chest, belief = first.chest, follow(first.start, first.traces, error_px=5)
    tilt_degrees = find_axis(chest, belief, find_outline(chest, belief)).tilt_degrees
    nipples = first.nipples
    if nipples[1, 1] - nipples[0, 1] < NIPPLES_APART_PX / 3:
        nipples = first.start.points[list(NIPPLES)]
    return _trace_around(colour, chest.to_picture(nipples), tilt_degrees)


def _complete(first: FirstTracing) -> TorsoFit | None:
    """Refine a first tracing with the body's axis, the notch and the armpits. Return None if the shape collapses.

    `cues` gathers all but the contours, so that tracing these again does not count them twice. `belief` has both.
    """
    chest, maps = first.chest, first.maps
    traces = _trace_both(maps, follow(first.start, first.traces, error_px=5), reach_px=14)
    belief = follow(first.start, traces, error_px=3)
    if (width := belief.width) < _MIN_WIDTH_PX:
        return None
    cues = belief_from_nipples(shipped_prior(), first.nipples)

    # The notch lies on the body's axis.
    outline = find_outline(chest, belief)
    axis = refine_axis(chest, belief, outline, find_axis(chest, belief, outline))
    cues = _if_plausible(cues, belief, NOTCH, axis.across, float(axis.point @ axis.across), 0.008 * width)
    belief = follow(cues, traces, error_px=_ROUGH_PX)
    if belief.width < _MIN_WIDTH_PX:
        return None

    # It is level with the shoulder's tip, about 2 cm below the middle of its slope.
    if shoulders := shoulder_heights(chest, belief, axis):
        cues = _if_plausible(cues, belief, NOTCH, axis.down, float(np.mean(shoulders)) + 0.07 * width, 0.04 * width)
        belief = follow(cues, traces, error_px=_ROUGH_PX)

    # It may show in the picture too.
    ink = find_ink(chest, axis, width)
    if (notch := find_notch(chest, belief, axis, ink, width)) is not None:
        cues = cues.given_point(NOTCH, notch, 0.018 * width)
    belief = follow(cues, traces, error_px=_ROUGH_PX)

    for armpit, breast in zip(ARMPITS, maps, strict=True):
        for height, place in local_maxima(breast.armpit, 1):
            cues = _if_plausible(cues, belief, armpit, DOWN, place[0], 0.02 * width / height)

    traces = _trace_both(maps, follow(cues, traces, error_px=3), reach_px=10)
    belief = _follow_closely(cues, traces)
    if belief.width < _MIN_WIDTH_PX:
        return None
    scale_mark = choose_scale_mark(ink, belief.points[NOTCH], axis, width)
    return TorsoFit(first.areolae, chest, belief, traces, axis, scale_mark)


def _follow_closely(cues: Belief, traces: list[Trace]) -> Belief:
    """Move the contours right onto the paths. Their ends and the notch are fixed first, or wiggles would move them."""
    rough = follow(cues, traces, error_px=_ROUGH_PX).points
    settled = cues.given_point(NOTCH, rough[NOTCH], 0.1)
    for index in (*ARMPITS, *MEDIAL_ENDS):
        settled = settled.given_along(index, DOWN, rough[index, 0], 0.3)
    return follow(settled, traces, error_px=0.6)


def _trace_both(maps: list[BreastMaps], belief: Belief, *, reach_px: int) -> list[Trace]:
    return [trace(each.edge, belief, side, reach_px=reach_px) for side, each in enumerate(maps)]


def _if_plausible(cues: Belief, belief: Belief, index: int, direction: Values, value: float, error: float) -> Belief:
    """Add a measurement of one point to `cues`, unless it is more than three standard deviations from `belief`."""
    deviations = abs(probe(index, direction) @ belief.mean - value) / np.hypot(belief.spread(index, direction), error)
    return cues if deviations > 3 else cues.given_along(index, direction, value, error * max(1, deviations))
