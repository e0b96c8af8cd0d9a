"""Search a mammogram, stage by stage, and give the findings in stored pixels."""

import cv2
import numpy as np

from senod_workers.arrays import Mask, Points, Values
from senod_workers.contract import OperatingPoint
from senod_workers.images.loaded import LoadedImage
from senod_workers.mammography.calcifications.detector.chains import distances
from senod_workers.mammography.calcifications.detector.cluster_score import find_clusters, image_score, judge_places
from senod_workers.mammography.calcifications.detector.marks import Group, Selection, choose_marks
from senod_workers.mammography.calcifications.detector.specks import Specks, describe_candidates, rate
from senod_workers.mammography.calcifications.findings import (
    Appearance,
    Artefact,
    Calcification,
    Cluster,
    Findings,
    Outline,
    Strength,
)
from senod_workers.mammography.calcifications.model import Detector
from senod_workers.mammography.filters import outline
from senod_workers.mammography.frame import Frame
from senod_workers.mammography.working_image import WorkingImage, working_image

CLUSTER_MARGIN_MM = 2.0
"""A cluster's outline keeps this far from its specks, so that it hides none."""
_LINE_LENGTH_MM, _LINE_WIDTH_MM = 8.0, 1.0
"""An artefact this long and this narrow, along a row or a column, comes from the detector or the scanner."""

_ANGLES = np.arange(24) * np.pi / 12
_CIRCLE = np.stack([np.sin(_ANGLES), np.cos(_ANGLES)], axis=1)


def search_image(image: LoadedImage, detector: Detector) -> Findings:
    """Decode and search a mammogram. Raises `NotSearchedError` if it shows no breast that can be searched."""
    header, working_mm = image.header, detector.model.working_mm
    return detect(working_image(image.mammogram, view=header.view, head=header.head, working_mm=working_mm), detector)


def detect(prepared: WorkingImage, detector: Detector) -> Findings:
    """Search an image that was prepared at the model's working resolution."""
    model, frame, score = detector.model, prepared.frame, detector.model.score_in_use
    candidates = describe_candidates(prepared)
    specks = rate(candidates, model)
    clusters = find_clusters(judge_places(candidates, specks, score.networks), score)
    limits, least_score = model.operating_points[detector.point], score.least_scores[detector.point]
    chosen = choose_marks(specks, clusters, model.calibration, limits, least_score)
    strong_from = score.least_scores[OperatingPoint.SPECIFIC]

    def traced(mask: Mask) -> Outline:
        return _stored(outline(mask, tolerance_px=0.4 / prepared.spacing_mm), frame)

    return Findings(
        breast=traced(prepared.breast),
        pectoral=None if prepared.muscle is None else traced(prepared.muscle),
        clusters=tuple(_cluster(specks, chosen, group, frame, strong_from) for group in chosen.groups),
        calcifications=_calcifications(specks, chosen, chosen.singles, frame),
        artefacts=tuple(_artefact(specks, index, prepared) for index in chosen.artefacts),
        score=image_score(clusters),
        nipple=None if prepared.nipple is None else _stored(np.array([prepared.nipple]), frame)[0],
        upright=frame.orientation,
    )


def _calcifications(specks: Specks, chosen: Selection, indices: Values, frame: Frame) -> tuple[Calcification, ...]:
    return tuple(
        Calcification(centre, float(specks.long_axis_mm[index]), float(specks.certainties[index]), chosen.kinds[index])
        for index, centre in zip(indices, _stored(specks.points[indices], frame), strict=True)
    )


def _cluster(specks: Specks, chosen: Selection, group: Group, frame: Frame, strong_from: float) -> Cluster:
    strength = Strength.STRONG if group.score >= strong_from else Strength.FAINT
    points, sizes_mm = specks.points[group.members], specks.long_axis_mm[group.members]
    return Cluster(
        centre=_stored(group.centre[None], frame)[0],
        outline=_stored(_hull(points, (sizes_mm / 2 + CLUSTER_MARGIN_MM) / specks.spacing_mm), frame),
        long_axis_mm=float(distances(points).max() * specks.spacing_mm + np.median(sizes_mm)),
        certainty=group.certainty,
        members=_calcifications(specks, chosen, group.members, frame),
        kind=group.kind,
        needs_attention=group.needs_attention,
        score=group.score,
        strength=strength if group.needs_attention else None,
    )


def _artefact(specks: Specks, index: int, prepared: WorkingImage) -> Artefact:
    centre, length_mm, edge = specks.points[index, None], float(specks.long_axis_mm[index]), specks.outlines[index]
    assert edge is not None
    sides_mm = np.ptp(edge, axis=0) * specks.spacing_mm
    is_line = sides_mm.min() < _LINE_WIDTH_MM and sides_mm.max() > _LINE_LENGTH_MM
    is_at_border = np.minimum(centre, prepared.image.shape - centre).min() * specks.spacing_mm < 2 * _LINE_WIDTH_MM
    kind = Appearance.DEFECT if is_line or is_at_border else Appearance.FOREIGN_BODY
    around = _hull(edge, np.full(len(edge), 0.3 / specks.spacing_mm))
    return Artefact(_stored(centre, prepared.frame)[0], _stored(around, prepared.frame), length_mm, kind)


def _hull(points: Points, radii_px: Values) -> Points:
    """Return the corners of the convex outline around circles."""
    around = (points[:, None] + radii_px[:, None, None] * _CIRCLE).reshape(-1, 2)
    corners: Points = cv2.convexHull(around.astype(np.float32))[:, 0]
    return corners


def _stored(points: Points, frame: Frame) -> Outline:
    first = np.array([0, frame.first_column])
    inside = np.clip(frame.to_stored(points), first, first + frame.stored_shape - 1)
    return tuple((row, column) for row, column in inside.round(2).tolist())
