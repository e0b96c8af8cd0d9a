"""Decide whether the picture supports every landmark of a fit."""

import cv2
import numpy as np

from senod_workers.aesthetics.finding.areola import Areola
from senod_workers.aesthetics.finding.contours import SAMPLES, SUPPORTED, Trace, evidence
from senod_workers.aesthetics.finding.fit import LOWER, Fit
from senod_workers.aesthetics.finding.nipples import Spot
from senod_workers.aesthetics.finding.picture import Chest, sample
from senod_workers.aesthetics.finding.polish import PLAIN_PAPILLA
from senod_workers.aesthetics.finding.prior import ARMPITS, CONTOURS, NIPPLES, NOTCH
from senod_workers.aesthetics.finding.trunk import has_neck
from senod_workers.arrays import Points
from senod_workers.reasons import Reason

MAX_TILT_DEGREES = 7.0
"""About the most that the photographs behind the grade show."""

_MEDIAL = slice(SAMPLES // 2, SAMPLES * 4 // 5)
_MIN_RIM = 0.42
_MIN_AREOLA = 0.76
_LARGE_AREOLA_PX = 11
_MIN_SUPPORT_RATIO = 0.65
_MIN_NIPPLE_DROP = 0.3
_MAX_RIVAL = 0.85
_MAX_AREOLA_RATIO = 1.9
_MIN_CONTOUR = 0.6
_MIN_BOTTOM = 0.5
_MIN_SAG = 0.15
_MIN_PROMINENCE = 0.15
_MAX_CLOSED = 0.85
_MIN_OUTLINE = 0.25
_MIN_MIRRORED = 0.6
_MIN_MIRRORED_SHARE = 0.4
_MAX_TURN = 0.075
_MAX_FOREIGN = 0.2


def reason_to_decline(fit: Fit) -> Reason | None:
    if not has_nipples(fit):
        return Reason.NO_NIPPLE
    if not _is_in_view(fit):
        return Reason.CUT_OFF
    if not has_contours(fit):
        return Reason.NO_CONTOUR
    if not has_neck(fit.chest, fit.belief, fit.axis) and all(
        max(closure(fit.chest, path.points[part]) for part in (LOWER, _MEDIAL)) > _MAX_CLOSED for path in fit.traces
    ):
        return Reason.NO_TORSO
    if not has_trunk(fit) or turn(fit) > _MAX_TURN:
        return Reason.NOT_FRONTAL
    if foreign(fit) > _MAX_FOREIGN:
        return Reason.COVERED
    if abs(fit.axis.tilt_degrees) > MAX_TILT_DEGREES:
        return Reason.TILTED
    return None


def has_nipples(fit: Fit) -> bool:
    """Each areola must stand out on its breast, have a colour and place that one can have, and resemble the other."""
    right, left = fit.areolae
    if right is None or left is None:
        return False
    for side, (one, other) in enumerate(((right, left), (left, right))):
        contour = fit.belief.points[CONTOURS[side], 0]
        # The shaded pit of an armpit is round too.
        is_low = one.centre[0] - contour[0] > _MIN_NIPPLE_DROP * (contour.max() - contour[0])
        if not (is_low and _stands_out(one, other, fit.papillae[side]) and _resembles(one, other)):
            return False
    return True


def _stands_out(areola: Areola, other: Areola, papilla: Spot | None) -> bool:
    """A nipple at its centre makes up for a faint rim, and settles which of two round patches is the areola."""
    centre = papilla.roundness if papilla else 0.0
    is_alone = areola.rival < _MAX_RIVAL * areola.support or centre > PLAIN_PAPILLA
    sureness = areola.support + 0.5 * max(centre, 0.3) + 0.12 * _are_twins(areola, other)
    return is_alone and areola.support > _MIN_RIM and sureness > _MIN_AREOLA


def _are_twins(one: Areola, other: Areola) -> bool:
    """Chance makes small spots, and seldom two large ones of one size and colour."""
    small, large = sorted((one.radius, other.radius))
    return (
        small >= _LARGE_AREOLA_PX and large < 1.3 * small and bool(np.abs(one.contrast - other.contrast).max() < 0.06)
    )


def _resembles(one: Areola, other: Areola) -> bool:
    """A gap beside the arm is much darker than an areola, and less red than skin."""
    (brighter, redder, _), (other_brighter, other_redder, _) = one.contrast, other.contrast
    return bool(
        brighter > max(-1.2, 2 * other_brighter - 0.2)
        and 0.25 * other_redder - 0.02 + 0.1 * max(brighter, -0.25) < redder < 0.6
        and one.radius < _MAX_AREOLA_RATIO * other.radius
        and one.support > _MIN_SUPPORT_RATIO * other.support
    )


def has_contours(fit: Fit) -> bool:
    """Both must show, and curve as no scar or waistband does."""
    supports = map(contour_support, fit.traces)
    is_seen = all(whole >= _MIN_CONTOUR and bottom >= _MIN_BOTTOM for whole, bottom in supports)
    return is_seen and all(sag(fit.belief.points[contour][3:13]) > _MIN_SAG for contour in CONTOURS)


def has_trunk(fit: Fit) -> bool:
    mirrored = fit.axis.mirrored > _MIN_MIRRORED and fit.axis.share > _MIN_MIRRORED_SHARE
    return mirrored and outline_support(fit) >= _MIN_OUTLINE


def sag(curve: Points) -> float:
    """Return how far a curve leaves its chord, in lengths of the chord."""
    offsets = curve - curve[0]
    chord = offsets[-1]
    return float(np.abs(offsets @ (chord[1], -chord[0])).max() / (chord @ chord + 1e-9))


def contour_support(path: Trace) -> tuple[float, float]:
    """Return the share that the picture shows of the lower contour, and of its lowest stretch."""
    seen = (path.evidence > SUPPORTED) & (path.prominence > _MIN_PROMINENCE)
    lowest = path.points[:, 0] > path.points[:, 0].max() - 6
    return float(seen[LOWER].mean()), float(seen[lowest].mean())


def closure(chest: Chest, lower: Points) -> float:
    """Return how much of an arch over the lower contour is an edge. A ball has a top, and a breast does not."""
    *centre, constant = np.linalg.lstsq(np.column_stack([2 * lower, np.ones(len(lower))]), (lower**2).sum(axis=1))[0]
    radius = np.sqrt(max(constant + np.dot(centre, centre), 1))
    angles = np.radians(np.linspace(-65, 65, 20))
    outward = np.column_stack([-np.cos(angles), np.sin(angles)])
    # The circle's own place is uncertain, so arches are tried at several heights.
    lifts = np.linspace(-0.4, 0.6, 11)[:, None, None, None] * np.array([radius, 0])
    arches = np.array(centre) - lifts + (radius + np.arange(-6, 7, 2))[:, None, None] * outward
    seen = evidence(chest, arches, outward).max(axis=1) > 0.6
    # The shoulder is an arch too, but it does not come down toward the breastbone.
    return float(np.minimum(seen[:, :10].mean(axis=1), seen[:, 10:].mean(axis=1)).max())


def outline_support(fit: Fit) -> float:
    """Return the share of lines, out through a shoulder or the waist, on which the skin gives way to something else.

    It is that of the poorer side. Ink on paper has lines, but the same colour on both sides of them.
    """
    points, chest, axis, width = fit.belief.points, fit.chest, fit.axis, fit.belief.width
    fold = float((points @ axis.down).max() - points[NOTCH] @ axis.down)
    starts = points[NOTCH] + np.array([*[0.12 * width] * 6, *(fold + np.arange(4, 25, 7))])[:, None] * axis.down
    rises = np.radians([0, 10, 20, 30, 40, 50, 0, 0, 0])[:, None]
    shares = []
    for out in (-1, 1):
        headings = out * np.cos(rises) * axis.across - np.sin(rises) * axis.down
        lines = starts[:, None] + np.arange(0.1 * width, 0.95 * width, 2)[:, None] * headings[:, None]
        spans = np.median(np.lib.stride_tricks.sliding_window_view(sample(chest.colour, lines), 7, axis=1), axis=-1)
        steps = np.linalg.norm((spans[:, 7:] - spans[:, :-7]) * (0.6, 2, 2), axis=-1) * chest.shows(lines[:, 10:-3])
        shares.append(float((steps.max(axis=1) > 0.08).mean()))
    return min(shares)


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


def _is_in_view(fit: Fit) -> bool:
    margins = np.array([(0, 0), (3, 0), (0, 2), (0, -2)])[:, None]
    return bool(fit.chest.shows(fit.belief.points + margins).all())
