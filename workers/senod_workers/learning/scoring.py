"""Count what a model finds and what it marks in vain, on patients that it has not seen."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from senod_workers.arrays import Values
from senod_workers.learning.dataset import ImageRow, distances_to_boxes
from senod_workers.learning.examples import Example
from senod_workers.mammography.detect import choose_marks
from senod_workers.mammography.findings import Calcification, Cluster
from senod_workers.mammography.model import Model

SPECK_TOLERANCE_MM = 0.5
CLUSTER_TOLERANCE_MM = 2.0


@dataclass(frozen=True)
class Score:
    row: ImageRow
    specks: int
    specks_found: int
    speck_marks: int
    clusters: int
    clusters_found: int
    cluster_marks: int


def is_reserved(patient_id: str) -> bool:
    """Half of all patients. Features and constants are chosen without looking at their results."""
    return hashlib.sha256(patient_id.encode()).digest()[0] % 2 == 1


def score(example: Example, model: Model) -> Score:
    """A cluster's members count as marks. One mark finds at most one calcification."""
    image, candidates = example.image, example.candidates
    clusters, singles = choose_marks(candidates, model.certainty(candidates.features), model.operating_point)
    specks = [*singles, *(member for cluster in clusters for member in cluster.members)]

    def reaches(marks: Sequence[Calcification | Cluster], boxes: Values, tolerance_mm: float) -> Values:
        points_mm = (np.reshape([mark.centre for mark in marks], (-1, 2)) + 0.5) * image.row.spacing_mm
        return distances_to_boxes(points_mm, boxes) <= tolerance_mm

    near = reaches(specks, image.calcifications, SPECK_TOLERANCE_MM)
    return Score(
        row=image.row,
        specks=len(image.calcifications),
        specks_found=int(near[linear_sum_assignment(near, maximize=True)].sum()),
        speck_marks=len(specks),
        clusters=len(image.clusters),
        clusters_found=int(reaches(clusters, image.clusters, CLUSTER_TOLERANCE_MM).any(axis=0).sum()),
        cluster_marks=len(clusters),
    )


def score_table(groups: dict[str, list[Score]]) -> str:
    """Return a Markdown table with a row for each group of images."""
    lines = [
        "| Images | Patients | Calcifications found | Marks a normal image | Clusters found"
        " | Cluster marks a normal image | Normal images with no cluster mark |",
        "|---|---|---|---|---|---|---|",
    ]
    for name, scores in groups.items():
        complete = [s for s in scores if s.row.labels == "complete"]
        normal = [s for s in scores if s.row.labels == "normal"]
        cells = [
            name,
            str(len({s.row.patient_id for s in scores})),
            _share(sum(s.specks_found for s in complete), sum(s.specks for s in complete)),
            f"{np.mean([s.speck_marks for s in normal]):.2f}" if normal else "-",
            _share(sum(s.clusters_found for s in scores), sum(s.clusters for s in scores)),
            f"{np.mean([s.cluster_marks for s in normal]):.2f}" if normal else "-",
            _share(sum(s.cluster_marks == 0 for s in normal), len(normal)),
        ]
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)


def _share(count: int, total: int) -> str:
    return f"{count} of {total} ({count / total:.0%})" if total else "-"
