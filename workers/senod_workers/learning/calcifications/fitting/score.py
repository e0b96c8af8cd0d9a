"""Fit the cluster score, and the least score of a mark.

Marked and inserted clusters are the positives. A place on a BI-RADS 1 or 2 image is a negative, with some doubt.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq, minimize
from scipy.special import expit

from senod_workers.arrays import Mask, Values
from senod_workers.contract import OperatingPoint
from senod_workers.learning import DatasetError
from senod_workers.learning.calcifications.examples import Example
from senod_workers.learning.calcifications.scored_images import score_image
from senod_workers.mammography.calcifications.detector import JudgedPlaces, place_scores
from senod_workers.mammography.calcifications.model import ClusterNetwork, ClusterScore
from senod_workers.mammography.calcifications.shapes import PLACE_FEATURE_COUNT

BUDGETS = {OperatingPoint.SPECIFIC: 0.09, OperatingPoint.BALANCED: 0.55, OperatingPoint.SENSITIVE: 1.2}
"""Marks that a benign image gets on average. Each limit spends its whole budget, and no known cluster moves it: the
next patient's cluster is often fainter than any seen so far."""
_LIMIT_RANGES = {
    OperatingPoint.SPECIFIC: (2, 6),
    OperatingPoint.BALANCED: (-1, 1.5),
    OperatingPoint.SENSITIVE: (-2, 0.5),
}
"""Log odds before the offset. Clean benign images must not let noise through, nor crowded ones hide clusters."""
_OF_NETWORK = np.arange(PLACE_FEATURE_COUNT + 1) == PLACE_FEATURE_COUNT
_EVIDENCE_OF_CURVES = (np.ones_like(_OF_NETWORK), ~_OF_NETWORK, _OF_NETWORK)
"""One curve weighs all evidence, one only the specks', and one only the network's."""
_REAL_WEIGHT = 6.0
"""Of a marked cluster, against 1 for an inserted one. The network learnt from drawn ones, which flatter it."""
_COPY_WEIGHT = 0.5
_PENALTY = 10.0
_OFFSET_RANGE = (-7.0, -3.0)
"""Within it, the default limit stays low enough for one curve to earn a mark, and above the lowest score."""


@dataclass(frozen=True)
class _Table:
    """The evidence at all places on each cluster, and at each negative place."""

    clusters: list[Values]
    cluster_weights: list[float]
    negatives: Values
    negative_weights: Values
    doubts: Values


def fit_score(judged: Sequence[tuple[Example, JudgedPlaces]], networks: Sequence[ClusterNetwork]) -> ClusterScore:
    """Return the score for these networks. The evidence comes from classifiers that never saw its patient."""
    table = _tabulate(judged)
    curves = [_fit_curve(table, is_used) for is_used in _EVIDENCE_OF_CURVES]
    score = ClusterScore(networks=list(networks), curves=curves, offset=0, least_scores=dict.fromkeys(BUDGETS, 0.5))
    real = [(example, places) for example, places in judged if not example.is_copy]
    score = score.model_copy(update={"offset": _offset(real, score)})
    false_scores = [score_image(example, places, score).scores for example, places in real if example.image.is_benign]

    def least_score(point: OperatingPoint) -> float:
        lowest, highest = expit(np.add(_LIMIT_RANGES[point], score.offset))
        return round(float(np.clip(limit_for(false_scores, BUDGETS[point]), lowest, highest)), 6)

    return score.model_copy(update={"least_scores": {point: least_score(point) for point in OperatingPoint}})


def limit_for(false_scores: Sequence[Values], marks_an_image: float) -> float:
    """Return the lowest limit that lets no more than this many of these images' scores through, on average."""
    return first_refused(false_scores, marks_an_image) * 1.001


def first_refused(false_marks: Sequence[Values], marks_an_image: float) -> float:
    """Return the highest of these images' values that is beyond the budget of marks, or 0 if all are within it."""
    falling, allowed = np.sort(np.concatenate([[], *false_marks]))[::-1], int(marks_an_image * len(false_marks))
    return float(falling[allowed]) if allowed < len(falling) else 0.0


def _tabulate(judged: Sequence[tuple[Example, JudgedPlaces]]) -> _Table:
    clusters, cluster_weights, negatives, weights, doubts = [], [], [], list[float](), list[float]()
    for example, found in judged:
        on_each_cluster, is_clear = example.label_places(found.places.centres)
        own_weight = _COPY_WEIGHT if example.is_copy else 1.0
        for index, is_on in enumerate(on_each_cluster):
            if is_on.any():
                clusters.append(found.evidence[is_on])
                cluster_weights.append(own_weight * (_REAL_WEIGHT if index < len(example.image.clusters) else 1))
        if example.image.is_benign:
            negatives.append(found.evidence[is_clear])
            weights += [own_weight] * len(negatives[-1])
            doubts += [example.doubt] * len(negatives[-1])
    if not clusters:
        raise DatasetError("no cluster was found in any image, marked or inserted, so no score can be fitted")
    return _Table(clusters, cluster_weights, np.vstack(negatives), np.array(weights), np.array(doubts))


def _fit_curve(table: _Table, is_used: Mask) -> tuple[float, ...]:
    """Fit a curve to some of the evidence. A cluster needs only one place that scores, chosen anew in each round."""
    curve = np.append(is_used, 0.0)
    weights = np.concatenate([table.cluster_weights, table.negative_weights])
    for _ in range(3):
        best = [own[np.argmax(own @ curve[:-1])] for own in table.clusters]
        rows = np.vstack([*best, table.negatives])[:, is_used]
        curve[np.append(is_used, True)] = _rising_logistic(rows, weights, table.doubts)
    return tuple(curve.round(4).tolist())


def _rising_logistic(rows: Values, weights: Values, doubts: Values) -> Values:
    """Return the slopes, none of them negative, and the intercept. The last rows are negatives, one for each doubt."""
    mean, scale = rows.mean(axis=0), rows.std(axis=0) + 0.05
    design, first_negative = np.column_stack([(rows - mean) / scale, np.ones(len(rows))]), len(rows) - len(doubts)

    def loss(curve: Values) -> tuple[float, Values]:
        odds, pull = design @ curve, _PENALTY * np.append(curve[:-1], 0)
        positive, doubted = odds[:first_negative], odds[first_negative:] + np.log(doubts)
        fit = np.concatenate([positive, np.logaddexp(0, doubted)])
        slope_of_fit = np.concatenate([np.ones(first_negative), expit(doubted)])
        value = weights @ (np.logaddexp(0, odds) - fit) + pull @ curve / 2
        return float(value), design.T @ (weights * (expit(odds) - slope_of_fit)) + pull

    bounds = [*[(0, np.inf)] * rows.shape[1], (-np.inf, np.inf)]
    curve = minimize(loss, np.zeros(design.shape[1]), jac=True, method="L-BFGS-B", bounds=bounds).x
    return np.append(curve[:-1] / scale, curve[-1] - curve[:-1] @ (mean / scale))


def _offset(real: Sequence[tuple[Example, JudgedPlaces]], score: ClusterScore) -> float:
    """Return the shift of the log odds with which the images' scores add up to the number with a marked cluster."""
    known = [found.evidence for one, found in real if one.image.is_benign or len(one.image.clusters)]
    count = sum(len(one.image.clusters) > 0 for one, _ in real)

    def excess(offset: float) -> float:
        shifted = score.model_copy(update={"offset": offset})
        return float(sum(place_scores(evidence, shifted).max(initial=0) for evidence in known) - count)

    lowest, highest = _OFFSET_RANGE
    if count == 0 or excess(lowest) > 0:
        return lowest
    return highest if excess(highest) < 0 else round(float(brentq(excess, lowest, highest)), 4)
