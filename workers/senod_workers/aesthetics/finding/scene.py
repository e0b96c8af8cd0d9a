"""Say what kind of picture has failed to give landmarks: one that a person should look at, or plainly no torso."""

from itertools import combinations

import cv2
import numpy as np

from senod_workers.aesthetics.finding.nipples import PIGMENT, Spot
from senod_workers.aesthetics.finding.picture import blur, may_be_skin, sample, shrink, slopes
from senod_workers.arrays import Image, Mask, Values
from senod_workers.reasons import Reason

_SCENE_PX = 200
_MIN_SKIN = 0.05
_MAX_USUAL_SLOPE = 0.024
"""Skin is smooth. Fur, print and gravel are not."""
_MAX_EDGES = 0.75
"""As a share of the picture. Only noise has more."""
_MIN_MIRRORED = 0.8


def reason_from_scene(colour: Image, spots: list[Spot]) -> Reason | None:
    """Return `NO_TORSO`, `NOT_FRONTAL`, or None for a region of skin that could be a frontal torso."""
    small = blur(shrink(colour, _SCENE_PX), 0.7)
    skin = _largest_region(may_be_skin(small))
    if skin.mean() < _MIN_SKIN:
        return Reason.NO_TORSO
    slope = cv2.magnitude(*slopes(small[..., 0].copy()))
    inner = cv2.erode(skin.astype(np.uint8), np.ones((5, 5), np.uint8)) > 0
    # The shading of a distant torso is steeper in each pixel.
    limit = _MAX_USUAL_SLOPE * np.clip(np.sqrt(0.5 / skin.mean()), 1, 1.5)
    if not inner.any() or np.median(slope[inner]) > limit or _is_portrait(colour, spots):
        return Reason.NO_TORSO
    if skin.mean() > 0.9:
        # Either a close-up, or a wall of the skin's own hue. Only the second has an outline that runs down it.
        upright = np.abs(slopes(blur(small, 1.0))[1]).sum(axis=2) > 0.015
        _, pieces, boxes, _ = cv2.connectedComponentsWithStats(upright.astype(np.uint8))
        upright &= (boxes[:, cv2.CC_STAT_HEIGHT] > 0.15 * len(small))[pieces]
        return None if upright.any(axis=1).mean() > 0.7 and upright.mean() < _MAX_EDGES else Reason.NO_TORSO
    if not (skin[0].any() or skin[-1].any()) and _is_simple(skin):
        return Reason.NO_TORSO
    return None if _mirrored(skin) > _MIN_MIRRORED else Reason.NOT_FRONTAL


def has_mouth(colour: Image, right: Values, left: Values) -> bool:
    """Tell whether two spots are eyes: a mouth lies about as far below them as they are apart, and is no wider."""
    across = left - right
    down = np.array([across[1], -across[0]])
    grid = (right + left) / 2 + np.arange(0.7, 1.65, 0.025)[:, None, None] * down
    grid = grid + np.array([-0.6, -0.2, -0.1, 0, 0.1, 0.2, 0.6])[:, None] * across
    colours = cv2.blur(sample(colour, grid), (1, 3))
    pigment = colours @ PIGMENT
    band = pigment[7:-7] - np.maximum(pigment[:-14], pigment[14:])
    on_skin = (may_be_skin(colours[:-14]) & may_be_skin(colours[14:]))[:, 1:-1].all(axis=1)
    lips = band[:, 1:-1].min(axis=1)
    return bool(
        (on_skin & (lips > 0.1) & (band[:, [0, -1]].min(axis=1) < 0.4 * lips) & (grid[14:, 3, 0] < len(colour))).any()
    )


def _is_portrait(colour: Image, spots: list[Spot]) -> bool:
    """Tell whether the picture shows a face with no room for a chest below it."""
    for pair in combinations(spots[:6], 2):
        right, left = sorted(pair, key=lambda spot: spot.centre[1])
        drop, gap = left.centre - right.centre
        alike = max(right.radius, left.radius) < 1.6 * min(right.radius, left.radius)
        eyes = alike and abs(drop) < 0.2 * gap and 4 * right.radius < gap < 20 * right.radius
        if eyes and len(colour) - right.centre[0] < 6 * gap and has_mouth(colour, right.centre, left.centre):
            return True
    return False


def _largest_region(mask: Mask) -> Mask:
    """Return the largest connected part of a mask. Parts that a strap or a crease divides count as one."""
    opened = cv2.morphologyEx(mask.astype(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
    closed = cv2.morphologyEx(opened, cv2.MORPH_CLOSE, np.ones((9, 9), np.uint8))
    count, labels, boxes, _ = cv2.connectedComponentsWithStats(closed)
    return np.asarray(labels == 1 + boxes[1:, cv2.CC_STAT_AREA].argmax()) if count > 1 else np.zeros_like(mask)


def _is_simple(region: Mask) -> bool:
    """Tell whether a region is convex.

    An oval or a rectangle is a head, an object or a sheet of paper. A torso has a neck, arms or a waist.
    """
    outline = max(cv2.findContours(region.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0], key=len)
    return cv2.contourArea(outline) > 0.975 * cv2.contourArea(cv2.convexHull(outline))


def _mirrored(region: Mask) -> float:
    """Return the share of a region that its best mirror image covers."""
    spectrum = np.fft.rfft(region, 2 * region.shape[1], axis=1)
    return float(np.fft.irfft((spectrum**2).sum(axis=0)).max() / region.sum())
