"""Decide whether the picture supports every landmark of a fit."""

import cv2
import numpy as np

from senod_workers.aesthetics.finding.contours import SAMPLES, SUPPORTED, Trace
from senod_workers.aesthetics.finding.fit import LOWER, TorsoFit
from senod_workers.aesthetics.finding.picture import Chest, sample
from senod_workers.aesthetics.finding.prior import ARMPITS, CONTOURS, NIPPLES, NOTCH
from senod_workers.aesthetics.finding.trunk import has_neck
from senod_workers.arrays import Points
from senod_workers.reasons import Reason

MAX_TILT_DEGREES = 9.0
"""A camera rolled by 7 degrees, and a patient who leans by 2. With more, the breasts may hang askew to the trunk."""

_MEDIAL = slice(SAMPLES // 2, SAMPLES * 4 // 5)
"""The part of a trace from under the nipple to beside the breastbone."""

# The thresholds were set on phantoms of the prior's and the tuning patients, in several drawing styles.
_MIN_AREOLA = 0.7
"""How sure the network must be of each areola."""
_MAX_RIVAL = 0.85
"""The support of the next best patch on a breast over its areola's. Any closer, and the choice is a guess."""
_MAX_AREOLA_RATIO = 1.9
"""One areola's radius over the other's. Surgery shrinks an areola, but a patch of half the size is a mole."""
_MIN_CONTOUR = 0.6
"""The share of a lower contour that must show. With less, the prior would draw it, and the prior is symmetric."""
_MIN_BOTTOM = 0.7
"""The edge's height along a contour's lowest centimetre, whose level weighs most in the grade. At this height its place
is uncertain by about 3 mm. A network that is torn between the breast's edge and its shadow's gives each a half."""
_MIN_SAG = 0.15
"""How far a lower contour leaves its chord, in lengths of the chord. A mastectomy scar or a waistband is straighter."""
_MAX_CLOSED = 0.85
"""The share of an arch over a contour that may be an edge. A ball is closed above, and a breast is not."""
_MIN_OUTLINE = 0.25
"""The share of lines out through a shoulder and the waist that must leave the skin. Arms and cropping hide the rest."""
_MIN_MIRRORED = 0.6
"""The least outline with a mirror image, in armpit widths: about the two shoulders. Less cannot place an axis."""
_MIN_MIRRORED_SHARE = 0.28
"""That outline as a share of all that could have a mirror image. Arms, shadows and sheen do not mirror."""
_MAX_TILT_ERROR_DEGREES = 0.55
"""The tilt's standard error. Above it the true error is often over a degree, which changes one grade in seven."""
_MAX_TURN = 0.05
"""How far the chest's front may lie off the axis, in armpit widths: a turn of about 8 degrees. More moves the grade."""
_MAX_LOPSIDED = 0.14
"""The largest `_lopsidedness`. Patients reach 0.13, and a contour that has taken in an arm has more."""
_MAX_COVERED = 0.2
"""The share of a breast or of the upper chest that may be unlike skin. A necklace or a scar covers less."""
_MAX_CLOTH_BELOW = 0.65
"""The share just under both contours that may be unlike skin. The breasts' own shadows reach 0.47."""


def reason_to_decline(fit: TorsoFit) -> Reason | None:
    """Return the reason of the first check that the fit fails, or None if it can be graded."""
    if not has_nipples(fit):
        return Reason.NO_NIPPLE
    if not _is_in_view(fit):
        return Reason.CUT_OFF
    if not has_contours(fit):
        return Reason.NO_CONTOUR
    if not has_neck(fit.chest, fit.belief, fit.axis) and all(_is_closed_above(fit.chest, path) for path in fit.traces):
        return Reason.DOUBTFUL_TORSO
    if not has_trunk(fit) or turn(fit) > _MAX_TURN:
        return Reason.NOT_FRONTAL
    if _lopsidedness(fit) > _MAX_LOPSIDED:
        return Reason.NO_CONTOUR
    if _covered_share(fit) > _MAX_COVERED or _cloth_below(fit) > _MAX_CLOTH_BELOW:
        return Reason.COVERED
    if abs(fit.tilt_degrees) > MAX_TILT_DEGREES:
        return Reason.TILTED
    return None if has_axis(fit) else Reason.NO_AXIS


def has_axis(fit: TorsoFit) -> bool:
    """Tell whether the outline fixes the tilt closely enough to level the measures."""
    return fit.axis.error_degrees < _MAX_TILT_ERROR_DEGREES


def has_nipples(fit: TorsoFit) -> bool:
    """Tell whether each breast has one plain areola, and the two are alike in size."""
    plain = [each for each in fit.areolae if each and each.support > max(_MIN_AREOLA, each.rival / _MAX_RIVAL)]
    radii = [each.radius for each in plain]
    return len(plain) == 2 and max(radii) < _MAX_AREOLA_RATIO * min(radii)


def has_contours(fit: TorsoFit) -> bool:
    """Tell whether both contours show, and curve as no scar or waistband does."""
    supports = map(_contour_support, fit.traces)
    is_seen = all(whole >= _MIN_CONTOUR and bottom >= _MIN_BOTTOM for whole, bottom in supports)
    return is_seen and all(_sag(fit.belief.points[contour][3:13]) > _MIN_SAG for contour in CONTOURS)


def has_trunk(fit: TorsoFit) -> bool:
    """Tell whether the body has an outline, and one side of it mirrors the other."""
    mirrored = fit.axis.mirrored > _MIN_MIRRORED and fit.axis.share > _MIN_MIRRORED_SHARE
    return mirrored and _outline_support(fit) >= _MIN_OUTLINE


def turn(fit: TorsoFit) -> float:
    """Return how far the chest's front lies off the outline's axis, in armpit widths. It grows as the patient turns."""
    points = fit.belief.points
    between = np.mean([points[contour][-5:] for contour in CONTOURS], axis=(0, 1))
    front = np.array([between, points[list(NIPPLES)].mean(axis=0)])
    return abs(float(((front - fit.axis.point) @ fit.axis.across).mean())) / fit.belief.width


def _sag(curve: Points) -> float:
    """Return how far a curve leaves its chord, in lengths of the chord."""
    offsets = curve - curve[0]
    chord = offsets[-1]
    return float(np.abs(offsets @ (chord[1], -chord[0])).max() / (chord @ chord + 1e-9))


def _contour_support(path: Trace) -> tuple[float, float]:
    """Return the share of the lower contour that shows, and the edge's mean height along its lowest stretch."""
    seen = path.evidence > SUPPORTED
    lowest = path.points[:, 0] > path.points[:, 0].max() - 6
    return float(seen[LOWER].mean()), float(path.evidence[lowest].mean())


def _is_closed_above(chest: Chest, path: Trace) -> bool:
    """Tell whether a contour goes on over the top, as a ball's does and a breast's does not."""
    return max(_arch_support(chest, path.points[part]) for part in (LOWER, _MEDIAL)) > _MAX_CLOSED


def _arch_support(chest: Chest, lower: Points) -> float:
    """Fit a circle to a lower contour, and return the share of the arch above it that is an edge."""
    *centre, constant = np.linalg.lstsq(np.column_stack([2 * lower, np.ones(len(lower))]), (lower**2).sum(axis=1))[0]
    radius = np.sqrt(max(constant + np.dot(centre, centre), 1))
    angles = np.radians(np.linspace(-65, 65, 20))
    outward = np.column_stack([-np.cos(angles), np.sin(angles)])
    # The circle's own place is uncertain, so arches are tried at several heights.
    lifts = np.linspace(-0.4, 0.6, 11)[:, None, None, None] * np.array([radius, 0])
    arches = np.array(centre) - lifts + (radius + np.arange(-6, 7, 2))[:, None, None] * outward
    down, across = (sample(cv2.merge(way), arches) / (0.006 + 2 * chest.grain) for way in chest.edges)
    seen = np.linalg.norm(down * outward[:, :1] + across * outward[:, 1:], axis=-1).max(axis=1) > 2
    # The shoulder is an arch too, but it does not come down toward the breastbone.
    return float(np.minimum(seen[:, :10].mean(axis=1), seen[:, 10:].mean(axis=1)).max())


def _outline_support(fit: TorsoFit) -> float:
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


def _lopsidedness(fit: TorsoFit) -> float:
    """Return how much further one contour's outer end lies from the axis than the other's, in armpit widths."""
    return abs(float(((fit.belief.points[list(ARMPITS)] - fit.axis.point) @ fit.axis.across).sum())) / fit.belief.width


def _covered_share(fit: TorsoFit) -> float:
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


def _cloth_below(fit: TorsoFit) -> float:
    """Return the lesser share of a band under each contour that is unlike skin. A bra's top can pass for two folds."""
    bands = (path.points[LOWER][:, None] + np.array([(5, 0), (8, 0), (11, 0)]) for path in fit.traces)
    return min(float((sample(fit.chest.unlike_skin, band) > 1.2).mean()) for band in bands)


def _is_in_view(fit: TorsoFit) -> bool:
    """Tell whether every landmark lies inside the photograph, with a few pixels to spare below and beside it."""
    margins = np.array([(0, 0), (3, 0), (0, 2), (0, -2)])[:, None]
    return bool(fit.chest.shows(fit.belief.points + margins).all())
