"""Place a nipple within a traced breast. Only the breast's own skin votes, so no crease or armpit can pass for one."""

from dataclasses import dataclass

import cv2
import numpy as np

from senod_workers.aesthetics.finding.nipples import DIRECTIONS, PIGMENT, rim_votes, summits
from senod_workers.aesthetics.finding.picture import Chest, blur, sample, slopes
from senod_workers.arrays import Image, Points, Values

_RADII_PX = (4, 5, 6, 7.5, 9, 11, 13, 15.5, 18)
_REDNESS = np.array([0.0, 3.0, 0.0])
_MARGIN_PX = 24


@dataclass(frozen=True)
class Areola:
    centre: Values
    radius: float
    support: float
    """From 0 to 1: how round its rim is, where the breast shows it, and how plain a step."""
    contrast: Values
    """Its colour less that of the skin around it."""
    rival: float
    """The support of the next best place on this breast."""


def find_areola(chest: Chest, contour: Points) -> Areola | None:
    corner = np.maximum(contour.min(axis=0) - _MARGIN_PX, 0).astype(int)
    end = np.maximum(contour.max(axis=0) + _MARGIN_PX, 0).astype(int)
    window = np.s_[corner[0] : end[0], corner[1] : end[1]]
    colour = chest.colour[window]
    if min(colour.shape[:2]) < 2 * _MARGIN_PX:
        return None
    breast = cv2.fillPoly(
        np.zeros(colour.shape[:2], np.uint8), [np.rint(contour - corner).astype(np.int32)[:, ::-1]], (1,)
    )
    depth = cv2.distanceTransform(breast * (chest.seen[window] > 0.99), cv2.DIST_L2, 3)
    inside = (depth > 3).astype(np.float32)
    lower = np.arange(len(breast))[:, None] + corner[0] > contour[0, 0] + 0.2 * np.ptp(contour[:, 0])
    shown = [_rim_shown(inside, radius) for radius in _RADII_PX]
    smooth = blur(colour, 1.0)

    found = []
    for weights, faint in ((PIGMENT, 0.004), (_REDNESS, 0.006)):
        down, across = (
            _less_shading(slope, inside) for slope in slopes(_within(colour @ weights.astype(np.float32), inside, 1.4))
        )
        for radius, share in zip(_RADII_PX, shown, strict=True):
            roundness = rim_votes(down, across, radius, faint=faint) / (np.maximum(share, 0.5) * 0.8 + 0.2)
            for peak, centre in summits(roundness * (depth > 0) * lower, 3):
                contrast = _contrast(smooth, inside, centre, radius)
                step = max(float(contrast @ PIGMENT), 0)
                found.append((peak * step / (step + 0.05), centre + corner, radius, contrast))
    if not found:
        return None
    support, centre, radius, contrast = max(found, key=lambda item: item[0] * item[2] ** 0.15)
    rivals = [item[0] for item in found if np.linalg.norm(item[1] - centre) > radius + item[2]]
    return Areola(centre, radius, support, contrast, max(rivals, default=0.0))


def _within(image: Image, inside: Image, sigma_px: float) -> Image:
    return np.asarray(blur(image * inside, sigma_px) / (blur(inside, sigma_px) + 1e-6))


def _less_shading(slope: Image, inside: Image) -> Image:
    """A median follows the breast's shading, and unlike a mean it leaves no echo of a rim."""
    small = cv2.resize(slope * inside, None, fx=1 / 3, fy=1 / 3, interpolation=cv2.INTER_AREA)
    return np.asarray((slope - cv2.resize(cv2.medianBlur(small, 5), slope.shape[::-1])) * inside)


def _rim_shown(inside: Image, radius: float) -> Image:
    pad = round(radius)
    padded = np.pad(inside, pad)
    corners = np.rint(radius * DIRECTIONS).astype(int) + pad
    return np.asarray(np.mean([padded[y : y + inside.shape[0], x : x + inside.shape[1]] for y, x in corners], axis=0))


def _contrast(colour: Image, inside: Image, centre: Values, radius: float) -> Values:
    """Opposite sides are averaged, which cancels shading. The median then ignores a scar or a highlight."""
    rings = centre + np.array([0.75 * radius - 0.5, 1.2 * radius + 1.5])[:, None, None] * DIRECTIONS
    steps = -np.diff(sample(colour, rings), axis=0)[0]
    shown = sample(inside, rings[1]) > 0.5
    both = (shown & np.roll(shown, len(shown) // 2))[:, None]
    steps = np.where(both, (steps + np.roll(steps, len(steps) // 2, axis=0)) / 2, steps)
    return np.asarray(np.median(steps[shown], axis=0)) if shown.sum() >= 4 else np.zeros(3)
