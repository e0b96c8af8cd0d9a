"""Training the landmark finder's network."""

import cv2
import numpy as np
import pytest
from rich.progress import Progress

from senod_workers.aesthetics.finding.network import NETWORK_FILE, WINDOW
from senod_workers.learning.landmarks.examples import draw_examples
from support.training import training_extra


def test_an_examples_areola_lies_where_its_picture_is_redder():
    redder = []
    for seed in range(6):
        for example in draw_examples(np.random.default_rng(seed)):
            areola, redness = example.maps[1] > 0.9, example.inputs[1, ::2, ::2].astype(np.float32)
            if areola.any():
                around = (cv2.dilate(areola.astype(np.uint8), np.ones((9, 9), np.uint8)) > 0) & ~areola
                redder.append(np.median(redness[areola]) > np.median(redness[around]))
    assert len(redder) >= 6 and np.mean(redder) > 0.8


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_trained_network_runs_in_opencv(tmp_path):
    training_extra()
    from senod_workers.learning.landmarks.fit_network import train_network

    train_network(tmp_path, seed=0, progress=Progress(disable=True), phantoms=1, steps=2)
    network = cv2.dnn.readNetFromONNX(str(tmp_path / NETWORK_FILE))
    rows, columns = (part.stop - part.start for part in WINDOW)
    network.setInput(np.ones((2, 4, rows, columns), np.float32))
    logits = network.forward()
    assert logits.shape == (2, 4, rows // 2, columns // 2) and np.isfinite(logits).all()


@pytest.mark.parametrize("has_bfloat16", [False, True])
def test_the_network_learns_in_bfloat16_only_on_a_processor_that_has_it(has_bfloat16, monkeypatch):
    training_extra()
    import torch

    from senod_workers.learning.landmarks.fit_network import TorsoNetwork, fit_network

    def spy(network, inputs, forward=TorsoNetwork.forward):
        precisions.append((logits := forward(network, inputs)).dtype)
        return logits

    precisions = []
    monkeypatch.setattr(TorsoNetwork, "forward", spy)
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": has_bfloat16})
    fit_network(draw_examples(np.random.default_rng(0)), steps=1, seed=0, progress=Progress(disable=True))
    assert precisions == [torch.bfloat16 if has_bfloat16 else torch.float32]
