"""Scores for sorting breasts and exams. They estimate the chance of a cluster that needs attention, not of cancer."""

import math
from collections.abc import Iterable

from senod_workers.mammography.calcifications.findings import Findings


def breast_score(views: Iterable[Findings]) -> float | None:
    """Return the score of one breast from its searched views, or nothing if none of them has a score."""
    return mean_of_views(view.score for view in views)


def mean_of_views(view_scores: Iterable[float | None]) -> float | None:
    """Return the mean of the scores there are. A true cluster shows in each view, and a chance overlap in one."""
    scores = [score for score in view_scores if score is not None]
    return sum(scores) / len(scores) if scores else None


def exam_score(breast_scores: Iterable[float | None]) -> float | None:
    """Return the chance that either breast holds such a cluster, or nothing if neither has a score."""
    scores = [score for score in breast_scores if score is not None]
    return 1 - math.prod(1 - score for score in scores) if scores else None
