"""Pictures that must get no grade, and whether each is left for a person."""

import cv2
import numpy as np
import pytest

from senod_workers.aesthetics.finding import find_gradable, find_landmarks
from senod_workers.aesthetics.finding.prior import CONTOURS, NIPPLES, as_landmarks
from senod_workers.aesthetics.finding.search import rests_on_camera_height
from senod_workers.aesthetics.measuring.asymmetry import spline
from senod_workers.aesthetics.model import shipped_model
from senod_workers.learning.landmarks.pictures import TorsoRecipe, held_out_phantoms
from senod_workers.learning.landmarks.shape_prior import read_cases, split_cases
from senod_workers.phantoms.torso import draw_torso
from senod_workers.reasons import AWAITS_LANDMARKS, DECLINED_TORSO, NotSearchedError, Reason
from support import pictures
from support.chests import mean_shape_cm
from support.needs import shared
from support.photographs import torso


def reason(rgb):
    try:
        find_landmarks(np.ascontiguousarray(rgb))
    except NotSearchedError as error:
        return error.reason
    return None


@pytest.mark.parametrize("kind", ["form", "screenshot", "noise", "flat", "mammogram"])
def test_what_is_plainly_no_torso_waits_for_no_one(kind):
    assert {reason(pictures.NO_TORSO[kind](seed)) for seed in range(2)} == {Reason.NO_TORSO}


@pytest.mark.parametrize("kind", ["face", "wound", "round_objects"])
def test_what_only_resembles_a_chest_gets_no_grade(kind):
    assert all(reason(pictures.NO_TORSO[kind](seed)) for seed in range(3))


@pytest.mark.parametrize("kind", pictures.OTHER_VIEWS)
def test_another_view_gets_no_grade(kind):
    assert reason(pictures.OTHER_VIEWS[kind](0))


@pytest.mark.parametrize("kind", pictures.FOR_A_PERSON)
def test_a_torso_with_an_unsupported_landmark_is_left_for_a_person(kind):
    assert {reason(pictures.FOR_A_PERSON[kind](seed)) for seed in range(2)} <= AWAITS_LANDMARKS


def test_the_reason_names_the_fault():
    clean = torso()
    lowest = max(row for row, _ in clean.landmarks.left.contour + clean.landmarks.right.contour)
    assert reason(clean.rgb) is None
    assert reason(clean.rgb[: round(lowest) - 5]) is Reason.CUT_OFF
    assert reason(torso(defect="no nipple").rgb) is Reason.NO_NIPPLE
    assert reason(torso(tilt_degrees=11).rgb) is Reason.TILTED


@pytest.mark.parametrize("shape", [(1, 1), (40, 40), (60, 4000)])
def test_an_icon_or_a_strip_is_no_torso(shape):
    assert reason(pictures.sheet((220, 170, 140), *shape)) is Reason.NO_TORSO


def test_the_photographs_that_libraries_bundle_get_no_grade():
    reasons = {name: reason(rgb) for name, rgb in pictures.bundled_photographs()}
    assert reasons["china.jpg"] is reasons["flower.jpg"] is Reason.NO_TORSO
    assert all(reasons.values())


def test_pydicoms_sample_pictures_are_no_torsos():
    distinct = {rgb.tobytes(): (name, rgb) for name, rgb in pictures.bundled_dicom_images()}
    assert len(distinct) > 10
    assert [name for name, rgb in distinct.values() if reason(rgb) is not Reason.NO_TORSO] == []


def test_a_hung_pair_of_real_mammograms_gets_no_grade_even_in_sepia():
    grey = cv2.imread(str(min(shared("data/inbreast/images").glob("*.png"))), cv2.IMREAD_GRAYSCALE)
    grey = cv2.normalize(cv2.resize(grey, (400, 500)), None, 0, 255, cv2.NORM_MINMAX)
    pair = np.hstack([grey, grey[:, ::-1]])[..., None]
    assert reason(pair.repeat(3, axis=2)) is Reason.NO_TORSO
    assert reason((pair * (1, 0.8, 0.65)).astype(np.uint8)) is not None


def test_ordinary_photographs_wait_for_no_one():
    """These six have much of the colour of skin, and little texture."""
    names = "German_shepherd", "Walker_hound", "Yorkshire_terrier", "ant", "centipede", "dragonfly"
    paths = [shared("data/not-torsos") / f"{name}.jpg" for name in names]
    assert {reason(cv2.imread(str(path))[..., ::-1]) for path in paths} == {Reason.NO_TORSO}


def test_only_good_evidence_of_a_torso_is_told_to_the_pacs():
    assert reason(torso(defect="bra").rgb) in DECLINED_TORSO
    for kind in ("face", "wound", "round_objects"):
        assert not {reason(pictures.NO_TORSO[kind](seed)) for seed in (4, 5)} & DECLINED_TORSO


def test_the_pit_of_an_armpit_does_not_pass_for_a_missing_nipple():
    """This phantom's areola is so small that the pit is much like it."""
    cases = split_cases(read_cases(shared("data/bcct")), seed=0)
    phantom = TorsoRecipe.random(
        "", (cases.tuning + cases.prior)[31], "dark", "shaded", np.random.default_rng([80, 112])
    )
    assert reason(phantom.changed(defect="no nipple").draw().rgb) is Reason.NO_NIPPLE


def test_two_moles_above_a_bra_do_not_pass_for_breasts():
    phantom = held_out_phantoms(shared("data/bcct"), count=316, seed=2, name="bra")[-1]
    assert reason(phantom.changed(defect="bra").draw().rgb) is Reason.NO_NIPPLE


def test_cloth_just_under_both_contours_may_hide_the_folds():
    clean = torso()
    below = np.zeros(clean.rgb.shape[:2], bool)
    for breast in (clean.landmarks.right, clean.landmarks.left):
        for row, column in np.rint(spline(breast.contour)[60:330]).astype(int):
            below[row + 4 : row + 40, column] = True
    assert reason(np.where(below[..., None], np.uint8([40, 60, 150]), clean.rgb)) is Reason.COVERED


def test_a_grade_that_the_cameras_height_could_decide_waits_for_a_person():
    def with_drops(right_cm, left_cm):
        shape = mean_shape_cm()
        for nipple, contour, drop in zip(NIPPLES, CONTOURS, (right_cm, left_cm), strict=True):
            shape[nipple] = shape[contour][shape[contour, 0].argmax()] - (drop, 0)
        return shape

    assert not rests_on_camera_height(as_landmarks(with_drops(0.6, 0.6), None), shipped_model())
    assert not rests_on_camera_height(as_landmarks(with_drops(4, 6.4), None), shipped_model())
    with pytest.raises(NotSearchedError) as declined:
        find_gradable(draw_torso(3, shape_cm=with_drops(0.7, 3.8), size=(480, 640)).rgb)
    assert declined.value.reason is Reason.CAMERA_HEIGHT and Reason.CAMERA_HEIGHT in AWAITS_LANDMARKS


def test_a_body_turned_far_enough_to_move_the_grade_is_declined():
    assert reason(torso(turn_degrees=14).rgb) is Reason.NOT_FRONTAL
