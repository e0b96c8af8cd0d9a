"""Outline a coarse calcification or a piece of metal as one body. Each has many peaks, which look like a cluster.

The constants were chosen on the design half of INbreast.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from senod_workers.arrays import Image, Points, Values
from senod_workers.mammography.calcifications.detector.chains import distances
from senod_workers.mammography.calcifications.detector.specks.candidates import COARSE_MM

_REACHES_MM = (5.0, 20.0, 80.0)
"""The windows tried in turn. The last is for wires and a film's edge."""
_LEVELS = (0.3, 0.5, 0.7)
"""Shares of the peak's height above its ground. A higher one is tried if the lower leaks into the tissue."""
_GROUND_MM = 6.0
_LEAST_STEP, _LEAST_STEP_NOISE_UNITS = 0.25, 8.0
"""How far the grey falls across a body's edge: as a share of its height, and in noise. Soft tissue fades slowly."""
_LINE_FROM_MM = 10.0
_FLAT_WITHIN, _OPAQUE_FROM = 0.02, 0.5
"""Metal stops all radiation, so over half of it has one grey, to within this share of its height. Of some 930 bodies
in INbreast and mini-MIAS, only two clips and a film's label are that flat."""
_LEAST_MARKER_MM = 1.4
"""A smaller body has too few pixels to tell."""
_DISC = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (3, 3))


@dataclass(frozen=True)
class Body:
    """A bright region with a clear edge, on the coarse image. Its outline includes a rim's lucent centre."""

    outline: Points
    long_axis_mm: float

    def distances_mm(self, points: Points) -> Values:
        """Return how far each point lies outside the outline: negative inside it, and infinite far from it."""
        distances = np.full(len(points), np.inf)
        is_near = ((points > self.outline.min(axis=0) - 5) & (points < self.outline.max(axis=0) + 5)).all(axis=1)
        distances[is_near] = [-cv2.pointPolygonTest(self.outline, at, True) for at in points[is_near].tolist()]
        distances *= COARSE_MM
        return distances


def find_body(coarse_image: Image, peak: Points, noise: float, *, is_foreign: bool) -> Body | None:
    """Return the bright region around a peak of the coarse image, or nothing if it has no clear edge."""
    centre = np.clip(np.rint(peak).astype(int), 0, np.subtract(coarse_image.shape, 1))
    ground = float(np.percentile(_window(coarse_image, centre, _GROUND_MM)[0][::3, ::3], 35))
    height = float(coarse_image[tuple(centre)]) - ground
    if height < _LEAST_STEP_NOISE_UNITS * noise:
        return None
    for level in _LEVELS:
        found = _region(coarse_image, centre, ground + level * height, _REACHES_MM[: 3 if is_foreign else 2])
        if found is None:
            continue
        window, contour, corner = found
        filled = cv2.fillPoly(np.zeros(window.shape, np.uint8), [contour], (1,))
        core, halo = cv2.erode(filled, _DISC, iterations=2), cv2.dilate(filled, _DISC, iterations=2)
        length_px = float(distances(cv2.convexHull(contour)[:, 0]).max()) + 0.5
        step = np.median(window[filled > core]) - np.median(window[halo > filled])
        if step > max(_LEAST_STEP * height, _least_step(length_px * COARSE_MM, is_foreign=is_foreign) * noise):
            outline = (contour[:, 0, ::-1] + corner).astype(np.float32)
            return Body(outline, length_px * COARSE_MM)
    return None


def is_opaque(image: Image, outline: Points, spacing_mm: float) -> bool:
    """Tell whether the body with this outline in the working image has a flat top, as a clip or a pellet has."""
    if np.linalg.norm(np.ptp(outline, axis=0)) * spacing_mm < _LEAST_MARKER_MM:
        return False
    (top, left), (bottom, right) = (
        np.maximum(outline.min(axis=0) - 8, 0).astype(int),
        (outline.max(axis=0) + 9).astype(int),
    )
    window = image[top:bottom, left:right].astype(np.float32)
    corners = np.rint(outline - (top, left))[:, ::-1].astype(np.int32)
    inside = cv2.fillPoly(np.zeros(window.shape, np.uint8), [corners], (1,))
    is_near = cv2.dilate(inside, _DISC, iterations=2) > 0
    if is_near.all() or not inside.any():
        return False
    ground, summit = np.median(window[~is_near]), np.percentile(window[inside > 0], 80)
    flat = np.count_nonzero(np.abs(window[is_near] - summit) < _FLAT_WITHIN * (summit - ground))
    return bool(flat > _OPAQUE_FROM * np.count_nonzero(window[is_near] > (ground + summit) / 2))


def _least_step(length_mm: float, *, is_foreign: bool) -> float:
    """Return the step in noise units that a body needs. More is asked of large ones, and of what may be a clip."""
    if is_foreign:
        return _LEAST_STEP_NOISE_UNITS * (1 if length_mm > _LINE_FROM_MM else 3)
    return min(_LEAST_STEP_NOISE_UNITS + 0.8 * length_mm, 2.5 * _LEAST_STEP_NOISE_UNITS)


def _region(
    coarse_image: Image, centre: Points, least: float, reaches_mm: tuple[float, ...]
) -> tuple[Image, Values, Points] | None:
    """Return the smallest window that holds the region above `least`, the region's contour, and the window's corner."""
    for reach_mm in reaches_mm:
        window, corner = _window(coarse_image, centre, reach_mm)
        row, column = (centre - corner).tolist()
        bright = cv2.morphologyEx((window > least).astype(np.uint8), cv2.MORPH_CLOSE, _DISC)
        area, _, _, (left, top, width, depth) = cv2.floodFill(bright, None, (column, row), (2,), flags=8)
        farthest = np.abs(np.subtract([top, left, top + depth - 1, left + width - 1], [row, column] * 2)).max()
        if (farthest < round(reach_mm / COARSE_MM) or reach_mm == _REACHES_MM[-1]) and area < window.size / 2:
            box = np.s_[max(0, top - 3) : top + depth + 3, max(0, left - 3) : left + width + 3]
            contours, _ = cv2.findContours(
                (bright[box] == 2).view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE
            )
            return window[box], contours[0], np.add(corner, (box[0].start, box[1].start))
    return None


def _window(coarse_image: Image, centre: Points, reach_mm: float) -> tuple[Image, Points]:
    """Return the square around `centre`, as far as the coarse image goes, and its first pixel."""
    reach = round(reach_mm / COARSE_MM)
    corner = np.maximum(centre - reach, 0)
    return coarse_image[corner[0] : centre[0] + reach + 1, corner[1] : centre[1] + reach + 1], corner
