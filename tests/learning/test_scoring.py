import csv

import numpy as np
import pytest
from PIL import Image

from senod_workers.learning.calcifications.evaluation import froc
from senod_workers.learning.calcifications.evaluation.counts import (
    Marks,
    Published,
    Ratio,
    Sweep,
    ratio,
    specks_found,
    tally,
)
from senod_workers.learning.calcifications.evaluation.report import report_sweeps
from senod_workers.learning.calcifications.evaluation.sweep_tables import spacing_groups, sweep_table
from senod_workers.learning.stats import bootstrap_interval
from support.datasets import marked


def marks(specks=(), clusters=()):
    return Marks(np.array(specks), None if clusters is None else np.array(clusters))


IMAGES = [
    marked("complete", specks=[(10, 10), (20, 20), (30, 30), (40, 40)], clusters=[(50, 50, 60, 60)]),
    marked("partial", "partial", specks=[(10, 10)], clusters=[(50, 50, 60, 60)], spacing_mm=0.07),
    marked("clean", "normal"),
    marked("busy", "normal"),
]
OURS = Sweep(
    "ours",
    {
        "complete": [marks(), marks([(10, 10.4), (20, 20.8), (55, 55), (90, 90)], [(61.9, 55)])],
        "partial": [marks(), marks([(10, 10), (70, 70), (80, 80)], [(62.1, 55)])],
        "clean": [marks(), marks()],
        "busy": [marks(), marks([(1, 1), (2, 2), (3, 3)], [(2, 2), (9, 9)])],
    },
    {"strict": 0, "default": 1},
)
THEIRS = Sweep(
    "theirs",
    {image.row.image_id: [marks([(10, 10)], None)] for image in IMAGES},
    {"default": 0},
    published={"default": Published(0.603, 108)},
    note="A note.",
)


def rows(table):
    header, _, *body = ([cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines())
    return {cells[0]: dict(zip(header, cells, strict=True)) for cells in body}


def test_each_measure_counts_only_the_images_that_can_tell():
    assert {measure: ratio(counts) for measure, counts in tally(IMAGES, OURS, 1).items()} == {
        Ratio.SPECKS_FOUND: 0.25,
        Ratio.SPECK_MARKS: 1.5,
        Ratio.CLUSTERS_FOUND: 0.5,
        Ratio.CLUSTER_MARKS: 1.0,
        Ratio.CLEAN_NORMALS: 0.5,
        Ratio.PAPER_FOUND: 0.5,
        Ratio.PAPER_FALSE: 1.0,
        Ratio.BENIGN_MARKS: 1.0,
    }


@pytest.mark.parametrize(
    ("specks", "found"),
    [([(0, 0.3)], 1), ([(0, 0.25), (0, -0.4)], 2), ([(0, -0.1), (0, -0.2)], 1), ([(9.5, 9)], 1), ([(9.4, 9.4)], 0)],
)
def test_one_mark_finds_one_calcification_within_half_a_millimetre_of_its_box(specks, found):
    boxes = np.array([(0, 0, 0, 0), (0, 0.6, 0, 0.6), (5, 5, 9, 9)])
    assert specks_found(np.array(specks), boxes) == found


def test_a_sweep_that_is_ragged_or_misses_an_image_is_refused():
    with pytest.raises(ValueError, match="same number of settings"):
        Sweep("x", {"a": [marks()], "b": []}, {})
    with pytest.raises(ValueError, match="names no setting"):
        Sweep("x", {"a": [marks()]}, {"default": 1})
    with pytest.raises(ValueError, match="was not run on"):
        tally([marked("unknown")], OURS, 0)


def test_more_images_of_the_same_patients_do_not_narrow_an_interval():
    counts, patients = np.array([(n % 2, 1) for n in range(20)]), [f"p{n}" for n in range(20)]
    low, high = bootstrap_interval(counts, patients, is_share=True, seed=0)
    assert (low, high) == pytest.approx((0.28, 0.72), abs=0.04)
    assert bootstrap_interval(np.tile(counts, (9, 1)), patients * 9, is_share=True, seed=0) == (low, high)


def test_a_perfect_result_on_few_patients_is_not_certain():
    patients, none = list("abcdef"), np.tile((0, 2), (6, 1))
    assert bootstrap_interval(np.full((6, 2), 2), patients, is_share=True, seed=0) == pytest.approx((0.54, 1), abs=0.01)
    assert bootstrap_interval(none, patients, is_share=True, seed=0) == pytest.approx((0, 0.46), abs=0.01)
    assert bootstrap_interval(none, patients, is_share=False, seed=0) == pytest.approx((0, 0.61), abs=0.01)
    assert bootstrap_interval(none, ["a"] * 6, is_share=False, seed=0) is None


def test_the_table_leaves_blank_what_was_not_measured():
    table = rows(sweep_table(IMAGES, [OURS, THEIRS], seed=0))
    assert table["ours, default"]["Marks a normal image"] == "1.50 (0.00 to 3.00)"
    assert table["ours, default"]["Clusters found"].startswith("1 of 2, 50.0%")
    assert table["ours, strict"]["Cluster marks a normal image"].startswith("0.00")
    assert (table["theirs"]["Cluster marks a normal image"], table["theirs"]["Published"]) == ("", "60.3% at 108")
    subset = rows(sweep_table(IMAGES[:1], [OURS], seed=0))["ours, default"]
    assert (subset["Calcifications found"], subset["Marks a normal image"]) == ("25.0%", "")
    assert not any(list(rows(sweep_table([], [OURS], seed=0))["ours, default"].values())[1:])


def test_many_spacings_are_joined_into_a_few_ranges():
    microns = [50, 65, 66, 68, 70, 94, 100, 140]
    groups = spacing_groups([marked(str(n), spacing_mm=n / 1000) for n in microns])
    sizes = {name: len(group) for name, group in groups.items()}
    assert sizes == {"50 µm": 1, "65 to 70 µm": 4, "94 to 100 µm": 2, "140 µm": 1}


def test_the_report_has_every_curve_and_no_patient(tmp_path):
    text = report_sweeps(IMAGES, [OURS, THEIRS], tmp_path, seed=0, by_spacing=OURS)
    curves = (tmp_path / "froc.csv").read_text()
    assert "A note." in text and "70 µm" in text and "patient-" not in text + curves
    found = [(r["method"], r["point"], r["cluster_sensitivity"]) for r in csv.DictReader(curves.splitlines())]
    assert found == [("ours", "strict", "0"), ("ours", "default", "0.5"), ("theirs", "default", "")]
    for plot in froc.PLOTS:
        with Image.open(tmp_path / plot.file_name) as picture:
            assert picture.format == "PNG" and (tmp_path / plot.file_name).stat().st_size < 50_000


def test_a_plot_shows_each_curve_its_named_points_and_the_published_ones():
    figure = froc.draw([froc.trace(IMAGES, sweep) for sweep in (OURS, THEIRS)], froc.PLOTS[2])
    lines = {line.get_label().strip(): line.get_xydata().tolist() for line in figure.axes[0].lines}
    assert (lines["ours"], lines["default"]) == ([[0, 0], [1, 0.5]], [[1, 0.5]])
    assert [[108, 0.603]] in lines.values()


def test_without_normal_images_their_plots_are_not_written_and_none_is_left_over(tmp_path):
    (tmp_path / "froc-clusters.png").write_bytes(b"an earlier run's")
    report_sweeps(IMAGES[:2], [OURS], tmp_path, seed=0)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["froc-paper-protocol.png", "froc.csv"]
