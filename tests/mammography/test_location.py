"""The nipple, the location of a mark, and its pairing between views, on shapes with known truth."""

from itertools import permutations

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from senod_workers.learning import DatasetError
from senod_workers.learning.anatomy.outlines import evaluate_nipples
from senod_workers.learning.anatomy.pair_scoring import ALONE, AMONG_OTHERS, ONE_VIEW, fit_weights, tally
from senod_workers.learning.anatomy.pair_trials import UNKNOWN, KnownMarks
from senod_workers.learning.anatomy.pairs import evaluate_pairing
from senod_workers.mammography.filters import blur
from senod_workers.mammography.location import Depth, Location, nipple_line
from senod_workers.mammography.nipple import find_nipple
from senod_workers.mammography.pairing import MOST_MARKS, Sighting, pair, region, weigh_matchings
from senod_workers.orientation import Orientation
from support.datasets import write_rows
from support.images import phantom

BREAST = [(0, 0), (100, 90), (200, 0)]
"""An upright outline at 1 mm a pixel, whose nipple is its middle corner."""


def round_breast(degrees=0, *, bump=False, dense=False):
    """Return an upright view at 0.5 mm a pixel, its breast, and the point of its skin at `degrees` below the front."""
    y, x = np.mgrid[:360, :200] / 2
    base = np.array([90 + 80 * np.sin(np.radians(degrees)), 80 * np.cos(np.radians(degrees))])
    to_base = np.hypot(y - base[0], x - base[1])
    breast = (np.hypot(y - 90, x) < 80) | (bump & (to_base < 5))
    grain = 0.1 * blur(np.random.default_rng(0).standard_normal(y.shape, dtype=np.float32), 2)
    return ((1 + grain + 0.5 * dense * (to_base < 7)) * breast).astype(np.float32), breast, 2 * base


@pytest.mark.parametrize(("degrees", "cue"), [(-25, "bump"), (0, "bump"), (30, "bump"), (-20, "dense"), (20, "dense")])
def test_the_nipple_is_found_by_its_profile_or_by_its_density(degrees, cue):
    image, breast, base = round_breast(degrees, **{cue: True})
    within_mm = 3 if cue == "bump" else 7  # the dense patch has no middle that stands out
    assert np.linalg.norm(find_nipple(image, breast, spacing_mm=0.5, is_oblique=False) - base) / 2 < within_mm


def test_a_breast_whose_front_is_cut_off_has_no_nipple():
    image, breast, _ = round_breast(bump=True)
    assert find_nipple(image[:, :140], breast[:, :140], spacing_mm=0.5, is_oblique=False) is None


def line(view="CC", side="L", axes=("A", "R"), muscle=None):
    return nipple_line(
        BREAST[1], BREAST, muscle, upright=Orientation(), spacing_mm=(1, 1), view=view, side=side, axes=axes
    )


@pytest.mark.parametrize(("column", "depth"), [(95, "anterior"), (61, "anterior"), (59, "middle"), (29, "posterior")])
def test_depth_is_given_in_thirds_of_the_nipple_line(column, depth):
    assert line().locate((70, column)).depth == depth


def test_the_nipple_line_of_an_oblique_view_is_square_to_the_muscle():
    square_to_edge = np.array([-1, -3]) / np.sqrt(10)
    found = line("MLO", axes=None, muscle=[(0, 0), (0, 40), (120, 0)]).locate(BREAST[1] + 50 * square_to_edge)
    assert (found.depth_mm, found.offset_mm) == pytest.approx((50, 0), abs=1e-6)


@pytest.mark.parametrize(
    ("view", "side", "axes", "offset_mm"),
    [
        ("CC", "L", ("A", "R"), 30),
        ("CC", "R", ("A", "L"), 30),
        ("CC", "L", ("A", "L"), -30),
        ("CC", None, ("A", "R"), None),
        ("CC", "L", None, None),
        ("CC", "L", ("P", "R"), None),
        ("ML", "L", ("A", "F"), 30),
        ("MLO", "L", None, None),
    ],
)
def test_outer_and_upper_are_never_guessed(view, side, axes, offset_mm):
    assert line(view, side, axes).locate((70, 50)).offset_mm == offset_mm


@given(st.builds(Orientation, st.booleans(), st.booleans(), st.booleans()))
def test_a_location_is_the_same_however_the_view_is_stored(upright):
    def stored(point):
        return tuple(np.divide(upright.to_stored(point[0] / 200, point[1] / 200), (0.1, 0.2)) * 200)

    axes = "P" if upright.flips_columns else "A", "L" if upright.flips_rows else "R"
    turned = nipple_line(
        stored(BREAST[1]),
        [*map(stored, BREAST)],
        None,
        upright=upright,
        spacing_mm=(0.1, 0.2),
        view="CC",
        side="L",
        axes=axes[::-1] if upright.swaps_axes else axes,
    )
    assert vars(turned.locate(stored((70, 50)))) == pytest.approx(vars(Location(50, 40, Depth.MIDDLE, 30)))


def at(depth_mm, offset_mm=0.0):
    return Location(np.hypot(depth_mm, offset_mm or 0), depth_mm, Depth.MIDDLE, offset_mm)


def plain(depth_mm, specks=20, long_axis_mm=12.0, speck_mm=0.4):
    return Sighting(at(depth_mm), long_axis_mm, specks, speck_mm, score=0.9, is_strong=True)


def faint(depth_mm):
    return Sighting(at(depth_mm), long_axis_mm=4.0, specks=4, speck_mm=0.3, score=0.03, is_strong=False)


@pytest.mark.parametrize(
    ("in_cc", "in_mlo", "pairs"),
    [
        pytest.param([plain(40)], [plain(54)], [(0, 0)], id="alike, at about one depth"),
        pytest.param([plain(20)], [plain(55)], [], id="alike, at other depths"),
        pytest.param([plain(40)], [], [], id="nothing to match"),
        pytest.param([plain(40)], [faint(40)], [], id="unlike, at one depth"),
        pytest.param([plain(40)], [faint(40), plain(52)], [(0, 1)], id="the like one, though it is farther"),
        pytest.param([plain(40)], [plain(37), plain(44)], [], id="two could match"),
        pytest.param([plain(40), plain(41)], [plain(40), plain(41)], [], id="two could be swapped"),
        pytest.param([plain(20), plain(80)], [plain(85), plain(18)], [(0, 1), (1, 0)], id="two by their depths"),
        pytest.param(
            [plain(40, 40, 25), plain(42, 8, 5)],
            [plain(40, 9, 5), plain(42, 35, 22)],
            [(0, 1), (1, 0)],
            id="two by their sizes",
        ),
    ],
)
def test_marks_are_paired_by_depth_and_likeness_unless_in_doubt(in_cc, in_mlo, pairs):
    assert pair(in_cc, in_mlo) == pairs
    assert sorted(pair(in_mlo, in_cc)) == sorted((column, row) for row, column in pairs)


def test_a_plain_pair_stands_among_faint_marks_up_to_the_limit():
    def among(count):
        return [plain(40), *(faint(10 * n) for n in range(count - 1))]

    assert (0, 0) in pair(among(MOST_MARKS), among(40)) and pair(among(MOST_MARKS + 1), among(40)) == []


@given(st.integers(0, 3), st.integers(0, 4), st.integers(0, 99))
def test_every_matching_is_weighed_once(rows, columns, seed):
    odds = np.random.default_rng(seed).exponential(3, (rows, columns))
    matchings = set(permutations([*range(columns), *[None] * rows], rows))
    products = [np.prod([odds[row, to] for row, to in enumerate(each) if to is not None]) for each in matchings]
    assert weigh_matchings(odds) == pytest.approx(sum(products))


@pytest.mark.parametrize(
    ("outward_mm", "upward_mm", "name"),
    [
        (30, 20, "upper outer quadrant"),
        (40, -15, "lower outer quadrant"),
        (-40, 15, "upper inner quadrant"),
        (-20, -20, "lower inner quadrant"),
        (3, 30, "upper half"),
        (30, 0, "outer half"),
        (0, 0, "central"),
    ],
)
def test_the_quadrant_allows_for_the_lean_of_the_oblique_view(outward_mm, upward_mm, name):
    in_cc, in_mlo = at(40, outward_mm), at(40, (outward_mm + upward_mm) / np.sqrt(2))
    assert region(in_cc, in_mlo, "MLO").name == region(in_cc, at(40, upward_mm), "ML").name == name


def test_a_height_that_the_errors_of_two_views_could_reverse_is_not_given():
    assert region(at(40, 30), at(40, (30 + 10) / np.sqrt(2)), "MLO").name == "outer half"
    assert region(at(40, 30), at(40, 10), "ML").name == "upper outer quadrant"
    assert region(at(40, 30), at(75, 10), "ML").name == "outer half", "the views disagree on the depth"


def test_no_quadrant_is_given_without_both_directions():
    assert region(at(40, None), at(40, 20), "MLO") is None


def table_of_points(folder, *rows):
    cv2.imwrite(str(folder / "a.png"), (np.maximum(round_breast(bump=True)[0], 0) * 9000).astype(np.uint16))
    lines = [f"{finding},{patient},a.png,{view},0.5,{x},180" for finding, patient, view, x in rows]
    (folder / "points.csv").write_text("\n".join(["finding,patient_id,file,view,spacing_mm,x,y", *lines]))
    return folder / "points.csv"


def cells(table):
    return [[cell.strip() for cell in row.split("|")[2:-1]] for row in table.splitlines()[2:]]


def test_nipples_are_scored_by_half_of_the_patients(tmp_path):
    tuning, held_out = cells(evaluate_nipples(table_of_points(tmp_path, (1, "a", "CC", 160), (2, "b", "CC", 144))))
    assert tuning[:3] == ["1", "1", "1"] and held_out[:3] == ["1", "0", "1"]


def test_pairing_is_scored_on_true_findings_and_on_random_points(tmp_path):
    rows = (1, "a", "CC", 100), (1, "a", "MLO", 104), (2, "a", "CC", 140), (2, "a", "MLO", 20)
    same, _, unrelated = cells(evaluate_pairing(table_of_points(tmp_path, *rows)))
    assert same == ["2", "50%", "0%", "50%"] and unrelated[1] == "0%" != unrelated[2]
    with pytest.raises(DatasetError, match="one CC row and one MLO row"):
        evaluate_pairing(table_of_points(tmp_path, *rows[:3]))


def test_a_known_cluster_is_counted_as_paired_rightly_wrongly_or_not_at_all():
    def trial(in_cc, in_mlo):
        return tuple(KnownMarks([plain(depth) for depth in marks], [*marks.values()]) for marks in (in_cc, in_mlo))

    trials = [trial({40: 0}, {42: 0}), trial({40: 0}, {42: UNKNOWN, 90: 0}), trial({40: 0}, {90: UNKNOWN})]
    assert tally(trials) == {(ALONE, "right"): 1, (AMONG_OTHERS, "wrong"): 1, (ONE_VIEW, "unpaired"): 1}


def test_the_fit_learns_what_tells_a_partner_from_a_stranger():
    trial = (
        KnownMarks([plain(40)], [0]),
        KnownMarks([plain(40, speck_mm=0.5), plain(40, long_axis_mm=30)], [0, UNKNOWN]),
    )
    weights = fit_weights([trial] * 20)
    assert weights["difference in length"] < -3 and weights["difference in speck size"] > -0.5


def test_pairing_is_scored_on_a_data_sets_outlined_clusters_and_on_drawn_ones(tmp_path):
    (tmp_path / "images").mkdir()
    images = [["image_id", "patient_id", "file", "side", "view", "spacing_mm", "labels"]]
    marks = [["image_id", "kind", "x0", "y0", "x1", "y1"]]
    for patient, specks in (("marked", 12), ("clear", 0)):
        for view in ("CC", "MLO"):
            drawn, name = phantom("L", view, singles=0, cluster=specks), patient + view
            cv2.imwrite(str(tmp_path / "images" / f"{name}.png"), drawn.pixels)
            images.append(
                [name, patient, f"{name}.png", "L", view, drawn.spacing_mm, "partial" if specks else "normal"]
            )
            if specks:
                marks.append([name, "cluster", *drawn.cluster.min(0)[::-1], *drawn.cluster.max(0)[::-1]])
    write_rows(tmp_path / "images.csv", images)
    write_rows(tmp_path / "marks.csv", marks)

    outlined, *drawn = cells(evaluate_pairing(tmp_path).partition("\n\n")[0])
    assert outlined[1:3] == ["1", "1 (100%)"]
    assert sum(int(row[1]) for row in drawn if "both views" in row[0]) >= 3
