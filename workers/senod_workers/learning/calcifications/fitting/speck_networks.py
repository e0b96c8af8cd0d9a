"""Fit the patch networks: one that tells calcifications from tissue, and one that tells their kinds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy.special import expit
from torch import Tensor
from torch.nn import functional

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
    negative_weight,
)
from senod_workers.learning.descent import descend, tensor
from senod_workers.mammography.calcifications.detector.specks import matrices, to_input, turned
from senod_workers.mammography.calcifications.detector.specks.kinds import FINE
from senod_workers.mammography.calcifications.model import Svm
from senod_workers.mammography.calcifications.shapes import KIND_COUNT, KIND_PARAMETERS, LAYERS, PARAMETERS

POSITIVES, NEGATIVES = 19, 61
KINDS_A_BATCH = (6, 12, 11, 6, 18, 10, 17)
"""How many patches of each class a batch has."""
STEPS_A_MARK, MAX_STEPS = 4, 2500
KIND_STEPS = 7000
RATE, DECAY = 0.01, 0.1
HARD_SHARE, HARD_WEIGHT = 0.1, 12.0
"""The negatives that the SVM rates highest are drawn this much more often."""
REAL_WEIGHT = 4.0
"""An original image's patches are drawn this much more often than a copy's."""


@dataclass(frozen=True)
class _ClassPatches:
    """The patches of one class, the weight with which each is drawn, and how many a batch takes."""

    patches: Values
    weights: Values
    a_batch: int


def fit_speck_network(examples: Sequence[Example], svm: Svm, *, seed: int) -> Values:
    """Return the parameters of a network that rates candidates. `svm` was fitted on the same examples."""
    positives = np.concatenate([e.candidates.patches[e.labels == POSITIVE] for e in examples])
    negatives = np.concatenate([e.candidates.patches[e.labels == NEGATIVE] for e in examples])
    margins = [svm.decide(e.candidates.features[e.labels == NEGATIVE]) for e in examples]
    least_hard = np.quantile(np.concatenate(margins), 1 - HARD_SHARE)
    hardness = np.concatenate([_hardness(own, least_hard) for own in margins])
    marks = [(example.labels == POSITIVE).sum() for example in examples]
    weights = np.repeat(mark_weights(examples) * _realness(examples), marks)
    truth = tensor(np.repeat([[1], [0]], [POSITIVES, NEGATIVES], axis=0))
    pools = [_ClassPatches(positives, weights, POSITIVES), _ClassPatches(negatives, hardness, NEGATIVES)]
    return _fit(
        pools,
        lambda logits: functional.binary_cross_entropy_with_logits(logits, truth),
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
    pools = [
        _ClassPatches(patches[kinds == kind], weights[kinds == kind], KINDS_A_BATCH[kind]) for kind in present.tolist()
    ]
    drawn = np.repeat(present, [pool.a_batch for pool in pools])[:, None]
    is_clustered = np.isin(drawn, (CLUSTERED, IN_DUCT))
    true_kinds = tensor(np.where(is_clustered, FINE, drawn) == np.arange(KIND_COUNT))
    true_clustering = tensor(is_clustered)

    def loss(logits: Tensor) -> Tensor:
        of_kinds = functional.cross_entropy(logits[:, :KIND_COUNT], true_kinds)  # nothing for a row with no kind
        return of_kinds + functional.binary_cross_entropy_with_logits(logits[:, KIND_COUNT:], true_clustering)

    return _fit(pools, loss, KIND_PARAMETERS, steps=KIND_STEPS, seed=seed)


def _hardness(margins: Values, least_hard: float) -> Values:
    """Return how often to draw each negative of one image, by the SVM's margins.

    Where very many look like calcifications, they probably are unmarked ones, and so count for less.
    """
    looks_real = margins > 0
    weights: Values = np.where(margins > least_hard, HARD_WEIGHT, 1)
    return weights * np.where(looks_real, negative_weight(looks_real), 1)


def _kind_weights(example: Example, svm: Svm) -> Values:
    """Return how often to draw each candidate of known kind. A crowded image must not decide what a kind is like."""
    is_known = example.kinds != UNKNOWN
    kinds = example.kinds[is_known]
    likeness = np.where(kinds == HARMLESS, expit(5 * svm.decide(example.candidates.features[is_known]) + 2), 1)
    weights: Values = likeness / np.sqrt(np.maximum(np.bincount(kinds, likeness)[kinds], 10))
    return weights * _realness([example])


def _realness(examples: Sequence[Example]) -> Values:
    return np.array([1.0 if example.is_copy else REAL_WEIGHT for example in examples])


def _fit(
    pools: Sequence[_ClassPatches], loss: Callable[[Tensor], Tensor], size: int, *, steps: int, seed: int
) -> Values:
    """Fit `size` parameters on batches from the pools, each patch turned and with its contrast varied."""
    rng = np.random.default_rng(seed)
    draws = [rng.choice(len(p.patches), (steps, p.a_batch), p=p.weights / p.weights.sum()) for p in pools]

    def batch(step: int) -> Values:
        drawn = np.concatenate([pool.patches[draw[step]] for pool, draw in zip(pools, draws, strict=True)])
        return to_input(turned(drawn, step % 8)) * rng.lognormal(0, 0.08, (len(drawn), 1, 1, 1)).astype(np.float32)

    start = matrices(np.zeros(size))
    weights = [tensor(rng.normal(0, len(matrix) ** -0.5, matrix[:-1].T.shape)) for matrix in start]
    biases, batches = [tensor(matrix[-1]) for matrix in start], map(batch, range(steps))

    def next_loss() -> Tensor:
        return loss(patch_logits(weights, biases, tensor(next(batches))))

    descend(next_loss, weights[:-1], [weights[-1], *biases], steps=steps, rate=RATE, decay=DECAY)
    parts = [part.flatten() for rows, bias in zip(weights, biases, strict=True) for part in (rows.T, bias)]
    fitted: Values = torch.cat(parts).cpu().numpy()
    return fitted


def patch_logits(weights: Sequence[Tensor], biases: Sequence[Tensor], patches: Tensor) -> Tensor:
    """Compute in PyTorch what the detector's `forward` does. Each layer's weights have a row for each filter."""
    maps = patches.permute(0, 3, 1, 2)
    for depth, ((side, stride, _), rows, bias) in enumerate(zip(LAYERS, weights, biases, strict=True), start=1):
        maps = functional.conv2d(maps, rows.reshape(len(rows), side, side, -1).permute(0, 3, 1, 2), bias, stride)
        if depth < len(LAYERS):
            maps = maps.relu_()
    return maps[:, :, 0, 0]
