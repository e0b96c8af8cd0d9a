"""Fit the network that judges the tissue around a place where specks gather."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import softplus

from senod_workers.learning.calcifications.fitting.batches import Batch, BatchMaker, TrainingWindows
from senod_workers.learning.calcifications.fitting.resnet import ResNet
from senod_workers.learning.calcifications.simulation import Overlays
from senod_workers.learning.descent import descend, tensor
from senod_workers.mammography.calcifications.model import ClusterNetwork

STEPS = 1600
RATE, DECAY = 4e-3, 0.15
_FIRST_BATCHES = 3
"""How many batches are used to set the scale of each filter."""


def fit_cluster_network(windows: TrainingWindows, overlays: Overlays, *, seed: int) -> ClusterNetwork:
    """Train a network, from ImageNet's weights, to tell clusters from the other places where specks gather."""
    torch.set_num_threads(1)
    batches = BatchMaker(windows, overlays, np.random.default_rng([seed, 4]))
    network = ResNet.pretrained(np.concatenate([batches.next().crops for _ in range(_FIRST_BATCHES)]))
    descend(
        batch_loss(network, batches), network.matrices, network.other_parameters, steps=STEPS, rate=RATE, decay=DECAY
    )
    return network.stored()


def batch_loss(network: ResNet, batches: BatchMaker) -> Callable[[], Tensor]:
    """Return the function that gives the network's loss on the next batch."""

    def loss() -> Tensor:
        batch = batches.next()
        odds = network.odds(batch.crops)
        batches.favour_hard_negatives(odds.detach().sigmoid().cpu().numpy())
        return _negative_log_likelihood(odds, batch).mean()

    return loss


def _negative_log_likelihood(odds: Tensor, batch: Batch) -> Tensor:
    """Return minus the log likelihood of each label. A doubtful negative costs little once it plainly is a cluster."""
    if_negative = softplus(odds) - softplus(odds + tensor(np.log(batch.doubts + 1e-9)))
    return torch.where(tensor(batch.is_cluster) > 0, softplus(-odds), if_negative)
