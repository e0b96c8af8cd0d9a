"""Decide which results a study's mammograms get, and make them."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from senod_workers import __version__
from senod_workers.analysis_file import has_picture, load_picture
from senod_workers.arrays import Image
from senod_workers.contract import STANDARD_VIEWS, WorklistFlag
from senod_workers.images.headers import Header
from senod_workers.mammography.calcifications.answer import MammogramAnswer
from senod_workers.mammography.calcifications.duplicates import SET_ASIDE
from senod_workers.mammography.calcifications.reports import wording
from senod_workers.mammography.calcifications.reports.cad_sr import cad_report
from senod_workers.mammography.calcifications.reports.coverage import Coverage
from senod_workers.mammography.calcifications.reports.exam import Exam
from senod_workers.mammography.calcifications.reports.measurements import measurements
from senod_workers.mammography.calcifications.reports.pictures.exam_overlay import Pane, exam_overlay, panes_with_room
from senod_workers.mammography.calcifications.reports.pictures.overlay import overlay
from senod_workers.mammography.calcifications.reports.presentation_state import presentation_state
from senod_workers.mammography.calcifications.spec import CALCIFICATIONS, MEASUREMENTS, OVERLAY, REPORT, STATE
from senod_workers.reasons import Reason
from senod_workers.reports.common import Placement, place, series_block
from senod_workers.topics.study import Member, Result, Study
from senod_workers.words import counted

_INSTANCES_A_REVISION = 1000
_KEPT_PICTURES = 8
"""How many pictures are cached: those of the exam's overlay, which each image's own overlay needs again."""


def mammogram_results(study: Study[MammogramAnswer]) -> Iterator[Result]:
    """Yield the overlay of the exam, an overlay and a state for each new image that was attempted, then one report.

    An exam with no searchable image gets only the report. Specimens and test objects alone get nothing, and nor does
    a study of which nothing new has to be said. In an exam with no mark, a view that the exam's overlay shows gets
    no overlay of its own, unless it failed or the settings ask for rings.
    """
    members, revision = sorted(study.members, key=_hanging_order), study.revision
    answers, left_out = [member.analysis for member in members], study.unsearched
    if not any(answer.header for answer in answers):
        answers += [_from_header(image.reason, image.header) for image in left_out if image.header]
        left_out = [image for image in left_out if not image.header]
    headers, coverage = [answer.header for answer in answers if answer.header], Coverage(answers, left_out)
    has_news = study.is_stale or any(member.is_new and member.analysis.reason not in SET_ASIDE for member in members)
    is_exam = any(answer.header and (answer.findings or answer in coverage.gaps) for answer in answers)
    if not (has_news and is_exam):
        return

    # The state may change from one revision to the next, so each later one has its own series.
    placed = partial(
        place,
        block=series_block(header.series_number for header in headers),
        series_key=[str(revision)] if revision > 1 else [],
        remark=f"{_edition(revision)}: {coverage.state.words}",
    )
    exam = Exam(answers)
    unsearched = sorted(f"{image.view} {image.reason}" for image in study.unsearched)
    made_from = [str(revision), *map(_fingerprint, answers), *unsearched]
    picture_of = lru_cache(_KEPT_PICTURES)(partial(load_picture, topic=CALCIFICATIONS))
    number = _INSTANCES_A_REVISION * (revision - 1) + 1
    without_own_overlay: list[MammogramAnswer] = []
    if OVERLAY.kind in study.kinds and len(members) > 1 and len(panes := _panes(members, picture_of)) > 1:
        placement = placed(OVERLAY, headers[0], instance_number=number, made_from=["exam", *made_from])
        yield Result(CALCIFICATIONS, OVERLAY.kind, exam_overlay(panes, exam, coverage, placement))
        number += 1
        if not exam.marks:
            without_own_overlay = [
                pane.answer for pane in panes_with_room(panes) if pane.layout and not pane.answer.has_rings
            ]
    earlier = Exam([member.analysis for member in members if not member.is_new])
    for index, member in enumerate(members):
        answer = member.analysis
        if answer.header and answer.was_attempted and (member.is_new or _is_outdated(member, earlier, exam)):
            marks = [wording.describe_mark(*mark) for mark in exam.marks_on(answer)]
            own = [str(revision), coverage.sentence, _fingerprint(answer), *marks]
            placed_image = partial(placed, header=answer.header, instance_number=number + index, made_from=own)
            if answer not in without_own_overlay:
                yield _overlay(member, exam, coverage, placed_image, picture_of)
            yield from _marks_for_viewers(member, index, study, exam, coverage, placed_image)
    placement = placed(REPORT, headers[0], instance_number=revision, made_from=made_from)
    flag = WorklistFlag(
        state=coverage.state,
        score=exam.score,
        has_strong_mark=exam.has_strong_mark,
        numbers={each.header.sop_instance_uid: exam.numbers_on(each) for each in coverage.searched if each.header},
        report_uid=placement.sop_instance_uid,
    )
    yield Result(CALCIFICATIONS, REPORT.kind, cad_report(coverage, exam, placement, study.predecessor), flag=flag)


def _is_outdated(member: Member[MammogramAnswer], earlier: Exam, exam: Exam) -> bool:
    """Return whether late views have changed a number or a partner that an earlier image's results state."""
    answer = member.analysis
    has_changed = any(
        now.number != then.number or (len(then.marks) > 1 and wording.match(old, then) != wording.match(new, now))
        for (old, then), (new, now) in zip(earlier.marks_on(answer), exam.marks_on(answer), strict=True)
    )
    return has_changed and has_picture(member.file, CALCIFICATIONS)


def _overlay(
    member: Member[MammogramAnswer],
    exam: Exam,
    coverage: Coverage,
    placed: Callable[..., Placement],
    picture_of: Callable[[Path], Image],
) -> Result:
    """Laterality belongs to a series. Overlays state theirs image by image, unless it is unknown."""
    answer, header = member.analysis, member.analysis.header
    assert header is not None
    picture = picture_of(member.file) if answer.findings else None
    placement = placed(OVERLAY, series_index=int(header.side is None))
    capture = overlay(answer, header, picture, exam, coverage.warning, placement)
    return Result(CALCIFICATIONS, OVERLAY.kind, capture, member)


def _marks_for_viewers(
    member: Member[MammogramAnswer],
    index: int,
    study: Study[MammogramAnswer],
    exam: Exam,
    coverage: Coverage,
    placed: Callable[..., Placement],
) -> Iterator[Result]:
    """Yield the results by which a viewer draws on the original image. It is at `index` among the study's images."""
    answer, header, warning = member.analysis, member.analysis.header, coverage.warning
    assert header is not None
    if STATE.kind in study.kinds and answer.display and header.shape:
        placement = placed(STATE, series_index=["R", "L", header.side].index(header.side))
        state = presentation_state(answer, header, answer.display, exam, warning, placement)
        yield Result(CALCIFICATIONS, STATE.kind, state, member)
    if MEASUREMENTS.kind in study.kinds and answer.findings and (marks := answer.findings.attention_marks):
        strengths = {wording.strength(mark) for mark in marks}
        count = counted(len(marks), "mark" if len(strengths) > 1 else f"{strengths.pop()} mark")
        placement = placed(
            MEASUREMENTS,
            series_index=index % len(MEASUREMENTS.series),
            series_key=[str(study.revision), header.sop_instance_uid],
            lead=f"{header.side_and_view or 'Image'}: {count}, ",  # OHIF's list shows only some 20 letters
            remark=_edition(study.revision),
        )
        yield Result(CALCIFICATIONS, MEASUREMENTS.kind, measurements(answer, header, exam, warning, placement), member)


def _edition(revision: int) -> str:
    """Return what follows the title of a series: nothing at first, and then the revision's number."""
    return f" {revision}" if revision > 1 else ""


def _panes(members: Sequence[Member[MammogramAnswer]], picture_of: Callable[[Path], Image]) -> list[Pane]:
    """Return the images that the exam's overlay shows: those of a known side that were attempted."""
    panes = []
    for member in members:
        answer, header = member.analysis, member.analysis.header
        if header and header.side in ("R", "L") and answer.was_attempted:
            is_kept = answer.findings and has_picture(member.file, CALCIFICATIONS)
            panes.append(Pane(answer, header, picture_of(member.file) if is_kept else None))
    return panes


def _from_header(reason: Reason, fields: dict[str, Any]) -> MammogramAnswer:
    """Return the answer for an image that was dropped as it arrived, so that a report can refer to it."""
    header = TypeAdapter(Header).validate_python(fields)
    return MammogramAnswer(
        digest=header.sop_instance_uid, header=header, topic=CALCIFICATIONS, algorithm=__version__, reason=reason
    )


def _fingerprint(answer: MammogramAnswer) -> str:
    """Return all that an image's results depend on, from which their UIDs are derived."""
    header = answer.header
    spacing_mm = header.spacing_mm if header and header.is_spacing_assumed else None
    assumed = f" ({spacing_mm[0]}, {spacing_mm[1]})" if spacing_mm else ""
    return f"{answer.content_key} {answer.algorithm} {answer.reason}{assumed}{' rings' * answer.has_rings}"


def _hanging_order(member: Member[MammogramAnswer]) -> tuple[int, str]:
    header = member.analysis.header
    view = header.side_and_view if header else None
    return [*STANDARD_VIEWS, view].index(view), member.analysis.content_key
