"""The paper's evaluation: one-to-one matching on saturated distances."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from senod_workers.arrays import Mask, Points
from senod_workers.learning.datasets import MarkedImage, box_centres, distances_to_boxes

SATURATION_MM = 1.0
"""Distances stop growing here, and a pair this far apart is a miss."""


@dataclass(frozen=True)
class Matching:
    """Which detections are true and which false. An unmatched one inside a marked cluster is neither."""

    true: Mask
    false: Mask


def match(detections_mm: Points, image: MarkedImage) -> Matching:
    """Assign detections to the centres of the image's calcifications by the Hungarian algorithm."""
    true = np.zeros(len(detections_mm), dtype=bool)
    centres = box_centres(image.calcifications)
    if len(centres):
        # A detection that is saturated against every centre cannot change the assignment.
        near = np.flatnonzero(KDTree(centres).query(detections_mm)[0] < SATURATION_MM)
        costs = np.minimum(cdist(detections_mm[near], centres), SATURATION_MM)
        detections, marks = linear_sum_assignment(costs)
        true[near[detections[costs[detections, marks] < SATURATION_MM]]] = True
    in_cluster = (distances_to_boxes(detections_mm, image.clusters) == 0).any(axis=1)
    return Matching(true, ~true & ~in_cluster)
