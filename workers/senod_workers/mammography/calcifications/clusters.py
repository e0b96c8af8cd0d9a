"""Group calcifications that lie close together."""

import numpy as np
from scipy.cluster.hierarchy import fclusterdata
from scipy.special import logit

from senod_workers.arrays import Points, Values

LINK_MM = 5.0
MIN_MEMBERS = 3
FINE_UP_TO_MM = 1.0
"""Coarse calcifications are typically benign. They may belong to a cluster, but they do not make one."""


def group(points_mm: Points) -> list[Values]:
    """Return the indices of each chain of at least `MIN_MEMBERS` points with steps up to `LINK_MM`."""
    if len(points_mm) < MIN_MEMBERS:
        return []
    labels = fclusterdata(points_mm, LINK_MM, criterion="distance", method="single")
    return [np.flatnonzero(labels == label) for label in np.flatnonzero(np.bincount(labels) >= MIN_MEMBERS)]


def group_odds(certainties: Values) -> float:
    """Return the log odds that at least `MIN_MEMBERS` members are real, taking them as independent."""
    fewer = np.ones(1)
    for certainty in certainties:
        fewer = np.convolve(fewer, [1 - certainty, certainty])[:MIN_MEMBERS]
    return float(logit(np.clip(1 - fewer.sum(), 1e-6, 0.99)))
