"""Run the networks that judge the tissue around each place, with ONNX Runtime."""

import os
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from senod_workers.arrays import Image, Values
from senod_workers.mammography.calcifications.detector.specks import turned
from senod_workers.mammography.calcifications.model import ClusterNetwork

INPUT = "crops"
"""The name of a network's input, of (n, 1, side, side) floats. Its one output has (n, 1) log odds."""
SECOND_LOOK_FROM = -1.0
"""Log odds. Most places are plainly no cluster, and only the first network sees those."""


def judge_crops(networks: Sequence[ClusterNetwork], crops: Sequence[Image]) -> Values:
    """Return the log odds that each crop shows a cluster. Each network sees it turned another way."""
    return np.array([_judge(networks, crop) for crop in crops])


def _judge(networks: Sequence[ClusterNetwork], crop: Image) -> float:
    odds = []
    for index, network in enumerate(networks):
        seen = np.ascontiguousarray(turned(crop[None], 3 * index % 8)[None])
        odds.append(_session(network).run(None, {INPUT: seen})[0].item())
        if odds[0] < SECOND_LOOK_FROM:
            break
    return float(np.mean(odds))


@lru_cache(maxsize=16)
def _session(network: ClusterNetwork) -> Any:
    # Without this, the official builds send usage events to their maker from the moment that they are imported.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.enable_cpu_mem_arena = False
    return onnxruntime.InferenceSession(network.graph, options, providers=["CPUExecutionProvider"])
