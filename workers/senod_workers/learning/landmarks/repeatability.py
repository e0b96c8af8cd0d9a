"""How far the grade moves when one phantom is photographed again in another way."""

from collections.abc import Mapping, Sequence

import numpy as np

from senod_workers.learning.landmarks.report import TrialResult
from senod_workers.learning.markdown import markdown_table

Pair = tuple[TrialResult, TrialResult]
"""A picture, and the same patient under one changed condition."""


def repeatability_report(conditions: Mapping[str, Sequence[Pair]]) -> str:
    """Return a row for each condition. Only pairs whose first picture was graded count."""
    rows = []
    for title, pairs in conditions.items():
        tried = [(first.found, second.found) for first, second in pairs if first.found]
        graded = [(first, second) for first, second in tried if second]
        row = [title, str(len(tried)), str(len(tried) - len(graded)), "-", "-", "-"]
        if graded:
            moved = np.mean([abs(first.measures["pLBC"] - second.measures["pLBC"]) for first, second in graded])
            same = np.mean([first.grade is second.grade for first, second in graded])
            named = np.mean([second.grade.lower() in first.words for first, second in graded])
            row[3:] = f"{same:.1%}", f"{named:.1%}", f"{moved:.4f}"
        rows.append(row)
    header = ["Change", "Pairs", "Declined", "Same grade", "Within the first's words", "Mean change of pLBC"]
    return markdown_table(header, rows)
