"""The networks compute the same in PyTorch, where they learn, and in the detector, which runs without it."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from senod_workers.mammography.calcifications.detector.cluster_network import judge_crops
from senod_workers.mammography.calcifications.detector.crops import CROP_MM, CROP_PX, crop_of, cut_window
from senod_workers.mammography.calcifications.detector.specks.network import forward, matrices
from senod_workers.mammography.calcifications.model import shipped_model, unpack
from senod_workers.mammography.calcifications.shapes import PATCH_SHAPE
from support.training import training_extra


@pytest.mark.parametrize("sort", ["networks", "kind_networks"])
def test_a_patch_network_is_the_same_in_pytorch(sort):
    training_extra()
    from senod_workers.learning.calcifications.fitting.speck_networks import patch_logits
    from senod_workers.learning.descent import tensor

    parameters = unpack(getattr(shipped_model(), sort)[0])
    patches = np.random.default_rng(0).normal(size=(3, *PATCH_SHAPE)).astype(np.float32)
    weights, biases = zip(
        *((tensor(matrix[:-1].T), tensor(matrix[-1])) for matrix in matrices(parameters)), strict=True
    )
    logits = patch_logits(weights, biases, tensor(patches)).cpu().numpy()
    assert logits == pytest.approx(forward(parameters, patches.transpose(3, 1, 2, 0)), abs=1e-2)


def test_a_cluster_network_is_the_same_in_pytorch_and_after_it_is_stored_again():
    training_extra()
    from senod_workers.learning.calcifications.fitting.resnet import ResNet
    from senod_workers.learning.descent import tensor

    stored = shipped_model().score.networks[0]
    crops = np.random.default_rng(0).normal(0, 0.4, (3, CROP_PX, CROP_PX)).astype(np.float32)
    crops[0, 40:70:6, 40:70:9] += 2.5
    odds, network = judge_crops([stored], crops), ResNet.read(stored)
    assert odds[0] > odds[1] + 1
    assert network.forward(tensor(crops)).cpu().numpy() == pytest.approx(odds, abs=1e-2)
    assert judge_crops([network.stored()], crops) == pytest.approx(odds, abs=1e-2)


@given(st.floats(0.05, 0.2), st.integers(0, 299), st.integers(0, 299), st.floats(0.2, 50), st.floats(-3, 3))
def test_a_crop_is_centred_on_its_place_at_any_spacing_gain_or_offset(spacing_mm, row, column, gain, offset):
    image = np.random.default_rng(0).normal(0, 0.5, (300, 300)).astype(np.float32)
    rows, columns = np.ogrid[:300, :300]
    image += 20 * np.exp(-0.5 * (np.hypot(rows - row, columns - column) * spacing_mm / 0.15) ** 2).astype(np.float32)
    crop, other = (
        crop_of(cut_window(own, np.array([row, column]), spacing_mm), spacing_mm)
        for own in (image, gain * image + offset)
    )
    brightest = np.unravel_index(crop.argmax(), crop.shape)
    assert np.abs(np.subtract(brightest, (CROP_PX - 1) / 2)).max() * CROP_MM < 0.25
    assert np.abs(crop - other).mean() < 0.01
