"""Say what kind of picture has failed to give landmarks: one that is a torso, may be one, or plainly is none."""

from enum import Enum, auto
from itertools import combinations

import cv2
import numpy as np

from senod_workers.aesthetics.finding.picture import blur, magnitude, may_be_skin, sample, shrink, slopes
from senod_workers.aesthetics.finding.spots import PIGMENT, Spot
from senod_workers.arrays import Image, Mask, Values

_SCENE_PX = 200
"""The long side at which a scene is judged. A pixel of a torso is then about 3 mm, which hides pores and noise."""
_MIN_SKIN = 0.05
"""The least share of the picture that is skin. A torso with less is too small to grade."""
_MAX_USUAL_SLOPE = 0.024
"""In log brightness a pixel. Skin is smooth. Fur, print and gravel are not."""
_MAX_EDGES = 0.75
"""The largest share of the picture that is edges. Only noise has more."""
_MAX_TEXTURE = 0.009
"""The mean size of fine detail, in log brightness, below which skin is bare. Phantoms have about half of it."""
_MIN_BARE = 0.15
"""Bare skin as a share of the picture's middle. Half of the ordinary pictures were used to set it, and reach 0.12."""
_SOME_BARE = 0.1
"""The same, for a small or patterned torso that also has an outline and contours."""
_PLAINLY_BARE = 0.3
"""The same, for a silhouette to count as good evidence. A bra leaves about this much."""
_MIN_MIRRORED = 0.85
"""The share of a frontal torso's silhouette that its mirror image covers."""
_MAX_NECK = 0.55
"""The width of the neck over that of the shoulders."""


class SceneKind(Enum):
    """What a picture's skin says about it, without any landmarks."""

    NO_TORSO = auto()
    UNLIKELY = auto()
    """There is some bare skin, but less or rougher than most torsos have."""
    DOUBTFUL = auto()
    TORSO = auto()
    """A smooth and even silhouette, with a neck above its shoulders."""


def judge_scene(colour: Image, spots: list[Spot]) -> SceneKind:
    """Judge a picture's log colours by the size, smoothness and shape of its largest region of skin."""
    small = blur(shrink(colour, _SCENE_PX), 0.7)
    skin = _largest_region(may_be_skin(small))
    if skin.mean() < _MIN_SKIN:
        return SceneKind.NO_TORSO
    brightness = small[..., 0].copy()
    slope, bare = magnitude(*slopes(brightness)), _bare_share(brightness, skin)
    inner = cv2.erode(skin.astype(np.uint8), np.ones((5, 5), np.uint8)) > 0
    # The shading of a distant torso is steeper in each pixel.
    limit = _MAX_USUAL_SLOPE * np.clip(np.sqrt(0.5 / skin.mean()), 1, 1.5)
    if bare < _SOME_BARE or not inner.any() or is_portrait(colour, spots):
        return SceneKind.NO_TORSO
    if bare < _MIN_BARE or np.median(slope[inner]) > limit:
        return SceneKind.UNLIKELY
    if skin.mean() > 0.9:
        # Either a close-up, or a wall of the skin's own hue. Only the second has an outline that runs down it.
        return SceneKind.DOUBTFUL if _has_upright_outline(small) else SceneKind.NO_TORSO
    if not (skin[0].any() or skin[-1].any()) and _is_convex(skin):
        return SceneKind.NO_TORSO
    is_plain = bare > _PLAINLY_BARE and _mirrored_share(skin) > _MIN_MIRRORED and _has_shoulders(skin)
    return SceneKind.TORSO if is_plain else SceneKind.DOUBTFUL


def _bare_share(brightness: Image, skin: Mask) -> float:
    """Return the share of the picture's middle that is skin without texture. A blurred background lies around it."""
    texture = cv2.blur(np.minimum(np.abs(brightness - blur(brightness, 2)), 0.03), (5, 5))
    bare = cv2.morphologyEx(
        ((texture < _MAX_TEXTURE) & skin).astype(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3), np.uint8)
    )
    rows, columns = bare.shape
    return float(bare[int(0.2 * rows) : int(0.85 * rows), int(0.3 * columns) : int(0.7 * columns)].mean())


def _has_upright_outline(colour: Image) -> bool:
    """Tell whether long upright edges cross most rows of the picture."""
    upright = np.abs(slopes(blur(colour, 1.0))[1]).sum(axis=2) > 0.015
    _, pieces, boxes, _ = cv2.connectedComponentsWithStats(upright.astype(np.uint8))
    upright &= (boxes[:, cv2.CC_STAT_HEIGHT] > 0.15 * len(colour))[pieces]
    return bool(upright.any(axis=1).mean() > 0.7 and upright.mean() < _MAX_EDGES)


def _has_shoulders(skin: Mask) -> bool:
    """Tell whether a region comes in from the top as a neck, and then widens quickly."""
    widths = skin.sum(axis=1)
    shoulders = int(np.argmax(widths > 0.75 * widths.max()))
    neck = widths[max(shoulders - round(0.25 * widths.max()), 0)]
    return bool(0.1 * widths.max() < neck < _MAX_NECK * widths.max())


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
    ends_at_cheeks = band[:, [0, -1]].min(axis=1) < 0.4 * lips
    is_in_view = grid[14:, 3, 0] < len(colour)
    return bool((on_skin & (lips > 0.1) & ends_at_cheeks & is_in_view).any())


def is_portrait(colour: Image, spots: list[Spot]) -> bool:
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


def _is_convex(region: Mask) -> bool:
    """Tell whether a region is convex.

    An oval or a rectangle is a head, an object or a sheet of paper. A torso has a neck, arms or a waist.
    """
    outline = max(cv2.findContours(region.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0], key=len)
    return cv2.contourArea(outline) > 0.975 * cv2.contourArea(cv2.convexHull(outline))


def _mirrored_share(region: Mask) -> float:
    """Return the share of a region that its best mirror image covers."""
    spectrum = np.fft.rfft(region, 2 * region.shape[1], axis=1)
    return float(np.fft.irfft((spectrum**2).sum(axis=0)).max() / region.sum())
