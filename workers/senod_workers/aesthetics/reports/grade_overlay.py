"""The secondary capture of a study's photographs: the marked torso beside its grade, or why there is none."""

import textwrap
from collections.abc import Sequence

import numpy as np
import PIL.Image
from PIL.ImageDraw import Draw, ImageDraw
from pydicom import Dataset

from senod_workers.aesthetics.answer import GradedPhotograph, PhotographAnswer
from senod_workers.aesthetics.reports import grade_wording
from senod_workers.aesthetics.reports.torso_picture import HEIGHT_PX, WIDTH_PX
from senod_workers.arrays import Image
from senod_workers.contract.grade import Grade
from senod_workers.contract.measures import DIMENSIONLESS, GEOMETRY
from senod_workers.reports import drawing
from senod_workers.reports.capture import secondary_capture
from senod_workers.reports.common import Placement
from senod_workers.reports.drawing import Colour, font

_PANEL_PX = 500
_FOOTER_PX = 70
_LEFT_PX, _RIGHT_PX = WIDTH_PX + 26, WIDTH_PX + _PANEL_PX - 26
_MAX_LINES = 8
_GRADE_COLOURS = dict(zip(Grade, [(110, 220, 150), (190, 225, 110), (255, 185, 80), drawing.ALERT], strict=True))


def grade_overlay(subject: PhotographAnswer, picture: Image, placement: Placement) -> Dataset:
    """Return the overlay of a graded photograph: the marked torso beside its grade and measures."""
    assert subject.header is not None and subject.graded is not None
    canvas = PIL.Image.new("RGB", (WIDTH_PX + _PANEL_PX, HEIGHT_PX + _FOOTER_PX))
    rows, columns = picture.shape[:2]
    canvas.paste(PIL.Image.fromarray(picture), ((WIDTH_PX - columns) // 2, (HEIGHT_PX - rows) // 2))
    pen = Draw(canvas)
    _panel(pen, subject, subject.graded)
    terms = f"{grade_wording.ASSUMPTION} {grade_wording.scope(subject.graded)}"
    pen.text((14, HEIGHT_PX + 28), terms, drawing.TEXT, font(20), "ls")
    _footer(pen, canvas.size, subject, f"{grade_wording.label(subject)}. ")
    return _capture(canvas, subject, grade_wording.statement(subject.graded, subject.review), placement)


def own_grade_overlay(subject: PhotographAnswer, placement: Placement) -> Dataset:
    """Return the overlay of a signature without landmarks. Like a refusal, it shows no photograph."""
    assert subject.review is not None and subject.review.opinion.own_grade is not None
    grade = subject.review.opinion.own_grade
    canvas = PIL.Image.new("RGB", (1160, 400))
    pen = Draw(canvas)
    pen.text((60, 66), "Aesthetic outcome, Harris scale: the reviewer's own grade", drawing.QUIET, font(24), "ls")
    pen.text((57, 146), grade.value, _GRADE_COLOURS[grade], font(66), "ls")
    origin = grade_wording.origin(subject.graded, subject.review)
    _paragraph(pen, (60, 180), f"{origin} {grade_wording.NO_MACHINE_GRADE}", drawing.TEXT, 24, 1040)
    _footer(pen, canvas.size, subject, f"{grade_wording.label(subject)}. ")
    return _capture(canvas, subject, grade_wording.statement(subject.graded, subject.review), placement)


def refusal_overlay(subject: PhotographAnswer, answers: Sequence[PhotographAnswer], placement: Placement) -> Dataset:
    """Return the overlay that says why there is no grade. It shows no photograph, which could include the face."""
    lines, refusal = grade_wording.not_graded(answers), grade_wording.refusal(answers)
    shown = lines[:_MAX_LINES] + ([f"The report lists {len(lines) - _MAX_LINES} more."] if lines[_MAX_LINES:] else [])
    canvas = PIL.Image.new("RGB", (1160, 400 + 60 * len(shown)))
    pen = Draw(canvas)
    pen.text((60, 110), "Not graded", drawing.ALERT, font(64), "ls")
    top = _paragraph(pen, (60, 140), refusal, drawing.QUIET, 24, 1040) + 30
    for line in shown:
        top = _paragraph(pen, (60, top), line, drawing.TEXT, 24, 1040)
    _footer(pen, canvas.size, subject, "")
    return _capture(canvas, subject, [refusal, *shown], placement)


def _capture(canvas: PIL.Image.Image, subject: PhotographAnswer, sentences: list[str], placement: Placement) -> Dataset:
    assert subject.header is not None
    capture = secondary_capture(np.asarray(canvas), [subject.header], placement)
    capture.PatientOrientation = ["L", "F"] if subject.graded else []
    capture.ImageLaterality = "B"
    capture.RecognizableVisualFeatures = "YES" if subject.graded else "NO"  # scars and tattoos
    capture.DerivationDescription = f"Aesthetic grading by senod {subject.algorithm}"
    capture.ImageComments = " ".join([*sentences, grade_wording.NOTICE])
    return capture


def _footer(pen: ImageDraw, size: tuple[int, int], subject: PhotographAnswer, source: str) -> None:
    """Write the notice and senod's version, after `source`, along the bottom of the picture."""
    pen.text((14, size[1] - 14), grade_wording.NOTICE, drawing.TEXT, font(20), "ls")
    pen.text((size[0] - 14, size[1] - 14), f"{source}senod {subject.algorithm}", drawing.QUIET, font(15), "rs")


def _panel(pen: ImageDraw, subject: PhotographAnswer, graded: GradedPhotograph) -> None:
    """Draw the column beside the torso: the grade, its probabilities, what drove it, the measures and the caveats."""
    assessment, width_px = graded.assessment, _RIGHT_PX - _LEFT_PX
    colour = _GRADE_COLOURS[assessment.grade]
    pen.text((_LEFT_PX, 36), "Aesthetic outcome, Harris scale: machine grade", drawing.QUIET, font(19), "ls")
    words = " to ".join(map(str.upper, assessment.words.split(" to ")))
    size_px = min(66, int(66 * width_px / pen.textlength(words, font(66))))
    pen.text((_LEFT_PX - 3, 100), words, colour, font(size_px), "ls")
    origin = grade_wording.origin(graded, subject.review)
    top = _paragraph(pen, (_LEFT_PX, 114), origin, drawing.TEXT, 18, width_px) + 12
    for grade, probability in zip(Grade, assessment.probabilities, strict=True):
        shade = colour if grade is assessment.grade else drawing.QUIET
        pen.text((_LEFT_PX, top + 12), grade.title(), shade, font(19), "lm")
        pen.rectangle((_LEFT_PX + 100, top + 5, _RIGHT_PX - 64, top + 19), (40, 40, 40))
        pen.rectangle((_LEFT_PX + 100, top + 5, _LEFT_PX + 100 + probability * (width_px - 164), top + 19), shade)
        pen.text((_RIGHT_PX, top + 12), _percent(probability), shade, font(19), "rm")
        top += 27
    for line in grade_wording.own_grade(subject.review) if subject.review else ():
        top = _paragraph(pen, (_LEFT_PX, _heading(pen, top, "") - 22), line, drawing.TEXT, 22, width_px)
    top = _heading(pen, top, "What drove the machine's grade")
    for line in assessment.explanation:
        top = _paragraph(pen, (_LEFT_PX, top), line, drawing.TEXT, 19, width_px) + 2
    top = _table(pen, _heading(pen, top, "Difference between the sides"), graded) + 12
    for caveat in grade_wording.caveats(graded, subject.review):
        top = _paragraph(pen, (_LEFT_PX, top), caveat, drawing.ALERT, 17, width_px) + 3


def _table(pen: ImageDraw, top: int, graded: GradedPhotograph) -> int:
    """Write the table of measures, and return the row below it."""
    measures = {measure.name: measure for measure in graded.assessment.measures}
    rows = []
    for (name, words), relative in zip(GEOMETRY.items(), DIMENSIONLESS, strict=True):
        scaled = measures.get(name)
        size = f"{scaled.value:.1f} {scaled.unit}" if scaled else ""
        rows.append((words, size, f"{measures[relative].value:.0%}", drawing.TEXT))
    note, shade = ("", drawing.TEXT) if graded.assessment.uses_colour else (", not graded", drawing.QUIET)
    for name, words in (("cEMDLab", "Skin colour"), ("sEMDLab", "Local colour or scar")):
        rows.append((f"{words} ({name}){note}", "", f"{measures[name].value:.1f}", shade))
    for words, size, value, colour in rows:
        for left, text, anchor in ((_LEFT_PX, words, "la"), (_RIGHT_PX - 80, size, "ra"), (_RIGHT_PX, value, "ra")):
            pen.text((left, top), text, colour, font(18), anchor)
        top += 25
    return top


def _percent(probability: float) -> str:
    """Return a probability as a percentage, never 0% or 100%. A model fitted to so few cases is never certain."""
    return "<1%" if probability < 0.01 else ">99%" if probability > 0.99 else f"{probability:.0%}"


def _heading(pen: ImageDraw, top: int, text: str) -> int:
    """Draw a rule with a heading under it, and return the row below that."""
    pen.line((_LEFT_PX, top + 12, _RIGHT_PX, top + 12), (70, 70, 70))
    pen.text((_LEFT_PX, top + 20), text, drawing.QUIET, font(17))
    return top + 46


def _paragraph(pen: ImageDraw, corner: tuple[int, int], text: str, colour: Colour, size_px: int, width_px: int) -> int:
    """Write wrapped text from its top left corner, and return the row below it."""
    left, top = corner
    letters = int(0.96 * width_px * len(text) / pen.textlength(text, font(size_px)))
    for line in textwrap.wrap(text, letters):
        pen.text((left, top), line, colour, font(size_px))
        top += round(1.25 * size_px)
    return top
