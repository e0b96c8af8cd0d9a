"""Choose the photograph that a study's grade comes from, and make the results."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from pydantic_core import to_json
from pydicom.uid import VLPhotographicImageStorage

from senod_workers.aesthetics.answer import PhotographAnswer
from senod_workers.aesthetics.reports.grade_overlay import grade_overlay, own_grade_overlay, refusal_overlay
from senod_workers.aesthetics.reports.grade_sr import grade_report
from senod_workers.aesthetics.spec import AESTHETICS, OVERLAY, REPORT
from senod_workers.analysis_file import has_picture, load_picture
from senod_workers.reasons import DECLINED_TORSO, Reason
from senod_workers.reports.common import place, series_block
from senod_workers.topics.study import Member, Result, Study


def choose_view(members: Sequence[Member[PhotographAnswer]]) -> list[Member[PhotographAnswer]]:
    """Set aside each graded photograph but the best. The choice does not depend on the order of arrival."""
    ranks = [_rank(member.analysis) for member in members]
    best = max(filter(None, ranks), default=None)
    return [
        member
        if rank in (None, best)
        else replace(member, analysis=replace(member.analysis, reason=Reason.OTHER_VIEW, graded=None))
        for member, rank in zip(members, ranks, strict=True)
    ]


def _rank(answer: PhotographAnswer) -> tuple[bool, tuple[float, ...], str] | None:
    """Return the key by which the photograph to report is chosen, or None if it is neither signed nor graded.

    A signed photograph comes before all others, and one with signed landmarks before one without.
    """
    if answer.review:
        return True, (answer.review.landmarks is not None,), answer.content_key
    return (False, answer.graded.preference, answer.content_key) if answer.graded else None


def photograph_results(study: Study[PhotographAnswer]) -> Iterator[Result]:
    """Yield an overlay, unless the last one still holds, and one report on all photographs.

    Pictures that may show no torso yield nothing, and are no cause for a new report.
    """
    photographs = sorted((member for member in study.members if member.analysis.header), key=_viewing_order)
    answers = [member.analysis for member in photographs]
    news = [member for member in photographs if member.is_new and _is_news(member.analysis)]
    candidates = [member for member in photographs if _rank(member.analysis)]
    chosen = max(candidates, key=lambda member: _rank(member.analysis) or (), default=None)
    if chosen and chosen.was_set_aside:
        news.append(chosen)
    worth_telling = news or [member for member in photographs if study.is_stale and _is_news(member.analysis)]
    if not worth_telling:
        return
    subject = _with_latest_treatment((chosen or worth_telling[0]).analysis, answers)
    block = series_block(answer.header.series_number for answer in answers if answer.header)
    made_from = [str(study.revision), *map(_made_from, answers)]
    assert subject.header is not None
    placed = partial(place, header=subject.header, block=block, instance_number=study.revision, made_from=made_from)
    if news and subject.review and not subject.graded:
        yield Result(AESTHETICS, OVERLAY.kind, own_grade_overlay(subject, placed(OVERLAY)), chosen)
    elif news and chosen is None:
        yield Result(AESTHETICS, OVERLAY.kind, refusal_overlay(subject, answers, placed(OVERLAY)), news[0])
    elif chosen and chosen in news and has_picture(chosen.file, AESTHETICS):
        overlay = grade_overlay(subject, load_picture(chosen.file, AESTHETICS), placed(OVERLAY))
        yield Result(AESTHETICS, OVERLAY.kind, overlay, chosen)
    yield Result(AESTHETICS, REPORT.kind, grade_report(subject, answers, placed(REPORT), study.predecessor))


def _with_latest_treatment(subject: PhotographAnswer, answers: Sequence[PhotographAnswer]) -> PhotographAnswer:
    """Return the answer with the treatment that was signed last.

    The treatment belongs to the visit, so it is the last signature's, whichever view that is of.
    """
    if subject.review is None:
        return subject
    last = max((answer.review for answer in answers if answer.review), key=lambda review: review.version)
    own = subject.review.opinion.model_dump(include={"own_grade", "was_blind"})
    opinion = last.opinion.model_copy(update=own)
    return replace(subject, review=subject.review.model_copy(update={"opinion": opinion}))


def _is_news(answer: PhotographAnswer) -> bool:
    """Return whether this photograph's outcome is worth reporting to the PACS.

    A damaged secondary capture could be any screenshot, so only the operator hears of it.
    """
    if answer.failed:
        return answer.header is not None and answer.header.sop_class_uid == VLPhotographicImageStorage
    return answer.reason in (None, Reason.OTHER_VIEW, Reason.NO_LANDMARKS, *DECLINED_TORSO)


def _made_from(answer: PhotographAnswer) -> str:
    """Return all that the results say of a photograph. UIDs derive from it, so corrected landmarks give new ones."""
    landmarks = answer.graded and (answer.graded.is_automatic, answer.graded.landmarks)
    placed_and_signed = to_json([landmarks, answer.review]).decode()
    return f"{answer.content_key} {answer.algorithm} {answer.reason} {placed_and_signed}"


def _viewing_order(member: Member[PhotographAnswer]) -> tuple[int, int, str]:
    header = member.analysis.header
    assert header is not None
    return header.series_number, header.instance_number or 0, member.analysis.content_key
