"""What the daemon keeps of each mammogram, for readers to judge its marks and for the figures by device."""

import cv2
import numpy as np
import structlog

from senod_workers.contract import Proposal, Searched, Shadow
from senod_workers.images.headers import Header
from senod_workers.images.loaded import LoadedImage
from senod_workers.mammography.calcifications.answer import MammogramAnswer
from senod_workers.mammography.calcifications.detector import search_image
from senod_workers.mammography.calcifications.findings import Cluster, Findings, Outline
from senod_workers.mammography.calcifications.model import Detector
from senod_workers.mammography.calcifications.reports.pictures.preview import sketch

log = structlog.get_logger()

MOST_OTHER_GROUPS = 5
"""Of the groups that ask for no attention, a reader is offered this many, the highest score first."""
_MARGIN_MM = 0.5
_ROW_STEP = 8


def searched(image: LoadedImage, answer: MammogramAnswer, shadow: Detector | None) -> Searched:
    """Return a searched image's noise, its marks, and those of the detector that runs in shadow."""
    header, findings = image.header, answer.findings
    assert findings is not None and header.shape is not None and header.spacing_mm is not None
    return Searched(
        model=answer.algorithm.partition("model ")[2],
        side=header.side,
        shape=header.shape,
        spacing_mm=header.spacing_mm,
        score=findings.score,
        noise=_noise(image, findings.breast),
        marks=_proposals(findings, header),
        shadow=_in_shadow(image, shadow) if shadow else None,
        sketch=sketch(answer),
    )


def _in_shadow(image: LoadedImage, detector: Detector) -> Shadow | None:
    try:
        marks = _proposals(search_image(image, detector), image.header)
    except Exception:  # a candidate's fault must not cost a patient her report
        log.exception("shadow_failed")
        return None
    return Shadow(model=detector.version, marks=[mark for mark in marks if mark.needs_attention])


def _proposals(findings: Findings, header: Header) -> list[Proposal]:
    """Return the attention marks, and then the best of the other groups."""
    others = [_proposal(cluster, header) for cluster in findings.clusters if not cluster.needs_attention]
    best = sorted(others, key=lambda other: -other.score)[:MOST_OTHER_GROUPS]
    return [_proposal(cluster, header) for cluster in findings.attention_marks] + best


def _proposal(cluster: Cluster, header: Header) -> Proposal:
    assert header.shape is not None and header.spacing_mm is not None
    points = np.array([cluster.centre, *(member.centre for member in cluster.members)])
    margin = _MARGIN_MM / np.array(header.spacing_mm)
    corners = np.clip([points.min(axis=0) - margin, points.max(axis=0) + margin], 0, np.subtract(header.shape, 1))
    return Proposal(
        centre=cluster.centre,
        box=corners.round(2).ravel().tolist(),
        score=round(cluster.certainty if cluster.score is None else cluster.score, 4),
        needs_attention=cluster.needs_attention,
        is_strong=cluster.is_strong,
    )


def _noise(image: LoadedImage, breast: Outline) -> float | None:
    """Return the mean second difference between neighbouring stored values in the breast, where anatomy is least."""
    rows = image.stored[::_ROW_STEP].astype(np.float32)
    inside = np.zeros(rows.shape, np.uint8)
    cv2.fillPoly(inside, [np.rint(np.array(breast)[:, ::-1] / (1, _ROW_STEP)).astype(np.int32)], (1,))
    steps = np.abs(np.diff(rows, n=2, axis=1))[inside[:, 1:-1] > 0]
    return round(float(steps.mean()), 4) if steps.size else None
