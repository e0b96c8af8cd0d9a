"""Adapt a model's cluster score, and its limits for attention, to the verdicts of one site.

A few dozen exams hold a handful of clusters, which is far too few for the networks. So only the score's eleven
coefficients move, each held near its old value until the verdicts outweigh it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

from senod_workers.arrays import Mask, Points, Values
from senod_workers.contract import OperatingPoint
from senod_workers.learning.calcifications.fit_scorer import BUDGETS
from senod_workers.learning.calcifications.scoring import CLUSTER_TOLERANCE_MM
from senod_workers.learning.datasets.marked import MarkedImage, distances_to_boxes
from senod_workers.mammography.calcifications.attention import (
    SIGNS,
    find_suspects,
    may_be_member,
    neighbourhood_features,
)
from senod_workers.mammography.calcifications.model import Scorer, Triage
from senod_workers.mammography.calcifications.rating import Specks
from senod_workers.mammography.frame import Frame

_SLOPE_SPREAD, _BIAS_SPREAD = 0.3, 1.0
"""Standard deviations of the prior, in log odds: of the effect of one standard deviation of a feature, and of the
score of an average suspect. They were set beforehand, not fitted."""
_SAFETY = 0.5
"""The log odds by which a limit stays below the faintest known cluster that it keeps."""
_CLEAR_MM = 8.0
"""A mark nearer than this to a cluster may be part of it, and is not learnt as false."""


@dataclass(frozen=True)
class JudgedImage:
    """An image's specks, with what readers said of it. Boxes are as in `MarkedImage`."""

    image: MarkedImage
    specks: Specks
    frame: Frame
    is_fully_read: bool
    rejected: Values

    @cached_property
    def features(self) -> Values:
        """The features of each speck's neighbourhood."""
        return neighbourhood_features(self.specks)

    def distances_mm(self, points: Points, boxes: Values) -> Values:
        """Return the distance from each point of the working image to each box."""
        stored = self.frame.to_stored(np.reshape(points, (-1, 2)))
        return distances_to_boxes((stored + 0.5) * self.image.row.spacing_mm, boxes)

    def scores(self, scorer: Scorer) -> tuple[Values, Values]:
        """Return the best score on each of the readers' clusters, or 0, and the scores of the groups on none."""
        suspects = find_suspects(self.specks, scorer)
        scores, centres = np.array([each.score for each in suspects]), np.array([each.centre for each in suspects])
        is_on = self.distances_mm(centres, self.image.clusters) <= CLUSTER_TOLERANCE_MM
        return (is_on * scores[:, None]).max(axis=0, initial=0), scores[~is_on.any(axis=1)]


def adapt(triage: Triage, judged: Sequence[JudgedImage]) -> Triage:
    """Return the triage with its score and its limits fitted to the judged images."""
    rows = [row for each in judged for row in _labelled_rows(each, triage.scorer)]
    features, truth = np.array([features for features, _ in rows]), np.array([is_true for _, is_true in rows])
    scorer = _pulled(triage.scorer, features, truth) if rows else triage.scorer
    scored = [(each, *each.scores(scorer)) for each in judged]
    found = np.concatenate([on_clusters for _, on_clusters, _ in scored])
    strays = [stray for each, _, stray in scored if each.is_fully_read]
    least = {point: _least_score(triage.least_scores[point], found, strays, point) for point in OperatingPoint}
    return Triage(networks=triage.networks, scorer=scorer, least_scores=least)


def _labelled_rows(judged: JudgedImage, scorer: Scorer) -> list[tuple[Values, bool]]:
    """Return the features of the best speck of each of the readers' clusters, and of each group that is none."""
    specks, clusters, odds = judged.specks, judged.image.clusters, judged.features @ scorer.weights
    inside = (judged.distances_mm(specks.points, clusters) < 0.5).T & may_be_member(specks)
    groups = [(np.flatnonzero(is_inside), True) for is_inside in inside if is_inside.any()]
    for suspect in find_suspects(specks, scorer):
        is_clear = (judged.distances_mm(suspect.centre, clusters) > _CLEAR_MM).all()
        if (is_clear and judged.is_fully_read) or (judged.distances_mm(suspect.centre, judged.rejected) == 0).any():
            groups.append((suspect.members, False))
    return [(judged.features[members[odds[members].argmax()]], is_true) for members, is_true in groups]


def _pulled(old: Scorer, features: Values, truth: Mask) -> Scorer:
    """Return the most probable scorer, given a normal prior around the old one. Its slopes keep `SIGNS`."""
    mean, scale = features.mean(axis=0), features.std(axis=0) + 0.25
    steps = _SLOPE_SPREAD / scale
    design = np.column_stack([(features - mean) * steps, np.full(len(features), _BIAS_SPREAD)])
    before = features @ old.weights + old.bias + old.offset

    def loss(change: Values) -> tuple[float, Values]:
        odds = before + design @ change
        value = (np.logaddexp(0, odds) - truth * odds).sum() + change @ change / 2
        return float(value), design.T @ (expit(odds) - truth) + change

    at_zero = -np.array(old.weights) / steps
    bounds = [(edge, np.inf) if sign > 0 else (-np.inf, edge) for edge, sign in zip(at_zero, SIGNS, strict=True)]
    change = minimize(loss, np.zeros(design.shape[1]), jac=True, bounds=[*bounds, (-np.inf, np.inf)]).x
    slopes = change[:-1] * steps
    bias = float(old.bias + _BIAS_SPREAD * change[-1] - slopes @ mean)
    return Scorer(weights=(old.weights + slopes).round(4).tolist(), bias=round(bias, 4), offset=old.offset)


def _least_score(old: float, found: Values, strays: Sequence[Values], point: OperatingPoint) -> float:
    """Return the old limit, raised until false marks keep to the point's budget, and lowered for clusters if it can."""
    if not strays:
        return old
    falling = np.sort(np.concatenate(strays))[::-1]
    usual, lowest = (max(falling[int(marks * len(strays)) :][:1], default=0) + 1e-5 for marks in BUDGETS[point])
    keeping = np.maximum(expit(logit(found[found > lowest]) - _SAFETY), lowest)
    return round(float(np.clip(keeping.min(initial=max(old, usual)), 1e-4, 1 - 1e-4)), 6)
