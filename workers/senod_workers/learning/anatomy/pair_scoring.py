"""Count right and wrong pairs among marks whose truth is known, and fit the weights of the pairing to them."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
from scipy.optimize import minimize

from senod_workers.arrays import Values
from senod_workers.learning.anatomy.pair_trials import UNKNOWN, KnownMarks, PairTrial
from senod_workers.mammography.pairing import MOST_MARKS, WEIGHTS, compare, pair, weigh_matchings

OUTCOMES = ("right", "wrong", "unpaired")
ALONE, AMONG_OTHERS, ONE_VIEW = "in both views, with no other mark", "in both views, among other marks", "in one view"

_PRIOR_SPREAD = 5.0
"""Of each weight around zero. It only keeps a small data set from giving endless weights."""


def tally(trials: Iterable[PairTrial]) -> Counter[tuple[str, str]]:
    """Count the known clusters by how they were marked and by their outcome. One with any wrong partner is wrong."""
    counts = Counter[tuple[str, str]]()
    for cc, mlo in trials:
        pairs = [(cc.shows[i], mlo.shows[j]) for i, j in pair(cc.sightings, mlo.sightings)]
        for cluster in {*cc.shows, *mlo.shows} - {UNKNOWN}:
            partners = {shown for both in pairs if cluster in both for shown in both}
            outcome = "wrong" if partners - {cluster} else "right" if partners else "unpaired"
            if cluster in cc.shows and cluster in mlo.shows:
                counts[AMONG_OTHERS if len(cc.shows) + len(mlo.shows) > 2 else ALONE, outcome] += 1
            else:
                counts[ONE_VIEW, outcome] += 1
    return counts


def fit_weights(trials: Iterable[PairTrial]) -> dict[str, float]:
    """Return the weights under which the true pairs are likeliest. Marks that show nothing known may pair freely."""
    cases = [
        (_comparisons(cc, mlo), cc, mlo) for cc, mlo in trials if 0 < min(len(cc.shows), len(mlo.shows)) <= MOST_MARKS
    ]

    def loss(weights: Values) -> float:
        chances = (_chance_of_truth(np.exp(compared @ weights), cc.shows, mlo.shows) for compared, cc, mlo in cases)
        return float(weights @ weights / (2 * _PRIOR_SPREAD**2) - sum(map(np.log, chances)))

    bounds = [(-5, 0) if name.startswith("difference") else (-5, 5) for name in WEIGHTS]
    best = minimize(loss, [*WEIGHTS.values()], bounds=bounds, options={"ftol": 1e-5})
    return dict(zip(WEIGHTS, best.x.tolist(), strict=True))


def _comparisons(cc: KnownMarks, mlo: KnownMarks) -> Values:
    """Return the (CC marks, MLO marks, weights) numbers by which each two marks are compared."""
    compared = [[compare(one, other) for other in mlo.sightings] for one in cc.sightings]
    return np.array([[[each[name] for name in WEIGHTS] for each in row] for row in compared])


def _chance_of_truth(odds: Values, in_cc: Sequence[int], in_mlo: Sequence[int]) -> float:
    """Return the chance of the matchings that pair each cluster of both views, and no mark with another cluster's."""
    weight = 1.0
    for cluster in {*in_cc} & {*in_mlo}:
        own = weigh_matchings(odds[np.equal(in_cc, cluster)][:, np.equal(in_mlo, cluster)])
        weight *= own if cluster == UNKNOWN else max(own - 1, 1e-12)  # less the matching that leaves it unpaired
    return weight / weigh_matchings(odds)
