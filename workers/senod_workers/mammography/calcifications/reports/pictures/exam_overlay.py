"""The secondary capture of a whole exam: its views back to back at one scale, under what needs attention."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest

import cv2
import numpy as np
import PIL.Image
from PIL.ImageDraw import Draw, ImageDraw
from pydicom import Dataset

from senod_workers.arrays import Image, PixelPoint, Points
from senod_workers.images.headers import Header
from senod_workers.mammography.calcifications.answer import MammogramAnswer
from senod_workers.mammography.calcifications.findings import Cluster
from senod_workers.mammography.calcifications.reports import wording
from senod_workers.mammography.calcifications.reports.coverage import Coverage
from senod_workers.mammography.calcifications.reports.exam import Exam, ExamFinding
from senod_workers.mammography.calcifications.reports.pictures.exam_heading import MAX_LISTED, exam_heading
from senod_workers.mammography.calcifications.reports.pictures.marks import colour_of, hanging, with_marks
from senod_workers.mammography.calcifications.reports.pictures.overlay import MARGIN_PX, write_notice
from senod_workers.mammography.calcifications.reports.pictures.picture import WIDTH_PX, Layout, scale_bar
from senod_workers.orientation import Orientation
from senod_workers.reports import drawing
from senod_workers.reports.capture import secondary_capture
from senod_workers.reports.common import Placement
from senod_workers.reports.drawing import font, write_within
from senod_workers.words import counted

MAX_ROWS = 4
"""The most rows of right and left images. Further images have only their own overlays."""

_ROW_PX = 560
_CAPTION_PX = 36
_FOOTER_PX = 64
_HALF_PX = WIDTH_PX // 2
_FIRST_VIEWS = ("MLO", "CC")


@dataclass(frozen=True)
class Pane:
    """One image of a known side. It has no picture if it failed, or if retention has taken its pixels."""

    answer: MammogramAnswer
    header: Header
    picture: Image | None

    @property
    def layout(self) -> Layout | None:
        """Where the breast lies in the picture, if there is one."""
        findings, header = self.answer.findings, self.header
        if self.picture is None or not (findings and header.shape and header.spacing_mm):
            return None
        return Layout.of(findings, header.shape, header.spacing_mm)

    def magnified(self, mark: Cluster) -> PIL.Image.Image | None:
        """Return the picture's inset of a mark, if it has one."""
        layout, findings = self.layout, self.answer.findings
        if self.picture is None or not (layout and findings and findings.upright):
            return None
        for cluster, (x, y) in zip(findings.attention_marks, layout.insets, strict=False):
            if cluster is mark:
                return PIL.Image.fromarray(self.picture[y : y + layout.inset_px, x : x + layout.inset_px])
        return None

    @property
    def turn(self) -> Orientation:
        """The steps that hang it. An analysis from before they were stored is shown as it lies."""
        upright = self.answer.findings.upright if self.answer.findings else None
        return hanging(self.header, upright) if upright else Orientation()


Row = tuple[str, Pane | None, Pane | None]
"""A view, with its right and its left image."""


def exam_overlay(panes: Sequence[Pane], exam: Exam, coverage: Coverage, placement: Placement) -> Dataset:
    """Return the overlay of two or more images."""
    rows, shown = _rows(panes), panes_with_room(panes)
    capture = secondary_capture(_compose(rows, shown, exam, coverage), [pane.header for pane in shown], placement)
    sides = {pane.header.side for pane in shown}
    capture.PatientOrientation = []
    capture.ImageLaterality = sides.pop() if len(sides) == 1 else "B"
    capture.DerivationDescription = f"Calcification marks by senod {shown[0].answer.algorithm}"
    lines = map(wording.describe_finding, exam.findings[:MAX_LISTED])
    words = [f"Whole exam: {wording.exam_verdict(exam, coverage)}", coverage.sentence, *lines]
    capture.ImageComments = f"{'. '.join(words)}. {wording.NOTICE}"
    return capture


def panes_with_room(panes: Sequence[Pane]) -> list[Pane]:
    """Return the panes for which the overlay has room."""
    return [pane for _, *pair in _rows(panes) for pane in pair if pane]


def _rows(panes: Sequence[Pane]) -> list[Row]:
    """Put the right and the left image of each view in a row: MLO first, then CC, then the others by name."""
    views = {pane.header.view or "" for pane in panes}
    rows: list[Row] = []
    for view in [*(view for view in _FIRST_VIEWS if view in views), *sorted(views.difference(_FIRST_VIEWS))]:
        of_view = [pane for pane in panes if (pane.header.view or "") == view]
        rights, lefts = ([pane for pane in of_view if pane.header.side == side] for side in "RL")
        rows += [(view, right, left) for right, left in zip_longest(rights, lefts)]
    return rows[:MAX_ROWS]


def _compose(rows: Sequence[Row], shown: Sequence[Pane], exam: Exam, coverage: Coverage) -> Image:
    heading = exam_heading(exam, coverage, _insets(shown, exam.findings[0]) if exam.findings else [])
    bottom = heading.height + len(rows) * _ROW_PX
    canvas = PIL.Image.new("RGB", (WIDTH_PX, bottom + _FOOTER_PX))
    canvas.paste(heading)
    pen = Draw(canvas)
    px_per_mm = min((_largest_scale(pane, pane.layout) for pane in shown if pane.layout), default=None)
    for index, (view, *pair) in enumerate(rows):
        top = heading.height + index * _ROW_PX
        for side, pane in zip("RL", pair, strict=True):
            if pane and pane.layout and px_per_mm:
                breast = _hung(pane, pane.layout, exam, px_per_mm)
                down = _CAPTION_PX + (_ROW_PX - _CAPTION_PX - breast.height) // 2
                canvas.paste(breast, (_HALF_PX - breast.width if side == "R" else _HALF_PX, top + down))
            _caption(pen, side, view, pane, top, coverage)
        pen.line((0, top, WIDTH_PX, top), fill=(70, 70, 70))
    if px_per_mm:
        scale_bar(pen, (MARGIN_PX, bottom - 10), 20, px_per_mm)

    notes = list(dict.fromkeys(note for pane in shown for note in wording.caveats(pane.answer)))
    if unshown := sum(answer.was_attempted for answer in coverage.answers) - len(shown):
        notes.insert(0, f"{counted(unshown, 'more image')} not shown here")
    write_notice(pen, canvas.height, shown[0].answer.algorithm, notes)
    return np.asarray(canvas)


def _insets(shown: Sequence[Pane], finding: ExamFinding) -> list[tuple[str, PIL.Image.Image]]:
    """Return each magnified mark of a finding, with the label of its image."""
    return [
        (wording.label(pane.header), inset)
        for mark in finding.marks
        for pane in shown
        if pane.answer is mark.answer and (inset := pane.magnified(mark.cluster))
    ]


def _largest_scale(pane: Pane, layout: Layout) -> float:
    """Return the pixels a millimetre at which the breast fills its pane."""
    rows, columns = layout.view.turned_shape(pane.turn)
    return layout.view.px_per_mm * min((_ROW_PX - _CAPTION_PX) / rows, _HALF_PX / columns)


def _hung(pane: Pane, layout: Layout, exam: Exam, px_per_mm: float) -> PIL.Image.Image:
    assert pane.picture is not None
    view, turn = layout.view, pane.turn
    whole = turn.set_upright(layout.breast_in(pane.picture))
    size = np.maximum(1, np.rint(np.multiply(whole.shape[1::-1], px_per_mm / view.px_per_mm))).astype(int)

    def xy(points: Sequence[PixelPoint]) -> Points:
        shares = [turn.to_upright(*share) for share in (view.xy(points)[:, ::-1] + 0.5) / view.shape]
        placed: Points = np.reshape(shares, (-1, 2))[:, ::-1] * size - 0.5
        return placed

    breast = cv2.resize(whole, size.tolist(), interpolation=cv2.INTER_AREA)
    return with_marks(breast, pane.answer, exam.numbers_on(pane.answer), xy, px_per_mm)


def _caption(pen: ImageDraw, side: str, view: str, pane: Pane | None, top: int, coverage: Coverage) -> None:
    """Write a pane's label and verdict along its outer edge, or why it is empty."""
    x, anchor = (MARGIN_PX, "ls") if side == "R" else (WIDTH_PX - MARGIN_PX, "rs")
    label, width = wording.label(pane.header) if pane else f"{side} {view}", _HALF_PX - 2 * MARGIN_PX
    if pane and pane.answer.findings:
        marks = pane.answer.findings.attention_marks
        colour = colour_of(marks[0]) if marks else drawing.QUIET
        write_within(pen, (x, top + 27), f"{label}: {wording.strengths(marks) or 'no mark'}", colour, 23, width, anchor)
        notice, colour = "" if pane.layout else "Its pixels are no longer kept", drawing.QUIET
    elif pane:
        write_within(pen, (x, top + 27), f"{label}: Not searched", drawing.ALERT, 23, width, anchor)
        notice, colour = wording.verdict(pane.answer), drawing.ALERT
    else:
        notice, colour = f"{label}: not received" if label in coverage.not_received else "", drawing.QUIET
        if label in coverage.views_with_gaps:
            notice, colour = f"{label}: received and not searched", drawing.ALERT
    middle = (_HALF_PX // 2 if side == "R" else 3 * _HALF_PX // 2), top + _ROW_PX // 2
    pen.text(middle, textwrap.fill(notice, 38), colour, font(26), "mm", align="center")
