"""Tables of how well the scores of images, breasts and exams rank, and how well they and certainties are calibrated."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np
from sklearn.metrics import roc_auc_score

from senod_workers.learning.calcifications.examples import POSITIVE, UNKNOWN, Example
from senod_workers.learning.calcifications.scored_images import ScoredImage
from senod_workers.learning.markdown import markdown_table
from senod_workers.mammography.calcifications.detector.specks import Specks
from senod_workers.mammography.calcifications.findings import exam_score

_SCORE_BANDS = ((0.0, 0.05), (0.05, 0.3), (0.3, 1.0))
_CERTAINTY_EDGES = (0.03, 0.1, 0.3, 0.6, 0.9, 1.0)


def ranking_table(images: Sequence[ScoredImage]) -> str:
    """Return how well the scores rank and are calibrated, or nothing if no image has a marked cluster.

    Those with a marked cluster are set against those that are wholly benign. A patient's images count as one exam.
    """
    by_breast: dict[tuple[str, str], list[ScoredImage]] = defaultdict(list)
    for one in images:
        if one.image.row.side:
            by_breast[one.image.row.patient_id, one.image.row.side].append(one)
    breasts = {key: (views, exam_score(view.score for view in views)) for key, views in by_breast.items()}
    exams = []
    for patient in sorted({patient for patient, _ in breasts}):
        own = [breasts[patient, side] for side in "LR" if (patient, side) in breasts]
        exams.append(([view for views, _ in own for view in views], exam_score(score for _, score in own)))
    units: dict[str, Sequence[tuple[list[ScoredImage], float | None]]] = {
        "Images": [([one], one.score) for one in images],
        "Breasts": [*breasts.values()],
        "Exams": exams,
    }
    rows = [[name, *cells] for name, scored in units.items() if (cells := _cells(scored))]
    bands = [f"Scored {low:.0%} to {high:.0%}" for low, high in _SCORE_BANDS]
    return (
        markdown_table(["Sorted", "With a cluster", "Benign", "Area under the ROC curve", *bands], rows) if rows else ""
    )


def reliability_table(rated: Iterable[tuple[Example, Specks]]) -> str:
    """Set stated certainties beside the share of such specks that were marked, where the labels are whole."""
    pairs = [np.empty((0, 2))]
    for example, specks in rated:
        if example.image.row.is_fully_marked:
            labels = example.labels[specks.indices]
            pairs.append(np.stack([specks.certainties, labels == POSITIVE], axis=1)[labels != UNKNOWN])
    certainty, is_marked = np.concatenate(pairs).T
    rows = []
    for low, high in pairwise(_CERTAINTY_EDGES):
        if (inside := (certainty > low) & (certainty <= high)).any():
            shares = (f"{values[inside].mean():.0%}" for values in (certainty, is_marked))
            rows.append([f"{low:.0%} to {high:.0%}", str(inside.sum()), *shares])
    return markdown_table(["Certainty", "Specks", "Mean certainty", "Labelled as calcifications"], rows)


def _cells(scored: Sequence[tuple[list[ScoredImage], float | None]]) -> list[str]:
    """Return one row's cells, from each image, breast or exam as its views and its score."""
    known = []
    for views, score in scored:
        has_cluster = any(len(view.image.clusters) for view in views)
        if has_cluster or all(view.image.is_benign for view in views):
            known.append((score, has_cluster))
    scores, truth = np.array(known, dtype=float).reshape(-1, 2).T
    if len(np.unique(truth)) < 2:
        return []
    cells = [f"{truth.sum():.0f}", f"{(1 - truth).sum():.0f}", f"{roc_auc_score(truth, scores):.3f}"]
    for low, high in _SCORE_BANDS:
        inside = (scores > low) & (scores <= high)
        cells.append(f"{truth[inside].sum():.0f} of {inside.sum()}; {scores[inside].sum():.1f} expected")
    return cells
