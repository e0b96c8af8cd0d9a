"""Markdown tables of the sweeps' operating points: on all images, and by pixel spacing."""

from collections.abc import Iterable, Sequence

import numpy as np

from senod_workers.learning.calcifications.evaluation.counts import Ratio, Sweep, ratio, tally
from senod_workers.learning.datasets import MarkedImage
from senod_workers.learning.markdown import markdown_table
from senod_workers.learning.stats import bootstrap_interval

MAX_SPACING_GROUPS = 4

_OURS = {
    Ratio.SPECKS_FOUND: "Calcifications found",
    Ratio.SPECK_MARKS: "Marks a normal image",
    Ratio.CLUSTERS_FOUND: "Clusters found",
    Ratio.BENIGN_MARKS: "Attention marks a benign image",
    Ratio.CLUSTER_MARKS: "Cluster marks a normal image",
    Ratio.CLEAN_NORMALS: "Normal images with no cluster mark",
}
_PAPERS = {Ratio.PAPER_FOUND: "Paper's protocol: sensitivity", Ratio.PAPER_FALSE: "False positives an image"}


def sweep_table(images: Sequence[MarkedImage], sweeps: Sequence[Sweep], *, seed: int) -> str:
    """Return a row for each named point, with 95% intervals. A measure that nothing counts toward is blank."""
    has_published = any(sweep.published for sweep in sweeps)
    rows = []
    for sweep in sweeps:
        for point, setting in sweep.points.items():
            row = [_label(sweep, point), *_cells(images, sweep, setting, _OURS | _PAPERS, seed)]
            if has_published:
                paper = sweep.published.get(point)
                row.append(f"{paper.sensitivity:.1%} at {paper.false_positives:g}" if paper else "")
            rows.append(row)
    return markdown_table(["Method", *(_OURS | _PAPERS).values(), *["Published"] * has_published], rows)


def spacing_table(images: Sequence[MarkedImage], sweep: Sweep, *, seed: int) -> str:
    """Return the sweep's named points for each pixel spacing, or for a few ranges if there are many."""
    rows = [
        [_label(sweep, point), name, str(len(group)), *_cells(group, sweep, setting, _OURS, seed)]
        for point, setting in sweep.points.items()
        for name, group in spacing_groups(images).items()
    ]
    return markdown_table(["Method", "Spacing", "Images", *_OURS.values()], rows)


def spacing_groups(images: Sequence[MarkedImage]) -> dict[str, list[MarkedImage]]:
    """Group to the nearest micrometre. Too many groups are joined, parting only at the widest gaps."""
    microns = [round(1000 * image.row.spacing_mm) for image in images]
    distinct = np.unique(microns)
    cuts = np.sort(np.argsort(-np.diff(np.log(distinct)), kind="stable")[: MAX_SPACING_GROUPS - 1]) + 1
    groups = {}
    for part in np.split(distinct, cuts) if images else []:
        name = f"{part[0]} µm" if len(part) == 1 else f"{part[0]} to {part[-1]} µm"
        groups[name] = [image for image, own in zip(images, microns, strict=True) if own in part]
    return groups


def _label(sweep: Sweep, point: str) -> str:
    return sweep.name if len(sweep.points) == 1 else f"{sweep.name}, {point}"


def _cells(
    images: Sequence[MarkedImage], sweep: Sweep, setting: int, measures: Iterable[Ratio], seed: int
) -> list[str]:
    counts, patients = tally(images, sweep, setting), [image.row.patient_id for image in images]
    cells = []
    for measure in measures:
        value = ratio(counts[measure])
        cell = "" if value is None else _number(value, measure)
        if bounds := bootstrap_interval(counts[measure], patients, is_share=measure.is_share, seed=seed):
            cell += f" ({_number(bounds[0], measure).rstrip('%')} to {_number(bounds[1], measure).rstrip('%')})"
        if cell and measure is Ratio.CLUSTERS_FOUND:
            cell = "{} of {}, ".format(*counts[measure].sum(axis=0)) + cell
        cells.append(cell)
    return cells


def _number(value: float, measure: Ratio) -> str:
    if measure.is_share:
        return f"{value:.1%}"
    return f"{value:.{2 if value < 10 else 1 if value < 100 else 0}f}"
