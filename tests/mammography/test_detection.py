"""The detector on real tissue, and on what other machines would make of it."""

from dataclasses import replace
from itertools import product

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from scipy.special import expit

from senod_workers.contract import OperatingPoint
from senod_workers.mammography.calcifications.detector.chains import group, group_odds
from senod_workers.mammography.calcifications.detector.search import detect
from senod_workers.mammography.calcifications.detector.specks.surprise import surprise
from senod_workers.mammography.calcifications.model import Detector, shipped_model
from senod_workers.mammography.working_image import prepare
from support.images import SPACING_MM, analyse, analyse_file, changed, mammogram, phantom, with_pixels
from support.needs import shared

TWIN_MM = 0.07 * 3328 / 2048


def prepared(pixels, spacing_mm):
    return prepare(pixels, spacing_mm=(spacing_mm,) * 2, working_mm=shipped_model().working_mm, may_show_muscle=True)


def search(pixels, spacing_mm, point=OperatingPoint.BALANCED):
    return detect(prepared(pixels, spacing_mm), Detector(shipped_model(), point))


def places(marks, spacing_mm=1.0, least=0.0):
    return (np.reshape([mark.centre for mark in marks if mark.certainty >= least], (-1, 2)) + 0.5) * spacing_mm


def share_within(these, others, distance):
    return (cdist(these, others) <= distance).any(axis=1).mean()


def inbreast(number, folder="images"):
    return cv2.imread(str(next(shared(f"data/inbreast/{folder}").glob(f"{number}_*"))), cv2.IMREAD_ANYDEPTH)


def with_discs(pixels, centres, *, radius_px, height):
    rows, columns = np.ogrid[: pixels.shape[0], : pixels.shape[1]]
    return pixels + sum(height * expit(2 * (radius_px - np.hypot(rows - r, columns - c))) for r, c in centres)


@pytest.mark.parametrize("number", [20587148, 20587174, 20587226])
def test_a_full_size_image_gives_the_findings_of_its_twin(number):
    full, twin = search(inbreast(number, "full-size"), 0.07), search(inbreast(number), TWIN_MM)
    for (these, these_mm), (others, others_mm) in [((full, 0.07), (twin, TWIN_MM)), ((twin, TWIN_MM), (full, 0.07))]:
        assert share_within(places(these.specks, these_mm), places(others.specks, others_mm), 0.5) >= 0.7
        # One size may show as one body what the other shows as its parts.
        reach_mm = np.maximum(0.5, [speck.long_axis_mm / 2 for speck in others.specks])
        assert share_within(places(these.specks, these_mm, 0.5), places(others.specks, others_mm), reach_mm) >= 0.9


def test_gain_offset_polarity_and_mirroring_change_nothing_in_real_tissue(tmp_path):
    pixels = inbreast(20587226).astype(np.uint16)

    def marks(stored, interpretation="MONOCHROME2", **attributes):
        dataset = changed(mammogram("L", "MLO"), ImagerPixelSpacing=[0.11375] * 2, **attributes)
        return analyse(with_pixels(dataset, stored, interpretation), tmp_path).findings.specks

    plain = marks(pixels)
    assert len(plain) > 10
    mirrored = marks(pixels[:, ::-1], PatientOrientation=["P", "FR"])
    for specks in (
        marks(13 * pixels + 500),
        marks(4095 - pixels, "MONOCHROME1", PresentationLUTShape="INVERSE"),
        [replace(s, centre=(s.centre[0], pixels.shape[1] - 1 - s.centre[1])) for s in mirrored],
    ):
        assert len(specks) == len(plain)
        assert share_within(places(specks), places(plain), 0.1) == 1


def test_another_vendors_image_is_not_flooded(tmp_path):
    source = shared("data/dicom/ge-senographe-rmlo.dcm")
    findings = analyse_file(source, tmp_path).findings
    assert 4 <= len(findings.specks) <= 25 and len(findings.clusters) <= 1


def test_specks_over_a_real_muscle_are_marked():
    pixels = inbreast(20587226).astype(np.float32)
    image = prepared(pixels, TWIN_MM)
    depth = cv2.distanceTransform(np.pad(image.muscle, 1).astype(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1]
    inside = np.argwhere(depth > 20)
    centres = image.frame.to_stored(inside[np.linspace(0, len(inside) - 1, 6).astype(int)[1:-1]])
    findings = search(with_discs(pixels, centres, radius_px=1.5, height=25), TWIN_MM)
    assert share_within(centres + 0.5, places(findings.specks), 3) == 1


def test_each_operating_point_keeps_the_marks_of_the_one_before():
    pixels = inbreast(20587226)
    few, some, many = ({speck.centre for speck in search(pixels, TWIN_MM, point).specks} for point in OperatingPoint)
    assert few < some < many


@pytest.mark.parametrize("diameter_mm", [1.5, 3, 4])
def test_a_coarse_calcification_is_one_mark_of_its_size(diameter_mm):
    centre = (750, 300)
    pixels = with_discs(
        phantom(singles=0, cluster=0).pixels, [centre], radius_px=diameter_mm / 2 / SPACING_MM, height=900
    )
    findings = search(pixels, SPACING_MM)
    (speck,) = findings.specks
    assert np.hypot(*np.subtract(speck.centre, centre)) * SPACING_MM < 0.5
    assert speck.long_axis_mm == pytest.approx(diameter_mm, rel=0.3)


def test_coarse_calcifications_side_by_side_are_no_cluster():
    centres = [(750, 300), (780, 300), (765, 326)]
    pixels = with_discs(phantom(singles=0, cluster=0).pixels, centres, radius_px=0.8 / SPACING_MM, height=900)
    findings = search(pixels, SPACING_MM)
    assert (len(findings.clusters), len(findings.calcifications)) == (0, 3)


@given(st.floats(0, 30))
def test_surprise_is_the_divergence_from_prior_to_posterior(excess):
    brightness, step = np.linspace(-9, 9, 2001, retstep=True)
    log_prior = -(brightness**2) / 2 - np.log(2 * np.pi) / 2
    log_posterior = -((brightness - excess / 2) ** 2) - np.log(np.pi) / 2
    divergence = np.sum(np.exp(log_prior) * (log_prior - log_posterior)) * step
    assert surprise(np.array([excess]))[0] == pytest.approx(divergence, rel=1e-5)


@given(st.lists(st.floats(0.05, 0.7), min_size=3, max_size=6))
def test_a_groups_odds_are_those_of_three_real_members(certainties):
    chance = sum(
        np.prod(np.where(real, certainties, np.subtract(1, certainties)))
        for real in product((False, True), repeat=len(certainties))
        if sum(real) >= 3
    )
    assert expit(group_odds(np.array(certainties))) == pytest.approx(chance)


def test_a_group_is_a_chain_of_three_or_more():
    points_mm = np.array([[0, 0], [0, 4.9], [0, 9.8], [0, 15], [0, 19]])
    assert [members.tolist() for members in group(points_mm)] == [[0, 1, 2]]
