"""The breast and muscle outlines, on drawn shapes with known truth and on real views."""

from functools import cache

import cv2
import numpy as np
import pytest
from scipy.special import expit

from senod_workers.learning import DatasetError
from senod_workers.learning.anatomy.outlines import dice, evaluate_outlines, stored_mask
from senod_workers.learning.datasets import read_dataset
from senod_workers.mammography.breast import segment_breast
from senod_workers.mammography.calcifications.detector.search import detect
from senod_workers.mammography.calcifications.model import Detector, shipped_model
from senod_workers.mammography.filters import blur
from senod_workers.mammography.pectoral import find_pectoral, remove_pectoral
from senod_workers.mammography.working_image import prepare
from senod_workers.phantoms.mammograms import draw_phantom
from support.needs import shared

EDGES = {
    "straight": lambda y: 40 - 0.4 * y,
    "convex": lambda y: 45 * (1 - (y / 130) ** 2),
    "concave": lambda y: 50 - 0.75 * y + 0.0025 * y**2 - np.maximum(y - 100, 0),
    "small": lambda y: 15 - 0.3 * y,
}


def grid(spacing_mm):
    return np.mgrid[: round(200 / spacing_mm), : round(100 / spacing_mm)] * spacing_mm


def oblique(edge=EDGES["straight"], *, contrast=0.2, softness_mm=0.5, grain=0.03, spacing_mm=0.5):
    """Return an upright view, its breast and its muscle."""
    y, x = grid(spacing_mm)
    breast = (np.hypot(x / 95, (y - 125) / 70) < 1) | ((y < 125) & (x < 62 + 0.15 * y))
    texture = blur(np.random.default_rng(0).standard_normal(y.shape, dtype=np.float32), 1 / spacing_mm)
    image = 1 + contrast * expit((edge(y) - x) / softness_mm) + grain * texture / texture.std()
    return (image * breast).astype(np.float32), breast, breast & (x < edge(y))


def prepared(pixels, spacing_mm, working_mm=0.25):
    return prepare(pixels, spacing_mm=(spacing_mm, spacing_mm), working_mm=working_mm, may_show_muscle=True)


@cache
def phantom(view, seed=0):
    return draw_phantom("L", view, seed=seed, spacing_mm=0.25)


@pytest.mark.parametrize("shape", EDGES)
@pytest.mark.parametrize("contrast", [0.12, 0.6])
def test_the_outline_is_a_smooth_curve_on_the_edge(shape, contrast):
    image, breast, muscle = oblique(EDGES[shape], contrast=contrast)
    found = find_pectoral(image, breast, spacing_mm=0.5)
    assert dice(found, muscle) > 0.96
    widths = np.trim_zeros(found.sum(axis=1), "b")
    assert np.abs(np.diff(widths[::4], 2)).max() <= 2


def test_a_brighter_skin_fold_does_not_draw_the_outline_away():
    image, breast, muscle = oblique()
    y, x = grid(0.5)
    fold = 0.8 * np.exp(-(((x + 0.9 * y - 28) / 2) ** 2))
    assert dice(find_pectoral(image + fold, breast, spacing_mm=0.5), muscle) > 0.96


def test_the_outline_bridges_gland_that_hides_part_of_the_edge():
    image, breast, muscle = oblique()
    y, x = grid(0.5)
    image[np.hypot(y - 55, x - 18) < 9] = 1.3
    assert dice(find_pectoral(image, breast, spacing_mm=0.5), muscle) > 0.96


@pytest.mark.parametrize("grain", [0, 0.03])
def test_plain_tissue_has_no_muscle(grain):
    image, breast, _ = oblique(contrast=0, grain=grain)
    assert find_pectoral(image, breast, spacing_mm=0.5) is None


def test_a_dark_corner_is_no_muscle():
    image, breast, _ = oblique(contrast=-0.3)
    assert find_pectoral(image, breast, spacing_mm=0.5) is None


@pytest.mark.parametrize("width_mm", [2, 4, 10])
def test_a_bright_strip_along_the_chest_wall_is_no_muscle(width_mm):
    image, breast, _ = oblique(lambda y: width_mm + 0 * y, contrast=0.5)
    assert find_pectoral(image, breast, spacing_mm=0.5) is None


@pytest.mark.parametrize("shape", [(1, 1), (5, 80), (14, 80), (300, 3)])
def test_a_scrap_of_an_image_has_no_muscle(shape):
    image = np.random.default_rng(0).random(shape, dtype=np.float32)
    assert find_pectoral(image, np.ones(shape, bool), spacing_mm=0.5) is None


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("view", "part"),
    [("CC", np.s_[:]), ("CC", np.s_[200:]), ("MLO", np.s_[:, 160:]), ("MLO", np.s_[::-1])],
    ids=["CC", "CC cut at the top", "muscle cropped away", "upside down"],
)
def test_a_phantom_with_no_muscle_in_its_upper_corner_gets_no_outline(view, part, seed):
    assert prepared(phantom(view, seed).pixels[part], 0.25).muscle is None


@pytest.mark.parametrize("blank_px", [0, 16])
def test_a_phantom_is_outlined_with_or_without_a_blank_border(blank_px):
    truth = phantom("MLO")
    result = prepared(np.pad(truth.pixels, blank_px), 0.25)
    assert dice(stored_mask(result.breast, result.frame), np.pad(truth.breast, blank_px)) > 0.99
    assert dice(stored_mask(result.muscle, result.frame), np.pad(truth.muscle, blank_px)) > 0.97


@pytest.mark.parametrize(
    "change", [np.fliplr, lambda p: p * 13.7, lambda p: p * 0.001 - 5], ids=["mirror", "gain", "offset"]
)
def test_mirroring_gain_and_offset_change_nothing(change):
    pixels = phantom("MLO").pixels
    plain, changed = prepared(pixels, 0.25), prepared(change(pixels), 0.25)
    assert np.array_equal(plain.breast, changed.breast) and np.array_equal(plain.muscle, changed.muscle)
    assert np.allclose(plain.image, changed.image, atol=1e-4)


def test_a_label_in_noisy_air_is_no_part_of_the_breast():
    image, breast, _ = oblique()
    image[10:30, 160:190] = 2
    image += np.random.default_rng(1).normal(0.3, 0.005, image.shape)
    assert dice(segment_breast(image, spacing_mm=0.5)[0], breast) > 0.995


@pytest.mark.parametrize("shape", EDGES)
@pytest.mark.parametrize(("softness_mm", "most_left"), [(0.2, 0.15), (0.7, 0.05)])
@pytest.mark.parametrize("error_px", [-8, 0, 8])
def test_levelling_leaves_no_step_or_ridge_even_if_the_outline_is_off(shape, softness_mm, most_left, error_px):
    image, breast, _ = oblique(EDGES[shape], contrast=1, softness_mm=softness_mm, grain=0, spacing_mm=0.125)
    y, x = grid(0.125)
    levelled = remove_pectoral(image, breast, breast & (x < EDGES[shape](y) + error_px / 8), spacing_mm=0.125)
    assert np.abs(levelled - 1)[breast & (x > 4)].max() < most_left


def test_levelling_keeps_the_contrast_of_specks_on_and_over_the_muscle():
    image, breast, muscle = oblique(spacing_mm=0.125)
    specks = np.zeros_like(image)
    for y_mm, inward_mm in [(20, 15), (35, 2), (50, 0), (51.5, 0), (53, 0), (54.5, 0), (70, -1)]:
        specks[round(8 * y_mm), round(8 * (EDGES["straight"](y_mm) - inward_mm))] = 1
    added = 4 * blur(specks, 1.5)
    without, with_specks = (remove_pectoral(i, breast, muscle, spacing_mm=0.125) for i in (image, image + added))
    assert np.abs(with_specks - without - added).max() < 0.05 * added.max()


def test_levelling_an_empty_muscle_changes_nothing():
    image, breast, _ = oblique()
    assert np.array_equal(remove_pectoral(image, breast, np.zeros_like(breast), spacing_mm=0.5), image)


def test_specks_on_the_muscle_and_its_edge_are_marked_and_the_edge_is_not():
    pixels, model = draw_phantom("L", "MLO", seed=2).pixels.astype(np.float32), shipped_model()
    points = [(150, 100), (300, 250), (500, 170), (700, 95)]
    specks = np.zeros_like(pixels)
    specks[tuple(np.transpose(points))] = 5000
    findings = detect(prepared(pixels + blur(specks, 1.6), 0.1, model.working_mm), Detector(model))
    assert findings.pectoral and not findings.clusters
    assert np.allclose(sorted(speck.centre for speck in findings.calcifications), points, atol=1)


@pytest.fixture
def folder(tmp_path):
    """Two phantoms, laid out as a data set. The second hangs as a right breast."""
    truth = phantom("MLO")
    mask = np.select([truth.muscle, truth.breast], [255, 128], 64).astype(np.uint8)
    for name, picture in (("images", truth.pixels), ("masks", mask)):
        (tmp_path / name).mkdir()
        cv2.imwrite(str(tmp_path / name / "a.png"), picture)
        cv2.imwrite(str(tmp_path / name / "b.png"), picture[:, ::-1])
    return tmp_path


def figures(table):
    """Return each half's count, breast mean and least, and muscle mean and least."""
    return np.array([line.split("|")[2:-1] for line in table.splitlines()[2:]], float)


def test_the_table_scores_each_half_in_stored_pixels(folder):
    table = evaluate_outlines(folder)
    tuning, held_out = figures(table)
    assert table.startswith("| Half | Images | Breast Dice, mean | Breast Dice, min | Muscle Dice, mean |")
    assert tuning[0] == 1 and (tuning[1:] > 0.97).all() and np.array_equal(tuning, held_out)


def test_a_muscle_that_is_not_drawn_scores_zero(folder):
    cv2.imwrite(str(folder / "images/b.png"), phantom("CC").pixels)
    assert figures(evaluate_outlines(folder))[1, 3] == 0


@pytest.mark.parametrize(
    ("name", "damage", "words"),
    [
        ("masks/b.png", lambda path: path.unlink(), "not a readable image"),
        ("images/a.png", lambda path: path.write_text("text"), "not a readable image"),
        ("masks/a.png", lambda path: cv2.imwrite(str(path), np.full((9, 9), 64, np.uint8)), "shape"),
        ("masks/a.png", lambda path: cv2.imwrite(str(path), np.ones((720, 480), np.uint8)), "values"),
        ("images/a.png", lambda path: cv2.imwrite(str(path), np.ones((720, 480), np.uint8)), "breast"),
        ("images", lambda path: (path / "a.png").unlink(), "at least two"),
    ],
)
def test_bad_data_is_refused_by_the_name_of_the_file(folder, name, damage, words):
    damage(folder / name)
    with pytest.raises(DatasetError, match=words) as refusal:
        evaluate_outlines(folder)
    assert str(refusal.value).startswith(f"{folder / name}:")


def test_film_outlines_agree_with_the_published_masks():
    halves = figures(evaluate_outlines(shared("data/ddsm-pectoral")))
    assert (halves >= [22, 0.97, 0.9, 0.95, 0.85]).all(), halves


def test_digital_muscles_agree_with_the_published_masks():
    rows = [line.split("|") for line in evaluate_outlines(shared("data/inbreast-pectoral")).splitlines()[2:]]
    assert len(rows) == 2 and all(float(row[5]) >= 0.95 and float(row[6]) >= 0.8 for row in rows), rows


@pytest.mark.parametrize(
    ("image_id", "least_cm2", "most_cm2"),
    [("22579916", 20, 30), ("24055483", 0, 0), ("53586361", 0, 0)],
    ids=["past a skin fold", "CC with a bright strip", "MLO with no muscle"],
)
def test_hard_digital_views_get_the_whole_muscle_or_none(image_id, least_cm2, most_cm2):
    (image,) = (image for image in read_dataset(shared("data/inbreast")) if image.row.image_id == image_id)
    muscle = prepared(cv2.imread(str(image.path), cv2.IMREAD_ANYDEPTH), image.row.spacing_mm).muscle
    assert least_cm2 <= (0 if muscle is None else muscle.sum() * 0.025**2) <= most_cm2
