"""The first stage: the peaks of surprise, each with what the classifiers need to know about it."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from senod_workers.arrays import Points, Values
from senod_workers.mammography.calcifications.features import measure
from senod_workers.mammography.calcifications.patches import cut_patches
from senod_workers.mammography.calcifications.shapes import FEATURE_COUNT, PATCH_SHAPE
from senod_workers.mammography.calcifications.surprise import Scale, fill_air, find_candidates, scale_space
from senod_workers.mammography.filters import sample
from senod_workers.mammography.frame import Frame
from senod_workers.mammography.prepare import Prepared

BRIDGE_MM = 3.0
BRIDGE_SHARE = 0.6
BRIDGE_NOISE_UNITS = 25.0
"""Two peaks are one calcification if the way between them keeps this share of their height, and this height."""


@dataclass(frozen=True)
class Candidates:
    """Possible calcifications, in the working image, the most surprising first."""

    points: Points
    long_axis_mm: Values
    features: Values
    patches: Values
    bodies: Values
    """Candidates with the same number lie on one bright body."""
    spacing_mm: float
    frame: Frame


def describe_candidates(prepared: Prepared) -> Candidates:
    """Find the peaks of surprise in a working image, and measure and cut out each."""
    spacing_mm = prepared.spacing_mm
    filled = fill_air(prepared.image, prepared.tissue, spacing_mm=spacing_mm)
    scales = scale_space(filled, prepared.tissue, spacing_mm=spacing_mm)
    peaks = find_candidates(scales, prepared.tissue)
    if len(peaks) == 0:
        features, patches = np.empty((0, FEATURE_COUNT), np.float32), np.empty((0, *PATCH_SHAPE), np.int8)
        return Candidates(peaks, np.empty(0), features, patches, np.empty(0, int), spacing_mm, prepared.frame)
    centres, long_axis_mm, features = measure(prepared, scales, peaks)
    patches = cut_patches(filled, scales, peaks)
    bodies = _bodies(scales, peaks, spacing_mm)
    return Candidates(centres, long_axis_mm, features, patches, bodies, spacing_mm, prepared.frame)


def _bodies(scales: list[Scale], peaks: Points, spacing_mm: float) -> Values:
    """Number the peaks so that those on one bright body share a number.

    A coarse calcification has several peaks, which would otherwise pass for a cluster.
    """
    at = peaks[:, 0], peaks[:, 1]
    finest, widest = scales[0], scales[-1]
    ground = widest.patch[at] - widest.excess[at] * widest.spread[at]
    pairs = KDTree(peaks).query_pairs(BRIDGE_MM / spacing_mm, output_type="ndarray")
    least = BRIDGE_NOISE_UNITS * finest.spread[at]
    pairs = pairs[(finest.patch[at] - ground > least)[pairs].all(axis=1)][:30_000]
    if len(pairs):
        start, end = peaks[pairs[:, 0], None], peaks[pairs[:, 1], None]
        way = sample(finest.patch, start + (end - start) * np.linspace(0, 1, 20)[:, None])
        way -= ground[pairs].min(axis=1, keepdims=True)
        pairs = pairs[way.min(axis=1) > np.maximum(BRIDGE_SHARE * way[:, [0, -1]].min(axis=1), least[pairs].min(1))]
    graph = coo_array((np.ones(len(pairs)), (pairs[:, 0], pairs[:, 1])), shape=(len(peaks),) * 2)
    bodies: Values = connected_components(graph, directed=False)[1]
    return bodies
