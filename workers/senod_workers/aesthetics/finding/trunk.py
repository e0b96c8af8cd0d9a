"""Find the body's outline, leaving the breasts out, and from it the axis of symmetry, the shoulders and the arms."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from senod_workers.aesthetics.finding.picture import Chest, blur, magnitude, sample, sample_each
from senod_workers.aesthetics.finding.prior import ARMPITS, CONTOURS, NOTCH, Belief
from senod_workers.arrays import Image, Points, Values

_MAX_EDGES = 500
_SHARP = 1.6
"""An edge's slope over the mean slope around it. A clean step has about 3, and even shading 1."""
_ARM_STEP = 0.33
"""The largest change of colour along a raised arm, as a share of that from skin to wall. Set on phantoms."""


@dataclass(frozen=True)
class Axis:
    """The body's midline, and how well the outline mirrors about it."""

    point: Values
    tilt_degrees: float
    """Clockwise in the picture."""
    mirrored: float
    """The length of outline that has a mirror image, in armpit widths."""
    share: float
    """The same, as a share of all the outline that could have one."""
    error_degrees: float = math.inf
    """The standard error of the tilt, once `refine_axis` has measured it."""

    @property
    def down(self) -> Values:
        """The unit vector along the axis, toward the feet."""
        return np.array([np.cos(np.radians(self.tilt_degrees)), -np.sin(np.radians(self.tilt_degrees))])

    @property
    def across(self) -> Values:
        """The unit vector across the axis, toward the patient's left."""
        return np.array([-self.down[1], self.down[0]])


@dataclass(frozen=True)
class Outline:
    """Long, thin edges beside skin and away from the breasts, as images in the chest's frame."""

    weight: Image
    """Up to 1 on an edge, and 0 elsewhere."""
    doubled: Image
    """The cosine and sine of twice the angle of the steepest change of colour."""
    steepness: Image


def find_outline(chest: Chest, belief: Belief) -> Outline:
    """Return the edges that may be the outline of the neck, shoulders, arms and waist."""
    scales = (1 / (0.004 + 2 * chest.grain)).tolist()
    down, across = (np.array([slope * scale for slope, scale in zip(way, scales, strict=True)]) for way in chest.edges)
    cosine, sine = (across * across - down * down).sum(axis=0), 2 * (across * down).sum(axis=0)
    energy = magnitude(cosine, sine) + 1e-6
    size, angle = np.sqrt(energy), np.arctan2(sine, cosine) / 2
    dx, dy = ((100 * size * part(angle)).clip(-20_000, 20_000).astype(np.int16) for part in (np.cos, np.sin))
    thin = cv2.Canny(dx, dy, 150, 300, L2gradient=True)
    for contour in CONTOURS:
        breast = np.rint(belief.points[contour][:, ::-1]).astype(np.int32)
        cv2.fillPoly(thin, [breast], (0,))
        cv2.polylines(thin, [breast[2:]], False, (0,), 10)
    top = belief.points[NOTCH] - (0.02 * belief.width, 0)
    cv2.fillPoly(thin, [np.rint(np.vstack([top, belief.points[list(ARMPITS)]])[:, ::-1]).astype(np.int32)], (0,))
    _, pieces, boxes, _ = cv2.connectedComponentsWithStats(thin)
    long = np.maximum(boxes[:, cv2.CC_STAT_WIDTH], boxes[:, cv2.CC_STAT_HEIGHT]) > 0.12 * belief.width
    near_skin = cv2.erode(chest.unlike_skin, np.ones((11, 11), np.uint8)) < 1.2
    within = cv2.erode(chest.seen, np.ones((7, 7), np.uint8)) > 0.99
    # Arms move, so what is below the armpits and beside the trunk counts less.
    rows, columns = np.indices(thin.shape, sparse=True)
    armpits = belief.points[list(ARMPITS)].mean(axis=0)
    arms = (rows > armpits[0]) & (np.abs(columns - armpits[1]) > 0.56 * belief.width)
    # A picture that ends just below the breasts shows only a stub of each flank, which still says most about the tilt.
    is_tall = boxes[:, cv2.CC_STAT_HEIGHT] > 0.03 * belief.width
    is_flank = (rows > armpits[0]) & (cosine > 0.45 * energy) & is_tall[pieces]
    # A line beside a much stronger edge is its echo or its shadow.
    steepness = size.astype(np.float32)
    steepest = steepness > 0.4 * cv2.dilate(steepness, np.ones((13, 13), np.uint8))
    # An outline is sharp. The flank of a sheen, or of an arm's shading, is as steep a centimetre away.
    is_sharp = steepness > _SHARP * cv2.blur(steepness, (9, 9))
    kept = (thin > 0) & is_sharp & (long[pieces] | is_flank) & near_skin & within & steepest
    weight = kept * np.where(arms, 0.3, 1)
    # Highlights and shading make faint edges, which the light does not mirror.
    if weight.any():
        weight *= np.minimum(size / np.percentile(size[weight > 0], 60), 1)
    return Outline(weight.astype(np.float32), cv2.merge([cosine / energy, sine / energy]), steepness)


def find_axis(chest: Chest, belief: Belief, outline: Outline) -> Axis:
    """Return the line that best mirrors the neck, shoulders, arms and waist. Uneven breasts do not tilt it."""
    strength, doubled = outline.weight, outline.doubled
    points = np.argwhere(strength > 0)
    centre = belief.points[list(ARMPITS)].mean(axis=0)
    if len(points) == 0:
        return Axis(centre, 0.0, 0.0, 0.0)
    stride = -(-len(points) // _MAX_EDGES)
    points = points[::stride]
    own = doubled[tuple(points.T)]
    weight = strength[tuple(points.T)]
    directions = [part * strength for part in cv2.split(doubled)]

    def best_of(tilts: Values, shifts: Values, blur_px: float, gain: float) -> tuple[Axis, Points]:
        """Return the best of these axes, and the mirror image of each point about it."""
        field = [gain * blur(part, blur_px) for part in directions]
        best, best_images = Axis(centre, 0.0, -1.0, 0.0), points
        for tilt in tilts:
            across = Axis(centre, tilt, 0, 0).across
            beyond = 2 * ((points - centre) @ across - shifts[:, None])
            rows, columns = points[:, 0] - beyond * across[0], points[:, 1] - beyond * across[1]
            cosine, sine = sample_each(field, rows, columns)
            turned = (own[:, 0] - 1j * own[:, 1]) * np.exp(4j * np.radians(tilt))
            match = np.clip(cosine * turned.real + sine * turned.imag, 0, 1) @ weight
            if match.max() > best.mirrored:
                best = Axis(centre + shifts[match.argmax()] * across, float(tilt), float(match.max()), 0.0)
                best_images = np.column_stack([rows[match.argmax()], columns[match.argmax()]])
        return best, best_images

    coarse, _ = best_of(np.arange(-16, 16.1, 2), np.arange(-24, 24.1, 2), 3.0, 7.5)
    shift = (coarse.point - centre) @ coarse.across
    fine, images = best_of(coarse.tilt_degrees + np.arange(-2, 2.1, 0.25), shift + np.arange(-2, 2.1, 0.5), 2.0, 5)
    # No one stands quite evenly, so the share is judged more loosely than the axis is placed.
    loose, _ = best_of(np.array([fine.tilt_degrees]), np.array([(fine.point - centre) @ fine.across]), 4.0, 13)
    possible = float(weight @ chest.shows(images)) + 1e-6
    return Axis(fine.point, fine.tilt_degrees, loose.mirrored * stride / belief.width, loose.mirrored / possible)


def shoulder_heights(chest: Chest, belief: Belief, axis: Axis) -> list[float]:
    """Return where the skin ends midway along each shoulder that is in view, as distances along the axis."""
    heights = []
    rises = np.arange(0.0, 0.65, 1 / belief.width) * belief.width
    for out in (-1, 1):
        starts = axis.point + out * np.array([0.28, 0.32, 0.36, 0.40])[:, None] * belief.width * axis.across
        columns = starts[:, None] - rises[:, None] * axis.down
        colours = sample(chest.smooth, columns)
        change = np.linalg.norm((colours[:, 8:] - colours[:, :-8]) * (0.6, 2, 2), axis=-1) * chest.shows(columns[:, 8:])
        first = (change > np.maximum(0.12, 0.6 * change.max(axis=1, keepdims=True))).argmax(axis=1)
        ends = np.array([start + change[line, start : start + 8].argmax() for line, start in enumerate(first)])
        if change.max(axis=1).min() > 0.12 and np.ptp(ends) < 0.12 * belief.width:
            heights.append(float(axis.point @ axis.down - rises[ends + 4].mean()))
    return heights


def has_neck(chest: Chest, belief: Belief, axis: Axis) -> bool:
    """Tell whether two shoulders are in view, and skin rises between them."""
    heights = shoulder_heights(chest, belief, axis)
    if len(heights) < 2:
        return False
    start = axis.point + (min(heights) - axis.point @ axis.down - 0.08 * belief.width) * axis.down
    line = start + np.array([-0.36, -0.05, 0.05, 0.36])[:, None] * belief.width * axis.across
    colours = sample(chest.smooth, line)
    unlike = np.linalg.norm((colours - chest.skin) * (0.3, 2, 2), axis=1)
    return bool(chest.shows(line).all() and unlike[1:3].max() < 0.6 * unlike[[0, 3]].min())


def has_raised_arms(chest: Chest, belief: Belief, axis: Axis) -> bool:
    """Tell whether an arm is raised. Every way up over the tip of a shoulder meets the wall, unless that arm is raised.

    The sheen on dark skin changes the colour too, so a step counts as the wall only if it is like the outline's.
    """

    def largest_step(start: tuple[float, float], end: tuple[float, float], out: int) -> float | None:
        places = np.linspace(start, end, round(80 * math.dist(start, end))) * (1, out)
        line = belief.points[NOTCH] + belief.width * places @ np.array([axis.down, axis.across])
        line = line[chest.shows(line)]
        if len(line) < 14:
            return None
        colours = sample(chest.smooth, line)
        return float(np.linalg.norm((colours[3:] - colours[:-3]) * (0.6, 2, 2), axis=1).max())

    for out in (-1, 1):
        upward = [largest_step((0.16, 0.42), (-0.27, reach), out) for reach in (0.42, 0.51, 0.6, 0.69, 0.78)]
        outline = [largest_step((0.1, 0.28), (-0.3, 0.28), out), largest_step((0.1, 0.42), (0.1, 0.95), out)]
        ways, steps = ([step for step in each if step is not None] for each in (upward, outline))
        if ways and steps and min(ways) < _ARM_STEP * float(np.mean(steps)):
            return True
    return False
