"""From a working image to findings in stored pixels."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.spatial.distance import pdist

from senod_workers.arrays import Mask, Points, Values
from senod_workers.mammography.calcifications.candidates import describe_candidates
from senod_workers.mammography.calcifications.clusters import FINE_UP_TO_MM, MIN_MEMBERS, group, group_odds
from senod_workers.mammography.calcifications.findings import Calcification, Cluster, Findings, Outline
from senod_workers.mammography.calcifications.model import Calibration, Detector, Limits, logistic
from senod_workers.mammography.calcifications.rating import Specks, rate
from senod_workers.mammography.filters import outline
from senod_workers.mammography.frame import Frame
from senod_workers.mammography.prepare import Prepared

CLUSTER_MARGIN_MM = 2.0
"""A cluster's outline keeps this far from its specks, so that it hides none."""

_ANGLES = np.arange(24) * np.pi / 12
_CIRCLE = np.stack([np.sin(_ANGLES), np.cos(_ANGLES)], axis=1)


@dataclass(frozen=True)
class Group:
    """A possible cluster."""

    members: Values
    """Indices among the specks."""
    centre: Points
    odds: float


def detect(prepared: Prepared, detector: Detector) -> Findings:
    """Search an image that was prepared at the model's working resolution."""
    model, frame, spacing_mm = detector.model, prepared.frame, prepared.spacing_mm
    specks, limits = rate(describe_candidates(prepared), model), model.operating_points[detector.point]
    groups = find_groups(specks, spacing_mm=spacing_mm, least=limits.member)
    chosen, singles = choose_marks(specks, groups, model.calibration, limits)

    def traced(mask: Mask) -> Outline:
        return _stored(outline(mask, tolerance_px=0.4 / spacing_mm), frame)

    return Findings(
        breast=traced(prepared.breast),
        pectoral=None if prepared.muscle is None else traced(prepared.muscle),
        clusters=tuple(_cluster(specks, group, certainty, prepared) for group, certainty in chosen),
        calcifications=_calcifications(specks, singles, frame),
        nipple=None if prepared.nipple is None else _stored(np.array([prepared.nipple]), frame)[0],
        upright=frame.orientation,
    )


def find_groups(specks: Specks, *, spacing_mm: float, least: float) -> list[Group]:
    """Return the groups of specks with `least` certainty or more, the weightiest first."""
    eligible = np.flatnonzero(specks.certainties >= least)
    groups = []
    for members in (eligible[indices] for indices in group(specks.points[eligible] * spacing_mm)):
        certainties = specks.certainties[members]
        centre = np.average(specks.points[members], axis=0, weights=certainties)
        is_fine = specks.long_axis_mm[members] <= FINE_UP_TO_MM
        if is_fine.sum() >= MIN_MEMBERS:
            groups.append(Group(members, centre, group_odds(certainties[is_fine])))
    return sorted(groups, key=lambda group: -specks.certainties[group.members].sum())


def choose_marks(
    specks: Specks, groups: Sequence[Group], calibration: Calibration, limits: Limits
) -> tuple[list[tuple[Group, float]], Values]:
    """Return the clusters with their certainties, and the indices of the calcifications outside them."""
    certainties = logistic(calibration.cluster, np.reshape([group.odds for group in groups], (-1, 1)))
    chosen = [
        (g, float(certainty)) for g, certainty in zip(groups, certainties, strict=True) if certainty >= limits.cluster
    ]
    is_single = specks.certainties >= limits.single
    for cluster, _ in chosen:
        is_single[cluster.members] = False
    return chosen, np.flatnonzero(is_single)


def _calcifications(specks: Specks, indices: Values, frame: Frame) -> tuple[Calcification, ...]:
    return tuple(
        Calcification(centre, float(specks.long_axis_mm[index]), float(specks.certainties[index]))
        for index, centre in zip(indices, _stored(specks.points[indices], frame), strict=True)
    )


def _cluster(specks: Specks, group: Group, certainty: float, prepared: Prepared) -> Cluster:
    points, sizes_mm = specks.points[group.members], specks.long_axis_mm[group.members]
    radii_px = (sizes_mm / 2 + CLUSTER_MARGIN_MM) / prepared.spacing_mm
    around = (points[:, None] + radii_px[:, None, None] * _CIRCLE).reshape(-1, 2)
    hull = cv2.convexHull(around.astype(np.float32))[:, 0]
    return Cluster(
        centre=_stored(group.centre[None], prepared.frame)[0],
        outline=_stored(hull, prepared.frame),
        long_axis_mm=float(pdist(points).max() * prepared.spacing_mm + np.median(sizes_mm)),
        certainty=certainty,
        members=_calcifications(specks, group.members, prepared.frame),
    )


def _stored(points: Points, frame: Frame) -> Outline:
    first = np.array([0, frame.first_column])
    inside = np.clip(frame.to_stored(points), first, first + frame.stored_shape - 1)
    return tuple((row, column) for row, column in inside.round(2).tolist())
