"""Decide whether the picture supports every landmark of a fit."""

import cv2
import numpy as np

from senod_workers.aesthetics.finding.contours import SUPPORTED, Trace
from senod_workers.aesthetics.finding.fit import LOWER, Fit
from senod_workers.aesthetics.finding.prior import ARMPITS, CONTOURS, NIPPLES, NOTCH
from senod_workers.reasons import Reason

MAX_TILT_DEGREES = 7.0
"""About the most that the photographs behind the grade show."""

_MIN_AREOLA = 0.45
_MIN_CONTOUR = 0.7
_MIN_BOTTOM = 0.5
_MIN_PROMINENCE = 0.15
_MIN_MIRRORED = 0.4
_MIN_MIRRORED_SHARE = 0.3
_MAX_TURN = 0.1
_MAX_FOREIGN = 0.15


def reason_to_decline(fit: Fit) -> Reason | None:
    if not _has_nipples(fit):
        return Reason.NO_NIPPLE
    if not _is_in_view(fit):
        return Reason.CUT_OFF
    if any(whole < _MIN_CONTOUR or bottom < _MIN_BOTTOM for whole, bottom in map(contour_support, fit.traces)):
        return Reason.NO_CONTOUR
    if fit.axis.mirrored < _MIN_MIRRORED or fit.axis.share < _MIN_MIRRORED_SHARE or turn(fit) > _MAX_TURN:
        return Reason.NOT_FRONTAL
    if foreign(fit) > _MAX_FOREIGN:
        return Reason.COVERED
    if abs(fit.axis.tilt_degrees) > MAX_TILT_DEGREES:
        return Reason.TILTED
    return None


def contour_support(path: Trace) -> tuple[float, float]:
    """Return the share that the picture shows of the lower contour, and of its lowest stretch."""
    seen = (path.evidence > SUPPORTED) & (path.prominence > _MIN_PROMINENCE)
    lowest = path.points[:, 0] > path.points[:, 0].max() - 6
    return float(seen[LOWER].mean()), float(seen[lowest].mean())


def turn(fit: Fit) -> float:
    """Return how far the chest's front lies off the outline's axis, in armpit widths. It grows as the patient turns."""
    points = fit.belief.points
    between = np.mean([points[contour][-5:] for contour in CONTOURS], axis=(0, 1))
    front = np.array([between, points[list(NIPPLES)].mean(axis=0)])
    return abs(float(((front - fit.axis.point) @ fit.axis.across).mean())) / fit.belief.width


def foreign(fit: Fit) -> float:
    """Return the largest share of a breast, or of the chest above them, whose colour is not the skin's."""
    points, chest = fit.belief.points, fit.chest
    shares = []
    for outline in (*(points[contour] for contour in CONTOURS), points[[ARMPITS[0], NOTCH, ARMPITS[1]]]):
        region = cv2.fillPoly(np.zeros(chest.seen.shape, np.uint8), [np.rint(outline[:, ::-1]).astype(np.int32)], (1,))
        for areola in filter(None, fit.areolae):
            cv2.circle(region, np.rint(areola.centre[::-1]).astype(int).tolist(), round(1.4 * areola.radius), (0,), -1)
        inside = cv2.erode(region, np.ones((7, 7), np.uint8)) > 0
        shares.append(float((chest.unlike_skin[inside] > 1.2).mean()) if inside.any() else 1.0)
    return max(shares)


def _has_nipples(fit: Fit) -> bool:
    right, left = fit.areolae
    return right is not None and left is not None and min(right.support, left.support) > _MIN_AREOLA


def _is_in_view(fit: Fit) -> bool:
    points = fit.belief.points
    margins = np.array([(0, 0), (3, 0), (0, 2), (0, -2)])[:, None]
    return bool(fit.chest.shows(points + margins).all())
