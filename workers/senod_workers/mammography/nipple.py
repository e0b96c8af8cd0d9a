"""Find the nipple on the skin line of an upright view.

Three cues are added along the skin line: a bump that stands out from it, tissue that is denser just under it than
to either side, and nearness to the front of the breast. The last decides where no nipple is in profile.
Their weights were chosen on the tuning patients of `senod evaluate nipples`.
"""

import cv2
import numpy as np

from senod_workers.arrays import Image, Mask, PixelPoint, Points, Values
from senod_workers.mammography.filters import running_mean, running_median, sample

STEP_MM = 1.0
"""The distance between the stations along the skin line."""
SMOOTHING_MM = 7.0
"""The skin line is smoothed over this length, the radius of a large nipple, to leave the nipple standing out."""
CLEAR_BUMP_MM = 0.4
"""A bump of this height above the smoothed line counts nearly in full."""
BUMP_WEIGHT = 3.0
"""The most evidence that a bump gives."""
BASE_REACH_MM = 10.0
"""The distance along the outline from the tip of a nipple to the skin beside it."""
UNDER_SKIN_MM = (0.0, 2.0, 4.0, 6.0)
"""The depths at which the areola and the ducts behind the nipple are sampled."""
DENSITY_WEIGHT = 2.0
"""The most evidence that dense tissue under the skin gives."""
FRONT_MM = 6.0
"""A station loses one unit of evidence for lying this far behind the front of the breast."""
OBLIQUE_TILT = np.radians(20)
"""On an oblique view the breast points this far below the horizontal, square to a typical muscle's edge."""
AXILLA_SHARE = 0.3
"""The top of an oblique view is the armpit, which on a small breast reaches further forward than the nipple."""
MAX_CUT_MM = 20.0
"""A breast that lies along the image's far edge for longer than this has its front cut off."""


def find_nipple(image: Image, breast: Mask, *, spacing_mm: float, is_oblique: bool) -> PixelPoint | None:
    """Return the base of the nipple, or None if the front of the breast lies outside the image.

    `image` is upright, at about 0.5 mm a pixel.
    """
    if breast[:, -1].sum() * spacing_mm > MAX_CUT_MM:
        return None
    line = _skin_line(breast, spacing_mm)
    smooth = running_mean(line, SMOOTHING_MM / STEP_MM, "wrap")
    along = np.gradient(smooth, axis=0)
    outward = along[:, ::-1] * (-1, 1) / np.maximum(np.linalg.norm(along, axis=1, keepdims=True), 1e-6)
    height_mm = _standing_out(((line - smooth) * outward).sum(axis=1) * spacing_mm, 1.5)
    reach = round(BASE_REACH_MM / STEP_MM)
    base = (np.roll(line, reach, axis=0) + np.roll(line, -reach, axis=0)) / 2

    under = base[:, None] - outward[:, None] * np.divide(UNDER_SKIN_MM, spacing_mm)[:, None]
    density = _standing_out(sample(image, under).mean(axis=1), 3.0)
    tilt = OBLIQUE_TILT if is_oblique else 0.0
    forward_mm = smooth @ (np.sin(tilt), np.cos(tilt)) * spacing_mm
    if is_oblique:
        forward_mm[smooth[:, 0] < AXILLA_SHARE * len(breast)] = -np.inf
    behind_mm = forward_mm.max() - forward_mm
    unit = np.abs(density[behind_mm < 30]).mean() + 1e-6
    evidence = (
        BUMP_WEIGHT * np.tanh(height_mm / CLEAR_BUMP_MM)
        + DENSITY_WEIGHT * np.tanh(density / (4 * unit))
        - behind_mm / FRONT_MM
    )
    row, column = base[evidence.argmax()]
    return float(row), float(column)


def _skin_line(breast: Mask, spacing_mm: float) -> Points:
    """Return the breast's outline as evenly spaced stations, running down its front."""
    contours, _ = cv2.findContours(breast.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    corners = running_mean(max(contours, key=len)[::-1, 0, ::-1].astype(float), 1.5, "wrap")
    way_mm = np.r_[0, np.cumsum(np.linalg.norm(np.diff(corners, axis=0), axis=1))] * spacing_mm
    stations_mm = np.arange(0, way_mm[-1], STEP_MM)
    return np.stack([np.interp(stations_mm, way_mm, axis) for axis in corners.T], axis=1)


def _standing_out(values: Values, width_mm: float) -> Values:
    """Return how far `values`, smoothed over `width_mm`, exceed their median over the 40 mm around each station."""
    smooth = running_mean(values, width_mm / STEP_MM, "wrap")
    excess: Values = smooth - running_median(smooth, round(40 / STEP_MM) + 1, "wrap")
    return excess
