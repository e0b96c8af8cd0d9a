"""Find the small features on the midline: the sternal notch, and the scale mark in ink."""

import cv2
import numpy as np

from senod_workers.aesthetics.finding.picture import Chest, blur, light_and_hue, sample, slopes
from senod_workers.aesthetics.finding.prior import DOWN, NOTCH, Belief
from senod_workers.aesthetics.finding.trunk import Axis
from senod_workers.arrays import Points, Values

_MIN_HOLLOW = 0.006
"""The least curvature of log brightness, at the scale of the hollow, that mottled skin does not reach."""
_PLAIN_DARK, _PLAIN_BLUE = 0.7, 0.2
"""In log brightness and log colour. A fainter mark has too little hue to judge, as black has on dark skin."""
_MIN_INK = 0.04
"""The hue lost beyond what shade would take, over the light lost. Shade gives 0, and black ink about 0.1."""
_MARK_WIDTHS = (0.52, 1.02)
"""25 cm, in the armpit widths of patients from 25 to 48 cm wide."""


def find_notch(chest: Chest, belief: Belief, axis: Axis, ink: Points, width: float) -> Values | None:
    """Return the sternal notch, if it shows: as the ink dot from which a scale mark was measured, or as a hollow."""
    expected = belief.points[NOTCH]
    dots = ink[np.linalg.norm(ink - expected, axis=1) < 2 * belief.spread(NOTCH, DOWN)]
    if len(dots) == 1 and choose_scale_mark(ink, expected, axis, width) is not None:
        return np.asarray(dots[0])
    return _find_hollow(chest, belief, axis)


def _find_hollow(chest: Chest, belief: Belief, axis: Axis) -> Values | None:
    """Return the shaded dip between the collarbones, if one shows near where the notch is expected."""
    # A median takes out chains and moles, which are thinner than the hollow.
    brightness = cv2.medianBlur(cv2.medianBlur(chest.colour[..., 0].copy(), 5), 5)
    dark = cv2.morphologyEx(chest.colour[..., 0].copy(), cv2.MORPH_BLACKHAT, np.ones((15, 15), np.uint8))
    pendant = cv2.dilate(dark, np.ones((13, 13), np.uint8)) > 0.7
    sigma = 0.025 * belief.width
    down, across = slopes(blur(brightness, sigma))
    (downs, both), acrosses = slopes(down), slopes(across)[1]
    least_bend = sigma**2 * ((downs + acrosses) / 2 - np.hypot((downs - acrosses) / 2, both))

    expected, spread = belief.points[NOTCH], belief.spread(NOTCH, DOWN)
    along = np.arange(-2.5 * spread, 2.5 * spread)[:, None]
    aside = np.arange(-4.0, 5.0)
    grid = expected + along[..., None] * axis.down + aside[:, None] * axis.across
    depth = sample(least_bend * ~pendant, grid) * chest.shows(grid - (sigma, 0)) * (sample(chest.unlike_skin, grid) < 1)
    best = np.unravel_index((depth * np.exp(-0.5 * (along / spread) ** 2 - aside**2 / 50)).argmax(), depth.shape)
    return np.asarray(grid[best]) if depth[best] > _MIN_HOLLOW else None


def find_ink(chest: Chest, axis: Axis, width: float) -> Points:
    """Return compact marks near the midline that can only be ink: blue, green or a neutral black."""
    colour = chest.colour
    around = cv2.resize(
        cv2.medianBlur(cv2.resize(colour, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA), 5), colour.shape[1::-1]
    )
    change = colour - around
    darker, bluer = -change[..., 0], -change[..., 1] - change[..., 2]
    marked = (darker + np.maximum(bluer, 0) > 0.3) & (chest.seen > 0.99)
    count, labels, boxes, centres = cv2.connectedComponentsWithStats(marked.astype(np.uint8))
    marks = []
    for label in range(1, count):
        centre, (columns, rows, area) = centres[label, ::-1], boxes[label, 2:]
        if abs((centre - axis.point) @ axis.across) > 0.08 * width or max(rows, columns) > 0.11 * width or area < 3:
            continue
        inside = (labels == label).astype(np.uint8)
        blurred, ring = (cv2.dilate(inside, np.ones((size, size), np.uint8)) > 0 for size in (5, 11))
        on_skin = np.abs(sample(around, centre) - chest.skin)[1:].max() < 0.15
        is_plain = darker[inside > 0].max() > _PLAIN_DARK or bluer[inside > 0].mean() > _PLAIN_BLUE
        if on_skin and is_plain and _is_ink(colour[blurred], colour[ring & ~blurred]):
            marks.append(centre)
    return np.reshape(marks, (-1, 2))


def _is_ink(mark: Values, skin: Values) -> bool:
    """Tell from (n, 3) log colours whether a mark takes clearly more of the skin's hue away than of its light.

    The navel is skin in shade, and takes both alike. A mole is brown, and takes less. Sums over the mark and its
    fringe are used, since blur and JPEG spread the hue further than the light.
    """
    (light, hue), (skin_light, skin_hue) = light_and_hue(mark).mean(axis=0), light_and_hue(skin).mean(axis=0)
    lost_light = 1 - light / skin_light
    return bool(skin_hue * (1 - lost_light) - hue > _MIN_INK * skin_light * max(lost_light, 0.1))


def choose_scale_mark(ink: Points, notch: Values, axis: Axis, width: float) -> Values | None:
    """Return the one ink mark that could be 25 cm below the notch, or None.

    Two candidates are no answer, since a wrong mark would scale every length.
    """
    below = (ink - notch) @ axis.down / width
    fitting = ink[(below > _MARK_WIDTHS[0]) & (below < _MARK_WIDTHS[1])]
    return np.asarray(fitting[0]) if len(fitting) == 1 else None
