"""Fit the curves and the limits of a score whose networks have been fine-tuned.

Each stays near its old value until the site's cases outweigh that. A limit rises only with a margin under every cluster
in reach, since a missed cluster costs more than a false mark. A cluster is *in reach* if the budget of marks finds it.
"""

from collections.abc import Sequence, Set

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

from senod_workers.arrays import Values
from senod_workers.contract import OperatingPoint
from senod_workers.learning.calcifications.adaptation.site_places import SitePlaces
from senod_workers.learning.calcifications.fitting.score import BUDGETS, limit_for
from senod_workers.mammography.calcifications.detector import place_scores
from senod_workers.mammography.calcifications.model import ClusterScore

_SLOPE_SPREAD = 0.3
"""The prior's standard deviation, in log odds, of the effect of one standard deviation of a piece of evidence."""
_MARGIN, _FAINTEST_SHARE = 1.0, 0.02
"""A limit stays this many log odds under the clusters in reach, but for this share of them."""
_PRIOR_CLUSTERS = 10
"""With this many clusters in reach, a limit rises half of the way that they allow."""
_MOST_FALL = 2.0
"""In log odds. However clean a site's images are, a mark needs some score."""


def refit_score(site: SitePlaces, evidence: Values, old: ClusterScore, patients: Set[str]) -> ClusterScore:
    """Return the old score, fitted to the new evidence on these patients."""
    targets = [target for target in site.targets.values() if target.patient in patients and target.places]
    false = [place for place in site.false if site.patients[place] in patients]
    scores = place_scores(evidence, old)
    best = [max(target.places, key=lambda place: scores[place]) for target in targets if target.is_sure]
    curves = [_refit_curve(np.array(curve), evidence[best], evidence[false]) for curve in old.curves]
    new = old.model_copy(update={"curves": curves})

    scores, old_scores = place_scores(evidence, new), place_scores(np.array(site.evidence), old)
    found = logit([scores[target.places].max() for target in targets])
    read = [places for patient, places in site.read_images if patient in patients]

    def least_score(point: OperatingPoint) -> float:
        old_limit = old.least_scores[point]
        old_marks = sum((old_scores[places] >= old_limit).sum() for places in read) / max(1, len(read))
        budget = max(BUDGETS[point], old_marks)
        spends_budget = limit_for([scores[places] for places in read], budget) if read else old_limit
        lowest = logit(np.clip(spends_budget, expit(logit(old_limit) - _MOST_FALL), 0.999))
        return round(float(expit(_raised(lowest, found[found >= lowest]))), 6)

    falling = np.minimum.accumulate([least_score(point) for point in OperatingPoint]).tolist()
    return new.model_copy(update={"least_scores": dict(zip(OperatingPoint, falling, strict=True))})


def _raised(lowest: float, in_reach: Values) -> float:
    """Return the limit that spends the budget, raised towards the clusters that it keeps. All are log odds."""
    if len(in_reach) == 0:
        return lowest
    room = np.quantile(in_reach, _FAINTEST_SHARE, method="lower") - _MARGIN - lowest
    return float(lowest + max(0, room) * len(in_reach) / (len(in_reach) + _PRIOR_CLUSTERS))


def _refit_curve(curve: Values, true: Values, false: Values) -> Sequence[float]:
    """Return the curve with its most probable slopes, given a normal prior around the old ones.

    No slope turns negative, and unused evidence stays unused. The clusters keep their mean odds, since how rare they
    are among a site's cases says nothing of how much to trust this curve against the others.
    """
    if not (len(true) and len(false)):
        return tuple(curve.tolist())
    rows, truth = np.vstack([true, false]), np.arange(len(true) + len(false)) < len(true)
    mean, steps = true.mean(axis=0), _SLOPE_SPREAD / (rows.std(axis=0) + 0.25)
    before = rows @ curve[:-1] + curve[-1]
    design = np.column_stack([(rows - mean) * steps, np.ones(len(rows))])

    def loss(change: Values) -> tuple[float, Values]:
        odds, pull = before + design @ change, np.append(change[:-1], 0)
        value = (np.logaddexp(0, odds) - truth * odds).sum() + pull @ pull / 2
        return float(value), design.T @ (expit(odds) - truth) + pull

    bounds = [(-slope / step, np.inf if slope > 0 else 0) for slope, step in zip(curve[:-1], steps, strict=True)]
    best = minimize(loss, np.zeros(design.shape[1]), jac=True, bounds=[*bounds, (-np.inf, np.inf)])
    change = steps * best.x[:-1]
    return tuple(np.append(curve[:-1] + change, curve[-1] - change @ mean).round(4).tolist())
