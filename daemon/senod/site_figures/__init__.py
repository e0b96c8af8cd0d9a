"""How a site measures the detector on its own exams. Nothing here reads the ledger: `ledger.reading` calls these rules.

    judgement --> readings --> exam_counts --> figures --> wording

A `judgement` is what one reader says of one image, and `readings` says whose counts. `exam_counts` turns an exam into
counts that can be summed, `figures` turns the sums into rates with their `intervals`, and `wording` puts those into
words. `drift` watches each device, and `dataset` exports the judged images for training.
"""

from senod.site_figures.drift import Drift
from senod.site_figures.figures import Figures
from senod.site_figures.judgement import MOST_LABELS, Judgement, Label, MarkOutcome
from senod.site_figures.readings import ExamReadings, SearchedImage

__all__ = [
    "MOST_LABELS",
    "Drift",
    "ExamReadings",
    "Figures",
    "Judgement",
    "Label",
    "MarkOutcome",
    "SearchedImage",
    "dataset",
    "drift",
    "exam_counts",
    "figures",
    "wording",
]
