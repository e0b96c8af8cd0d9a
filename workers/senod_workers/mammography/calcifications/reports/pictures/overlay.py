"""The secondary capture of one image: its picture, or why there is none, between a title and a footer."""

import textwrap
from collections.abc import Sequence

import highdicom as hd
import numpy as np
import PIL.Image
from PIL.ImageDraw import Draw, ImageDraw
from pydicom import Dataset

from senod_workers.arrays import Image
from senod_workers.images.headers import VIEWS, Header
from senod_workers.mammography.calcifications.answer import MammogramAnswer
from senod_workers.mammography.calcifications.reports import wording
from senod_workers.mammography.calcifications.reports.exam import Exam
from senod_workers.mammography.calcifications.reports.pictures.marks import colour_of, with_marks
from senod_workers.mammography.calcifications.reports.pictures.picture import (
    HEIGHT_PX,
    MAX_INSETS,
    WIDTH_PX,
    Layout,
    scale_bar,
)
from senod_workers.reports import drawing
from senod_workers.reports.capture import secondary_capture
from senod_workers.reports.common import Placement
from senod_workers.reports.drawing import font, write_within

MARGIN_PX = 14

_TITLE_PX = 96
_FOOTER_PX = 64


def overlay(
    answer: MammogramAnswer,
    header: Header,
    picture: Image | None,
    exam: Exam,
    partial_exam: str | None,
    placement: Placement,
) -> Dataset:
    """Return the overlay of one image. `picture` is None for an image that failed."""
    capture = secondary_capture(compose(answer, picture, exam, partial_exam), [header], placement)
    capture.PatientOrientation = list(header.orientation or ())
    if header.side:
        capture.ImageLaterality = header.side
    else:
        capture.Laterality = ""
    if header.view:
        capture.ViewCodeSequence = [hd.sr.CodedConcept.from_code(VIEWS[header.view])]
    capture.DerivationDescription = f"Calcification marks by senod {answer.algorithm}"
    capture.ImageComments = " ".join(wording.statement(answer, exam, partial_exam))
    return capture


def compose(answer: MammogramAnswer, picture: Image | None, exam: Exam, partial_exam: str | None) -> Image:
    """Return the RGB pixels of an image's overlay."""
    canvas = PIL.Image.new("RGB", (WIDTH_PX, _TITLE_PX + HEIGHT_PX + _FOOTER_PX))
    pen = Draw(canvas)
    label, findings, notes = wording.label(answer.header), answer.findings, wording.caveats(answer)
    pen.text((MARGIN_PX, 40), label, drawing.TEXT, font(38), "ls")
    left, width = MARGIN_PX + pen.textlength(label, font(38)) + 26, WIDTH_PX - 2 * MARGIN_PX
    if picture is None or findings is None:
        pen.text((left, 40), "Analysis failed", drawing.ALERT, font(28), "ls")
        _explain_failure(pen, answer)
    else:
        colour = colour_of(findings.attention_marks[0]) if findings.attention_marks else drawing.TEXT
        pen.text((left, 40), wording.headline(findings), colour, font(28), "ls")
        if rest := wording.the_rest(findings):
            write_within(pen, (MARGIN_PX, 65), f"Also seen: {rest}", drawing.QUIET, 20, width)
        canvas.paste(_annotated(picture, answer, exam), (0, _TITLE_PX))
        if findings.pectoral:
            notes.append("Green line: pectoral muscle")
        if findings.nipple and findings.attention_marks:
            notes.append("Green dot: nipple")
        if len(findings.attention_marks) > MAX_INSETS:
            notes.append(f"First {MAX_INSETS} clusters magnified")
    if partial_exam:
        write_within(pen, (MARGIN_PX, 89), partial_exam, drawing.ALERT, 20, width)
    write_notice(pen, canvas.height, answer.algorithm, notes)
    return np.asarray(canvas)


def write_notice(pen: ImageDraw, bottom: int, algorithm: str, notes: Sequence[str]) -> None:
    """Write an overlay's footer: what was sought, by which version, and `notes`."""
    pen.text((MARGIN_PX, bottom - 36), wording.NOTICE, drawing.TEXT, font(21), "ls")
    pen.text((WIDTH_PX - MARGIN_PX, bottom - 36), f"senod {algorithm}", drawing.QUIET, font(14), "rs")
    line = "".join(f"{note}. " for note in notes)
    write_within(pen, (MARGIN_PX, bottom - 12), line, drawing.QUIET, 15, WIDTH_PX - 2 * MARGIN_PX)


def _annotated(picture: Image, answer: MammogramAnswer, exam: Exam) -> PIL.Image.Image:
    """Return the stored picture with its marks, its scale and the captions of its insets."""
    canvas, findings, header = PIL.Image.fromarray(picture), answer.findings, answer.header
    assert findings and header and header.shape and header.spacing_mm
    if findings.upright is None:  # a picture of format 1, which has all of these already
        return canvas
    layout, pen = Layout.of(findings, header.shape, header.spacing_mm), Draw(canvas)
    view, left = layout.view, layout.corner[0]
    breast = with_marks(layout.breast_in(picture), answer, exam.numbers_on(answer), view.xy, view.px_per_mm)
    canvas.paste(breast, layout.corner)
    bar_left = left + view.shape[1] - 20 - 10 * view.px_per_mm if layout.faces_right else left + 20
    scale_bar(pen, (bar_left, HEIGHT_PX - 12), 10, view.px_per_mm)
    for (mark, finding), (x, y) in zip(exam.marks_on(answer), layout.insets, strict=False):
        cluster, colour, side_px = mark.cluster, colour_of(mark.cluster), layout.inset_px
        pen.rectangle((x, y, x + side_px - 1, y + side_px - 1), outline=colour, width=3 if cluster.is_strong else 1)
        title = f"{finding.number}: {wording.rating(cluster)}; {wording.size(cluster)}"
        write_within(pen, (x, y - 45), title, colour, 22, side_px)
        write_within(pen, (x, y - 25), wording.place(mark.location), drawing.TEXT, 17, side_px)
        write_within(pen, (x, y - 6), wording.match(mark, finding), drawing.TEXT, 17, side_px)
    return canvas


def _explain_failure(pen: ImageDraw, answer: MammogramAnswer) -> None:
    x, y = WIDTH_PX / 2, _TITLE_PX + HEIGHT_PX / 2
    pen.rectangle((80, y - 190, WIDTH_PX - 80, y + 190), outline=drawing.ALERT, width=3)
    pen.text((x, y - 110), "This image was not searched", drawing.ALERT, font(52), "mm")
    pen.text((x, y), textwrap.fill(wording.verdict(answer), 56), drawing.TEXT, font(32), "mm", align="center")
    pen.text((x, y + 120), "The absence of marks says nothing about this breast.", drawing.TEXT, font(26), "mm")
