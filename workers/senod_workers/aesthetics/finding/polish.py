"""Settle contours and nipples at the picture's own resolution, since a millimetre or two can change a grade."""

import cv2
import numpy as np

from senod_workers.aesthetics.asymmetry import spline
from senod_workers.aesthetics.finding.areola import Areola
from senod_workers.aesthetics.finding.contours import SAMPLES, STEPS, Trace, best_path, normals
from senod_workers.aesthetics.finding.nipples import Spot, rim_votes, summits
from senod_workers.aesthetics.finding.picture import Chest, blur, sample, slopes
from senod_workers.arrays import Image, Points

PLAIN_PAPILLA = 0.58
"""A roundness that noise and shading seldom reach."""

_STEP_PX = 0.25
_OFFSETS_PX = np.arange(-8, 8.01, _STEP_PX)
_WITHIN_REACH = np.abs(_OFFSETS_PX) <= 4
_PAPILLA_RADII_PX = (1.6, 2.2, 2.8, 3.5)
"""From about 3 to 7 mm."""
_PAPILLA_STEP_PX = 0.4
_MIN_PAPILLA = 0.3


def polish_contour(colour: Image, chest: Chest, contour: Points, path: Trace, side: int) -> Trace:
    """Move to the sharpest crease or change of hue nearby. Shading and a shadow's far side are softer than either."""
    curve = spline(contour, 8 * SAMPLES)
    outward = normals(curve, side)
    strip = sample(colour, chest.to_picture(curve[:, None] + _OFFSETS_PX[:, None] * outward[:, None]))
    strip = cv2.GaussianBlur(strip, (0, 0), 0.7 / _STEP_PX, sigmaY=4)[4::8]
    slope = np.gradient(strip, _STEP_PX, axis=1)
    crease = np.gradient(slope[..., 0], _STEP_PX, axis=1)
    score = np.maximum(2 * crease + np.hypot(slope[..., 1], slope[..., 2]), 0)[:, _WITHIN_REACH]
    offsets = _OFFSETS_PX[_WITHIN_REACH]
    gain = score / (score.max(axis=1, keepdims=True) + 0.01) - 0.02 * offsets**2
    before = np.clip(np.arange(len(offsets)) + STEPS[:, None], 0, len(offsets) - 1)
    places = best_path(gain[1:, None] - 0.02 * STEPS[:, None] ** 2, before, bend_cost=0)
    points = curve[4::8] + offsets[places, None] * outward[4::8]
    nearest = np.linalg.norm(points[:, None] - path.points, axis=-1).argmin(axis=1)
    return Trace(points, path.evidence[nearest], path.prominence[nearest])


def find_papilla(colour: Image, chest: Chest, areola: Areola) -> Spot | None:
    """Return the nipple itself, if it shows as a small round spot near the middle of its areola."""
    reach = 0.3 * areola.radius + 1.5
    steps = np.arange(-reach - 6, reach + 6, _PAPILLA_STEP_PX)
    offsets = np.stack(np.meshgrid(steps, steps, indexing="ij"), axis=-1)
    patch = sample(colour, chest.to_picture(areola.centre + offsets))
    pigment = blur(patch[..., 1] - patch[..., 0], 0.7 / _PAPILLA_STEP_PX)
    down, across = (slope - blur(slope, 4 / _PAPILLA_STEP_PX) for slope in slopes(pigment))
    radii = [radius for radius in _PAPILLA_RADII_PX if radius < 0.6 * areola.radius]
    votes = np.max(list(rim_votes(down, across, [radius / _PAPILLA_STEP_PX for radius in radii], faint=0.003)), axis=0)
    away = np.linalg.norm(offsets, axis=-1) / reach
    for roundness, place in summits(votes * (away < 1) * (1 - 0.2 * away**2), 1):
        if roundness > _MIN_PAPILLA:
            return Spot(areola.centre + steps[0] + _PAPILLA_STEP_PX * place, radii[0], roundness)
    return None
