"""Decide which results a study's mammograms get, and make them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from senod_workers.analysis import Analysis, load_picture
from senod_workers.contract import STANDARD_VIEWS, Kind, Reference
from senod_workers.mammography.calcifications.reports import wording
from senod_workers.mammography.calcifications.reports.cad_sr import cad_report
from senod_workers.mammography.calcifications.reports.overlay import overlay
from senod_workers.mammography.calcifications.reports.presentation_state import presentation_state
from senod_workers.reasons import Reason
from senod_workers.reports.common import place, series_block
from senod_workers.reports.members import Member, Result


def resolve_twins(members: Sequence[Member]) -> list[Member]:
    """Set aside each For Processing image whose For Presentation twin stands for it."""
    return [
        replace(member, analysis=replace(member.analysis, reason=Reason.TWIN, findings=None))
        if any(_stands_for(other.analysis, member.analysis) for other in members)
        else member
        for member in members
    ]


def mammogram_results(
    members: Sequence[Member], *, revision: int, predecessor: Reference | None, with_states: bool, is_stale: bool
) -> Iterator[Result]:
    """Yield an overlay and a state for each new image that was attempted, then one report on all.

    A study in which nothing was attempted, or nothing new has to be said, gets no results.
    """
    not_reported = (Reason.NOT_A_MAMMOGRAM, Reason.OWN_RESULT)
    mammograms = sorted(
        (m for m in resolve_twins(members) if not m.analysis.is_photograph and m.analysis.reason not in not_reported),
        key=_hanging,
    )
    analyses = [member.analysis for member in mammograms]
    headers = [analysis.header for analysis in analyses if analysis.header]
    has_news = is_stale or any(member.is_new and member.analysis.reason is not Reason.TWIN for member in mammograms)
    if not has_news or not any(analysis.header and _attempted(analysis) for analysis in analyses):
        return

    block = series_block(header.series_number for header in headers)
    coverage, is_partial = wording.coverage(analyses)
    partial_exam = coverage if is_partial else None
    for position, member in enumerate(mammograms, start=1):
        analysis, header = member.analysis, member.analysis.header
        if header is None or not (member.is_new and _attempted(analysis)):
            continue
        number, made_from = (1000 * (revision - 1) + position, [str(revision), coverage, _fingerprint(analysis)])
        picture = load_picture(member.file) if analysis.findings else None
        placement = place(Kind.OVERLAY, header, block=block, instance_number=number, made_from=made_from)
        yield Result(Kind.OVERLAY, overlay(analysis, header, picture, partial_exam, placement), member)
        if with_states and analysis.display and header.shape:
            kind = Kind.PRESENTATION_STATE
            placement = place(kind, header, block=block, instance_number=number, made_from=made_from)
            yield Result(kind, presentation_state(analysis, header, analysis.display, partial_exam, placement), member)
    made_from = [str(revision), *map(_fingerprint, analyses)]
    placement = place(Kind.REPORT, headers[0], block=block, instance_number=revision, made_from=made_from)
    yield Result(Kind.REPORT, cad_report(analyses, placement, predecessor), None)


def _attempted(analysis: Analysis) -> bool:
    return analysis.findings is not None or analysis.failed


def _fingerprint(analysis: Analysis) -> str:
    header = analysis.header
    assumed = f" {header.spacing_mm}" if header and header.is_spacing_assumed else ""
    return f"{analysis.content_key} {analysis.algorithm} {analysis.reason}{assumed}"


def _hanging(member: Member) -> tuple[int, str]:
    header = member.analysis.header
    view = header.side_and_view if header else None
    return [*STANDARD_VIEWS, view].index(view), member.analysis.content_key


def _stands_for(shown: Analysis, raw: Analysis) -> bool:
    """A raw image that was searched is set aside only for a twin that was searched too."""
    if shown.header is None or raw.header is None or shown.header.for_processing or not raw.header.for_processing:
        return False
    if raw.findings and not shown.findings:
        return False
    if shown.header.source_uids:
        return raw.header.sop_instance_uid in shown.header.source_uids
    exposures = [(h.side_and_view, h.modifiers, h.acquisition_time) for h in (shown.header, raw.header)]
    return shown.header.side_and_view is not None and exposures[0] == exposures[1]
