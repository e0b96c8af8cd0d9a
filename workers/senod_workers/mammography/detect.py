"""From a working image to findings in stored pixels."""

import cv2
import numpy as np
from scipy.spatial.distance import pdist

from senod_workers.arrays import Mask, Points, Values
from senod_workers.mammography.clusters import cluster_certainty, distinct, group
from senod_workers.mammography.features import Candidates, describe_candidates
from senod_workers.mammography.filters import outline
from senod_workers.mammography.findings import Calcification, Cluster, Findings, Outline
from senod_workers.mammography.frame import Frame
from senod_workers.mammography.model import Model, OperatingPoint
from senod_workers.mammography.prepare import Prepared

CLUSTER_MARGIN_MM = 2.0
"""A cluster's outline keeps this far from its specks, so that it hides none."""

_ANGLES = np.arange(24) * np.pi / 12
_CIRCLE = np.stack([np.sin(_ANGLES), np.cos(_ANGLES)], axis=1)


def detect(prepared: Prepared, model: Model) -> Findings:
    """Search an image that was prepared at the model's working resolution."""
    candidates = describe_candidates(prepared)
    clusters, singles = choose_marks(candidates, model.certainty(candidates.features), model.operating_point)

    def traced(mask: Mask) -> Outline:
        return _stored(outline(mask, tolerance_px=0.4 / prepared.spacing_mm), prepared.frame)

    pectoral = None if prepared.muscle is None else traced(prepared.muscle)
    return Findings(traced(prepared.breast), pectoral, clusters, singles)


def choose_marks(
    candidates: Candidates, certainties: Values, limits: OperatingPoint
) -> tuple[tuple[Cluster, ...], tuple[Calcification, ...]]:
    """Return the clusters, and the calcifications outside them, most certain first."""
    points_mm = candidates.points * candidates.spacing_mm
    chosen = distinct(points_mm, candidates.long_axis_mm, certainties, least=limits.member)
    centres = _stored(candidates.points[chosen], candidates.frame)
    specks = {
        int(index): Calcification(centre, float(candidates.long_axis_mm[index]), float(certainties[index]))
        for index, centre in zip(chosen, centres, strict=True)
    }
    clusters = []
    for members in (chosen[indices] for indices in group(points_mm[chosen])):
        certainty = cluster_certainty(certainties[members])
        if certainty >= limits.cluster:
            taken = tuple(specks.pop(int(index)) for index in members)
            clusters.append(_cluster(candidates, members, taken, certainty))
    clusters.sort(key=lambda cluster: -sum(member.certainty for member in cluster.members))
    return tuple(clusters), tuple(speck for speck in specks.values() if speck.certainty >= limits.single)


def _cluster(candidates: Candidates, members: Values, specks: tuple[Calcification, ...], certainty: float) -> Cluster:
    points, sizes_mm = candidates.points[members], candidates.long_axis_mm[members]
    radii_px = (sizes_mm / 2 + CLUSTER_MARGIN_MM) / candidates.spacing_mm
    around = (points[:, None] + radii_px[:, None, None] * _CIRCLE).reshape(-1, 2)
    hull = cv2.convexHull(around.astype(np.float32))[:, 0]
    centre = np.average(points, axis=0, weights=[speck.certainty for speck in specks])
    return Cluster(
        centre=_stored(centre[None], candidates.frame)[0],
        outline=_stored(hull, candidates.frame),
        long_axis_mm=float(pdist(points).max() * candidates.spacing_mm + np.median(sizes_mm)),
        certainty=certainty,
        members=specks,
    )


def _stored(points: Points, frame: Frame) -> Outline:
    inside = np.clip(frame.to_stored(points), 0, np.subtract(frame.stored_shape, 1))
    return tuple((row, column) for row, column in inside.round(2).tolist())
