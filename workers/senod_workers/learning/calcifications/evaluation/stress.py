"""Measure attention marks on inserted clusters, and under other machines' processing."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from rich.progress import Progress

from senod_workers.arrays import Image, Mask
from senod_workers.contract import OperatingPoint
from senod_workers.learning.calcifications.altered_copies import insert_clusters, start_altering
from senod_workers.learning.calcifications.evaluation.cluster_tables import share_cell
from senod_workers.learning.calcifications.examples import Example
from senod_workers.learning.calcifications.folds import THREADS
from senod_workers.learning.calcifications.scored_images import ScoredImage, score_image, search_example
from senod_workers.learning.calcifications.simulation import FOR_MEASURING, Pattern, boxes_of
from senod_workers.learning.markdown import markdown_table
from senod_workers.mammography.calcifications.model import Model

MAX_WITH_INSERTED, MAX_PROCESSED, MAX_MARKED = 240, 16, 40
"""How many benign images get clusters inserted, how many of those are processed, and how many with real clusters."""
AS_IT_IS = "None"
"""The name of no processing at all."""


@dataclass(frozen=True)
class ProcessingTrial:
    """The searches of one image under each processing."""

    searches: Mapping[str, ScoredImage]

    def real_found(self, processing: str) -> Mask:
        """Flag each real cluster that has an attention mark, at the default point."""
        scored = self.searches[processing]
        return scored.has_mark(scored.image.clusters)

    def inserted_found(self, processing: str, point: OperatingPoint = OperatingPoint.BALANCED) -> Mask:
        """Flag each inserted cluster that has an attention mark."""
        scored = self.searches[processing]
        return scored.has_mark(boxes_of(scored.inserted), point)

    def stray_marks(self, processing: str) -> int:
        """Count the attention marks on no inserted cluster, at the default point."""
        scored = self.searches[processing]
        return int((scored.stray_scores() >= scored.least_scores[OperatingPoint.BALANCED]).sum())


def run_trials(
    judged: Sequence[tuple[Example, Model]], cutouts: Mapping[str, Sequence[Image]], *, seed: int, progress: Progress
) -> list[ProcessingTrial]:
    """Search benign images with clusters inserted, and process some of them and the images with marked clusters.

    `cutouts` holds, for each patient, real specks that her model has not seen.
    """
    shuffled = [judged[index] for index in np.random.default_rng(seed).permutation(len(judged))]
    marked = [pair for pair in shuffled if len(pair[0].image.clusters)][:MAX_MARKED]
    chosen = marked + [pair for pair in shuffled if pair[0].image.is_benign][:MAX_WITH_INSERTED]

    def run(index: int) -> ProcessingTrial:
        (example, model), searches = chosen[index], {}
        altered = start_altering(example, cutouts[example.patient], np.random.default_rng([seed, 2, index]))
        if example.image.is_benign:
            insert_clusters(altered)
        names = [AS_IT_IS, *FOR_MEASURING] if index < len(marked) + MAX_PROCESSED else [AS_IT_IS]
        score, inserted = model.score_in_use, tuple(altered.inserter.clusters)
        refused = ScoredImage(example.image, inserted, np.empty((0, 2)), np.empty(0), 0.0, score.least_scores)
        for name in names:
            copy = altered.example([] if name == AS_IT_IS else [FOR_MEASURING[name]])
            searches[name] = score_image(copy, search_example(copy, model), score) if copy else refused
        return ProcessingTrial(searches)

    with ThreadPoolExecutor(THREADS) as pool:
        return list(progress.track(pool.map(run, range(len(chosen))), len(chosen), description="Trials  "))


def inserted_table(trials: Sequence[ProcessingTrial]) -> str:
    """Return how many inserted clusters of each pattern and contrast get an attention mark, at each point."""
    clusters = [cluster for trial in trials for cluster in trial.searches[AS_IT_IS].inserted]
    found = [
        np.array([flag for trial in trials for flag in trial.inserted_found(AS_IT_IS, point)], bool)
        for point in OperatingPoint
    ]
    sets = {str(pattern): [cluster.pattern is pattern for cluster in clusters] for pattern in Pattern}
    sets["All"] = [True] * len(clusters)
    sets["All but the faint"] = [not cluster.is_faint for cluster in clusters]
    rows = [[name, *(share_cell(flags[is_in]) for flags in found)] for name, is_in in sets.items() if any(is_in)]
    return markdown_table(["Inserted clusters (simulated)", *OperatingPoint], rows)


def processing_table(trials: Sequence[ProcessingTrial]) -> str:
    """Return, for each processing, how many real and inserted clusters get a mark, and the false marks."""
    processed = [trial for trial in trials if len(trial.searches) > 1]
    benign = [trial for trial in processed if trial.searches[AS_IT_IS].image.is_benign]
    rows = []
    for name in (AS_IT_IS, *FOR_MEASURING):
        real = [flag for trial in processed for flag in trial.real_found(name)]
        inserted = [flag for trial in processed for flag in trial.inserted_found(name)]
        false_marks = sum(trial.stray_marks(name) for trial in benign)
        rows.append([name, share_cell(real), share_cell(inserted), str(false_marks)])
    header = ["Processing (simulated)", "Real clusters marked", "Inserted clusters marked"]
    return markdown_table([*header, f"False marks on {len(benign)} benign images"], rows)
