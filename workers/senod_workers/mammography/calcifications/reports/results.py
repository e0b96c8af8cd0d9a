"""Decide which results a study's mammograms get, and make them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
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
from senod_workers.mammography.calcifications.reports import wording
from senod_workers.mammography.calcifications.reports.cad_sr import cad_report
from senod_workers.mammography.calcifications.reports.coverage import Coverage
from senod_workers.mammography.calcifications.reports.exam import Exam
from senod_workers.mammography.calcifications.reports.measurements import measurements
from senod_workers.mammography.calcifications.reports.pictures.exam_overlay import Pane, exam_overlay, fitting
from senod_workers.mammography.calcifications.reports.pictures.overlay import overlay
from senod_workers.mammography.calcifications.reports.presentation_state import presentation_state
from senod_workers.mammography.calcifications.spec import CALCIFICATIONS, MEASUREMENTS, OVERLAY, REPORT, STATE
from senod_workers.reasons import Reason
from senod_workers.reports.common import Placement, place, series_block
from senod_workers.topics.study import Member, Result, Study
from senod_workers.words import counted

_SET_ASIDE = (Reason.TWIN, Reason.SYNTHETIC)
_KEPT_PICTURES = 8
"""How many pictures are cached: those of the exam's overlay, which each image's own overlay needs again."""


def resolve_stand_ins(members: Sequence[Member[MammogramAnswer]]) -> list[Member[MammogramAnswer]]:
    """Set aside each For Processing image that has its twin, then each synthetic view that has an ordinary image."""
    resolved = list(members)
    for reason, stands_for in ((Reason.TWIN, _is_twin_of), (Reason.SYNTHETIC, _is_exposure_of)):
        resolved = [
            replace(member, analysis=replace(member.analysis, reason=reason, findings=None))
            if any(stands_for(other.analysis, member.analysis) for other in resolved)
            else member
            for member in resolved
        ]
    return resolved


def mammogram_results(study: Study[MammogramAnswer]) -> Iterator[Result]:
    """Yield the overlay of the exam, an overlay and a state for each new image that was attempted, then one report.

    An exam with no searchable image gets only the report. Specimens and test objects alone get nothing, and nor does
    a study of which nothing new has to be said. In an exam with no mark, a view that the exam's overlay shows gets
    no overlay of its own, unless it failed or the settings ask for rings.
    """
    members, revision = sorted(study.members, key=_hanging), study.revision
    searches, left_out = [member.analysis for member in members], study.unsearched
    if not any(search.header for search in searches):
        searches += [_from_header(image.reason, image.header) for image in left_out if image.header]
        left_out = [image for image in left_out if not image.header]
    headers, coverage = [search.header for search in searches if search.header], Coverage(searches, left_out)
    has_news = study.is_stale or any(member.is_new and member.analysis.reason not in _SET_ASIDE for member in members)
    is_exam = any(search.header and (search.findings or search in coverage.gaps) for search in searches)
    if not (has_news and is_exam):
        return

    # The state may change from one revision to the next, so each later one has its own series.
    placed = partial(
        place,
        block=series_block(header.series_number for header in headers),
        series_key=[str(revision)] if revision > 1 else [],
        remark=f"{_edition(revision)}: {coverage.state.words}",
    )
    exam, unsearched = Exam(searches), sorted(f"{image.view} {image.reason}" for image in study.unsearched)
    made_from = [str(revision), *map(_fingerprint, searches), *unsearched]
    picture_of = lru_cache(_KEPT_PICTURES)(partial(load_picture, topic=CALCIFICATIONS))
    number, shown_enough = 1000 * (revision - 1) + 1, list[MammogramAnswer]()
    if OVERLAY.kind in study.kinds and len(members) > 1 and len(panes := _panes(members, picture_of)) > 1:
        placement = placed(OVERLAY, headers[0], instance_number=number, made_from=["exam", *made_from])
        yield Result(CALCIFICATIONS, OVERLAY.kind, exam_overlay(panes, exam, coverage, placement))
        number += 1
        if not exam.marks:
            shown_enough = [pane.search for pane in fitting(panes) if pane.layout and not pane.search.has_rings]
    earlier = Exam([member.analysis for member in members if not member.is_new])
    for index, member in enumerate(members):
        search = member.analysis
        if search.header and _attempted(search) and (member.is_new or _is_outdated(member, earlier, exam)):
            marks = [wording.describe_mark(*mark) for mark in exam.marks_on(search)]
            own = [str(revision), coverage.sentence, _fingerprint(search), *marks]
            placed_image = partial(placed, header=search.header, instance_number=number + index, made_from=own)
            if search not in shown_enough:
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
    search = member.analysis
    has_changed = any(
        now.number != then.number or (len(then.marks) > 1 and wording.match(old, then) != wording.match(new, now))
        for (old, then), (new, now) in zip(earlier.marks_on(search), exam.marks_on(search), strict=True)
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
    search, header = member.analysis, member.analysis.header
    assert header is not None
    picture = picture_of(member.file) if search.findings else None
    placement = placed(OVERLAY, series_index=int(header.side is None))
    capture = overlay(search, header, picture, exam, coverage.warning, placement)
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
    search, header, warning = member.analysis, member.analysis.header, coverage.warning
    assert header is not None
    if STATE.kind in study.kinds and search.display and header.shape:
        placement = placed(STATE, series_index=["R", "L", header.side].index(header.side))
        state = presentation_state(search, header, search.display, exam, warning, placement)
        yield Result(CALCIFICATIONS, STATE.kind, state, member)
    if MEASUREMENTS.kind in study.kinds and search.findings and (marks := search.findings.attention_marks):
        strengths = {wording.strength(mark) for mark in marks}
        count = counted(len(marks), "mark" if len(strengths) > 1 else f"{strengths.pop()} mark")
        placement = placed(
            MEASUREMENTS,
            series_index=index % len(MEASUREMENTS.series),
            series_key=[str(study.revision), header.sop_instance_uid],
            lead=f"{header.side_and_view or 'Image'}: {count}, ",  # OHIF's list shows only some 20 letters
            remark=_edition(study.revision),
        )
        yield Result(CALCIFICATIONS, MEASUREMENTS.kind, measurements(search, header, exam, warning, placement), member)


def _edition(revision: int) -> str:
    """Return what follows the title of a series: nothing at first, and then the revision's number."""
    return f" {revision}" if revision > 1 else ""


def _panes(members: Sequence[Member[MammogramAnswer]], picture_of: Callable[[Path], Image]) -> list[Pane]:
    """Return the images that the exam's overlay shows: those of a known side that were attempted."""
    panes = []
    for member in members:
        search, header = member.analysis, member.analysis.header
        if header and header.side in ("R", "L") and _attempted(search):
            is_kept = search.findings and has_picture(member.file, CALCIFICATIONS)
            panes.append(Pane(search, header, picture_of(member.file) if is_kept else None))
    return panes


def _from_header(reason: Reason, fields: dict[str, Any]) -> MammogramAnswer:
    """Return the answer for an image that was dropped as it arrived, so that a report can refer to it."""
    header = TypeAdapter(Header).validate_python(fields)
    return MammogramAnswer(
        digest=header.sop_instance_uid, header=header, topic=CALCIFICATIONS, algorithm=__version__, reason=reason
    )


def _attempted(search: MammogramAnswer) -> bool:
    return search.findings is not None or search.failed


def _fingerprint(search: MammogramAnswer) -> str:
    header = search.header
    spacing_mm = header.spacing_mm if header and header.is_spacing_assumed else None
    assumed = f" ({spacing_mm[0]}, {spacing_mm[1]})" if spacing_mm else ""
    return f"{search.content_key} {search.algorithm} {search.reason}{assumed}{' rings' * search.has_rings}"


def _hanging(member: Member[MammogramAnswer]) -> tuple[int, str]:
    header = member.analysis.header
    view = header.side_and_view if header else None
    return [*STANDARD_VIEWS, view].index(view), member.analysis.content_key


def _is_exposure_of(ordinary: MammogramAnswer, synthetic: MammogramAnswer) -> bool:
    """Return whether an ordinary image can stand for a synthetic one.

    Only an image that was searched, and is known to show the same view, can stand for a synthetic one.
    """
    one, other = ordinary.header, synthetic.header
    if (
        not (one and other and ordinary.findings and _attempted(synthetic))
        or one.is_synthetic
        or not other.is_synthetic
    ):
        return False
    return bool(one.side_and_view) and (one.side_and_view, one.modifiers) == (other.side_and_view, other.modifiers)


def _is_twin_of(shown: MammogramAnswer, raw: MammogramAnswer) -> bool:
    """Return whether a For Presentation image and a raw one are the same exposure.

    Only a reference to the raw image, or the same moment of the same view, proves that two are one exposure.

    A raw image that was attempted is set aside only for a twin that got at least as far.
    """
    if shown.header is None or raw.header is None or shown.header.for_processing or not raw.header.for_processing:
        return False
    if shown.header.is_synthetic or (raw.findings and not shown.findings) or (raw.failed and not _attempted(shown)):
        return False
    if shown.header.source_uids:
        return raw.header.sop_instance_uid in shown.header.source_uids
    exposures = [(h.side_and_view, h.modifiers, h.acquisition_time) for h in (shown.header, raw.header)]
    return bool(shown.header.side_and_view and shown.header.acquisition_time) and exposures[0] == exposures[1]
