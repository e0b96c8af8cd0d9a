"""How far the grade moves when one phantom is photographed again in another way."""

from collections.abc import Mapping, Sequence

import numpy as np

from senod_workers.learning.landmarks.errors import LandmarkResult
from senod_workers.learning.landmarks.report import TrialResult
from senod_workers.learning.markdown import markdown_table
from senod_workers.learning.stats import bootstrap_interval

Pair = tuple[TrialResult, TrialResult]
"""A picture, and the same patient under one changed condition."""


def repeatability_report(conditions: Mapping[str, Sequence[Pair]]) -> str:
    """Return a row for each condition. Only pairs whose first picture was graded count."""
    rows = []
    for title, pairs in conditions.items():
        tried = [(first.found, second.found) for first, second in pairs if first.found]
        graded = [(first, second) for first, second in tried if second]
        row = [title, str(len(tried)), str(len(tried) - len(graded)), "-", "-", "-", "-"]
        if graded:
            moved = np.mean([abs(first.measures["pLBC"] - second.measures["pLBC"]) for first, second in graded])
            same = np.mean([first.grade is second.grade for first, second in graded])
            named = np.mean([second.grade.lower() in first.words for first, second in graded])
            sure = sum(_disagree_outright(first, second) for first, second in graded)
            row[3:] = f"{same:.1%}", f"{named:.1%}", str(sure), f"{moved:.4f}"
        rows.append(row)
    header = ["Change", "Pairs", "Declined", "Same grade", "Within the first's words", "Changed outright"]
    return markdown_table([*header, "Mean change of pLBC"], rows)


def skin_report(styles: Mapping[str, Sequence[Pair]], *, seed: int) -> str:
    """Return a row for each style: how often a phantom is declined in its own skin tone, and in very dark skin."""
    rows = []
    for title, pairs in styles.items():
        declined = np.array([[not each.found for each in pair] for pair in pairs], float)
        gaps = np.column_stack([100 * (declined[:, 1] - declined[:, 0]), np.ones(len(pairs))])
        bounds = bootstrap_interval(gaps, [first.patient for first, _ in pairs], is_share=False, seed=seed)
        # With no gap at all, the bounds are those of a count, which mean nothing for a difference.
        brackets = f" [{bounds[0]:+.1f}, {bounds[1]:+.1f}]" if bounds and gaps[:, 0].sum() else ""
        shares = [f"{share:.1%}" for share in declined.mean(axis=0)]
        rows.append([title, str(len(pairs)), *shares, f"{gaps[:, 0].mean():+.1f}{brackets}"])
    return markdown_table(["Style", "Pairs", "Declined in a lighter tone", "In very dark", "Gap, in points"], rows)


def _disagree_outright(first: LandmarkResult, second: LandmarkResult) -> bool:
    """Tell whether the grades differ, and neither result is worded as on the boundary between them."""
    return second.grade.lower() not in first.words and first.grade.lower() not in second.words
