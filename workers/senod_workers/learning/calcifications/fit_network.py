"""Fit the patch networks: one that tells calcifications from tissue, and one that tells their kinds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, softmax

from senod_workers.arrays import Values
from senod_workers.learning.calcifications.examples import (
    CLUSTERED,
    HARMLESS,
    IN_DUCT,
    NEGATIVE,
    POSITIVE,
    UNKNOWN,
    Example,
    mark_weights,
)
from senod_workers.mammography.calcifications.kinds import FINE
from senod_workers.mammography.calcifications.model import Svm
from senod_workers.mammography.calcifications.network import Trace, forward, matrices
from senod_workers.mammography.calcifications.patches import to_input, turned
from senod_workers.mammography.calcifications.shapes import KIND_COUNT, KIND_PARAMETERS, LAYERS, PARAMETERS

POSITIVES, NEGATIVES = 19, 61
KINDS_A_BATCH = (6, 12, 11, 6, 18, 10, 17)
"""How many patches of each class a batch has."""
STEPS_A_MARK, MAX_STEPS = 4, 3000
HARD_SHARE, HARD_WEIGHT = 0.1, 12.0
"""The negatives that the SVM rates highest are drawn this much more often."""
REAL_WEIGHT = 3.0
"""An original image's patches are drawn this much more often than a copy's."""
LEARNING_RATE = 4e-3
WEIGHT_DECAY = 0.1


@dataclass(frozen=True)
class _Pool:
    """The patches of one class, the weight with which each is drawn, and how many a batch takes."""

    patches: Values
    weights: Values
    a_batch: int


def fit_network(examples: Sequence[Example], svm: Svm, *, seed: int) -> Values:
    """Return the parameters of a network that rates candidates. `svm` was fitted on the same examples."""
    positives = np.concatenate([e.candidates.patches[e.labels == POSITIVE] for e in examples])
    negatives = np.concatenate([e.candidates.patches[e.labels == NEGATIVE] for e in examples])
    margins = np.concatenate([svm.decide(e.candidates.features[e.labels == NEGATIVE]) for e in examples])
    hardness = np.where(margins > np.quantile(margins, 1 - HARD_SHARE), HARD_WEIGHT, 1.0)
    weights = np.repeat(mark_weights(examples) * _realness(examples), [(e.labels == POSITIVE).sum() for e in examples])
    truth = np.repeat(np.array([[1], [0]], np.float32), [POSITIVES, NEGATIVES], axis=0)
    pools = [_Pool(positives, weights, POSITIVES), _Pool(negatives, hardness, NEGATIVES)]
    return _fit(
        pools,
        lambda logits: expit(logits) - truth,
        PARAMETERS,
        steps=min(MAX_STEPS, STEPS_A_MARK * len(positives)),
        seed=seed,
    )


def fit_kind_network(examples: Sequence[Example], svm: Svm, *, seed: int) -> Values:
    """Return the parameters of a network that tells kinds apart, and specks in true clusters from all others.

    What lies on a benign image has no known kind, and teaches only the second.
    """
    patches = np.concatenate([example.kind_patches for example in examples])
    kinds = np.concatenate([example.kinds[example.kinds != UNKNOWN] for example in examples])
    weights = np.concatenate([_kind_weights(example, svm) for example in examples])
    present = np.unique(kinds)  # a few small breasts may have no room for every kind
    pools = [_Pool(patches[kinds == kind], weights[kinds == kind], KINDS_A_BATCH[kind]) for kind in present.tolist()]
    drawn = np.repeat(present, [pool.a_batch for pool in pools])[:, None]
    is_clustered = np.isin(drawn, (CLUSTERED, IN_DUCT))
    truth = np.where(is_clustered, FINE, drawn) == np.arange(KIND_COUNT)

    def errors(logits: Values) -> Values:
        of_kind = (softmax(logits[:, :KIND_COUNT], axis=1) - truth) * (drawn != HARMLESS)
        return np.hstack([of_kind, expit(logits[:, KIND_COUNT:]) - is_clustered])

    return _fit(pools, errors, KIND_PARAMETERS, steps=MAX_STEPS * 3 // 2, seed=seed)


def _kind_weights(example: Example, svm: Svm) -> Values:
    """Return how often to draw each candidate of known kind. A crowded image must not decide what a kind is like."""
    is_known = example.kinds != UNKNOWN
    kinds = example.kinds[is_known]
    likeness = np.where(kinds == HARMLESS, expit(5 * svm.decide(example.candidates.features[is_known]) + 2), 1)
    weights: Values = likeness / np.sqrt(np.maximum(np.bincount(kinds, likeness)[kinds], 10))
    return weights * _realness([example])


def _realness(examples: Sequence[Example]) -> Values:
    return np.array([1.0 if example.is_copy else REAL_WEIGHT for example in examples])


def _fit(pools: Sequence[_Pool], errors: Callable[[Values], Values], size: int, *, steps: int, seed: int) -> Values:
    """Fit `size` parameters by AdamW. `errors` gives the loss's derivative by a batch's logits."""
    rng = np.random.default_rng(seed)
    draws = [rng.choice(len(p.patches), (steps, p.a_batch), p=p.weights / p.weights.sum()) for p in pools]
    parameters, mean, square = np.zeros((3, size), np.float32)
    for matrix in matrices(parameters):
        matrix[:-1] = rng.normal(0, len(matrix) ** -0.5, matrix[:-1].shape)
    for step in range(steps):
        drawn = np.concatenate([pool.patches[draw[step]] for pool, draw in zip(pools, draws, strict=True)])
        batch = to_input(turned(drawn, step % 8))
        batch *= rng.lognormal(0, 0.08, (len(batch), 1, 1, 1)).astype(np.float32)
        trace = forward(parameters, batch)
        slope = gradient(parameters, trace, errors(trace[-1][1][:, 0, 0]) / len(batch))
        mean += 0.1 * (slope - mean)
        square += 0.01 * (slope**2 - square)
        rate = LEARNING_RATE * min((step + 1) / (0.1 * steps), 1 - step / steps)
        parameters -= rate * (mean / (np.sqrt(square) + 1e-8) + WEIGHT_DECAY * parameters)
    return parameters


def gradient(parameters: Values, trace: Trace, by_logit: Values) -> Values:
    """Carry a loss's derivative by each logit back to every parameter."""
    slope = np.empty_like(parameters)
    weights, slopes = matrices(parameters), matrices(slope)
    by_output = by_logit.reshape(trace[-1][1].shape)
    for index in reversed(range(len(LAYERS))):
        side, stride, _ = LAYERS[index]
        flat = by_output.reshape(len(trace[index][0]), -1)
        slopes[index][:-1], slopes[index][-1] = trace[index][0].T @ flat, flat.sum(axis=0)
        if index > 0:
            inputs, reach = trace[index - 1][1], stride * trace[index][1].shape[1]
            by_input = np.zeros_like(inputs)
            for tap, matrix in enumerate(np.split(weights[index][:-1], side * side)):
                row, column = divmod(tap, side)
                part = by_input[:, row : row + reach : stride, column : column + reach : stride]
                part += (flat @ matrix.T).reshape(part.shape)
            by_output = by_input * (inputs > 0)
    return slope
