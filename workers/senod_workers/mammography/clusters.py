"""Group calcifications that lie close together."""

import numpy as np
from scipy.cluster.hierarchy import fclusterdata

from senod_workers.arrays import Points, Values

LINK_MM = 5.0
MIN_MEMBERS = 3


def group(points_mm: Points) -> list[Values]:
    """Return the indices of each chain of at least `MIN_MEMBERS` points with steps up to `LINK_MM`."""
    if len(points_mm) < MIN_MEMBERS:
        return []
    labels = fclusterdata(points_mm, LINK_MM, criterion="distance", method="single")
    return [np.flatnonzero(labels == label) for label in np.flatnonzero(np.bincount(labels) >= MIN_MEMBERS)]


def cluster_certainty(certainties: Values) -> float:
    """Return the chance that at least `MIN_MEMBERS` members are real, taking them as independent."""
    fewer = np.ones(1)
    for certainty in certainties:
        fewer = np.convolve(fewer, [1 - certainty, certainty])[:MIN_MEMBERS]
    return float(max(0.0, 1 - fewer.sum()))


def distinct(points_mm: Points, long_axis_mm: Values, certainties: Values, *, least: float) -> Values:
    """Return the indices of specks at `least` certainty or more, best first, one for each calcification.

    A coarse calcification has several peaks, which would otherwise pass for a cluster.
    """
    order = np.argsort(-certainties, kind="stable")
    order = order[certainties[order] >= least]
    apart = np.linalg.norm(points_mm[order, None] - points_mm[None, order], axis=2)
    same = apart < 0.6 * np.maximum.outer(long_axis_mm[order], long_axis_mm[order])
    kept = np.ones(len(order), dtype=bool)
    for index in range(len(order)):
        if kept[index]:
            kept[index + 1 :] &= ~same[index, index + 1 :]
    return order[kept]
