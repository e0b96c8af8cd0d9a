"""What gets an attention mark, what is reported as benign, and what is no calcification at all."""

import subprocess
import sys
from functools import cache

import cv2
import numpy as np
import pytest
from scipy.spatial.distance import cdist

from senod_workers.contract import OperatingPoint
from senod_workers.images.xray import fill_hot_pixels, mammogram_from_pixels
from senod_workers.learning.calcifications.simulation import FOR_MEASURING, Canvas, GreyImage
from senod_workers.learning.calcifications.simulation.patterns import DrawnSpeck
from senod_workers.learning.datasets import read_pixels
from senod_workers.mammography.calcifications.detector.cluster_score import judge_places, place_scores
from senod_workers.mammography.calcifications.detector.search import detect
from senod_workers.mammography.calcifications.detector.specks.candidates import describe_candidates
from senod_workers.mammography.calcifications.detector.specks.rating import rate
from senod_workers.mammography.calcifications.findings import Appearance, Findings, Strength, breast_score, exam_score
from senod_workers.mammography.calcifications.model import Detector, Model, shipped_model
from senod_workers.mammography.filters import outline
from senod_workers.mammography.working_image import working_image
from support.images import SPACING_MM, phantom
from support.needs import shared

CLUSTER_PX = phantom().cluster.mean(axis=0)
NORMAL_MM = 0.11375


def search(pixels, spacing_mm=SPACING_MM, model=None):
    return search_mammogram(mammogram_from_pixels(pixels, (spacing_mm,) * 2), model or shipped_model())


def search_mammogram(mammogram, model):
    return detect(working_image(mammogram, view="CC", head=None, working_mm=model.working_mm), Detector(model))


def nearest_mm(marks, place_px, spacing_mm=SPACING_MM):
    return cdist([place_px], np.reshape([mark.centre for mark in marks], (-1, 2))).min(initial=np.inf) * spacing_mm


@cache
def inbreast(number, folder="inbreast"):
    return cv2.imread(str(next(shared(f"data/{folder}/images").glob(f"{number}_*"))), cv2.IMREAD_GRAYSCALE)


def real_tissue():
    """A canvas on a normal breast, a place deep in it in mm, and the noise there."""
    pixels = inbreast(53582331).astype(np.float32)
    middle_mm = np.argwhere(pixels > 0).mean(axis=0) * NORMAL_MM
    canvas = Canvas(pixels, NORMAL_MM, outline(pixels > 0, tolerance_px=4) * NORMAL_MM, np.random.default_rng(0))
    return canvas, middle_mm, canvas.noise_at(middle_mm)


def draw_speck(canvas, place_mm, height, noise, stretch_mm=(0, 0)):
    grains_mm = np.linspace(-0.5, 0.5, 7)[:, None] * stretch_mm
    canvas.speck(DrawnSpeck(grains_mm, 0.12, height), place_mm, noise)


def draw_group(canvas, middle_mm, noise):
    for index in range(10):
        offset = 1.2 * np.sqrt(index + 0.5) * np.array([np.sin(2.4 * index), np.cos(2.4 * index)])
        draw_speck(canvas, middle_mm + offset, 20, noise)


def line_through(middle_mm, length_mm, count):
    return middle_mm + np.linspace(-0.5, 0.5, count)[:, None] * length_mm * np.array([0.8, 0.6])


def test_a_cluster_is_marked_beside_an_artery_and_the_artery_is_reported_as_one():
    canvas, middle_mm, noise = real_tissue()
    draw_group(canvas, middle_mm, noise)
    canvas.artery(line_through(middle_mm + np.array([-2.7, 3.6]), 70, 2), 1.5 * noise)
    findings = search(canvas.pixels, NORMAL_MM)
    (mark,) = (m for m in findings.attention_marks if nearest_mm([m], middle_mm / NORMAL_MM, NORMAL_MM) < 2)
    assert mark.long_axis_mm < 30 and len(findings.attention_marks) <= 2  # rods at the artery's end may get one too
    assert Appearance.VASCULAR in {group.kind for group in findings.clusters if not group.needs_attention}


def test_fine_linear_calcifications_are_marked():
    canvas, middle_mm, noise = real_tissue()
    for index, place in enumerate(line_through(middle_mm, 20, 12)):
        stretch_mm = (index % 2) * np.array([0.7, 0.5])
        draw_speck(canvas, place + canvas.rng.normal(0, 0.3, 2), 22, noise, stretch_mm)
    assert nearest_mm(search(canvas.pixels, NORMAL_MM).attention_marks, middle_mm / NORMAL_MM, NORMAL_MM) < 6


def test_a_cluster_is_marked_in_diffuse_scatter_and_the_scatter_is_not():
    canvas, middle_mm, noise = real_tissue()
    draw_group(canvas, middle_mm, noise)
    grid = np.reshape(np.moveaxis(np.mgrid[-60:61:13, -60:61:13], 0, -1), (-1, 2))
    for place in filter(canvas.is_in_breast, middle_mm + grid + canvas.rng.uniform(-3, 3, grid.shape)):
        draw_speck(canvas, place, 20, noise)
    findings = search(canvas.pixels, NORMAL_MM)
    (mark,) = findings.attention_marks
    assert nearest_mm([mark], middle_mm / NORMAL_MM, NORMAL_MM) < 2
    assert sum(speck.kind is Appearance.DIFFUSE for speck in findings.specks) > 30


def test_real_rim_calcifications_are_whole_bodies_and_get_no_strong_mark():
    findings = search(inbreast(50993868, "inbreast-unmarked"), NORMAL_MM)
    assert not any(mark.is_strong for mark in findings.attention_marks)
    assert sum(speck.kind is Appearance.COARSE and 2 < speck.long_axis_mm < 10 for speck in findings.specks) > 20


def test_a_rim_is_one_coarse_calcification():
    ring = cv2.circle(np.zeros(phantom().pixels.shape, np.float32), (300, 750), 16, 600, 2)
    findings = search(phantom(singles=0, cluster=0).pixels + cv2.GaussianBlur(ring, (0, 0), 0.8))
    (rim,) = (speck for speck in findings.specks if nearest_mm([speck], (750, 300)) < 4)
    assert rim.kind is Appearance.COARSE and rim.long_axis_mm == pytest.approx(4.2, abs=0.5) and not findings.clusters


def test_a_clip_a_wire_and_a_pellet_are_no_calcifications_and_hide_no_cluster():
    metal = np.zeros(phantom().pixels.shape, np.float32)
    cv2.polylines(metal, [np.array([(440, 590), (470, 600), (440, 610)])], False, 1, 4)
    cv2.line(metal, (90, 450), (150, 750), 1, 3)
    cv2.circle(metal, (300, 450), 9, 1, -1)
    cv2.line(metal, (60, 1100), (400, 1100), 0.15, 2)
    pixels = phantom(singles=0).pixels
    findings = search(pixels + (4095 - pixels) * cv2.GaussianBlur(metal, (0, 0), 0.6))
    assert sorted(artefact.kind for artefact in findings.artefacts) == [
        Appearance.DEFECT,
        *[Appearance.FOREIGN_BODY] * 3,
    ]
    assert cdist(np.argwhere(metal > 0), [speck.centre for speck in findings.specks]).min() * SPACING_MM > 1
    (mark,) = findings.attention_marks
    assert nearest_mm([mark], phantom(singles=0).cluster.mean(axis=0)) < 1


def test_a_pellet_that_saturates_an_8_bit_image_is_no_calcification():
    canvas, middle_mm, _ = real_tissue()
    row, column = (middle_mm / NORMAL_MM).astype(int).tolist()
    findings = search(cv2.circle(canvas.pixels, (column, row), 9, 255, -1), NORMAL_MM)
    assert nearest_mm(findings.artefacts, (row, column), NORMAL_MM) < 0.5
    assert nearest_mm(findings.specks, (row, column), NORMAL_MM) > 2


def test_a_real_biopsy_clip_is_a_foreign_body():
    mammogram, _ = read_pixels(shared("data/dicom/ge-lcc-clip.dcm"), "clip", spacing_mm=0.1)
    findings = search_mammogram(mammogram, shipped_model())
    (clip,) = findings.artefacts
    assert clip.kind is Appearance.FOREIGN_BODY and 1.5 < clip.long_axis_mm < 3.5
    assert nearest_mm(findings.specks, clip.centre, 0.1) > 2


def test_a_real_pellet_on_film_is_a_foreign_body_and_the_cluster_at_the_mass_ranks_first():
    mammogram, _ = read_pixels(shared("data/dicom/nema-film-jpeg2000.dcm"), "film", spacing_mm=0.05)
    findings = search_mammogram(mammogram, shipped_model())
    (pellet,) = (artefact for artefact in findings.artefacts if 2 < artefact.long_axis_mm < 3)
    assert pellet.kind is Appearance.FOREIGN_BODY and nearest_mm(findings.specks, pellet.centre, 0.05) > 2
    assert 5 < nearest_mm(findings.attention_marks[:1], pellet.centre, 0.05) < 20
    assert sum(len(group.members) for group in findings.clusters if group.kind is Appearance.VASCULAR) > 50


def test_a_films_edge_and_the_dust_on_it_get_no_mark():
    mammogram, _ = read_pixels(shared("data/dicom/cbis-p173-lcc.dcm"), "film", spacing_mm=0.05)
    findings = search_mammogram(mammogram, shipped_model())
    rows = np.array([speck.centre[0] for speck in findings.specks]) / len(mammogram.density)
    assert findings.attention_marks == () and 0.13 < rows.min() < rows.max() < 0.89
    assert max(speck.long_axis_mm for speck in findings.specks) < 10


def test_hot_pixels_are_filled_and_specks_are_not():
    pixels = phantom().pixels.astype(np.float32)
    fill_hot_pixels(pixels, SPACING_MM)
    assert np.array_equal(pixels, phantom().pixels)
    hot = pixels.copy()
    for row, column in np.random.default_rng(0).choice(np.argwhere(phantom().breast[::4, ::4]), 800) * 4:
        hot[row : row + 1 + row % 3 // 2, column : column + 1 + column % 3 // 2] = 4095
    findings, plain = search(hot), search(pixels)
    (mark,) = findings.clusters
    assert mark.needs_attention and nearest_mm([mark], CLUSTER_PX) < 1
    assert len(findings.specks) <= len(plain.specks) + 5


def test_hundreds_of_brighter_specks_do_not_push_a_cluster_out():
    drawn = phantom(singles=0)
    centre, dots = drawn.cluster.mean(axis=0), np.zeros(drawn.pixels.shape, np.float32)
    places = np.argwhere(drawn.breast[::45, ::45]) * 45
    places = places[np.linalg.norm(places - centre, axis=1) * SPACING_MM > 20]
    dots[tuple(places.T)] = 5000
    findings = search(drawn.pixels + cv2.GaussianBlur(dots, (0, 0), 1.3))
    assert len(findings.specks) > 270 and nearest_mm(findings.attention_marks, centre) < 1


@pytest.mark.parametrize("name", ["Local contrast equalisation", "Half the dose", "Film with dust, 200 µm"])
def test_a_real_cluster_is_kept_under_other_processing(name):
    exposure = FOR_MEASURING[name](GreyImage(inbreast(22579870), NORMAL_MM), np.random.default_rng(0))
    (plain, *_), marks = original_marks(), search(exposure.pixels, exposure.spacing_mm).attention_marks
    assert nearest_mm(marks[:1], np.multiply(plain.centre, NORMAL_MM / exposure.spacing_mm), exposure.spacing_mm) < 3


@cache
def original_marks():
    return search(inbreast(22579870), NORMAL_MM).attention_marks


def test_a_model_of_format_1_borrows_the_shipped_score_and_its_name_says_which():
    old = Model.model_validate(shipped_model().model_dump() | {"format": 1, "kinds": None, "score": None})
    assert "score" not in old.model_dump() and old.version == f"senod {old.digest[:8]}+{shipped_model().digest[:8]}"
    (mark,) = search(phantom().pixels, model=old).attention_marks
    assert mark.kind is Appearance.FINE and mark.score > 0.1


def test_the_plainest_mark_on_a_real_cluster_is_that_cluster():
    first, *_ = original_marks()
    assert first.strength is Strength.STRONG and nearest_mm([first], (1058, 240), NORMAL_MM) < 4


@pytest.mark.parametrize("away_mm", [4, 6, 9])
def test_a_coarse_calcification_beside_a_cluster_does_not_cancel_it(away_mm):
    canvas, middle_mm, noise = real_tissue()
    draw_group(canvas, middle_mm, noise)
    canvas.coarse(middle_mm + np.array([away_mm, 0]), noise)
    first, *_ = search(canvas.pixels, NORMAL_MM).attention_marks
    assert first.is_strong and nearest_mm([first], middle_mm / NORMAL_MM, NORMAL_MM) < 3


def test_either_kind_of_evidence_earns_a_mark_by_itself():
    canvas, middle_mm, noise = real_tissue()
    draw_group(canvas, middle_mm, noise)
    model, mammogram = shipped_model(), mammogram_from_pixels(canvas.pixels, (NORMAL_MM,) * 2)
    candidates = describe_candidates(working_image(mammogram, view="CC", head=None, working_mm=model.working_mm))
    cluster, *_, nothing = judge_places(candidates, rate(candidates, model), model.score.networks).evidence
    only_specks, only_network = np.append(cluster[:-1], -20), np.append(nothing[:-1], cluster[-1])
    scores = place_scores(np.array([only_specks, only_network, nothing]), model.score)
    assert (scores >= model.score.least_scores[OperatingPoint.BALANCED]).tolist() == [True, True, False]


def test_the_specific_point_shows_just_the_strong_marks():
    mammogram = mammogram_from_pixels(inbreast(22579916), (NORMAL_MM,) * 2)
    prepared = working_image(mammogram, view="MLO", head=None, working_mm=shipped_model().working_mm)
    specific, _, sensitive = (detect(prepared, Detector(shipped_model(), p)).attention_marks for p in OperatingPoint)
    assert {mark.strength for mark in sensitive} == {*Strength}
    assert [mark.centre for mark in specific] == [mark.centre for mark in sensitive if mark.is_strong]


@pytest.mark.parametrize(
    ("number", "folder"),
    [(24055328, "inbreast-more"), (24055382, "inbreast-unmarked"), (53587599, "inbreast-unmarked")],
)
def test_a_dense_calcification_is_no_foreign_body(number, folder):
    findings = search(inbreast(number, folder), 0.13959)
    assert findings.artefacts == () and Appearance.COARSE in {speck.kind for speck in findings.specks}


@pytest.mark.parametrize("name", ["cbis-p173-lcc", "nema-film-jpeg2000"])
def test_a_films_outermost_pixels_hold_no_calcification(name):
    mammogram, _ = read_pixels(shared(f"data/dicom/{name}.dcm"), "film", spacing_mm=0.05)
    centres = np.array([speck.centre for speck in search_mammogram(mammogram, shipped_model()).specks])
    assert np.minimum(centres, mammogram.density.shape - centres).min() * 0.05 > 0.5


def test_the_network_runs_without_pytorch_and_without_telemetry(tmp_path):
    script = (
        "import sys, numpy;"
        "from senod_workers.mammography.calcifications.detector.cluster_network import judge_crops;"
        "from senod_workers.mammography.calcifications.model import shipped_model;"
        "(odds,) = judge_crops(shipped_model().score.networks, numpy.zeros((1, 112, 112), 'f'));"
        "print(odds < 0, 'torch' in sys.modules)"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], env={"HOME": str(tmp_path)}, capture_output=True, text=True, check=True
    )
    assert done.stdout.split() == ["True", "False"]
    assert not any(tmp_path.iterdir()), "ONNX Runtime's telemetry keeps a device identifier and a queue here"


def test_a_breast_and_an_exam_score_as_their_best_image():
    def breast(*scores):
        return breast_score(Findings((), None, (), (), score=score) for score in scores)

    assert breast(0.6, 0.01) == 0.6 and breast(0.01, None) == 0.01 and breast(None) is None
    assert exam_score([0.5, 0.2, None]) == 0.5 and exam_score([None]) is None
