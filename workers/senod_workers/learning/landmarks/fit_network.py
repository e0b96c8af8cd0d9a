"""Train the finder's network, a small U-Net, on phantoms. This module needs PyTorch.

It takes no data, so a site has no cause to run it. models/torso-network.md says how to.
"""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
from rich.progress import Progress
from torch import Tensor, nn
from torch.nn import functional

from senod_workers.aesthetics.finding.network import NETWORK_FILE, STRIDE, WINDOW
from senod_workers.learning.descent import half_precision
from senod_workers.learning.landmarks.examples import EXAMPLE_SHAPE, BreastExample, draw_examples

PHANTOMS = 3000
STEPS = 8000

_WIDTHS = (16, 32, 48, 48)
"""The channels at each level, from the finest."""
_BATCH = 12
_CROP = (160, 128)
_MAP_WEIGHTS = (1.0, 1.3, 2.0, 0.7)
"""In the loss: the edge, the areola, the nipple and the armpit."""


class _Layer(nn.Module):  # type: ignore[misc]
    """A convolution, a batch norm and a ReLU. The kernel is kept as a matrix, which is what Muon steps."""

    def __init__(self, inputs: int, outputs: int, *, size: int = 3, stride: int = 1) -> None:
        super().__init__()
        self.kernel = nn.Parameter(torch.randn(outputs, size * size * inputs) / (size * inputs**0.5))
        self.norm, self.size, self.stride = nn.BatchNorm2d(outputs), size, stride

    def forward(self, image: Tensor) -> Tensor:
        kernel = self.kernel.view(self.kernel.shape[0], self.size, self.size, -1).permute(0, 3, 1, 2)
        return functional.relu(self.norm(functional.conv2d(image, kernel, None, self.stride, (self.size - 1) // 2)))


class TorsoNetwork(nn.Module):  # type: ignore[misc]
    """From `network_inputs` to the logits of the four `BreastMaps`."""

    def __init__(self) -> None:
        super().__init__()
        steps = list(pairwise(_WIDTHS))
        self.first = _Layer(4, _WIDTHS[0], size=2 * STRIDE, stride=STRIDE)
        self.down = nn.ModuleList(nn.Sequential(_Layer(a, b, stride=2), _Layer(b, b)) for a, b in steps)
        self.narrow = nn.ModuleList(_Layer(b, a, size=1) for a, b in reversed(steps))
        self.up = nn.ModuleList(_Layer(a, a) for a, _ in reversed(steps))
        self.last = nn.Conv2d(_WIDTHS[0], len(_MAP_WEIGHTS), 1)
        self.last.bias = nn.Parameter(torch.full((len(_MAP_WEIGHTS),), -4.0))  # most of each map is empty

    def forward(self, inputs: Tensor) -> Tensor:
        """Take (batch, 4, rows, columns), with sides that are multiples of 16, to maps of half that size."""
        levels = [self.first(inputs)]
        for down in self.down:
            levels.append(down(levels[-1]))
        image = levels.pop()
        for narrow, up in zip(self.narrow, self.up, strict=True):
            image = up(levels.pop() + functional.interpolate(narrow(image), scale_factor=2))
        return self.last(image)


def train_network(out: Path, *, seed: int, progress: Progress, phantoms: int = PHANTOMS, steps: int = STEPS) -> None:
    """Write the network into the folder `out`."""
    examples = [
        example
        for index in progress.track(range(phantoms), description="Phantoms")
        for example in draw_examples(np.random.default_rng([seed, index]))
    ]
    out.mkdir(parents=True, exist_ok=True)
    save_network(fit_network(examples, steps=steps, seed=seed, progress=progress), out / NETWORK_FILE)


def fit_network(examples: Sequence[BreastExample], *, steps: int, seed: int, progress: Progress) -> TorsoNetwork:
    """Return a network trained for `steps` batches, on one core.

    It does not use `descend`, whose optimisers and schedule differ from those that the shipped network learnt with.
    """
    torch.set_num_threads(1)
    torch.manual_seed(seed)
    rng, network = np.random.default_rng(seed), TorsoNetwork()
    kernels = [each for name, each in network.named_parameters() if name.endswith("kernel")]
    others = [each for name, each in network.named_parameters() if not name.endswith("kernel")]
    optimisers = torch.optim.Muon(kernels, lr=0.03, weight_decay=0.03), torch.optim.Adam(others, lr=0.01)
    schedules = [
        torch.optim.lr_scheduler.LambdaLR(each, lambda step: min((step + 1) / 20, 1 - step / steps))
        for each in optimisers
    ]
    weights = torch.tensor(_MAP_WEIGHTS)[:, None, None]
    for _ in progress.track(range(steps), description="Training"):
        inputs, maps = _batch(examples, rng)
        with half_precision(inputs.device):
            logits = network(inputs)
        network.zero_grad()
        functional.binary_cross_entropy_with_logits(logits.float(), maps, weights).backward()
        for each in (*optimisers, *schedules):
            each.step()
    network.eval()
    return network


def save_network(network: TorsoNetwork, path: Path) -> None:
    """Write the network as ONNX, for both sides of one chest."""
    sides = torch.zeros(2, 4, *(part.stop - part.start for part in WINDOW))
    torch.onnx.export(network, (sides,), path, input_names=["inputs"], output_names=["logits"], dynamo=False)


def _batch(examples: Sequence[BreastExample], rng: np.random.Generator) -> tuple[Tensor, Tensor]:
    """Return random crops, each with its own contrast and saturation."""
    inputs, maps = [], []
    rows, columns = (side // STRIDE for side in _CROP)
    for index in rng.integers(len(examples), size=_BATCH):
        top, left = rng.integers(np.subtract(EXAMPLE_SHAPE, _CROP) // STRIDE + 1)
        crop = np.s_[:, STRIDE * top : STRIDE * (top + rows), STRIDE * left : STRIDE * (left + columns)]
        inputs.append(torch.from_numpy(examples[index].inputs[crop]))
        maps.append(torch.from_numpy(examples[index].maps[:, top : top + rows, left : left + columns]))
    gains = np.exp(rng.normal(0, 0.3, (_BATCH, 1)) + rng.normal(0, 0.25, (_BATCH, 3)))[:, [0, 1, 2, 0], None, None]
    varied = (torch.stack(inputs).float() * torch.from_numpy(gains).float()).clamp(-4, 4)
    return varied.contiguous(memory_format=torch.channels_last), torch.stack(maps).float()
