"""Measure the pairing between views, on a data set's outlined clusters and drawn ones, or on a table of places."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from senod_workers.arrays import Mask, PixelPoint, Points
from senod_workers.learning import DatasetError
from senod_workers.learning.anatomy.outlines import POINT_COLUMNS, AnatomyImage
from senod_workers.learning.anatomy.pair_scoring import ALONE, AMONG_OTHERS, ONE_VIEW, OUTCOMES, fit_weights, tally
from senod_workers.learning.anatomy.pair_trials import PairTrial, breasts_of, drawn_trials, outlined_trial
from senod_workers.learning.datasets import read_datasets
from senod_workers.learning.markdown import markdown_table
from senod_workers.learning.tables import TableRow, read_table
from senod_workers.mammography.filters import outline
from senod_workers.mammography.location import Location, nipple_line
from senod_workers.mammography.pairing import WEIGHTS, Sighting, pair

DECOYS = 200
"""The number of random points of each MLO view that are offered as unrelated marks."""


def evaluate_pairing(*sources: Path) -> str:
    """Return a Markdown report on the folders of a data set, or on one table of places."""
    if len(sources) == 1 and not sources[0].is_dir():
        return _evaluate_places(sources[0])
    breasts = breasts_of(read_datasets(sources))
    outlined = [each for each in breasts if len(each[0].clusters) == len(each[1].clusters) > 0]
    with_clusters = {view.row.patient_id for each in breasts for view in each if len(view.clusters)}
    benign = [each for each in breasts if each[0].is_benign and each[1].is_benign]
    benign = [each for each in benign if each[0].row.patient_id not in with_clusters]
    if not (outlined or benign):
        raise DatasetError(f"{sources[0]}: needs a CC and an MLO view of a breast that is benign or has outlines")
    tuning_patients, rng = sorted({cc.row.patient_id for cc, _ in benign})[::2], np.random.default_rng(0)
    tuning, held_out = list[PairTrial](), list[PairTrial]()
    for breast in benign:
        half = tuning if breast[0].row.patient_id in tuning_patients else held_out
        half.extend(drawn_trials(breast, rng))
    sets = {"Outlined": [*map(outlined_trial, outlined)], "Drawn, held out": held_out, "Drawn, tuning": tuning}
    weights = [[name, f"{WEIGHTS[name]:.2f}", f"{value:.2f}"] for name, value in fit_weights(tuning).items()]
    return "\n\n".join(
        [_pairing_table(sets), markdown_table(["Weight of", "In use", "Fitted to the tuning half"], weights)]
    )


def _pairing_table(sets: dict[str, list[PairTrial]]) -> str:
    rows = []
    for name, trials in sets.items():
        counted = tally(trials)
        for marked in (ALONE, AMONG_OTHERS, ONE_VIEW):
            counts = [counted[marked, outcome] for outcome in OUTCOMES]
            if total := sum(counts):
                rows.append([name, marked, str(total), *(f"{count} ({count / total:.0%})" for count in counts)])
    return markdown_table(["Clusters", "Marked", "Count", "Paired rightly", "Paired wrongly", "Unpaired"], rows)


def _evaluate_places(table: Path) -> str:
    """Return a Markdown table of how often a CC mark is paired rightly, wrongly or not at all.

    `table` has the columns of a table of nipples, and `finding`, which names the two rows of each finding.
    """
    findings = defaultdict(list)
    for row in read_table(table, ("finding", *POINT_COLUMNS), numeric=["spacing_mm", "x", "y"]):
        findings[row.identifier("finding")].append(row)
    if not findings:
        raise DatasetError(f"{table}: has no rows")
    trials = [_shares_paired(rows) for rows in findings.values()]
    marked = ["The same finding", "The same finding and a random point", "Only a random point"]
    rows = [
        [name, str(len(trials)), *(f"{share:.0%}" for share in (*shares, 1 - shares.sum()))]
        for name, shares in zip(marked, np.mean(trials, axis=0), strict=True)
    ]
    return markdown_table(["Marked in the MLO view", "Findings", "Paired rightly", "Paired wrongly", "Unpaired"], rows)


def _shares_paired(rows: list[TableRow]) -> Points:
    """Return the shares of right and of wrong pairs, for each of the three cases of the table."""
    rows = sorted(rows, key=lambda row: row.choice("view", ["CC", "MLO"]))
    if [row.cells["view"].upper() for row in rows] != ["CC", "MLO"]:
        raise rows[0].error("a finding needs one CC row and one MLO row")
    in_cc, in_mlo = ([*map(_plain_mark, _locations(row))] for row in rows)
    if not in_cc or not in_mlo:
        return np.zeros((3, 2))
    mark, true, decoys = in_cc[:1], in_mlo[0], in_mlo[1:]
    among_two = [pair(mark, [true, decoy]) for decoy in decoys]
    return np.array(
        [
            [len(pair(mark, [true])), 0],
            [among_two.count([(0, 0)]) / DECOYS, among_two.count([(0, 1)]) / DECOYS],
            [0, np.mean([len(pair(mark, [decoy])) for decoy in decoys])],
        ]
    )


def _plain_mark(location: Location) -> Sighting:
    """Return a mark of ordinary size and score at this location.

    A table gives only places, so all of its marks look alike: the hardest case for telling them apart.
    """
    return Sighting(location, long_axis_mm=8.0, specks=10, speck_mm=0.4, score=0.5, is_strong=True)


def _locations(row: TableRow) -> list[Location]:
    """Return the location of the row's point, then those of the decoys. Without a nipple there are none."""
    view = AnatomyImage.from_row(row, [row.path.parent])
    prepared = view.prepare()
    if prepared.nipple is None:
        return []

    def stored(points: Points) -> list[PixelPoint]:
        return [(row, column) for row, column in prepared.frame.to_stored(points).tolist()]

    def traced(mask: Mask) -> list[PixelPoint]:
        return stored(outline(mask, tolerance_px=0.4 / prepared.spacing_mm))

    line = nipple_line(
        stored(np.array([prepared.nipple]))[0],
        traced(prepared.breast),
        None if prepared.muscle is None else traced(prepared.muscle),
        upright=prepared.frame.orientation,
        spacing_mm=(view.spacing_mm, view.spacing_mm),
        view=view.view,
    )
    inside = prepared.breast if prepared.muscle is None else prepared.breast & ~prepared.muscle
    decoys = stored(np.random.default_rng(0).choice(np.argwhere(inside), DECOYS))
    return [line.locate(point) for point in [(row.number("y") - 0.5, row.number("x") - 0.5), *decoys]]
