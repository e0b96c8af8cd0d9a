"""What a radiologist is told: which marks need attention, where they lie, and which two show the same thing."""

import csv
import json
import re
from dataclasses import replace

import highdicom as hd
import numpy as np
import pytest
from pydicom import dcmread
from scipy import ndimage

from senod_workers import pipeline
from senod_workers.analysis_file import load_picture, save_analysis
from senod_workers.contract import USUAL_KINDS
from senod_workers.contract import Kind as ResultKind
from senod_workers.images.headers import BEFORE_PIXELS, read_until
from senod_workers.images.loaded import LoadedImage
from senod_workers.mammography.calcifications.answer import MammogramAnswer
from senod_workers.mammography.calcifications.findings import Appearance, Artefact, Calcification, Cluster, Strength
from senod_workers.mammography.calcifications.reports.exam import Exam
from senod_workers.mammography.calcifications.reports.pictures.preview import write_preview
from senod_workers.reports import drawing
from senod_workers.topics.study import Member
from support import validators
from support.folders import analyze
from support.images import FOUR_VIEWS, SPACING_MM, exam, mammogram, phantom, results_of, save, truncated, with_pixels
from support.reading import CLUSTER, NIPPLE, NON_LESION, SINGLE, CadReport, named, value

R_CC, L_CC, R_MLO, L_MLO = FOUR_VIEWS


@pytest.fixture(scope="module")
def blank(tmp_path_factory):
    """Four searched views, in which the tests place findings of their own."""
    folder, views = tmp_path_factory.mktemp("blank"), {}
    for view, image in zip(FOUR_VIEWS, exam(singles=0, cluster=0), strict=True):
        source, target = save(image, folder), folder / f"{''.join(view)}.zip"
        views[view] = source, pipeline.analyse_image(source, target), load_picture(target, "calcifications")
    return views


def at(view, down_mm, forward_mm):
    """Return the stored point that lies so far from the phantom's top and from its chest wall."""
    return down_mm / SPACING_MM, (forward_mm if view[0] == "L" else 120 - forward_mm) / SPACING_MM


def group(centre, score=0.8, kind=Appearance.FINE, *, needs_attention=True, is_strong=True, specks=12):
    corners = np.array([(-1, -1), (-1, 1), (1, 1), (1, -1)])
    members = tuple(Calcification(tuple(centre + 10 * corners[n % 3]), 0.4, 0.9, kind) for n in range(specks))
    strength = (Strength.STRONG if is_strong else Strength.FAINT) if needs_attention else None
    outline = tuple(map(tuple, centre + 35 * corners))
    return Cluster(centre, outline, 4.0, 0.99, members, kind, needs_attention, score, strength)


def faint(centre, score=0.02):
    return group(centre, score, is_strong=False, specks=3)


def search_with(blank, view, *, has_rings=False, **found):
    search = blank[view][1].answer(MammogramAnswer)
    findings = replace(search.findings, **{"clusters": (), "calcifications": (), "artefacts": (), "score": 0.0} | found)
    return replace(search, findings=findings, has_rings=has_rings)


def written(blank, folder, placed, *, without_picture=(), earlier=(), kinds=frozenset(ResultKind)):
    """Return the results of the views in `placed`, with those findings. A revision has dealt with the `earlier`."""
    members = []
    for view, found in placed.items():
        analysis, file = blank[view][1].with_answer(search_with(blank, view, **found)), folder / "".join(view)
        save_analysis(file, analysis, {} if view in without_picture else {"calcifications": blank[view][2]})
        members.append(Member(analysis, file, is_new=view not in (*without_picture, *earlier)))
    made = []
    for index, result in enumerate(pipeline.study_results(members, revision=1, predecessors={}, kinds=kinds)):
        pipeline.write_result(result, folder / f"{index}.dcm")
        made.append(dcmread(folder / f"{index}.dcm"))
    return made


def results(blank, folder, placed, **options):
    """Return the overlays, the states and the report."""
    made = written(blank, folder, placed, kinds=USUAL_KINDS, **options)
    overlays, states = ([each for each in made if each.Modality == modality] for modality in ("OT", "PR"))
    return overlays, states, CadReport(made[-1])


def marks_in(pixels, colour):
    """Return the (row, column) middle of each ring-shaped mark of a colour that lies on tissue."""
    is_mark = np.abs(pixels.astype(int) - colour).sum(axis=2) < 150
    is_inside = ndimage.binary_opening(ndimage.binary_fill_holes(is_mark) & ~is_mark, np.ones((7, 7)))
    labels, count = ndimage.label(is_inside & (pixels.min(axis=2) > 30))
    return ndimage.center_of_mass(is_inside, labels, range(1, count + 1))


BENIGN = {
    "clusters": (
        group(at(L_CC, 70, 40)),
        group(at(L_CC, 110, 30), 0.1, Appearance.VASCULAR, needs_attention=False),
        group(at(L_CC, 120, 50), 0.1, Appearance.DIFFUSE, needs_attention=False),
    ),
    "calcifications": (
        Calcification(at(L_CC, 90, 20), 3.0, 0.9, Appearance.COARSE),
        Calcification(at(L_CC, 90, 60), 0.3, 0.4, Appearance.FINE),
    ),
    "artefacts": tuple(
        Artefact(at(L_CC, 50, 20), group(at(L_CC, 50, 20)).outline, 3.0, kind)
        for kind in (Appearance.FOREIGN_BODY, Appearance.DEFECT)
    ),
    "score": 0.8,
}
UPPER_OUTER = {"clusters": (group(at(L_MLO, 76, 52), 0.6),), "score": 0.6}


def test_only_what_needs_attention_is_required_and_drawn_and_nothing_is_dropped(blank, tmp_path):
    (overlay,), (state,), report = results(blank, tmp_path, {L_CC: BENIGN})
    clusters = [finding for finding in report.findings if finding.kind == CLUSTER]
    assert [finding for finding in report.findings if finding.is_required] == clusters[:1]
    assert [c.codes.get("111009") or c.codes["111008"] for c in clusters] == ["44771000", "129759000", "129764001"]
    assert [f.codes.get("111009") for f in report.findings if f.kind == SINGLE] == ["111345", None]
    assert [f.kind for f in report.findings if f.kind in (NON_LESION, NIPPLE)] == [NON_LESION, NON_LESION, NIPPLE]

    rest = "also unmarked calcifications, a clip or other object, an image defect."
    assert f"L CC: 1 cluster (1 strong); {rest}" in overlay.ImageComments
    assert len(marks_in(overlay.pixel_array, drawing.CLUSTER)) == 1 and not marks_in(
        overlay.pixel_array, drawing.SINGLE
    )
    layers = {layer.GraphicLayer: layer for layer in state.GraphicAnnotationSequence}
    assert "SINGLES" not in layers and len(layers["CLUSTERS"].GraphicObjectSequence) == 1
    assert layers["CLUSTERS"].TextObjectSequence[0].UnformattedTextValue == "1: strong, score 0.80"


@pytest.mark.parametrize(("has_rings", "rings"), [(False, 0), (True, 26)])
def test_rings_are_a_setting_that_the_state_and_the_console_follow(blank, has_rings, rings, tmp_path):
    _, (state,), _ = results(blank, tmp_path, {L_CC: BENIGN | {"has_rings": has_rings}})
    shapes = [shape for layer in state.GraphicAnnotationSequence for shape in layer.get("GraphicObjectSequence", [])]
    assert [shape.GraphicType for shape in shapes].count("CIRCLE") == rings
    source, search = blank[L_CC][0], search_with(blank, L_CC, has_rings=has_rings, **BENIGN)
    image = LoadedImage(source, read_until(source, BEFORE_PIXELS), search.header)
    assert [mark.number for mark in write_preview(image, search, tmp_path / "p").marks] == [1] + [None] * rings


def test_two_views_of_one_cluster_are_a_valid_composite_feature_with_its_quadrant(blank, tmp_path):
    overlays, states, report = results(blank, tmp_path, {L_CC: BENIGN, L_MLO: UPPER_OUTER, R_CC: {}})
    (feature,) = report.composites
    assert len(named(feature, "111059")) == 2 and value(named(feature, "111056")[0]) == "111150"
    assert value(named(feature, "111048")[0]) == "76365002" and value(named(feature, "111020")[0]) == "C25569"
    assert 50 < named(feature, "121206")[0].MeasuredValueSequence[0].NumericValue < 66
    assert "Finding 1: strong, score 0.80; L CC and L MLO, probably upper outer quadrant, middle third" in report.text
    assert "probably L MLO #1: upper outer quadrant" in overlays[2].ImageComments
    assert "exam 0.80, right breast 0.00, left breast 0.80" in report.text
    assert named(named(report.dataset, "111017")[0], "111013")[0].MeasuredValueSequence[0].NumericValue == 80

    assert [line for each in (*overlays, *states, report.dataset) for line in validators.dciodvfy(each.filename)] == []
    assert [line for state in states for line in validators.dcmpschk(state.filename)] == []
    assert validators.dsrdump(report.dataset.filename) == []
    assert validators.dicom_sr_validator(report.dataset.filename) == []


@pytest.mark.parametrize(
    ("other", "words"),
    [
        ({L_MLO: {"clusters": (group(at(L_MLO, 115, 82), 0.7),)}}, "no sure match in the other view."),
        ({L_MLO: {}}, "one view only."),
        ({R_MLO: {"clusters": (group(at(R_MLO, 82, 50), 0.7),)}}, "no second view to compare."),
        ({L_MLO: UPPER_OUTER | {"nipple": None}}, "no nipple to match it by."),
        ({L_MLO: {"clusters": UPPER_OUTER["clusters"] * 2}}, "no sure match in the other view."),
    ],
    ids=["another depth", "no mark", "the other breast", "no nipple", "two candidates"],
)
def test_a_cluster_without_a_sure_match_is_in_one_view_only(blank, other, words, tmp_path):
    _, _, report = results(blank, tmp_path, {L_CC: BENIGN} | other)
    (line,) = (line for line in report.text.splitlines() if line.startswith("Finding") and "L CC" in line)
    assert line.endswith(words) and "middle third, 5" in line and "quadrant" not in report.text
    assert report.composites == [] and report.findings[0].is_required


def test_the_overlay_of_the_exam_comes_first_with_each_mark_on_its_own_breast(blank, tmp_path):
    placed = {R_CC: {"clusters": (group(at(R_CC, 60, 40)),)}, L_CC: {}, R_MLO: {}, L_MLO: UPPER_OUTER}
    (whole, *each), _, _ = results(blank, tmp_path, placed)
    assert len(each) == len(whole.SourceImageSequence) == 4 and whole.ImageLaterality == "B"
    assert {overlay.SeriesInstanceUID for overlay in each} == {whole.SeriesInstanceUID}
    assert whole.InstanceNumber < min(overlay.InstanceNumber for overlay in each)
    (mlo_row, mlo_column), (cc_row, cc_column) = marks_in(whole.pixel_array, drawing.CLUSTER)
    assert mlo_row < whole.Rows / 2 < cc_row and cc_column < whole.Columns / 2 < mlo_column
    assert (mlo_column - whole.Columns / 2) / (whole.Columns / 2 - cc_column) == pytest.approx(52 / 40, abs=0.03)


MIXED = {
    R_CC: {"clusters": (faint(at(R_CC, 60, 40), 0.03),)},
    L_CC: {"clusters": (group(at(L_CC, 70, 40)), faint(at(L_CC, 110, 20)))},
    L_MLO: UPPER_OUTER,
}


def test_a_finding_has_one_number_and_one_score_in_every_result(blank, tmp_path):
    made = written(blank, tmp_path, MIXED)
    report, by_series = CadReport(made[-1]), {each.SeriesDescription: each for each in made}
    assert [(each.name, each.numbers["111012"], each.parameters) for each in report.findings if each.is_required] == [
        ("L CC #1", 80, "strength=strong"),
        ("L MLO #1", 60, "strength=strong"),
        ("R CC #2", 3, "strength=faint"),
        ("L CC #3", 2, "strength=faint"),
    ]
    assert made[0].ImageComments.startswith("Whole exam: Strong mark, left breast, score 0.80. ")
    left_overlay, left_state = (
        next(each for each in made[1:] if each.Modality == modality and "L CC: 2 clusters" in str(each.to_json()))
        for modality in ("OT", "PR")
    )
    assert ". 3: faint, score 0.02; 3 specks" in left_overlay.ImageComments
    layers = {layer.GraphicLayer: layer for layer in left_state.GraphicAnnotationSequence}
    assert layers["FAINT_CLUSTERS"].TextObjectSequence[0].UnformattedTextValue == "3: faint, score 0.02"
    assert len(layers["FAINT_CLUSTERS"].GraphicObjectSequence) >= 4, "dashes"

    outlines = by_series["L CC: 2 marks, senod CAD outlines, research use only"]
    groups = hd.sr.srread(outlines.filename).content.get_planar_roi_measurement_groups()
    assert [(score.name.meaning, score.value) for score, _ in (each.get_measurements() for each in groups)] == [
        ("Finding 1, strong, score", 0.8),
        ("Finding 3, faint, score", 0.02),
    ]
    assert "R CC: 1 faint mark, senod CAD outlines, research use only" in by_series
    assert validators.dciodvfy(left_state.filename) + validators.dcmpschk(left_state.filename) == []


def test_numbers_do_not_depend_on_the_order_of_the_images(blank):
    searches = [search_with(blank, view, clusters=(faint(at(view, 60, 40)),)) for view in (R_CC, L_CC)]
    numbers = [[Exam(order).numbers_on(each) for each in searches] for order in (searches, searches[::-1])]
    assert numbers[0] == numbers[1] and sorted(numbers[0]) == [[1], [2]]


def test_an_exam_scores_as_its_best_mark_whatever_its_images_say(blank):
    searches = [search_with(blank, L_CC, clusters=(group(at(L_CC, 70, 40), 0.96),)), search_with(blank, L_MLO)]
    assert Exam(searches).score == 0.96


@pytest.mark.parametrize(("late_score", "remade"), [(0.9, ["R CC", "L CC"]), (0.7, ["R CC"])])
def test_a_late_view_that_changes_an_earlier_views_numbers_has_its_results_made_again(
    blank, late_score, remade, tmp_path
):
    placed = {R_CC: {"clusters": (group(at(R_CC, 60, 40), late_score),)}, L_CC: BENIGN}
    (_, *each), states, _ = results(blank, tmp_path, placed, earlier=[L_CC])
    assert [overlay.ImageComments[:4] for overlay in each] == remade and len(states) == len(remade)


def test_exams_differ_at_a_glance_in_grey_and_one_with_no_mark_has_one_picture(blank, tmp_path):
    def overlays(*clusters):
        return results(blank, tmp_path, {R_CC: {}, L_CC: {"clusters": clusters}})[0]

    spot = at(L_CC, 70, 40)
    strong, weak, clear = overlays(group(spot)), overlays(faint(spot)), overlays()
    assert [len(each) for each in (strong, weak, clear)] == [3, 3, 1]
    banners = [each[0].pixel_array[:70].mean() for each in (strong, weak, clear)]
    assert banners[0] > 100 and 25 > banners[1] > banners[2]
    assert "Only a faint mark, score 0.02" in weak[0].ImageComments

    def pieces(overlay):
        """Count the separate strokes of colour on the breast: a mark's and its number's."""
        pixels = overlay.pixel_array[300:1000, 100:600].astype(int)
        return ndimage.label(np.ptp(pixels, axis=2) > 25, np.ones((3, 3)))[1]

    assert pieces(strong[2]) <= 3 < 8 <= pieces(weak[2]), "a strong mark is solid, and a faint one dashed"


def test_a_findings_depth_and_distance_are_those_of_one_view(blank, tmp_path):
    placed = {L_CC: {"clusters": (group(at(L_CC, 70, 40), 0.6),)}, L_MLO: {"clusters": (group(at(L_MLO, 85, 56)),)}}
    overlays, _, report = results(blank, tmp_path, placed)
    in_cc, in_mlo = (re.search(r"\w+ third, \d+ mm", overlay.ImageComments)[0] for overlay in overlays[1:])
    (line,) = (line for line in report.text.splitlines() if line.startswith("Finding"))
    assert in_cc != in_mlo and in_mlo in line


def test_analyze_tabulates_pairs_writes_the_exam_and_follows_the_setting_for_rings(tmp_path):
    for image in exam()[1::2]:
        save(image, tmp_path / "in")
    (tmp_path / "senod.toml").write_text("[calcifications]\nrings = true\n")
    assert analyze(tmp_path / "in", "--out", tmp_path / "out", "--config", tmp_path / "senod.toml").exit_code == 0
    with (tmp_path / "out/findings.csv").open(encoding="utf-8-sig") as table:
        rows = {row["view"]: row for row in csv.DictReader(table) if row["kind"] == "cluster"}
    assert (rows["CC"]["paired_with"], rows["MLO"]["paired_with"]) == ("L MLO #1", "L CC #1")
    assert rows["CC"]["region"] == rows["MLO"]["region"] != "" and 40 < float(rows["CC"]["from_nipple_mm"]) < 55
    (study,) = json.loads((tmp_path / "out/summary.json").read_text())["studies"]
    pixels = dcmread(tmp_path / "out" / study["calcifications_overlay"]).pixel_array.astype(int)
    assert (pixels[..., 2] - pixels[..., 0] > 80).any(), "rings are blue"


def test_the_overlay_of_the_exam_does_without_a_picture_that_has_expired(blank, tmp_path):
    (whole, _), _, _ = results(blank, tmp_path, {L_CC: BENIGN, L_MLO: UPPER_OUTER}, without_picture=[L_CC])
    assert len(marks_in(whole.pixel_array, drawing.CLUSTER)) == 1 and "L CC and L MLO" in whole.ImageComments


def test_the_overlay_of_the_exam_hangs_a_turned_image_upright_and_owns_up_to_a_failed_one(tmp_path):
    plain, failed = mammogram(*L_MLO), truncated(mammogram(*R_MLO))
    turned = with_pixels(mammogram(*L_MLO), np.rot90(phantom(*L_MLO).pixels), PatientOrientation=["FR", "P"])
    plain.StudyInstanceUID = turned.StudyInstanceUID = failed.StudyInstanceUID
    wholes = [results_of([save(image, tmp_path), save(failed, tmp_path)], tmp_path)[0] for image in (plain, turned)]
    (one,), (other,) = (marks_in(whole.pixel_array, drawing.CLUSTER) for whole in wholes)
    assert np.allclose(one, other, atol=2) and "Partial exam: 1 of 2 analysed" in wholes[0].ImageComments
