"""Find single calcifications: the peaks of surprise are candidates, and `rating.py` judges each."""

from senod_workers.mammography.calcifications.detector.specks.candidates import Candidates, describe_candidates
from senod_workers.mammography.calcifications.detector.specks.network import matrices
from senod_workers.mammography.calcifications.detector.specks.patches import to_input, turned
from senod_workers.mammography.calcifications.detector.specks.rating import (
    Specks,
    neighbour_evidence,
    rate,
    separate,
    weigh,
    with_neighbours,
)
from senod_workers.mammography.calcifications.detector.specks.surprise import CONTEXT_RATIO, MIN_SPREAD, SCALES_MM

__all__ = [
    "CONTEXT_RATIO",
    "MIN_SPREAD",
    "SCALES_MM",
    "Candidates",
    "Specks",
    "describe_candidates",
    "kinds",
    "matrices",
    "neighbour_evidence",
    "rate",
    "separate",
    "to_input",
    "turned",
    "weigh",
    "with_neighbours",
]
