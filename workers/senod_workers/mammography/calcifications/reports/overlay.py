"""The secondary capture of one image: its picture, or why there is none, between a title and a footer."""

import textwrap

import highdicom as hd
import numpy as np
import PIL.Image
from PIL.ImageDraw import Draw, ImageDraw
from pydicom import Dataset

from senod_workers.arrays import Image
from senod_workers.images.header import Header
from senod_workers.images.views import VIEWS
from senod_workers.mammography.calcifications.answer import Search
from senod_workers.mammography.calcifications.reports import wording
from senod_workers.mammography.calcifications.reports.picture import HEIGHT_PX, MAX_INSETS, WIDTH_PX
from senod_workers.reports import drawing
from senod_workers.reports.capture import secondary_capture
from senod_workers.reports.common import Placement
from senod_workers.reports.drawing import font

_TITLE_PX = 96
_FOOTER_PX = 64
_MARGIN_PX = 14


def overlay(
    analysis: Search, header: Header, picture: Image | None, partial_exam: str | None, placement: Placement
) -> Dataset:
    """Return the overlay of one image. `picture` is None for an image that failed."""
    capture = secondary_capture(_compose(analysis, picture, partial_exam), header, placement)
    capture.PatientOrientation = list(header.orientation or ())
    if header.side:
        capture.ImageLaterality = header.side
    else:
        capture.Laterality = ""
    if header.view:
        capture.ViewCodeSequence = [hd.sr.CodedConcept.from_code(VIEWS[header.view])]
    capture.DerivationDescription = f"Calcification marks by senod {analysis.algorithm}"
    capture.ImageComments = " ".join(wording.statement(analysis, partial_exam))
    return capture


def _compose(analysis: Search, picture: Image | None, partial_exam: str | None) -> Image:
    canvas = PIL.Image.new("RGB", (WIDTH_PX, _TITLE_PX + HEIGHT_PX + _FOOTER_PX))
    pen = Draw(canvas)
    label, findings = wording.label(analysis.header), analysis.findings
    pen.text((_MARGIN_PX, 48), label, drawing.TEXT, font(40), "ls")
    left = _MARGIN_PX + pen.textlength(label, font(40)) + 26
    if picture is None or findings is None:
        pen.text((left, 48), "Analysis failed", drawing.ALERT, font(28), "ls")
        _explain_failure(pen, analysis)
    else:
        colour = drawing.CLUSTER if findings.clusters else drawing.TEXT
        pen.text((left, 48), wording.verdict(analysis), colour, font(28), "ls")
        canvas.paste(PIL.Image.fromarray(picture), (0, _TITLE_PX))
    if partial_exam:
        pen.text((_MARGIN_PX, 80), partial_exam, drawing.ALERT, font(21), "ls")

    bottom = canvas.height
    pen.text((_MARGIN_PX, bottom - 36), wording.NOTICE, drawing.TEXT, font(21), "ls")
    pen.text((WIDTH_PX - _MARGIN_PX, bottom - 36), f"senod {analysis.algorithm}", drawing.QUIET, font(14), "rs")
    notes = wording.caveats(analysis)
    if findings and findings.pectoral:
        notes.append("Green line: pectoral muscle")
    if findings and len(findings.clusters) > MAX_INSETS:
        notes.append(f"First {MAX_INSETS} clusters magnified")
    pen.text((_MARGIN_PX, bottom - 12), "".join(f"{note}. " for note in notes), drawing.QUIET, font(15), "ls")
    return np.asarray(canvas)


def _explain_failure(pen: ImageDraw, analysis: Search) -> None:
    x, y = WIDTH_PX / 2, _TITLE_PX + HEIGHT_PX / 2
    pen.rectangle((80, y - 190, WIDTH_PX - 80, y + 190), outline=drawing.ALERT, width=3)
    pen.text((x, y - 110), "This image was not searched", drawing.ALERT, font(52), "mm")
    pen.text((x, y), textwrap.fill(wording.verdict(analysis), 56), drawing.TEXT, font(32), "mm", align="center")
    pen.text((x, y + 120), "The absence of marks says nothing about this breast.", drawing.TEXT, font(26), "mm")
