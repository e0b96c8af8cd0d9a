"""The finder tells a breast's edge from the shadow that it casts."""

import csv

import cv2
import numpy as np
import pytest
from PIL import Image

from senod_workers.aesthetics.finding import find_gradable, find_landmarks
from senod_workers.aesthetics.measuring.asymmetry import spline
from senod_workers.learning.landmarks.lighting import LIFT_CM, is_wrong, lifted
from senod_workers.learning.landmarks.results import LandmarkResult
from senod_workers.phantoms.torso import Look, draw_torso
from senod_workers.reasons import NotSearchedError, Reason
from support.chests import mean_shape_cm
from support.needs import shared


def drawn(seed, shape_cm=None, **look):
    shape_cm = mean_shape_cm() if shape_cm is None else shape_cm
    return draw_torso(seed, look=Look(**look), shape_cm=shape_cm, size=(480, 640), drawn_px=640)


def lowest(breast):
    curve = spline(breast.contour)
    return curve[curve[:, 0].argmax()]


def test_a_ceiling_light_casts_a_shadow_on_the_belly_and_a_flash_does_not():
    def shade(lighting):
        """The belly's brightness 2 cm under a fold, over that on the breastbone. Both face the camera."""
        torso = drawn(3, lighting=lighting, scale_mark=False)
        row, column = lowest(torso.landmarks.left).astype(int)
        middle = round(torso.landmarks.notch[1])
        return torso.rgb[row + 20 : row + 26, column].mean() / torso.rgb[row - 110 : row - 104, middle].mean()

    assert shade("ceiling") < 0.75 < 0.9 < shade("flash")


@pytest.mark.parametrize("style", ["sculpted", "soft"])
@pytest.mark.parametrize(("seed", "skin"), [(1, "very light"), (2, "very dark")])
def test_under_a_ceiling_light_the_contour_is_the_breasts_and_not_its_shadows(style, seed, skin):
    for shape_cm, is_symmetric in ((mean_shape_cm(), True), (lifted(mean_shape_cm(), side=seed % 2), False)):
        torso = drawn(seed, shape_cm, style=style, skin=skin, lighting="ceiling")
        found, truth = find_gradable(torso.rgb).landmarks, torso.landmarks
        for ours, true in ((found.right, truth.right), (found.left, truth.left)):
            assert lowest(ours)[0] == pytest.approx(lowest(true)[0], abs=4)  # about 4 mm
        assert not is_wrong(LandmarkResult.of(found), is_symmetric=is_symmetric)


def test_a_fold_that_does_not_show_is_not_guessed_from_the_other_side():
    torso = drawn(3, lighting="flash")
    hidden = np.zeros(torso.rgb.shape[:2], np.uint8)
    cv2.polylines(hidden, [np.rint(torso.landmarks.left.contour[6:13]).astype(np.int32)[:, ::-1]], False, 255, 50)
    share = cv2.GaussianBlur(hidden / 255, (0, 0), 6)[..., None]
    rgb = (torso.rgb * (1 - share) + cv2.GaussianBlur(torso.rgb, (0, 0), 20) * share).astype(np.uint8)
    with pytest.raises(NotSearchedError) as declined:
        find_landmarks(rgb)
    assert declined.value.reason is Reason.NO_CONTOUR


def test_mannequins_of_an_outside_body_model_are_graded_and_none_wrongly():
    folder = shared("data/mannequins")
    with (folder / "mannequins.csv").open() as file:
        lifts_cm = {row["file"]: int(row["lift_mm"]) / 10 for row in csv.DictReader(file)}
    declined, wrong = [], []
    for name, lift_cm in lifts_cm.items():
        try:
            found = LandmarkResult.of(find_gradable(np.array(Image.open(folder / name))).landmarks)
        except NotSearchedError:
            declined.append(name)
            continue
        if lift_cm in (0, LIFT_CM) and is_wrong(found, is_symmetric=lift_cm == 0):
            wrong.append(name)
    assert wrong == [] and len(declined) <= 0.05 * len(lifts_cm)
