"""Find the spots that may be areolae: round patches that are darker or redder than the skin on most sides."""

import math
from dataclasses import dataclass
from itertools import combinations, product

import cv2
import numpy as np

from senod_workers.aesthetics.finding.picture import blur, magnitude, may_be_skin, sample, slopes
from senod_workers.arrays import Image, Mask, Points, Values

PIGMENT = np.array([-1.0, 2.0, 0.0])
"""Weights on a picture's channels: darker and redder."""

_RADII = 0.008 * 1.22 ** np.arange(12)
"""The sizes of spot that are sought, as shares of the picture's long side."""
_RING_PX = 4.0
"""For each size, the picture is reduced until a spot has this radius."""
_DIRECTIONS = np.array([(np.sin(angle), np.cos(angle)) for angle in np.arange(16) * np.pi / 8])
_NEIGHBOURS = np.array(list(product((-1, 0, 1), repeat=2)))
_FAINT_SLOPE = 0.012
"""The rim of an areola 5% darker than the skin counts half."""
_LOWEST_MAXIMUM = 0.2
"""On a map whose values reach 1."""
_MAX_SPOTS = 24
_BURNT_OUT = math.log(250)


@dataclass(frozen=True)
class Spot:
    """A round patch that is darker or redder than what surrounds it."""

    centre: Values
    radius: float
    roundness: float
    """About the share of its rim that shows, and less if the step across the rim is faint."""


def find_spots(colour: Image) -> list[Spot]:
    """Return the roundest dark spots on skin, best first."""
    pigment = cv2.transform(colour, PIGMENT[None])
    peaks = [spot for radius in _RADII * max(pigment.shape) for spot in _spots_of_size(pigment, radius)]
    spots: list[Spot] = []
    for spot in sorted(peaks, key=lambda spot: -spot.roundness * spot.radius**0.1):
        if any(math.dist(spot.centre, other.centre) < min(spot.radius, other.radius) + 2 for other in spots):
            continue
        if _may_be_lit_skin(sample(colour, spot.centre + 1.5 * spot.radius * _DIRECTIONS)).mean() > 0.45:
            spots.append(spot)
        if len(spots) == _MAX_SPOTS:
            break
    return spots


def likely_pairs(spots: list[Spot], colour: Image) -> list[tuple[Spot, Spot]]:
    """Return pairs that could be a patient's right and left areola, best first."""
    rated = []
    for pair in combinations(spots, 2):
        right, left = sorted(pair, key=lambda spot: spot.centre[1])
        drop, gap = left.centre - right.centre
        small, large = sorted((right.radius, left.radius))
        if abs(drop) > 0.6 * gap or not 4.5 * large < gap < 50 * small or gap < 0.12 * min(colour.shape[:2]):
            continue
        line: Points = np.linspace(right.centre, left.centre, 16) - (0.25 * gap, 0)
        if _may_be_lit_skin(sample(colour, line)).mean() > 0.6:
            rated.append((_pair_score(right, left) + 0.1 * np.log(gap), (right, left)))
    return [pair for _, pair in sorted(rated, key=lambda item: -item[0])]


def local_maxima(image: Image, count: int) -> list[tuple[float, Values]]:
    """Return the highest local maxima, each with its position to a fraction of a pixel."""
    image = np.asarray(image, np.float32)
    tops = np.flatnonzero((image > _LOWEST_MAXIMUM) & (image == cv2.dilate(image, np.ones((5, 5), np.uint8))))
    tops = tops[np.argsort(-image.ravel()[tops], kind="stable")[:count]]
    places, heights = np.column_stack(np.divmod(tops, image.shape[1])), image.ravel()[tops]
    rows, columns = np.minimum(np.maximum(places[:, None] + _NEIGHBOURS, 0), np.subtract(image.shape, 1)).T
    near = np.maximum(image[rows, columns] - 0.6 * heights, 0).T
    return list(zip(heights.tolist(), places + near @ _NEIGHBOURS / near.sum(axis=1, keepdims=True), strict=True))


def _pair_score(right: Spot, left: Spot) -> float:
    """Rate two spots as a pair of areolae.

    Areolae are round, alike in size, about 13 radii apart and nearly level. This only ranks pairs.
    """
    drop, gap = left.centre - right.centre
    size = math.sqrt(right.radius * left.radius)
    oddity = np.array([np.log(right.radius / left.radius), np.log(13 * size / gap), 2 * drop / gap])
    return float(right.roundness + left.roundness - 0.2 * oddity @ oddity)


def _rim_votes(down: Image, across: Image) -> Image:
    """Return the share of a circle around each pixel on which the slope points inward.

    The slope's strength hardly counts.
    """
    strength = magnitude(down, across) + 1e-6
    down, across, weight = down / strength, across / strength, strength / (strength + _FAINT_SLOPE) / len(_DIRECTIONS)
    least, ballots = -0.1 / len(_DIRECTIONS), []
    for y, x in _DIRECTIONS[: len(_DIRECTIONS) // 2].tolist():
        outward = down * y + across * x
        vote = outward * outward * outward * weight
        ballots += [(y, x, np.maximum(-vote, least)), (-y, -x, np.maximum(vote, least))]
    pad, (rows, columns) = int(_RING_PX) + 1, down.shape
    votes = np.zeros((rows + 2 * pad, columns + 2 * pad), np.float32)
    for y, x, ballot in ballots:
        row, column = pad - round(_RING_PX * y), pad - round(_RING_PX * x)
        votes[row : row + rows, column : column + columns] += ballot
    return votes[pad:-pad, pad:-pad]


def _may_be_lit_skin(colour: Values) -> Mask:
    """Tell which colours could be skin. A flash burns fair skin out to white."""
    return np.asarray(may_be_skin(colour) | (colour[..., 0] > _BURNT_OUT))


def _spots_of_size(pigment: Image, radius: float) -> list[Spot]:
    """Return the roundest spots of about this radius."""
    size = np.rint(np.array(pigment.shape) * _RING_PX / radius).astype(int)
    if size.min() < 16:
        return []
    small = blur(cv2.resize(pigment, size[::-1].tolist(), interpolation=cv2.INTER_AREA), 0.7)
    down, across = (slope - 0.7 * cv2.blur(cv2.medianBlur(slope, 5), (7, 7)) for slope in slopes(small))
    found = local_maxima(_rim_votes(down, across), 25)
    if not found:
        return []
    rings = _RING_PX * np.array([0.2, 0.65, 1.35, 1.8])[:, None, None, None] * _DIRECTIONS
    falls = -np.diff(sample(small, np.array([centre for _, centre in found])[:, None] + rings), axis=0)
    # A rim falls faster than what is on either side of it, and mere shading does not.
    steps = np.median(falls[1] - 0.5 * np.maximum(falls[0], 0) - 0.5 * np.maximum(falls[2], 0), axis=1).clip(0)
    return [
        Spot((centre + 0.5) * pigment.shape / size - 0.5, radius, votes * step / (step + 0.03))
        for (votes, centre), step in zip(found, steps.tolist(), strict=True)
    ]
