"""Fit the SVM that shortlists the candidate specks."""

from collections.abc import Sequence

import numpy as np
from sklearn.cluster import KMeans
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import LinearSVC

from senod_workers.arrays import Values
from senod_workers.learning import DatasetError
from senod_workers.learning.calcifications.examples import NEGATIVE, POSITIVE, UNKNOWN, Example, mark_weights
from senod_workers.mammography.calcifications.model import Svm

CENTRES = 200
GAMMA_TIMES_FEATURES = 0.3
COST = 0.5
POSITIVE_WEIGHT = 4.0
MIN_MARKS = 30
HARD_SHARE, EASY_SHARE = 0.06, 0.02


def fit_svm(examples: Sequence[Example], *, seed: int) -> Svm:
    """Fit a linear SVM on Nystroem's approximation of the RBF kernel, around k-means centres."""
    features, labels, weights = _table(examples)
    positive = labels == POSITIVE
    if min(positive.sum(), (~positive).sum()) < MIN_MARKS:
        raise DatasetError(f"too few marks: any two of the four folds must hold {MIN_MARKS} calcifications")
    mean = ((features[positive].mean(axis=0) + features.mean(axis=0)) / 2).round(4)
    scale = np.sqrt((features[positive].var(axis=0) + features.var(axis=0)) / 2 + 1e-6).round(4)
    scaled = (features - mean) / scale

    # Most negatives lie far from the margin. A linear fit finds the hard ones, and the centres go there.
    rng = np.random.default_rng(seed)
    some = positive | (rng.random(len(labels)) < 0.1)
    linear = LinearSVC(C=0.05, dual=False, tol=1e-3).fit(scaled[some], labels[some], weights[some])
    rough = linear.decision_function(scaled)
    hard = positive | (rough >= np.quantile(rough[labels == NEGATIVE], 1 - HARD_SHARE))
    means = KMeans(min(CENTRES, int(hard.sum()) // 5), n_init=1, max_iter=20, random_state=seed)
    means.fit(scaled[hard], sample_weight=1 + 2 * positive[hard])
    centres = _blend_lone_rows(means.cluster_centers_, means.labels_, scaled[hard]).round(3)

    gamma = GAMMA_TIMES_FEATURES / features.shape[1]
    eigenvalues, eigenvectors = np.linalg.eigh(rbf_kernel(centres, gamma=gamma))
    whitening = eigenvectors / np.sqrt(np.maximum(eigenvalues, 1e-6))
    used = hard | (rng.random(len(hard)) < EASY_SHARE)
    mapped = rbf_kernel(scaled[used], centres, gamma=gamma) @ whitening
    fitted = LinearSVC(C=COST, dual=False, tol=1e-3).fit(mapped, labels[used], weights[used])
    return Svm(
        mean=mean.tolist(),
        scale=scale.tolist(),
        gamma=gamma,
        centres=centres.tolist(),
        weights=(whitening @ fitted.coef_[0]).round(6).tolist(),
        bias=round(float(fitted.intercept_[0]), 6),
    )


def _blend_lone_rows(centres: Values, assigned: Values, rows: Values) -> Values:
    """A centre of few rows becomes the mean of its five nearest, so that a model holds no patient's row."""
    for index in np.flatnonzero(np.bincount(assigned, minlength=len(centres)) < 5):
        centres[index] = rows[np.argsort(np.linalg.norm(rows - centres[index], axis=1))[:5]].mean(axis=0)
    return centres


def _table(examples: Sequence[Example]) -> tuple[Values, Values, Values]:
    features, labels, weights = [], [], []
    for example, weight in zip(examples, mark_weights(examples), strict=True):
        known = example.labels != UNKNOWN
        features.append(example.candidates.features[known])
        labels.append(example.labels[known])
        weights.append(np.where(labels[-1] == POSITIVE, POSITIVE_WEIGHT * weight, 1.0))
    return np.vstack(features, dtype=np.float64), np.concatenate(labels), np.concatenate(weights)
