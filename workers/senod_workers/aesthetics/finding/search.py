"""From a photograph to its landmarks, or to the reason why it has none."""

import math
from dataclasses import dataclass, replace

import numpy as np

from senod_workers.aesthetics.finding.checks import (
    has_axis,
    has_contours,
    has_nipples,
    has_trunk,
    reason_to_decline,
    turn,
)
from senod_workers.aesthetics.finding.fit import TorsoFit, fit_torso
from senod_workers.aesthetics.finding.picture import SEARCH_PX, log_colour, shrink
from senod_workers.aesthetics.finding.prior import NIPPLES, as_landmarks
from senod_workers.aesthetics.finding.scene import SceneKind, has_mouth, is_portrait, judge_scene
from senod_workers.aesthetics.finding.spots import Spot, find_spots
from senod_workers.aesthetics.finding.trunk import has_neck, has_raised_arms
from senod_workers.aesthetics.grade import grade_measures
from senod_workers.aesthetics.measuring.asymmetry import asymmetry, breast_shapes
from senod_workers.aesthetics.measuring.noise import grade_has_changed
from senod_workers.aesthetics.model import GradeModel, shipped_model
from senod_workers.aesthetics.plausibility import LandmarkError, check_landmarks
from senod_workers.arrays import Image, Points
from senod_workers.contract.landmarks import Landmarks
from senod_workers.reasons import NotSearchedError, Reason

_MIN_SIDE_PX = 48
_MIN_WIDTH_PX = 90
"""The least width between the armpits. A pixel is then 3.5 mm."""
_NIPPLE_RISE = 0.04
"""In armpit widths, about 13 mm: how far the nipples of phantoms rise when the camera is held 10 degrees lower."""


@dataclass(frozen=True)
class FoundTorso:
    """The landmarks of a frontal torso, and how the patient stood."""

    landmarks: Landmarks
    arms_down: bool
    """Whether the arms hang or rest on the hips."""
    turn: float
    """How far the chest's front lies off the body's axis, in armpit widths. 0 is frontal."""

    @property
    def tilt_degrees(self) -> float:
        """The lean of the body's axis, clockwise in the picture. The landmarks state it, and so are measured level."""
        return self.landmarks.tilt_degrees

    @property
    def frontality(self) -> float:
        """A score that is 0 for a patient who faces a level camera squarely, and falls as she turns or leans."""
        return -self.turn - math.radians(abs(self.tilt_degrees))


class DeclinedError(NotSearchedError):
    """The finder declines a picture. It may still know how the camera was held."""

    def __init__(self, reason: Reason, tilt_degrees: float = 0.0) -> None:
        super().__init__(reason)
        self.tilt_degrees = tilt_degrees


def find_landmarks(rgb: Image) -> FoundTorso:
    """Search an upright picture of (rows, columns, 3) sRGB bytes. Raise `NotSearchedError` to decline it."""
    if rgb.dtype != np.uint8 or rgb.ndim != 3 or rgb.shape[2] != 3:
        raise ValueError(f"the picture must be (rows, columns, 3) bytes, not {rgb.shape} {rgb.dtype}")
    if min(rgb.shape[:2]) < max(_MIN_SIDE_PX, max(rgb.shape[:2]) / 5):
        raise DeclinedError(Reason.NO_TORSO)
    colour = log_colour(shrink(rgb, SEARCH_PX))
    spots = find_spots(colour)
    fit = fit_torso(colour, spots)
    if fit is None:
        raise DeclinedError(_by_scene(judge_scene(colour, spots), Reason.NO_NIPPLE))
    reason = reason_to_decline(fit)
    if has_mouth(colour, *fit.chest.to_picture(fit.belief.points[list(NIPPLES)])):
        raise DeclinedError(_by_scene(judge_scene(colour, spots), reason or Reason.NOT_FRONTAL))
    if reason is not None:
        is_level = has_trunk(fit) and has_axis(fit)
        raise DeclinedError(_explain(reason, fit, colour, spots), fit.tilt_degrees if is_level else 0.0)
    return _found(fit, rgb.shape, np.divide(rgb.shape[:2], colour.shape[:2]))


def find_gradable(rgb: Image, model: GradeModel | None = None) -> FoundTorso:
    """Find the landmarks as `find_landmarks` does, but decline a pose that `model`, or the shipped one, would misjudge.

    The grade was learnt with the arms down, and with the camera about level with the breasts.
    """
    found = find_landmarks(rgb)
    if not found.arms_down:
        raise NotSearchedError(Reason.ARMS_RAISED)
    if rests_on_camera_height(found.landmarks, model or shipped_model()):
        raise NotSearchedError(Reason.CAMERA_HEIGHT)
    return found


def rests_on_camera_height(landmarks: Landmarks, model: GradeModel) -> bool:
    """Tell whether a lower camera would give another grade, by more than noise.

    Nipples stand further forward than the folds, so a high camera sinks them toward those. Where they end up close,
    the drop between the two is tiny, and pBCE, which is divided by it, says more of the camera than of the patient.
    """
    right, left = breast_shapes(landmarks)
    rise = _NIPPLE_RISE * math.dist(right.curve[0], left.curve[0])
    drops = [max(side.nipple_to_fold, 0) + rise for side in (right, left)]
    measures = asymmetry(landmarks)
    seen = grade_measures(measures, model)
    lower = grade_measures(measures | {"pBCE": 2 * abs(drops[0] - drops[1]) / sum(drops)}, model)
    return seen.grade is not lower.grade and grade_has_changed(seen.probabilities, lower.probabilities)


def estimate_tilt(rgb: Image) -> float:
    """Return the body's clockwise lean in degrees, also in a picture that is declined, or 0 if it is not known."""
    try:
        return find_landmarks(rgb).tilt_degrees
    except DeclinedError as error:
        return round(error.tilt_degrees, 2)


def _explain(reason: Reason, fit: TorsoFit, colour: Image, spots: list[Spot]) -> Reason:
    """Return the reason to give for a failed check. It names a landmark only on good evidence of a torso."""
    contours, trunk, neck = has_contours(fit), has_trunk(fit), has_neck(fit.chest, fit.belief, fit.axis)
    if reason is Reason.DOUBTFUL_TORSO or (contours and trunk and neck):
        # The rims of spectacles are two contours too.
        return Reason.DOUBTFUL_TORSO if is_portrait(colour, spots) else reason
    scene = judge_scene(colour, spots)
    if scene is SceneKind.DOUBTFUL and ((trunk and (neck or contours)) or (contours and has_nipples(fit))):
        return reason
    if scene is SceneKind.UNLIKELY and trunk and (neck or contours):
        return Reason.DOUBTFUL_TORSO
    return _by_scene(scene, reason)


def _by_scene(scene: SceneKind, on_a_torso: Reason) -> Reason:
    """Return the reason to decline a picture of this kind: `on_a_torso` only if it plainly shows one."""
    return {SceneKind.DOUBTFUL: Reason.DOUBTFUL_TORSO, SceneKind.TORSO: on_a_torso}.get(scene, Reason.NO_TORSO)


def _found(fit: TorsoFit, shape: tuple[int, ...], enlargement: Points) -> FoundTorso:
    """Take a fit's landmarks into the caller's picture of `shape`, and decline them if too small or impossible."""

    def stored(points: Points) -> Points:
        return np.asarray((fit.chest.to_picture(points) + 0.5) * enlargement - 0.5)

    points = stored(fit.belief.points)
    width_px = fit.belief.width / fit.chest.zoom * float(enlargement.mean())
    if width_px < _MIN_WIDTH_PX:
        raise DeclinedError(Reason.LOW_RESOLUTION)
    landmarks = as_landmarks(points, None if fit.scale_mark is None else stored(fit.scale_mark))
    landmarks = replace(landmarks, tilt_degrees=round(fit.tilt_degrees, 2))
    try:
        check_landmarks(landmarks, shape)
    except LandmarkError:
        raise DeclinedError(Reason.NO_CONTOUR) from None
    return FoundTorso(landmarks, not has_raised_arms(fit.chest, fit.belief, fit.axis), turn(fit))
