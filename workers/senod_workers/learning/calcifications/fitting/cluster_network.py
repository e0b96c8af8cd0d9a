"""Fit the cluster network."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import softplus

from senod_workers.learning.calcifications.fitting.descent import descend, tensor
from senod_workers.learning.calcifications.fitting.lessons import Batch, Lessons, Teacher
from senod_workers.learning.calcifications.fitting.resnet import ResNet
from senod_workers.learning.calcifications.simulation import Overlays
from senod_workers.mammography.calcifications.model import ClusterNetwork

STEPS = 1600
RATE, DECAY = 4e-3, 0.15
_FIRST_BATCHES = 3
"""How many batches are used to set the scale of each filter."""


def fit_cluster_network(lessons: Lessons, overlays: Overlays, *, seed: int) -> ClusterNetwork:
    """Teach ImageNet's network to tell clusters from the other places where specks gather."""
    torch.set_num_threads(1)
    teacher = Teacher(lessons, overlays, np.random.default_rng([seed, 4]))
    network = ResNet.pretrained(np.concatenate([teacher.batch().crops for _ in range(_FIRST_BATCHES)]))
    descend(
        lesson_loss(network, teacher), network.matrices, network.other_parameters, steps=STEPS, rate=RATE, decay=DECAY
    )
    return network.stored()


def lesson_loss(network: ResNet, teacher: Teacher) -> Callable[[], Tensor]:
    """Return the function that gives the network's loss on the teacher's next batch."""

    def loss() -> Tensor:
        batch = teacher.batch()
        odds = network.odds(batch.crops)
        teacher.hear(odds.detach().sigmoid().cpu().numpy())
        return _surprise_at_labels(odds, batch).mean()

    return loss


def _surprise_at_labels(odds: Tensor, batch: Batch) -> Tensor:
    """Return minus the log likelihood of each label. A doubtful negative costs little once it plainly is a cluster."""
    if_negative = softplus(odds) - softplus(odds + tensor(np.log(batch.doubts + 1e-9)))
    return torch.where(tensor(batch.is_cluster) > 0, softplus(-odds), if_negative)
