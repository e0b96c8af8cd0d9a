"""Build a whole torso around one pair of spots, cue by cue."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from senod_workers.aesthetics.asymmetry import spline
from senod_workers.aesthetics.finding.areola import Areola, find_areola
from senod_workers.aesthetics.finding.contours import SAMPLES, Trace, armpit_row, follow, trace
from senod_workers.aesthetics.finding.level import refine_axis
from senod_workers.aesthetics.finding.marks import choose_scale_mark, find_hollow, find_ink
from senod_workers.aesthetics.finding.nipples import Spot, likeness
from senod_workers.aesthetics.finding.picture import NIPPLES_APART_PX, Chest
from senod_workers.aesthetics.finding.polish import PLAIN_PAPILLA, find_papilla, polish_contour
from senod_workers.aesthetics.finding.prior import (
    ARMPITS,
    CONTOURS,
    DOWN,
    MEDIAL_ENDS,
    NIPPLES,
    NOTCH,
    Belief,
    belief_from_nipples,
    probe,
    shipped_prior,
)
from senod_workers.aesthetics.finding.trunk import Axis, find_axis, find_outline, shoulder_heights
from senod_workers.arrays import Image, Values

_ROUGH_PX = 9.0
"""The error allowed to a contour while it only steadies the other landmarks: about 1.5 cm."""
_MIN_WIDTH_PX = NIPPLES_APART_PX / 2
"""Between the armpits, which on a torso are about 1.5 times as far apart as the nipples."""

_PLAIN_CONTOUR = 0.8
"""The prominence beyond which a contour adds no more merit to its sketch."""
_CLOSE_CALL = 0.3
"""A difference in merit that a false pair can gain by chance."""

LOWER = slice(SAMPLES * 2 // 9, SAMPLES * 13 // 18)
"""The part of a trace that passes under the breast. Above it a contour fades into the chest."""


@dataclass(frozen=True)
class Sketch:
    """A first tracing, enough to compare pairs of spots. Positions are in the chest's frame."""

    spots: tuple[Spot, Spot]
    chest: Chest
    start: Belief
    traces: list[Trace]

    @property
    def merit(self) -> float:
        """How well the picture supports this pair of spots as nipples. Only the order of merits has a meaning."""
        contours = [float(np.minimum(path.prominence[LOWER], _PLAIN_CONTOUR).mean()) for path in self.traces]
        return sum(contours) + min(contours) + _merit_of_spots(self.spots)


@dataclass(frozen=True)
class TorsoFit:
    """Every landmark of one torso, with the cues that placed them. Positions are in the chest's frame."""

    areolae: list[Areola | None]
    papillae: list[Spot | None]
    chest: Chest
    belief: Belief
    traces: list[Trace]
    axis: Axis
    scale_mark: Values | None

    @property
    def tilt_degrees(self) -> float:
        """How far the body's axis leans clockwise in the picture."""
        return self.chest.tilt_degrees + self.axis.tilt_degrees


def sketch(colour: Image, spots: tuple[Spot, Spot], tilt_degrees: float = 0.0) -> Sketch:
    """Frame the chest around two spots, and trace a first contour under each."""
    nipples = np.array([spot.centre for spot in spots])
    chest = Chest.around(colour, nipples, tilt_degrees)
    start = belief_from_nipples(shipped_prior(), chest.from_picture(nipples))
    return Sketch(spots, chest, start, _trace_both(chest, start, spots, reach_px=38))


def best_sketch(colour: Image, pairs: Sequence[tuple[Spot, Spot]]) -> Sketch | None:
    """Return the sketch of most merit. Where that is a close call, the areolae inside the contours decide."""
    sketches: list[Sketch] = []
    for pair in pairs:
        # A pair is not traced if even the plainest contours could not bring it level with the best.
        if all(_merit_of_spots(pair) + 3 * _PLAIN_CONTOUR > each.merit for each in sketches):
            sketches.append(sketch(colour, pair))
    if not sketches:
        return None
    best, *others = sorted(sketches, key=lambda each: -each.merit)
    rival = next((each for each in others if _is_elsewhere(each, best)), None)
    if rival is None or rival.merit < best.merit - _CLOSE_CALL:
        return best
    return max(best, rival, key=lambda each: each.merit + 3 * _fainter_areola(each))


def _is_elsewhere(one: Sketch, other: Sketch) -> bool:
    apart_px = max(math.dist(a.centre, b.centre) for a, b in zip(one.spots, other.spots, strict=True))
    return apart_px * other.chest.zoom > 0.15 * NIPPLES_APART_PX


def _fainter_areola(first: Sketch) -> float:
    """Return the support of the fainter of the areolae that a sketch's contours hold."""
    areolae = [find_areola(first.chest, path.points) for path in first.traces]
    return min(areola.support if areola else 0.0 for areola in areolae)


def _merit_of_spots(spots: tuple[Spot, Spot]) -> float:
    # Moles and a navel make small false torsos within a true one, and never larger ones.
    return 2 * likeness(*spots) + 0.5 * math.log(math.dist(spots[0].centre, spots[1].centre) / NIPPLES_APART_PX)


def levelled(colour: Image, first: Sketch) -> Sketch:
    """Sketch again in a frame that undoes the camera's roll, around the areolae that the first contours hold.

    Every later cue then sees the same chest, however the camera was held.
    """
    chest, belief = first.chest, follow(first.start, first.traces, error_px=5)
    tilt_degrees = find_axis(chest, belief, find_outline(chest, belief)).tilt_degrees
    areolae = [find_areola(chest, path.points) for path in first.traces]
    right, left = (
        spot if found is None else Spot(chest.to_picture(found.centre), found.radius / chest.zoom, found.support)
        for spot, found in zip(first.spots, areolae, strict=True)
    )
    if (left.centre[1] - right.centre[1]) * chest.zoom < NIPPLES_APART_PX / 3:
        right, left = first.spots
    return sketch(colour, (right, left), tilt_degrees)


def complete(colour: Image, first: Sketch) -> TorsoFit | None:
    """Refine a sketch with each further cue: the areolae, the body's axis, the notch, the armpits and the creases.

    Return None if the shape collapses, as it can on a picture of something else.
    """
    chest, spots = first.chest, first.spots
    belief = follow(first.start, first.traces, error_px=5)
    traces = _trace_both(chest, belief, spots, reach_px=14)
    belief = follow(first.start, traces, error_px=3)
    if (width := belief.width) < _MIN_WIDTH_PX:
        return None
    areolae = [find_areola(chest, spline(belief.points[contour], SAMPLES)) for contour in CONTOURS]
    nipples = belief.points[list(NIPPLES)]
    papillae = [None if areola is None else find_papilla(colour, chest, areola) for areola in areolae]
    # A nipple's own shadow shifts it a little. That cancels only if both sides are placed by the same cue.
    are_plain = sum(papilla.roundness if papilla else 0 for papilla in papillae) > 2 * PLAIN_PAPILLA
    for side, found in enumerate(papillae if are_plain else areolae):
        if found is not None:
            nipples[side] = found.centre
    start = belief_from_nipples(shipped_prior(), nipples)

    # `frame` gathers all but the contours, so that tracing these again does not count them twice.
    outline = find_outline(chest, belief)
    axis = refine_axis(chest, belief, outline, find_axis(chest, belief, outline))
    midline = float(axis.point @ axis.across)
    frame = _if_plausible(start, belief, NOTCH, axis.across, midline, 0.008 * width)
    belief = follow(frame, traces, error_px=_ROUGH_PX)
    if belief.width < _MIN_WIDTH_PX:
        return None
    shoulders = shoulder_heights(chest, belief, axis)
    if shoulders:
        # The notch is level with the shoulder's tip, about 2 cm below the middle of its slope.
        frame = _if_plausible(frame, belief, NOTCH, axis.down, float(np.mean(shoulders)) + 0.07 * width, 0.04 * width)
        belief = follow(frame, traces, error_px=_ROUGH_PX)
    ink = find_ink(chest, axis, width)
    has_scale = choose_scale_mark(ink, belief.points[NOTCH], axis, width) is not None
    at_notch = ink[np.linalg.norm(ink - belief.points[NOTCH], axis=1) < 2 * belief.spread(NOTCH, DOWN)]
    notch = at_notch[0] if has_scale and len(at_notch) == 1 else find_hollow(chest, belief, axis)
    if notch is not None:
        frame = frame.given_point(NOTCH, notch, 0.018 * width)
    belief = follow(frame, traces, error_px=_ROUGH_PX)
    rows = [armpit_row(chest, belief, side) for side in (0, 1)]
    for index, row in zip(ARMPITS, rows, strict=True):
        if row is not None:
            frame = _if_plausible(frame, belief, index, DOWN, row, 0.015 * width)
    traces = _trace_both(chest, follow(frame, traces, error_px=3), spots, reach_px=10)
    # A close fit would let a contour's wiggles move its ends and the notch, so those are settled first.
    rough = follow(frame, traces, error_px=_ROUGH_PX).points
    frame = frame.given_point(NOTCH, rough[NOTCH], 0.1)
    for index in (*ARMPITS, *MEDIAL_ENDS):
        frame = frame.given_along(index, DOWN, rough[index, 0], 0.3)
    belief = follow(frame, traces, error_px=1.2)
    polished = [polish_contour(colour, chest, belief.points[CONTOURS[side]], traces[side], side) for side in (0, 1)]
    belief = follow(frame, polished, error_px=0.6)
    mark = choose_scale_mark(ink, belief.points[NOTCH], axis, width)
    return TorsoFit(areolae, papillae, chest, belief, traces, axis, mark) if belief.width >= _MIN_WIDTH_PX else None


def _trace_both(chest: Chest, belief: Belief, spots: tuple[Spot, Spot], *, reach_px: int) -> list[Trace]:
    return [
        trace(chest, belief, side, areola_px=spot.radius * chest.zoom, reach_px=reach_px)
        for side, spot in enumerate(spots)
    ]


def _if_plausible(frame: Belief, current: Belief, index: int, direction: Values, value: float, error: float) -> Belief:
    """Add a measurement to `frame`, unless it contradicts all that is known so far."""
    surprise = abs(probe(index, direction) @ current.mean - value) / np.hypot(current.spread(index, direction), error)
    return frame if surprise > 3 else frame.given_along(index, direction, value, error * max(1, surprise))
