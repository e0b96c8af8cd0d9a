"""Link specks that lie close together into chains, and give the odds that a chain is a real cluster."""

import numpy as np

from senod_workers.arrays import Mask, Points, Values
from senod_workers.mammography.calcifications.model import to_log_odds

LINK_MM = 5.0
MIN_MEMBERS = 3
"""The usual reading of a cluster: three calcifications or more within a centimetre."""
FINE_UP_TO_MM = 1.0
"""Coarse calcifications are typically benign. They may belong to a cluster, but they do not make one."""


def distances(points: Points) -> Values:
    """Return the (n, n) distances between points."""
    down, across = (np.subtract.outer(axis, axis) for axis in points.T.astype(np.float64))
    apart: Values = np.sqrt(down * down + across * across)
    return apart


def chain_from(is_start: Mask, is_linked: Mask) -> Mask:
    """Flag the starting points, and all that can be reached from them, given which pairs are linked."""
    reached = newest = is_start
    while (newest := is_linked[newest].any(axis=0) & ~reached).any():
        reached = reached | newest
    return np.asarray(reached)


def group(points_mm: Points) -> list[Values]:
    """Return the indices of each chain of at least `MIN_MEMBERS` points with steps up to `LINK_MM`."""
    is_linked, is_free, chains = distances(points_mm) <= LINK_MM, np.ones(len(points_mm), bool), []
    for start in range(len(points_mm)):
        if is_free[start]:
            chains.append(np.flatnonzero(chain_from(is_linked[start], is_linked)))
            is_free[chains[-1]] = False
    return [chain for chain in chains if len(chain) >= MIN_MEMBERS]


def group_odds(certainties: Values) -> float:
    """Return the log odds that at least `MIN_MEMBERS` members are real, taking them as independent."""
    fewer = np.ones(1)
    for certainty in certainties:
        fewer = np.convolve(fewer, [1 - certainty, certainty])[:MIN_MEMBERS]
    return float(to_log_odds(np.clip(1 - fewer.sum(), 1e-6, 0.99)))
