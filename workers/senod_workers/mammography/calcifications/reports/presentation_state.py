"""The grayscale presentation state of one image: the overlay's marks, on the original pixels."""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction

import highdicom as hd
import numpy as np
from pydicom import Dataset
from pydicom.uid import GrayscaleSoftcopyPresentationStateStorage

from senod_workers.images.headers import Header
from senod_workers.images.xray import Display, Lut, Window
from senod_workers.mammography.calcifications.answer import MammogramAnswer
from senod_workers.mammography.calcifications.findings import Calcification, Cluster, Findings, Outline
from senod_workers.mammography.calcifications.reports import wording
from senod_workers.mammography.calcifications.reports.exam import Exam
from senod_workers.mammography.calcifications.reports.pictures.marks import dashes, ringed
from senod_workers.reports import drawing
from senod_workers.reports.common import Placement, file_with_source, graphic_data, new_result, reference

_LAYERS = {
    "ANATOMY": drawing.ANATOMY,
    "SINGLES": drawing.SINGLE,
    "FAINT_CLUSTERS": drawing.FAINT_CLUSTER,
    "CLUSTERS": drawing.CLUSTER,
    "TEXT": drawing.TEXT,
}
_DASH_MM = 2.0


def presentation_state(
    answer: MammogramAnswer,
    header: Header,
    display: Display,
    exam: Exam,
    partial_exam: str | None,
    placement: Placement,
) -> Dataset:
    """Return the state of one image, whose `header` must give its shape. A failed one gets its reason and no marks."""
    graphics = _graphics(answer, answer.findings, header) if answer.findings else {}
    marks = [(mark.cluster, finding.number) for mark, finding in exam.marks_on(answer)]
    texts = {
        "CLUSTERS": [_name(cluster, number) for cluster, number in marks if cluster.is_strong],
        "FAINT_CLUSTERS": [_name(cluster, number) for cluster, number in marks if not cluster.is_strong],
        "TEXT": [_caption(wording.statement(answer, exam, partial_exam), answer.findings, header)],
    }
    names = [name for name in _LAYERS if graphics.get(name) or texts.get(name)]
    layers = [
        hd.pr.GraphicLayer(name, order, display_color=hd.color.CIELabColor.from_rgb(*colour))
        for order, (name, colour) in enumerate(_LAYERS.items(), start=1)
        if name in names
    ]
    display = _from_zero(display)
    state = new_result(GrayscaleSoftcopyPresentationStateStorage, "PR", header, placement)
    state.ContentLabel, state.ContentDescription = "SENOD_CAD", "Calcification marks, research use only"
    state.ContentCreatorName = None
    state.PresentationCreationDate = state.InstanceCreationDate
    state.PresentationCreationTime = state.InstanceCreationTime
    state.ReferencedSeriesSequence, state.DisplayedAreaSelectionSequence = [_series(header)], [_whole_area(header)]
    if (display.slope, display.intercept) != (1, 0):
        state.update(hd.ModalityLUTTransformation(display.intercept, display.slope, "US"))
    if display.voi is not None:
        state.SoftcopyVOILUTSequence = [_voi(display.voi)]
    state.PresentationLUTShape = "INVERSE" if display.inverted else "IDENTITY"
    state.GraphicLayerSequence = layers
    state.GraphicAnnotationSequence = [_annotation(header, name, graphics.get(name), texts.get(name)) for name in names]
    state.Laterality = header.side if header.side in ("L", "R") else ""
    return file_with_source(state, header)


def _annotation(
    header: Header, layer: str, graphics: Sequence[Dataset] | None, texts: Sequence[Dataset] | None
) -> Dataset:
    """Return one layer's marks."""
    annotation = Dataset()
    annotation.ReferencedImageSequence = [reference(header.sop_class_uid, header.sop_instance_uid)]
    annotation.GraphicLayer = layer
    if graphics:
        annotation.GraphicObjectSequence = list(graphics)
    if texts:
        annotation.TextObjectSequence = list(texts)
    return annotation


def _series(header: Header) -> Dataset:
    series = Dataset()
    series.SeriesInstanceUID = header.series_instance_uid
    series.ReferencedImageSequence = [reference(header.sop_class_uid, header.sop_instance_uid)]
    return series


def _whole_area(header: Header) -> Dataset:
    assert header.shape is not None
    area, (down_mm, across_mm) = Dataset(), header.spacing_mm or (1, 1)
    area.DisplayedAreaTopLeftHandCorner, area.DisplayedAreaBottomRightHandCorner = [1, 1], list(header.shape[::-1])
    area.PresentationSizeMode = "SCALE TO FIT"
    area.PresentationPixelAspectRatio = list(Fraction(down_mm / across_mm).limit_denominator(1000).as_integer_ratio())
    return area


def _voi(voi: Window | Lut) -> hd.pr.SoftcopyVOILUTTransformation:
    if isinstance(voi, Window):
        return hd.pr.SoftcopyVOILUTTransformation(voi.centre, voi.width, voi_lut_function=voi.function)
    return hd.pr.SoftcopyVOILUTTransformation(voi_luts=[hd.VOILUT(voi.first, np.array(voi.entries, np.uint16))])


def _from_zero(display: Display) -> Display:
    """highdicom takes no table that starts below zero, so the rescale moves the values up instead."""
    if not isinstance(display.voi, Lut) or display.voi.first >= 0:
        return display
    return replace(display, intercept=display.intercept - display.voi.first, voi=replace(display.voi, first=0))


def _graphics(answer: MammogramAnswer, findings: Findings, header: Header) -> dict[str, list[hd.pr.GraphicObject]]:
    """Return the graphic objects of an image's findings.

    Each dash of a faint mark is a line of its own, since a viewer may ignore both colours and line styles.
    """
    assert header.spacing_mm is not None

    def line(points: Outline, *, closed: bool = True) -> hd.pr.GraphicObject:
        return hd.pr.GraphicObject("POLYLINE", graphic_data(points, closed=closed), "PIXEL")

    faint = [cluster.outline for cluster in findings.attention_marks if not cluster.is_strong]
    dash_px = _DASH_MM / header.spacing_mm[0]
    return {
        "ANATOMY": [line(findings.pectoral)] if findings.pectoral else [],
        "SINGLES": [_ring(speck, header) for speck in ringed(answer)],
        "FAINT_CLUSTERS": [line(dash, closed=False) for outline in faint for dash in dashes(outline, dash_px)],
        "CLUSTERS": [line(cluster.outline) for cluster in findings.attention_marks if cluster.is_strong],
    }


def _name(mark: Cluster, number: int) -> hd.pr.TextObject:
    """Write a mark's number, strength and score from the rightmost corner of its outline, clear of its specks."""
    corners = graphic_data(mark.outline)
    anchor = tuple(corners[corners[:, 0].argmax()].tolist())
    return hd.pr.TextObject(f"{number}: {wording.rating(mark)}", "PIXEL", anchor_point=anchor)


def _ring(speck: Calcification, header: Header) -> hd.pr.GraphicObject:
    """Return the circle around one calcification.

    The rim point lies toward the middle of the image, since a point outside it is invalid.
    """
    assert header.shape is not None and header.spacing_mm is not None
    row, column = speck.centre
    radius_px = drawing.ring_radius_mm(speck.long_axis_mm) / header.spacing_mm[1]
    rim = row, column + (radius_px if column < header.shape[1] / 2 else -radius_px)
    return hd.pr.GraphicObject("CIRCLE", graphic_data([speck.centre, rim]), "PIXEL")


def _caption(lines: list[str], findings: Findings | None, header: Header) -> hd.pr.TextObject:
    """Write in the upper corner away from the chest wall, where there is air."""
    assert header.shape is not None
    rows, columns = header.shape
    faces_left = findings is not None and np.mean(findings.breast, axis=0)[1] > columns / 2
    left = 0.02 if faces_left else 0.5
    return hd.pr.TextObject(
        "\r\n".join(lines),
        "PIXEL",
        bounding_box=(left * columns, 0.01 * rows, (left + 0.48) * columns, 0.2 * rows),
        text_justification="LEFT" if faces_left else "RIGHT",
    )
