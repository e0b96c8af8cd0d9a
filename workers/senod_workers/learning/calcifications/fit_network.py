"""Fit the patch network, on calcifications and hard negatives."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit

from senod_workers.arrays import Values
from senod_workers.learning.calcifications.examples import NEGATIVE, POSITIVE, Example, mark_weights
from senod_workers.mammography.calcifications.model import Svm
from senod_workers.mammography.calcifications.network import Trace, forward, matrices
from senod_workers.mammography.calcifications.patches import to_input, turned
from senod_workers.mammography.calcifications.shapes import LAYERS, PARAMETERS

POSITIVES, NEGATIVES = 19, 61
"""How many of each a batch has."""
STEPS_A_MARK, MAX_STEPS = 4, 3000
HARD_SHARE, HARD_WEIGHT = 0.15, 8.0
"""The negatives that the SVM rates highest are drawn this much more often."""
LEARNING_RATE = 4e-3
WEIGHT_DECAY = 0.1


def fit_network(examples: Sequence[Example], svm: Svm, *, seed: int) -> Values:
    """Return the network's parameters, fitted by AdamW. `svm` was fitted on the same examples."""
    rng = np.random.default_rng(seed)
    positives = np.concatenate([e.candidates.patches[e.labels == POSITIVE] for e in examples])
    negatives = np.concatenate([e.candidates.patches[e.labels == NEGATIVE] for e in examples])
    margins = np.concatenate([svm.decide(e.candidates.features[e.labels == NEGATIVE]) for e in examples])
    hardness = np.where(margins > np.quantile(margins, 1 - HARD_SHARE), HARD_WEIGHT, 1.0)
    weights = np.repeat(mark_weights(examples), [(e.labels == POSITIVE).sum() for e in examples])
    steps = min(MAX_STEPS, STEPS_A_MARK * len(positives))
    pools = (
        (positives, rng.choice(len(positives), (steps, POSITIVES), p=weights / weights.sum())),
        (negatives, rng.choice(len(negatives), (steps, NEGATIVES), p=hardness / hardness.sum())),
    )
    truth = np.repeat(np.array([1, 0], np.float32), [POSITIVES, NEGATIVES])

    parameters, mean, square = np.zeros((3, PARAMETERS), np.float32)
    for matrix in matrices(parameters):
        matrix[:-1] = rng.normal(0, len(matrix) ** -0.5, matrix[:-1].shape)
    for step in range(steps):
        batch = to_input(np.concatenate([turned(pool[drawn[step]], step % 8) for pool, drawn in pools]))
        batch *= rng.lognormal(0, 0.08, (len(batch), 1, 1, 1)).astype(np.float32)
        trace = forward(parameters, batch)
        slope = gradient(parameters, trace, (expit(trace[-1][1].ravel()) - truth) / len(truth))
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
        side, stride, channels = LAYERS[index]
        flat = by_output.reshape(-1, channels)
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
