"""Place a nipple within a traced breast. Only the breast's own skin votes, so no crease or armpit can pass for one."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from senod_workers.aesthetics.finding.nipples import DIRECTIONS, PIGMENT, rim_votes, summits
from senod_workers.aesthetics.finding.picture import DARK_SKIN, Chest, blur, sample, slopes
from senod_workers.arrays import Image, Points, Values

Cue = tuple[Values, float]
"""Weights on a picture's channels, and the slope of their sum that counts half."""

_RADII_PX = (5, 6, 7.5, 9, 11, 13, 15.5, 18, 21)
"""From about 1 to 4 cm."""
_CUES = ((PIGMENT, 0.004), (np.array([0.0, 3.0, 0.0]), 0.006))
"""Redness has its own vote, as no shadow alters it."""
_CUES_ON_DARK_SKIN = (*_CUES, (np.array([-1.0, 0.0, 0.0]), 0.003))
"""Darkness has one too, where the hue is mostly noise."""
_MARGIN_PX = 8
_CANDIDATES = 16


@dataclass(frozen=True)
class Areola:
    """The likeliest areola of one breast, in the chest's frame."""

    centre: Values
    radius: float
    support: float
    """From 0 to 1: how round its rim is, where the breast shows it, and how plain a step."""
    contrast: Values
    """Its colour less that of the skin around it."""
    rival: float
    """The support of the next best place on this breast."""


def find_areola(chest: Chest, contour: Points) -> Areola | None:
    """Return the roundest pigmented patch inside a contour, or None if there is none."""
    corner = np.maximum(contour.min(axis=0) - _MARGIN_PX, 0).astype(int)
    end = np.maximum(contour.max(axis=0) + _MARGIN_PX, 0).astype(int)
    window = np.s_[corner[0] : end[0], corner[1] : end[1]]
    colour = chest.colour[window]
    if min(colour.shape[:2]) < 4 * _MARGIN_PX:
        return None
    outline = np.rint(contour - corner).astype(np.int32)[:, ::-1]
    breast = cv2.fillPoly(np.zeros(colour.shape[:2], np.uint8), [outline], (1,))
    depth = cv2.distanceTransform(breast * (chest.seen[window] > 0.99), cv2.DIST_L2, 3)
    inside = (depth > 3).astype(np.float32)
    lower = np.arange(len(breast))[:, None] + corner[0] > contour[0, 0] + 0.2 * np.ptp(contour[:, 0])

    cues = _CUES_ON_DARK_SKIN if chest.skin[0] < DARK_SKIN else _CUES
    smooth, found = blur(colour, 1.0), []
    for roundness, centre, radius in _circles(colour, inside, (depth > 0) & lower, cues):
        contrast, step = _contrast(smooth, inside, centre, radius)
        found.append((roundness * step / (step + 0.04), centre, radius, contrast))
    if not found:
        return None
    support, centre, radius, contrast = max(found, key=lambda item: item[0] * item[2] ** 0.2)
    rival = max((item[0] for item in found if math.dist(item[1], centre) > radius + item[2]), default=0.0)
    return Areola(_centred(smooth, inside, centre, radius) + corner, radius, support, contrast, rival)


def _centred(colour: Image, inside: Image, centre: Values, radius: float) -> Values:
    """Return the centre of the ellipse through the steepest fall of pigment on each ray."""
    angles = np.arange(32) * np.pi / 16
    rays = np.column_stack([np.sin(angles), np.cos(angles)])
    reaches = np.arange(0.6 * radius - 1, 1.4 * radius + 1, 0.25)
    grid = centre + reaches[:, None] * rays[:, None]
    pigment = sample(colour, grid) @ PIGMENT
    falls = (pigment[:, :-8] - pigment[:, 8:]) * (sample(inside, grid[:, 8:]) > 0.9)
    rim = reaches[falls.argmax(axis=1) + 4] - radius
    plain = np.sqrt(np.clip(falls.max(axis=1) / (np.median(np.abs(falls).max(axis=1)) + 1e-6), 0, 1))
    plain *= sample(inside, centre + (rim + radius + 2)[:, None] * rays) > 0.9
    terms = np.column_stack([rays, np.ones(len(rays)), np.cos(2 * angles)])
    weights, fitted = plain, np.zeros(4)
    for _ in range(4):
        fitted = np.linalg.solve((terms.T * weights) @ terms + np.diag([0.5, 0.5, 0.1, 1.5]), terms.T @ (weights * rim))
        weights = plain / (1 + ((rim - terms @ fitted) / (0.08 * radius)) ** 2)
    return np.asarray(centre + fitted[:2])


def _circles(colour: Image, inside: Image, allowed: Image, cues: Sequence[Cue]) -> list[tuple[float, Values, float]]:
    """Return the roundest circles as (roundness, centre, radius)."""
    shown = [allowed / (0.8 * np.maximum(_rim_shown(inside, radius), 0.5) + 0.2) for radius in _RADII_PX]
    cover, circles = blur(inside, 1.4) + 1e-6, []
    for weights, faint in cues:
        within = blur(cv2.transform(colour, weights[None]) * inside, 1.4) / cover
        down, across = (_less_shading(slope, inside) for slope in slopes(within))
        for radius, gain, votes in zip(_RADII_PX, shown, rim_votes(down, across, _RADII_PX, faint=faint), strict=True):
            circles += [(roundness, centre, radius) for roundness, centre in summits(votes * gain, 2)]
    return sorted(circles, key=lambda circle: -circle[0])[:_CANDIDATES]


def _less_shading(slope: Image, inside: Image) -> Image:
    """Return a slope without the breast's broad shading.

    A median follows the breast's shading, and unlike a mean it leaves no echo of a rim.
    """
    small = cv2.resize(slope * inside, None, fx=1 / 3, fy=1 / 3, interpolation=cv2.INTER_AREA)
    return np.asarray((slope - cv2.resize(cv2.medianBlur(small, 5), slope.shape[::-1])) * inside)


def _rim_shown(inside: Image, radius: float) -> Image:
    pad, (rows, columns) = round(radius), inside.shape
    padded = np.pad(inside, pad)
    corners = np.rint(radius * DIRECTIONS).astype(int) + pad
    return np.asarray(sum(padded[y : y + rows, x : x + columns] for y, x in corners) / len(corners))


def _contrast(colour: Image, inside: Image, centre: Values, radius: float) -> tuple[Values, float]:
    """Return the change of colour across the rim, and the step in pigment that two thirds of the rim reach.

    Opposite sides are averaged, which cancels shading. A mole, or a scar's line, leaves most of a rim without a step.
    """
    rings = centre + np.array([0.8 * radius - 0.5, 1.2 * radius + 1.5])[:, None, None] * DIRECTIONS
    steps = -np.diff(sample(colour, rings), axis=0)[0]
    shown = sample(inside, rings[1]) > 0.5
    if shown.sum() < 4:
        return np.zeros(3), 0.0
    both = (shown & np.roll(shown, len(shown) // 2))[:, None]
    steps = np.where(both, (steps + np.roll(steps, len(steps) // 2, axis=0)) / 2, steps)[shown]
    return np.median(steps, axis=0), max(float(np.sort(steps @ PIGMENT)[len(steps) // 3]), 0)
