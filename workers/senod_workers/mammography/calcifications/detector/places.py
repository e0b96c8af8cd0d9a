"""Find the places where specks gather, and measure the specks' evidence for a cluster at each.

No measure counts arteries or coarse calcifications, so neither can cancel a cluster beside it.
"""

from dataclasses import dataclass

import numpy as np

from senod_workers.arrays import Points, Values
from senod_workers.mammography.calcifications.detector.chains import MIN_MEMBERS, distances
from senod_workers.mammography.calcifications.detector.specks import Specks
from senod_workers.mammography.calcifications.detector.specks.kinds import FINE
from senod_workers.mammography.calcifications.model import to_chances
from senod_workers.mammography.calcifications.shapes import PLACE_FEATURE_COUNT

MAX_PLACES = 12
PLACE_RADIUS_MM = 7.0
"""A place takes the specks within this distance. It is half of what the cluster network sees."""
_GATHERING_MM = 3.0
"""The standard deviation of the neighbourhood in which specks gather."""
_LEAST_GATHERING = 0.4
"""Nearly all drawn clusters gather more than this, and a quarter of the places in benign tissue less."""
_REACHES_MM = (4.0, 8.0, 16.0)
"""Standard deviations of the neighbourhoods in which specks are counted."""
_ROD_MM = (0.55, 0.85)
"""Between these lengths a speck turns from a dot into a rod, such as casts a duct."""
_LEAST_CONCENTRATION = 0.4


@dataclass(frozen=True)
class Places:
    """Up to `MAX_PLACES` gatherings of specks, the plainest first. No speck belongs to two."""

    centres: Points
    """In the working image."""
    members: tuple[Values, ...]
    """Indices among the specks."""
    gatherings: Values
    """About how many specks of a cluster lie at each."""
    features: Values
    """(n, `PLACE_FEATURE_COUNT`) measures of the specks around each."""


def cluster_weights(specks: Specks) -> Values:
    """Return how much each speck counts towards a cluster.

    A root of its certainty lets a faint speck count, since many of those together are what a subtle cluster is.
    """
    weights: Values = specks.own_certainties**0.25 * to_chances(specks.clustered)
    return weights


def find_places(specks: Specks) -> Places:
    """Take the densest gathering of specks, then the densest of those that are left, and so on."""
    points_mm, weights = specks.points_mm, cluster_weights(specks)
    nearness = np.exp(-0.5 * (distances(points_mm) / _GATHERING_MM) ** 2)
    is_free = np.ones(len(weights), bool)
    centres, members, gatherings = list[Points](), list[Values](), list[float]()
    while len(centres) < MAX_PLACES and is_free.any():
        gathering = (nearness @ (weights * is_free)) * is_free
        seed = gathering.argmax()
        if gathering[seed] < _LEAST_GATHERING:
            break
        centre_mm = np.average(points_mm, axis=0, weights=nearness[seed] * weights * is_free)
        is_taken = is_free & (np.linalg.norm(points_mm - centre_mm, axis=1) <= PLACE_RADIUS_MM)
        is_taken[seed] = True
        is_free &= ~is_taken
        centres.append(centre_mm)
        members.append(np.flatnonzero(is_taken))
        gatherings.append(gathering[seed])
    if not centres:
        return Places(np.empty((0, 2)), (), np.empty(0), np.empty((0, PLACE_FEATURE_COUNT)))
    skin_mm = [np.average(specks.skin_mm[own], weights=weights[own] + 1e-9) for own in members]
    features = _measure(specks, np.array(centres), np.array(gatherings), np.array(skin_mm))
    return Places(np.array(centres) / specks.spacing_mm, tuple(members), np.array(gatherings), features)


def _measure(specks: Specks, centres_mm: Points, gatherings: Values, skin_mm: Values) -> Values:
    """Return each place's features. A model of format 2 weighs only the first five."""
    away_mm = np.linalg.norm(centres_mm[:, None] - specks.points_mm, axis=2)
    near, wide, widest = (np.exp(-0.5 * (away_mm / reach_mm) ** 2) for reach_mm in _REACHES_MM)
    fine = np.sqrt(specks.own_certainties) * specks.kinds[:, FINE]
    clustered = fine * to_chances(specks.clustered)
    faint = cluster_weights(specks) * specks.kinds[:, FINE]
    rods = faint * np.interp(specks.long_axis_mm, _ROD_MM, (0, 1))
    third_best = np.sort(np.pad(wide * clustered, ((0, 0), (0, MIN_MEMBERS))), axis=1)[:, -MIN_MEMBERS]
    # An even scatter has little of this, and a group has much. The floor keeps any scatter from hiding a plain cluster.
    concentration = (wide @ fine) / (0.5 + widest @ fine)
    return np.column_stack(
        [
            np.log(0.1 + near @ faint),
            np.log(0.03 + third_best),
            np.log(1 + near @ rods),
            np.log(1 + np.minimum(skin_mm, 8)),
            np.maximum(concentration, _LEAST_CONCENTRATION),
            np.log(0.1 + gatherings),
            gatherings / (1 + wide @ cluster_weights(specks)),
        ]
    )
