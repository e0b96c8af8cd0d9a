"""The grayscale presentation state of one image: the overlay's marks, on the original pixels."""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction

import highdicom as hd
import numpy as np
from pydicom import Dataset

from senod_workers.images.display import Display, Lut, Window
from senod_workers.images.header import Header
from senod_workers.mammography.calcifications.answer import Search
from senod_workers.mammography.calcifications.findings import Calcification, Findings, Outline
from senod_workers.mammography.calcifications.reports import wording
from senod_workers.mammography.calcifications.reports.exam import Exam, Group
from senod_workers.mammography.calcifications.reports.marks import ringed
from senod_workers.reports import drawing
from senod_workers.reports.common import Placement, file_with_source, graphic_data, reference, study_uid

_LAYERS = {"ANATOMY": drawing.ANATOMY, "SINGLES": drawing.SINGLE, "CLUSTERS": drawing.CLUSTER, "TEXT": drawing.TEXT}


def presentation_state(
    analysis: Search, header: Header, display: Display, exam: Exam, partial_exam: str | None, placement: Placement
) -> Dataset:
    """Return the state of one image, whose `header` must give its shape. A failed one gets its reason and no marks."""
    image = _stand_in(header)
    graphics = _graphics(analysis, analysis.findings, header) if analysis.findings else {}
    texts = {
        "CLUSTERS": [_number(group) for group, _ in exam.features_on(analysis)],
        "TEXT": [_caption(wording.statement(analysis, exam, partial_exam), analysis.findings, header)],
    }
    names = [name for name in _LAYERS if graphics.get(name) or texts.get(name)]
    layers = [
        hd.pr.GraphicLayer(name, order, display_color=hd.color.CIELabColor.from_rgb(*colour))
        for order, (name, colour) in enumerate(_LAYERS.items(), start=1)
        if name in names
    ]
    display = _from_zero(display)
    is_rescaled = (display.slope, display.intercept) != (1, 0)
    state = hd.pr.GrayscaleSoftcopyPresentationState(
        referenced_images=[image],
        content_label="SENOD_CAD",
        content_description="Calcification marks, research use only",
        modality_lut_transformation=(
            hd.ModalityLUTTransformation(display.intercept, display.slope, "US") if is_rescaled else None
        ),
        voi_lut_transformations=None if display.voi is None else [_voi(display.voi)],
        presentation_lut_transformation=hd.PresentationLUTTransformation("INVERSE" if display.inverted else "IDENTITY"),
        **placement.arguments(),
    )
    state.GraphicLayerSequence = layers
    state.GraphicAnnotationSequence = [_annotation(header, name, graphics.get(name), texts.get(name)) for name in names]
    state.Laterality = header.side if header.side in ("L", "R") else ""
    if header.spacing_mm:
        aspect = Fraction(header.spacing_mm[0] / header.spacing_mm[1]).limit_denominator(1000)
        state.DisplayedAreaSelectionSequence[0].PresentationPixelAspectRatio = list(aspect.as_integer_ratio())
    return file_with_source(state, header)


def _annotation(
    header: Header, layer: str, graphics: Sequence[Dataset] | None, texts: Sequence[Dataset] | None
) -> Dataset:
    """Return one layer's marks. highdicom's class for this searches the standard's tables anew for each."""
    annotation = Dataset()
    annotation.ReferencedImageSequence = [reference(header.sop_class_uid, header.sop_instance_uid)]
    annotation.GraphicLayer = layer
    if graphics:
        annotation.GraphicObjectSequence = list(graphics)
    if texts:
        annotation.TextObjectSequence = list(texts)
    return annotation


def _stand_in(header: Header) -> Dataset:
    """What highdicom reads from a referenced image, without the source header's faults."""
    assert header.shape is not None
    image = Dataset()
    image.SOPClassUID, image.SOPInstanceUID = header.sop_class_uid, header.sop_instance_uid
    image.StudyInstanceUID, image.SeriesInstanceUID = study_uid(header), header.series_instance_uid
    image.Rows, image.Columns = header.shape
    image.SamplesPerPixel = image.NumberOfFrames = 1
    image.SharedFunctionalGroupsSequence, image.PerFrameFunctionalGroupsSequence = [Dataset()], [Dataset()]
    for keyword in ("PatientID", "PatientName", "PatientBirthDate", "PatientSex"):
        setattr(image, keyword, None)
    for keyword in ("AccessionNumber", "StudyID", "StudyDate", "StudyTime"):
        setattr(image, keyword, None)
    return image


def _voi(voi: Window | Lut) -> hd.pr.SoftcopyVOILUTTransformation:
    if isinstance(voi, Window):
        return hd.pr.SoftcopyVOILUTTransformation(voi.centre, voi.width, voi_lut_function=voi.function)
    return hd.pr.SoftcopyVOILUTTransformation(voi_luts=[hd.VOILUT(voi.first, np.array(voi.entries, np.uint16))])


def _from_zero(display: Display) -> Display:
    """highdicom takes no table that starts below zero, so the rescale moves the values up instead."""
    if not isinstance(display.voi, Lut) or display.voi.first >= 0:
        return display
    return replace(display, intercept=display.intercept - display.voi.first, voi=replace(display.voi, first=0))


def _graphics(analysis: Search, findings: Findings, header: Header) -> dict[str, list[hd.pr.GraphicObject]]:
    def polygon(outline: Outline) -> hd.pr.GraphicObject:
        return hd.pr.GraphicObject("POLYLINE", graphic_data(outline, closed=True), "PIXEL")

    return {
        "ANATOMY": [polygon(findings.pectoral)] if findings.pectoral else [],
        "SINGLES": [_ring(speck, header) for speck in ringed(analysis)],
        "CLUSTERS": [polygon(cluster.outline) for cluster in findings.attention_marks],
    }


def _number(group: Group) -> hd.pr.TextObject:
    """Write a mark's number from the rightmost corner of its outline, so that it covers no speck."""
    corners = graphic_data(group.cluster.outline)
    return hd.pr.TextObject(str(group.number), "PIXEL", anchor_point=tuple(corners[corners[:, 0].argmax()].tolist()))


def _ring(speck: Calcification, header: Header) -> hd.pr.GraphicObject:
    """The rim point lies toward the middle of the image, since a point outside it is invalid."""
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
