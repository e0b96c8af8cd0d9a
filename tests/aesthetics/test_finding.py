"""The landmark finder, on torsos that are drawn in three unrelated ways."""

from functools import cache

import cv2
import numpy as np
import pytest

from senod_workers.aesthetics.finding import find_landmarks
from senod_workers.aesthetics.grade import grade_landmarks
from senod_workers.aesthetics.measuring.asymmetry import asymmetry
from senod_workers.contract.grade import Grade
from senod_workers.learning.landmarks.report import TARGETS
from senod_workers.learning.landmarks.results import landmark_errors
from senod_workers.phantoms.torso import SKIN_TONES, Look, draw_torso
from senod_workers.reasons import NotSearchedError, Reason
from support import cartoons, mannequins
from support.chests import mean_shape_cm

SIZE = (480, 640)
LIMITS = TARGETS | {"notch": 1.5 * TARGETS["notch"]}
"""The targets are means. In one picture with no hollow, the notch is only estimated from the shoulders."""


@cache
def drawn(seed=3, **look):
    return draw_torso(seed, look=Look(**look), size=SIZE)


def shaped(shape_cm, **look):
    return draw_torso(3, look=Look(**look), shape_cm=shape_cm, size=SIZE)


def missed_targets(rgb, truth):
    errors = landmark_errors(find_landmarks(rgb).landmarks, truth, rgb.shape)
    return {part: errors[part] for part, limit in LIMITS.items() if errors[part] > limit}


@pytest.mark.parametrize("skin", SKIN_TONES)
def test_landmarks_meet_their_targets_in_every_skin_tone(skin):
    torso = drawn(skin=skin)
    assert missed_targets(torso.rgb, torso.landmarks) == {}


@pytest.mark.parametrize(
    "look",
    [
        {"background": "beige", "arms": "hips", "light_degrees": (40, 30), "tilt_degrees": 4},
        {"scar": True, "necklace": True, "areola_contrast": 0.2, "margin": 2.1, "headroom_cm": 15},
        {"skin": "dark", "background": "black", "blur": 0.002, "noise": 4, "jpeg_quality": 45},
    ],
    ids=["room and pose", "scar and necklace", "poor camera"],
)
def test_landmarks_hold_outside_a_studio(look):
    torso = drawn(5, **look)
    assert missed_targets(torso.rgb, torso.landmarks) == {}


@pytest.mark.parametrize("style", cartoons.STYLES)
def test_landmarks_hold_on_flat_drawings(style):
    assert missed_targets(*cartoons.cartoon(1, style=style)) == {}


@pytest.mark.parametrize("style", ["teardrop", "sphere"])
def test_folds_and_nipples_are_found_on_shapes_that_owe_nothing_to_the_prior(style):
    rgb, truth = mannequins.mannequin(1, style=style, lift=2.5)
    found = find_landmarks(rgb).landmarks
    assert landmark_errors(found, truth, rgb.shape)["nipples"] < TARGETS["nipples"]
    assert asymmetry(found)["pLBC"] == pytest.approx(asymmetry(truth)["pLBC"], abs=0.03)


def test_a_mound_that_runs_out_with_no_fold_is_declined():
    with pytest.raises(NotSearchedError) as declined:
        find_landmarks(mannequins.mannequin(1, style="soft", lift=2.5)[0])
    assert declined.value.reason is Reason.NO_CONTOUR


@pytest.mark.parametrize("side", [0, 1])
def test_the_prior_does_not_flatter_a_poor_result(side):
    torso = shaped(mean_shape_cm(shrunk_side=side))
    found = find_landmarks(torso.rgb).landmarks
    assert grade_landmarks(found).grade is grade_landmarks(torso.landmarks).grade is Grade.POOR
    for name in ("pLBC", "pUNR", "pBCD", "pBAD"):
        assert asymmetry(found)[name] == pytest.approx(asymmetry(torso.landmarks)[name], rel=0.15)


def test_light_from_one_side_does_not_spoil_an_even_result():
    found = find_landmarks(shaped(mean_shape_cm(), light_degrees=(30, 30)).rgb).landmarks
    assert asymmetry(found)["pLBC"] < 0.01 and grade_landmarks(found).grade is Grade.EXCELLENT


def test_a_waistband_is_not_taken_for_a_fold():
    rgb, truth = cartoons.cartoon(1, style="line")
    lowest = max(row for row, _ in truth.right.contour + truth.left.contour)
    rgb[round(lowest) + 25 :] = (30, 110, 40)
    assert missed_targets(rgb, truth) == {}


def test_landmarks_are_in_the_pixels_of_the_picture_given():
    torso = drawn()
    large = cv2.resize(torso.rgb, None, fx=3, fy=3)
    assert missed_targets(large, torso.landmarks.moved(lambda point: (3 * point[0] + 1, 3 * point[1] + 1))) == {}


def test_a_scale_mark_is_found_only_where_one_is_drawn():
    marked = drawn()
    assert find_landmarks(marked.rgb).landmarks.scale_mark == pytest.approx(marked.landmarks.scale_mark, abs=2)
    assert find_landmarks(drawn(scale_mark=False, necklace=True).rgb).landmarks.scale_mark is None


@pytest.mark.parametrize("colour", [(48, 30, 24), (75, 50, 38), (57, 46, 39)], ids=["black mole", "mole", "navel"])
def test_a_mole_or_the_navel_gives_no_scale(colour):
    row, column = drawn().landmarks.scale_mark
    rgb = cv2.circle(drawn(scale_mark=False).rgb.copy(), (round(column), round(row)), 4, colour, -1, cv2.LINE_AA)
    assert find_landmarks(rgb).landmarks.scale_mark is None


def test_black_ink_gives_a_scale():
    row, column = drawn().landmarks.scale_mark
    rgb = cv2.circle(drawn(scale_mark=False).rgb.copy(), (round(column), round(row)), 4, (25, 25, 28), -1, cv2.LINE_AA)
    assert find_landmarks(rgb).landmarks.scale_mark == pytest.approx((row, column), abs=2)


def test_raised_arms_are_seen_through_the_sheen_of_dark_skin():
    assert not find_landmarks(drawn(skin="very dark", arms="raised", headroom_cm=9).rgb).arms_down


def test_raised_arms_are_seen_in_a_picture_that_ends_at_the_shoulders():
    assert not find_landmarks(drawn(arms="raised", headroom_cm=3).rgb).arms_down


def test_an_upright_view_is_more_frontal_than_a_tilted_one_and_only_raised_arms_are_not_down():
    looks = {}, {"tilt_degrees": 5}, {"arms": "raised"}, {"arms": "hips"}
    down, tilted, raised, hips = (find_landmarks(drawn(**look).rgb) for look in looks)
    assert down.frontality > tilted.frontality
    assert down.arms_down and tilted.arms_down and hips.arms_down and not raised.arms_down
    assert tilted.tilt_degrees == pytest.approx(5, abs=1)


@pytest.mark.parametrize("pixels", [np.zeros((99, 99), np.uint8), np.zeros((99, 99, 3), np.float32)])
def test_anything_but_rgb_bytes_is_the_callers_error(pixels):
    with pytest.raises(ValueError, match="bytes"):
        find_landmarks(pixels)
