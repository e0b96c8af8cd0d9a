"""Tables of the real clusters that get a mark: by collection, one by one, and against another model."""

from collections.abc import Callable, Sequence

import numpy as np

from senod_workers.arrays import Mask, Values
from senod_workers.contract import OperatingPoint
from senod_workers.learning.calcifications.scored_images import ScoredImage
from senod_workers.learning.datasets import MarkedImage, box_centres
from senod_workers.learning.markdown import as_markdown, markdown_table

DEFAULT, STRONG = OperatingPoint.BALANCED, OperatingPoint.SPECIFIC


def share_cell(flags: Sequence[bool] | Values) -> str:
    """Return how many of the flags are set, as a count and a percentage, or nothing if there are none."""
    return f"{int(np.sum(flags))} of {len(flags)}, {np.mean(flags):.0%}" if len(flags) else ""


def summary_table(scored: Sequence[ScoredImage]) -> str:
    """Return the main figures at the default operating point, for each collection of images and for all."""
    groups: dict[str, list[ScoredImage]] = {}
    for one in scored:
        groups.setdefault(one.image.collection, []).append(one)
    if len(groups) > 1:
        groups["All"] = list(scored)
    columns = [_summary(group) for group in groups.values()]
    rows = [[measure, *(column[measure] for column in columns)] for measure in columns[0]]
    return markdown_table([f"At `{DEFAULT}`", *map(as_markdown, groups)], [row for row in rows if any(row[1:])])


def missed_clusters(scored: Sequence[ScoredImage]) -> str:
    """Return a row for each real cluster that gets no mark, or nothing if all get one."""
    rows = [
        [*_cluster_cells(one.image, index), _score_cell(one, index)]
        for one in scored
        for index in np.flatnonzero(~_found(one)).tolist()
    ]
    return markdown_table(["Missed in", "At x, y", "Score; limit"], rows) if rows else ""


def model_comparison(own: Sequence[ScoredImage], other: Sequence[ScoredImage], names: tuple[str, str]) -> str:
    """Set two models' marks on the same images side by side, and list each real cluster that only one marks."""
    columns = _summary(own), _summary(other)
    rows = [[measure, *(column[measure] for column in columns)] for measure in columns[0] if columns[0][measure]]
    differing, lost = [], 0
    for mine, theirs in zip(own, other, strict=True):
        lost += int((_found(theirs) & ~_found(mine)).sum())
        for index in np.flatnonzero(_found(mine) != _found(theirs)).tolist():
            marked_by = names[0] if _found(mine)[index] else names[1]
            scores = _score_cell(mine, index), _score_cell(theirs, index)
            differing.append([*_cluster_cells(mine.image, index), marked_by, *scores])
    verdict = f"**Against {names[1]}, {names[0]} loses {lost} real clusters and gains {len(differing) - lost}.**"
    header = ["Cluster in", "At x, y", "Marked only by", *(f"Score; limit of {name}" for name in names)]
    listed = [markdown_table(header, differing)] if differing else []
    return "\n\n".join([verdict, markdown_table([f"At `{DEFAULT}`", *names], rows), *listed])


def _summary(scored: Sequence[ScoredImage]) -> dict[str, str]:
    breasts: dict[tuple[str, str], bool] = {}
    for one in scored:
        if len(one.image.clusters):
            breast = one.image.row.patient_id, one.image.row.side or one.image.row.image_id
            breasts[breast] = breasts.get(breast, False) or bool(_found(one).any())
    malignant = [flag for one in scored for flag in one.has_mark(one.image.malignant)]

    def marks(is_counted: Callable[[MarkedImage], bool], point: OperatingPoint = DEFAULT) -> str:
        counts = [(one.scores >= one.least_scores[point]).sum() for one in scored if is_counted(one.image)]
        return f"{np.mean(counts):.2f}" if counts else ""

    return {
        "Real clusters marked": share_cell([flag for one in scored for flag in _found(one)]),
        "The malignant ones": share_cell(malignant),
        "Real clusters with a strong mark": share_cell([flag for one in scored for flag in _found(one, STRONG)]),
        "Breasts marked in at least one view": share_cell([*breasts.values()]),
        "Marks a `normal` image": marks(lambda image: image.row.labels == "normal"),
        "Marks a BI-RADS 1 or 2 image": marks(lambda image: image.is_benign),
        "Strong marks on those": marks(lambda image: image.is_benign, STRONG),
    }


def _found(one: ScoredImage, point: OperatingPoint = DEFAULT) -> Mask:
    return one.has_mark(one.image.clusters, point)


def _cluster_cells(image: MarkedImage, index: int) -> list[str]:
    """Name a cluster by its image, in words that name no patient, and by its middle in pixels."""
    row, column = box_centres(image.clusters)[index] / image.row.spacing_mm
    return [image.source.replace("|", "\\|"), f"{column:.0f}, {row:.0f}"]


def _score_cell(one: ScoredImage, index: int) -> str:
    return f"{one.best_scores(one.image.clusters)[index]:.3f}; {one.least_scores[DEFAULT]:.3f}"
