"""Tell fine calcifications from coarse ones, arteries and metal, by the 13 mm of picture around each."""

from collections.abc import Sequence

import numpy as np

from senod_workers.arrays import Values
from senod_workers.mammography.calcifications.detector.specks.candidates import Candidates
from senod_workers.mammography.calcifications.detector.specks.network import rate_patches
from senod_workers.mammography.calcifications.detector.specks.patches import cut_patches
from senod_workers.mammography.calcifications.shapes import KIND_COUNT, PATCH_SHAPE
from senod_workers.mammography.filters import blur

FINE, COARSE, VASCULAR, FOREIGN = range(4)
"""The first outputs of the kind networks. `FOREIGN` is metal, a line or an edge."""

_WIDE_BLUR_PX = 1.1
"""Keeps a speck from falling between the wide picture's samples."""


def cut_kind_patches(candidates: Candidates, indices: Values) -> Values:
    """Return what the kind networks see of these candidates: 4 mm of the coarse image, and 13 mm of it."""
    if len(indices) == 0:
        return np.empty((0, *PATCH_SHAPE), np.int8)
    coarse_image, points = (
        candidates.coarse_image.astype(np.float32, copy=False),
        candidates.to_coarse(candidates.points[indices]),
    )
    return cut_patches(coarse_image, blur(coarse_image, _WIDE_BLUR_PX), points, candidates.noise[indices])


def rate_kinds(candidates: Candidates, indices: Values, networks: Sequence[Values]) -> tuple[Values, Values]:
    """Return the (n, 4) chances of each kind for these candidates, and the log odds that each is in a true cluster."""
    logits = rate_patches(networks, cut_kind_patches(candidates, indices))
    of_kinds, clustered = logits[:, :KIND_COUNT], logits[:, KIND_COUNT]
    weights = np.exp(of_kinds - of_kinds.max(axis=1, keepdims=True))
    return weights / weights.sum(axis=1, keepdims=True), clustered
