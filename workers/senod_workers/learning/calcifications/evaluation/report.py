"""The report of an evaluation: plots and curves as files, tables as Markdown."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from senod_workers.learning.calcifications.evaluation import froc
from senod_workers.learning.calcifications.evaluation.score_tables import score_table, spacing_groups, spacing_table
from senod_workers.learning.calcifications.evaluation.scoring import Sweep
from senod_workers.learning.datasets import MarkedImage

CURVES_FILE = "froc.csv"


def write_report(
    images: Sequence[MarkedImage], sweeps: Sequence[Sweep], out: Path, *, seed: int, by_spacing: Sweep | None = None
) -> str:
    """Write the FROC plots and `froc.csv` to `out`, and return the tables.

    A plot with nothing to show is not written. `by_spacing` gets a table of its own if the spacings differ.
    """
    out.mkdir(parents=True, exist_ok=True)
    curves = [froc.trace(images, sweep) for sweep in sweeps]
    froc.write_curves(curves, out / CURVES_FILE)
    for plot in froc.PLOTS:
        if figure := froc.draw(curves, plot):
            froc.save(figure, out / plot.file_name)
        else:
            (out / plot.file_name).unlink(missing_ok=True)  # an earlier run's plot would pass for this one's
    parts = [describe(images), score_table(images, sweeps, seed=seed), *(sweep.note for sweep in sweeps if sweep.note)]
    if by_spacing and len(spacing_groups(images)) > 1:
        parts.append(spacing_table(images, by_spacing, seed=seed))
    return "\n\n".join(parts)


def describe(images: Sequence[MarkedImage]) -> str:
    """Say what the figures of a table on `images` rest on."""
    labels = Counter(image.row.labels for image in images)
    specks = sum(len(image.calcifications) for image in images if image.row.labels == "complete")
    return (
        f"Patients: {len({image.row.patient_id for image in images})}."
        f" Images: {labels['complete']} complete, {labels['normal']} normal, {labels['partial']} partial,"
        f" {labels['unmarked']} unmarked. Benign (normal, or BI-RADS 1 or 2): {sum(i.is_benign for i in images)}."
        f" Calcifications in complete images: {specks}. Clusters: {sum(len(image.clusters) for image in images)}."
        " Brackets hold 95% intervals, bootstrapped by patient."
    )
