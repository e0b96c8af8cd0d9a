"""The report of an evaluation: plots and curves as files, tables as Markdown."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from rich.progress import Progress

from senod_workers.arrays import Image
from senod_workers.learning.calcifications.evaluation import froc
from senod_workers.learning.calcifications.evaluation.calibration import ranking_table, reliability_table
from senod_workers.learning.calcifications.evaluation.cluster_tables import summary_table
from senod_workers.learning.calcifications.evaluation.counts import Sweep
from senod_workers.learning.calcifications.evaluation.stress import inserted_table, processing_table, run_trials
from senod_workers.learning.calcifications.evaluation.sweep_tables import spacing_groups, spacing_table, sweep_table
from senod_workers.learning.calcifications.evaluation.sweeps import own_sweep
from senod_workers.learning.calcifications.examples import Example
from senod_workers.learning.calcifications.scored_images import ScoredImage, score_image, search_example
from senod_workers.learning.datasets import MarkedImage
from senod_workers.mammography.calcifications.detector import JudgedPlaces
from senod_workers.mammography.calcifications.model import Model

CURVES_FILE = "froc.csv"


@dataclass(frozen=True)
class Evaluation:
    """Measures models on examples. Each example has its own model, as in a cross-validation, and is searched once."""

    pairs: Sequence[tuple[Example, Model]]
    progress: Progress

    @cached_property
    def searched(self) -> list[tuple[Example, Model, JudgedPlaces]]:
        """Each pair, with what the model finds in the example."""
        return [
            (one, model, search_example(one, model))
            for one, model in self.progress.track(self.pairs, description="Marks   ")
        ]

    @cached_property
    def scored(self) -> list[ScoredImage]:
        """The candidate clusters of each example."""
        return [score_image(example, found, model.score_in_use) for example, model, found in self.searched]

    def figures(self, cutouts: Mapping[str, Sequence[Image]], others: Sequence[Sweep], out: Path, *, seed: int) -> str:
        """Write the plots to `out`, and return every table. `others` are the methods to set beside senod."""
        images, own = [example.image for example, _ in self.pairs], own_sweep(self.searched)
        trials = run_trials(self.pairs, cutouts, seed=seed, progress=self.progress)
        parts = [
            summary_table(self.scored),
            report_sweeps(images, [own, *others], out, seed=seed, by_spacing=own),
            inserted_table(trials),
            processing_table(trials),
            ranking_table(self.scored),
            reliability_table((example, found.specks) for example, _, found in self.searched),
        ]
        return "\n\n".join(filter(None, parts))


def report_sweeps(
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
    parts = [_describe(images), sweep_table(images, sweeps, seed=seed), *(sweep.note for sweep in sweeps if sweep.note)]
    if by_spacing and len(spacing_groups(images)) > 1:
        parts.append(spacing_table(images, by_spacing, seed=seed))
    return "\n\n".join(parts)


def _describe(images: Sequence[MarkedImage]) -> str:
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
