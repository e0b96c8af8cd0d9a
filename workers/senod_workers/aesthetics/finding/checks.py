"""Decide whether the picture supports every landmark of a fit."""

import cv2
import numpy as np

from senod_workers.aesthetics.finding.areola import Areola
from senod_workers.aesthetics.finding.contours import SAMPLES, SUPPORTED, Trace, evidence
from senod_workers.aesthetics.finding.fit import LOWER, TorsoFit
from senod_workers.aesthetics.finding.nipples import Spot
from senod_workers.aesthetics.finding.picture import Chest, sample
from senod_workers.aesthetics.finding.polish import PLAIN_PAPILLA
from senod_workers.aesthetics.finding.prior import ARMPITS, CONTOURS, NIPPLES, NOTCH
from senod_workers.aesthetics.finding.trunk import has_neck
from senod_workers.arrays import Points
from senod_workers.reasons import Reason

MAX_TILT_DEGREES = 9.0
"""A camera rolled by 7 degrees, and a patient who leans by 2. With more, the breasts may hang askew to the trunk."""

_MEDIAL = slice(SAMPLES // 2, SAMPLES * 4 // 5)
"""The part of a trace from under the nipple to beside the breastbone."""

# The thresholds were set on phantoms of the prior's and the tuning patients, in several drawing styles.
_MIN_RIM = 0.42
"""An areola's support, from 0 to 1: about the share of its rim that shows. Mottled skin and shading stay below it."""
_MIN_AREOLA = 0.76
"""Support, plus credit for a nipple at the centre and for a twin. A rim with neither needs a support of 0.61."""
_LARGE_AREOLA_PX = 11
"""A radius in the chest's frame, about 2 cm. Moles and chance patches are smaller."""
_SMALL_AREOLA_PX = 6
"""A radius of about 1 cm. A blurred mole passes for one this small."""
_MIN_REDNESS = 0.01
"""In the logarithm of red over green, above the skin's. A mole is darker than skin and no redder."""
_MIN_SUPPORT_RATIO = 0.65
"""One areola's support over the other's. Both have one pigment and one light, so a much fainter one is a scar."""
_MIN_NIPPLE_DROP = 0.3
"""A share of the drop from the armpit to the breast's lowest point. A round patch above it is the armpit's shade."""
_MAX_RIVAL = 0.85
"""The support of the next best patch on a breast over its areola's. Any closer, and the choice is a guess."""
_MAX_AREOLA_RATIO = 1.9
"""One areola's radius over the other's. Surgery shrinks an areola, but a patch of half the size is a mole."""
_PLAIN_RIM = 0.68
"""A support that no scar or shadow reached. An areola with less, or a small one, must be much like the other."""
_MAX_ODDITY = 10.0
"""A sum of squared standard deviations. True pairs of areolae stay under about 7, and false ones start near 13."""
_MIN_CONTOUR = 0.6
"""The share of a lower contour that must show. With less, the prior would draw it, and the prior is symmetric."""
_MIN_BOTTOM = 0.5
"""The share of a contour's lowest centimetre that must show, since its level weighs most in the grade."""
_MIN_SAG = 0.15
"""How far a lower contour leaves its chord, in lengths of the chord. A mastectomy scar or a waistband is straighter."""
_MIN_PROMINENCE = 0.15
"""Evidence, from 0 to about 1.5, above that of the skin a centimetre away. Broad shading has none."""
_MAX_CLOSED = 0.85
"""The share of an arch over a contour that may be an edge. A ball is closed above, and a breast is not."""
_MIN_OUTLINE = 0.25
"""The share of lines out through a shoulder and the waist that must leave the skin. Arms and cropping hide the rest."""
_MIN_MIRRORED = 0.6
"""Outline that has a mirror image, in armpit widths: about the two shoulders. Less cannot place an axis."""
_MIN_MIRRORED_SHARE = 0.28
"""That outline as a share of all that could have a mirror image. Arms, shadows and sheen do not mirror."""
_MAX_TILT_ERROR_DEGREES = 0.55
"""The tilt's standard error. Above it the true error is often over a degree, which changes one grade in seven."""
_MAX_TURN = 0.05
"""How far the chest's front may lie off the axis, in armpit widths: a turn of about 8 degrees. More moves the grade."""
_MAX_LOPSIDED = 0.14
"""In armpit widths. Patients reach 0.13, and a contour that has taken in an arm has more."""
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
    if not has_neck(fit.chest, fit.belief, fit.axis) and all(
        max(arch_support(fit.chest, path.points[part]) for part in (LOWER, _MEDIAL)) > _MAX_CLOSED
        for path in fit.traces
    ):
        return Reason.DOUBTFUL_TORSO
    if not has_trunk(fit) or turn(fit) > _MAX_TURN:
        return Reason.NOT_FRONTAL
    if lopsidedness(fit) > _MAX_LOPSIDED:
        return Reason.NO_CONTOUR
    if covered_share(fit) > _MAX_COVERED or cloth_below(fit) > _MAX_CLOTH_BELOW:
        return Reason.COVERED
    if abs(fit.tilt_degrees) > MAX_TILT_DEGREES:
        return Reason.TILTED
    return None if has_axis(fit) else Reason.NO_AXIS


def has_axis(fit: TorsoFit) -> bool:
    """Tell whether the outline fixes the tilt closely enough to level the measures."""
    return fit.axis.error_degrees < _MAX_TILT_ERROR_DEGREES


def has_nipples(fit: TorsoFit) -> bool:
    """Tell whether both areolae were found.

    Each areola must stand out on its breast, have a colour and place that one can have, and resemble the other.
    """
    right, left = fit.areolae
    if right is None or left is None:
        return False
    for side, (one, other) in enumerate(((right, left), (left, right))):
        contour = fit.belief.points[CONTOURS[side], 0]
        # The shaded pit of an armpit is round too.
        is_low = one.centre[0] - contour[0] > _MIN_NIPPLE_DROP * (contour.max() - contour[0])
        if not (is_low and _stands_out(one, other, fit.papillae[side]) and _resembles(one, other)):
            return False
    if all(each.support > _PLAIN_RIM and each.radius > _SMALL_AREOLA_PX for each in (right, left)):
        return True
    may_be_moles = all(each.radius <= _SMALL_AREOLA_PX and each.contrast[1] < _MIN_REDNESS for each in (right, left))
    return not may_be_moles and oddity(fit, right, left) < _MAX_ODDITY


def oddity(fit: TorsoFit, right: Areola, left: Areola) -> float:
    """Return how unlike two areolae are in support, size, redness and place, as a sum of squared deviations.

    A mole or the end of a scar can match a true areola in any one of these, but hardly in all.
    """
    weak, strong = sorted((right, left), key=lambda areola: areola.support)
    places = []
    for areola, part, out in ((right, CONTOURS[0], -1), (left, CONTOURS[1], 1)):
        contour = fit.belief.points[part]
        places.append((areola.centre - (contour[:, 0].max(), contour[:, 1].mean())) * (1, out))
    # Each divisor is the usual difference between true areolae, on phantoms. Lengths are in the chest's frame.
    deviations = [
        (1 - weak.support / strong.support) / 0.12,
        np.log(weak.radius / strong.radius) / 0.25,
        (weak.contrast[1] - strong.contrast[1]) / 0.04,
        np.linalg.norm(places[0] - places[1]) / 14,
        1.7 * (weak.radius <= _SMALL_AREOLA_PX),
    ]
    return float(np.square(deviations).sum())


def _stands_out(areola: Areola, other: Areola, papilla: Spot | None) -> bool:
    """Tell whether an areola is plain enough to trust.

    A nipple at its centre makes up for a faint rim, and settles which of two round patches is the areola.
    """
    centre = papilla.roundness if papilla else 0.0
    is_alone = areola.rival < _MAX_RIVAL * areola.support or centre > PLAIN_PAPILLA
    sureness = areola.support + 0.5 * max(centre, 0.3) + 0.12 * _are_twins(areola, other)
    return is_alone and areola.support > _MIN_RIM and sureness > _MIN_AREOLA


def _are_twins(one: Areola, other: Areola) -> bool:
    """Tell whether two areolae are large and alike.

    Chance makes small spots, and seldom two large ones of one size and colour.
    """
    small, large = sorted((one.radius, other.radius))
    return (
        small >= _LARGE_AREOLA_PX and large < 1.3 * small and bool(np.abs(one.contrast - other.contrast).max() < 0.06)
    )


def _resembles(one: Areola, other: Areola) -> bool:
    """Tell whether `one` has the colour and size of an areola, given the other.

    A gap beside the arm is much darker than an areola, and less red than skin. The pit of an armpit is small, and
    lacks the redness of the other side's areola.
    """
    (brighter, redder, _), (other_brighter, other_redder, _) = one.contrast, other.contrast
    is_pit = one.radius <= _SMALL_AREOLA_PX and redder < min(1.5 * _MIN_REDNESS, other_redder - 0.025)
    return bool(
        not is_pit
        and brighter > max(-1.2, 2 * other_brighter - 0.2)
        and 0.25 * other_redder - 0.02 + 0.1 * max(brighter, -0.25) < redder < 0.6
        and one.radius < _MAX_AREOLA_RATIO * other.radius
        and one.support > _MIN_SUPPORT_RATIO * other.support
    )


def has_contours(fit: TorsoFit) -> bool:
    """Tell whether both contours show, and curve as no scar or waistband does."""
    supports = map(contour_support, fit.traces)
    is_seen = all(whole >= _MIN_CONTOUR and bottom >= _MIN_BOTTOM for whole, bottom in supports)
    return is_seen and all(sag(fit.belief.points[contour][3:13]) > _MIN_SAG for contour in CONTOURS)


def has_trunk(fit: TorsoFit) -> bool:
    """Tell whether the body has an outline, and one side of it mirrors the other."""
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


def arch_support(chest: Chest, lower: Points) -> float:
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


def outline_support(fit: TorsoFit) -> float:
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


def turn(fit: TorsoFit) -> float:
    """Return how far the chest's front lies off the outline's axis, in armpit widths. It grows as the patient turns."""
    points = fit.belief.points
    between = np.mean([points[contour][-5:] for contour in CONTOURS], axis=(0, 1))
    front = np.array([between, points[list(NIPPLES)].mean(axis=0)])
    return abs(float(((front - fit.axis.point) @ fit.axis.across).mean())) / fit.belief.width


def lopsidedness(fit: TorsoFit) -> float:
    """Return how much further one contour's outer end lies from the axis than the other's, in armpit widths."""
    return abs(float(((fit.belief.points[list(ARMPITS)] - fit.axis.point) @ fit.axis.across).sum())) / fit.belief.width


def covered_share(fit: TorsoFit) -> float:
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


def cloth_below(fit: TorsoFit) -> float:
    """Return the lesser share of a band under each contour that is unlike skin. A bra's top can pass for two folds."""
    bands = (path.points[LOWER][:, None] + np.array([(5, 0), (8, 0), (11, 0)]) for path in fit.traces)
    return min(float((sample(fit.chest.unlike_skin, band) > 1.2).mean()) for band in bands)


def _is_in_view(fit: TorsoFit) -> bool:
    margins = np.array([(0, 0), (3, 0), (0, 2), (0, -2)])[:, None]
    return bool(fit.chest.shows(fit.belief.points + margins).all())
