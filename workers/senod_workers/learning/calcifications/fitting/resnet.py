"""The cluster network: ResNet-18's stem and the first block of its first three stages, with one output.

It starts from ImageNet's weights, learns in PyTorch, and is stored as an ONNX graph with 8-bit weights.
"""

from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np
import onnx
import torch
from huggingface_hub import hf_hub_download
from onnx import TensorProto, helper, numpy_helper
from safetensors.numpy import load_file
from torch import Tensor
from torch.nn import functional

from senod_workers.arrays import Values
from senod_workers.learning import DatasetError
from senod_workers.learning.descent import device, half_precision, tensor
from senod_workers.mammography.calcifications.detector import CROP_PX, INPUT
from senod_workers.mammography.calcifications.model import ClusterNetwork

PRETRAINED = "timm/resnet18.a1_in1k"
STAGES = ("layer1.0", "layer2.0", "layer3.0")
CONVOLUTIONS = {
    "conv1": ("bn1", 2),
    **{f"{stage}.conv1": (f"{stage}.bn1", 1 if stage == STAGES[0] else 2) for stage in STAGES},
    **{f"{stage}.conv2": (f"{stage}.bn2", 1) for stage in STAGES},
    **{f"{stage}.downsample.0": (f"{stage}.downsample.1", 2) for stage in STAGES[1:]},
}
"""Each convolution's name in the pretrained file, with that of its batch normalisation, and its stride."""
HEAD = "head"
_TYPICAL_WEIGHT = 0.05
"""Every filter is held at this root mean square, so that one learning rate suits them all."""


@dataclass(frozen=True)
class Layer:
    """A convolution. Its filters are the rows of `matrix`, each times the exponential of its `log_gain`."""

    matrix: Tensor
    log_gain: Tensor
    bias: Tensor
    side: int

    @classmethod
    def of(cls, weights: Values, bias: Values) -> Self:
        """Take (outputs, inputs, side, side) weights."""
        rows = weights.transpose(0, 2, 3, 1).reshape(len(weights), -1)
        gains = np.sqrt((rows**2).mean(axis=1)) / _TYPICAL_WEIGHT + 1e-12
        return cls(tensor(rows / gains[:, None]), tensor(np.log(gains)), tensor(bias), weights.shape[-1])

    @property
    def weights(self) -> Tensor:
        """The (outputs, inputs, side, side) weights, with the inputs last in memory, which is quickest."""
        rows = self.matrix * self.log_gain.exp()[:, None]
        return rows.view(len(rows), self.side, self.side, -1).permute(0, 3, 1, 2)


class ResNet:
    """The network while it learns."""

    def __init__(self, layers: dict[str, Layer]) -> None:
        self.layers = layers
        self._wanted: dict[str, tuple[Tensor, Tensor]] = {}
        """The spread and the mean that a layer's output should have, until the first pass has scaled it to them."""

    @classmethod
    def pretrained(cls, crops: Values) -> Self:
        """Return ImageNet's network, with its batch normalisation fixed at the statistics of these crops."""
        stored = pretrained_weights()
        weights = {name: stored[f"{name}.weight"] for name in CONVOLUTIONS}
        weights["conv1"] = weights["conv1"].sum(axis=1, keepdims=True)
        channels = len(weights[f"{STAGES[-1]}.conv2"])
        weights[HEAD] = np.resize([0.01, -0.01], (1, channels, 1, 1))
        network = cls({name: Layer.of(own, np.zeros(len(own))) for name, own in weights.items()})
        for name, (normalisation, _) in CONVOLUTIONS.items():
            network._wanted[name] = tensor(stored[f"{normalisation}.weight"]), tensor(stored[f"{normalisation}.bias"])
        network.forward(tensor(crops))
        return network

    @classmethod
    def read(cls, stored: ClusterNetwork) -> Self:
        """Return a stored network, to learn further."""
        parts = {
            part.name: numpy_helper.to_array(part) for part in onnx.load_from_string(stored.graph).graph.initializer
        }
        return cls(
            {
                name: Layer.of(parts[f"{name}.levels"] * parts[f"{name}.step"], parts[f"{name}.bias"])
                for name in (*CONVOLUTIONS, HEAD)
            }
        )

    @property
    def matrices(self) -> list[Tensor]:
        """The hidden layers' filters."""
        return [self.layers[name].matrix for name in CONVOLUTIONS]

    @property
    def other_parameters(self) -> list[Tensor]:
        """All else that is learnt."""
        return [self.layers[HEAD].matrix, *(p for layer in self.layers.values() for p in (layer.log_gain, layer.bias))]

    def odds(self, crops: Values) -> Tensor:
        """Return the log odds that each of (n, side, side) crops shows a cluster."""
        with half_precision(device()):
            return self.forward(tensor(crops))

    def forward(self, crops: Tensor) -> Tensor:
        """Run the layers, at the precision of the context."""
        maps = self._convolve("conv1", crops[..., None].permute(0, 3, 1, 2))
        maps = functional.max_pool2d(maps, 3, 2, 1).relu()
        for stage in STAGES:
            shortcut = maps if stage == STAGES[0] else self._convolve(f"{stage}.downsample.0", maps)
            inner = self._convolve(f"{stage}.conv1", maps).relu_()
            maps = (self._convolve(f"{stage}.conv2", inner) + shortcut).relu_()
        head = self.layers[HEAD]
        return (maps.float().mean(dim=(2, 3)) * head.weights.flatten()).sum(dim=1) + head.bias

    def _convolve(self, name: str, maps: Tensor) -> Tensor:
        layer, stride = self.layers[name], CONVOLUTIONS[name][1]
        outputs = functional.conv2d(maps, layer.weights, layer.bias, stride, layer.side // 2)
        if name not in self._wanted:
            return outputs
        # The first pass gives each filter's output the spread and the mean that it had on ImageNet.
        (spread, mean), (own_spread, own_mean) = self._wanted.pop(name), torch.std_mean(outputs, dim=(0, 2, 3))
        factor = spread / (own_spread + 0.02 * own_spread.median())
        layer.matrix.mul_(torch.where(factor < 0, -1, 1)[:, None])
        layer.log_gain.add_((factor.abs() + 1e-12).log())
        layer.bias.copy_(mean - factor * own_mean)
        return self._convolve(name, maps)

    def stored(self) -> ClusterNetwork:
        """Return the same layers as an ONNX graph."""
        nodes, parts = list[onnx.NodeProto](), list[TensorProto]()

        def add(operation: str, *inputs: str, **attributes: object) -> str:
            nodes.append(helper.make_node(operation, inputs, [f"n{len(nodes)}"], **attributes))
            return f"n{len(nodes) - 1}"

        def convolve(name: str, maps: str) -> str:
            layer, stride = self.layers[name], CONVOLUTIONS.get(name, ("", 1))[1]
            weights = layer.weights.detach().cpu().numpy()
            step = np.abs(weights).max(axis=(1, 2, 3), keepdims=True) / 127 + 1e-20
            own = {"levels": np.rint(weights / step).astype(np.int8), "step": step, "bias": layer.bias.cpu().numpy()}
            parts.extend(numpy_helper.from_array(values, f"{name}.{part}") for part, values in own.items())
            restored = add("Mul", add("Cast", f"{name}.levels", to=TensorProto.FLOAT), f"{name}.step")
            return add("Conv", maps, restored, f"{name}.bias", strides=[stride] * 2, pads=[layer.side // 2] * 4)

        stem = add("Relu", convolve("conv1", INPUT))
        maps = add("MaxPool", stem, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
        for stage in STAGES:
            shortcut = maps if stage == STAGES[0] else convolve(f"{stage}.downsample.0", maps)
            inner = add("Relu", convolve(f"{stage}.conv1", maps))
            maps = add("Relu", add("Add", convolve(f"{stage}.conv2", inner), shortcut))
        odds = add("Flatten", convolve(HEAD, add("GlobalAveragePool", maps)))
        given = helper.make_tensor_value_info(INPUT, TensorProto.FLOAT, ["n", 1, CROP_PX, CROP_PX])
        made = helper.make_tensor_value_info(odds, TensorProto.FLOAT, ["n", 1])
        graph = helper.make_graph(nodes, "cluster network", [given], [made], parts)
        model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
        return ClusterNetwork.of(model.SerializeToString())


@cache
def pretrained_weights() -> dict[str, Values]:
    """Return ImageNet's weights. They are downloaded once, into Hugging Face's cache."""
    try:
        weights: dict[str, Values] = load_file(hf_hub_download(PRETRAINED, "model.safetensors"))
    except OSError as error:
        raise DatasetError(
            f"cannot download the pretrained weights {PRETRAINED} from huggingface.co."
            " Without a network, copy Hugging Face's cache from another machine, and name it in HF_HOME"
        ) from error
    return weights
