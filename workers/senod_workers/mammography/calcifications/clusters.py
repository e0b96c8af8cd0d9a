"""Group calcifications that lie close together."""

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist
from scipy.special import logit

from senod_workers.arrays import Points, Values

LINK_MM = 5.0
MIN_MEMBERS = 3
"""The usual reading of a cluster: three calcifications or more within a centimetre."""
FINE_UP_TO_MM = 1.0
"""Coarse calcifications are typically benign. They may belong to a cluster, but they do not make one."""


def chain_numbers(points_mm: Points) -> Values:
    """Number the points so that those joined by steps of up to `LINK_MM` share a number."""
    numbers: Values = connected_components(cdist(points_mm, points_mm) <= LINK_MM, directed=False)[1]
    return numbers


def group(points_mm: Points) -> list[Values]:
    """Return the indices of each chain of at least `MIN_MEMBERS` points with steps up to `LINK_MM`."""
    labels = chain_numbers(points_mm)
    return [np.flatnonzero(labels == label) for label in np.flatnonzero(np.bincount(labels) >= MIN_MEMBERS)]


def group_odds(certainties: Values) -> float:
    """Return the log odds that at least `MIN_MEMBERS` members are real, taking them as independent."""
    fewer = np.ones(1)
    for certainty in certainties:
        fewer = np.convolve(fewer, [1 - certainty, certainty])[:MIN_MEMBERS]
    return float(logit(np.clip(1 - fewer.sum(), 1e-6, 0.99)))
