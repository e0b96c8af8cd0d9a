"""Fit the SVM, its certainties and its operating point."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
from sklearn.cluster import KMeans
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GroupKFold
from sklearn.svm import LinearSVC

from senod_workers.arrays import Values
from senod_workers.learning.dataset import DatasetError
from senod_workers.learning.examples import NEGATIVE, POSITIVE, UNKNOWN, Example
from senod_workers.mammography.features import FEATURE_SET
from senod_workers.mammography.model import Model, OperatingPoint, Svm

FOLDS = 5
CENTRES = 200
GAMMA_TIMES_FEATURES = 0.3
COST = 1.0
POSITIVE_WEIGHT = 4.0
MARKS_AT_FULL_WEIGHT = 30
"""A patient with more marks than this counts for less with each, so that no one patient decides."""

SINGLES_A_NORMAL_IMAGE = 2.0
MEMBERS_A_NORMAL_IMAGE = 5.0
LEAST_CLUSTER_CERTAINTY = 0.05


def by_patient(examples: Sequence[Example], *, seed: int) -> Iterator[tuple[list[Example], list[Example]]]:
    """Yield training and held-out examples that share no patient."""
    patients = [example.patient for example in examples]
    if len(set(patients)) < FOLDS:
        raise DatasetError(f"too few patients for {FOLDS} folds")
    for train, held_out in GroupKFold(FOLDS, shuffle=True, random_state=seed).split(patients, groups=patients):
        yield [examples[i] for i in train], [examples[i] for i in held_out]


def fit_model(examples: Sequence[Example], *, name: str, seed: int) -> Model:
    """Fit on all of `examples`. Certainties and thresholds come from margins on held-out patients."""
    held_out: list[tuple[Example, Values]] = []
    for train, test in by_patient(examples, seed=seed):
        svm = fit_svm(train, seed=seed)
        held_out += [(example, svm.decide(example.candidates.features)) for example in test]

    whole = [(example, margins) for example, margins in held_out if example.image.row.labels != "partial"]
    normal = [margins for example, margins in whole if example.image.row.labels == "normal"]
    labels = np.concatenate([example.labels for example, _ in whole])
    if not normal or POSITIVE not in labels:
        raise DatasetError("training needs both `normal` and `complete` images")
    margins = np.concatenate([margins for _, margins in whole])
    curve = LogisticRegression().fit(margins[labels != UNKNOWN, None], labels[labels != UNKNOWN])
    false_marks = np.sort(curve.predict_proba(np.concatenate(normal)[:, None])[:, 1])[::-1]

    def allowing(marks_an_image: float) -> float:
        return round(float(false_marks[int(marks_an_image * len(normal))]), 4)

    return Model(
        format=1,
        name=name,
        feature_set=FEATURE_SET,
        working_mm=examples[0].candidates.spacing_mm,
        svm=fit_svm(examples, seed=seed),
        calibration=(round(float(curve.coef_[0, 0]), 4), round(float(curve.intercept_[0]), 4)),
        operating_point=OperatingPoint(
            single=allowing(SINGLES_A_NORMAL_IMAGE),
            member=allowing(MEMBERS_A_NORMAL_IMAGE),
            cluster=LEAST_CLUSTER_CERTAINTY,
        ),
    )


def fit_svm(examples: Sequence[Example], *, seed: int) -> Svm:
    """Fit a linear SVM on Nystroem's approximation of the RBF kernel, around k-means centres."""
    features, labels, weights = _table(examples)
    positive = labels == POSITIVE
    if min(positive.sum(), (~positive).sum()) < CENTRES / 2:
        raise DatasetError(f"each training fold needs {CENTRES // 2} marked calcifications and some normal tissue")
    mean = ((features[positive].mean(axis=0) + features.mean(axis=0)) / 2).round(4)
    scale = np.sqrt((features[positive].var(axis=0) + features.var(axis=0)) / 2 + 1e-6).round(4)
    scaled = (features - mean) / scale

    # Most negatives lie far from the margin. A linear fit finds the hard ones, and the centres go there.
    rough = LinearSVC(C=0.05, dual=False).fit(scaled, labels, weights).decision_function(scaled)
    hard = positive | (rough > np.quantile(rough[labels == NEGATIVE], 0.8))
    means = KMeans(CENTRES, n_init=1, random_state=seed).fit(scaled[hard], sample_weight=1 + 2 * positive[hard])
    centres = _blend_lone_rows(means.cluster_centers_, means.labels_, scaled[hard]).round(3)

    gamma = GAMMA_TIMES_FEATURES / features.shape[1]
    eigenvalues, eigenvectors = np.linalg.eigh(rbf_kernel(centres, gamma=gamma))
    whitening = eigenvectors / np.sqrt(np.maximum(eigenvalues, 1e-6))
    used = hard | (np.random.default_rng(seed).random(len(hard)) < 0.1)
    mapped = rbf_kernel(scaled[used], centres, gamma=gamma) @ whitening
    fitted = LinearSVC(C=COST, dual=False).fit(mapped, labels[used], weights[used])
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
    marks: Counter[str] = Counter()
    for example in examples:
        marks[example.patient] += int((example.labels == POSITIVE).sum())
    features, labels, weights = [], [], []
    for example in examples:
        known = example.labels != UNKNOWN
        if known.any():
            share = np.sqrt(MARKS_AT_FULL_WEIGHT / max(MARKS_AT_FULL_WEIGHT, marks[example.patient]))
            features.append(example.candidates.features[known])
            labels.append(example.labels[known])
            weights.append(np.where(labels[-1] == POSITIVE, POSITIVE_WEIGHT * share, 1.0))
    return np.vstack(features, dtype=np.float64), np.concatenate(labels), np.concatenate(weights)
