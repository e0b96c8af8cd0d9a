"""The sentences that every kind of result shares."""

from collections import Counter
from collections.abc import Sequence

from senod_workers.contract import Unsearched
from senod_workers.images.header import Header
from senod_workers.mammography.calcifications.answer import Search
from senod_workers.mammography.calcifications.findings import Findings

NOTICE = "Research use only. Only calcifications were sought, not masses or distortion."

COARSE_ABOVE_MM = 0.15


def label(header: Header | None) -> str:
    """Return the side and view. Neither is ever guessed."""
    if header is None:
        return "Unidentified image"
    if header.side is None:
        return f"{header.view or 'Image'}, side unknown"
    return header.side_and_view or f"{header.side}, view unknown"


def verdict(analysis: Search) -> str:
    """Return one line on what the search found, or on why there was none."""
    if analysis.reason is not None:
        return f"{'Analysis failed' if analysis.failed else 'Not analysed'}: {analysis.reason.sentence}"
    assert analysis.findings is not None
    return _tally(analysis.findings)


def caveats(analysis: Search) -> list[str]:
    """Return what a reader should know about the source of a search."""
    header = analysis.header
    if header is None or header.spacing_mm is None or analysis.findings is None:
        return []
    notes = {
        "Source was lossy compressed": header.is_lossy,
        "Source is a For Processing image": header.for_processing,
        f"Pixel spacing of {header.spacing_mm[0]:g} mm is from the settings": header.is_spacing_assumed,
        "Coarse pixels can hide fine calcifications": max(header.spacing_mm) > COARSE_ABOVE_MM,
    }
    return [note for note, applies in notes.items() if applies]


def describe(analysis: Search) -> str:
    """Return the image's label, verdict and caveats as sentences."""
    return "".join(
        f"{part}. " for part in (f"{label(analysis.header)}: {verdict(analysis)}", *caveats(analysis))
    ).strip()


def statement(analysis: Search, partial_exam: str | None) -> list[str]:
    """Return all that a result about one image says in words."""
    return [describe(analysis), *([f"{partial_exam}."] if partial_exam else []), NOTICE]


def describe_unsearched(images: Sequence[Unsearched]) -> list[str]:
    """Return a line for each kind of image that was received and has no analysis."""
    counts = Counter((image.view or "Side or view unknown", image.reason) for image in images)
    return [
        f"{view}: {counted(count, 'image')} received and not analysed: {reason.sentence}."
        for (view, reason), count in sorted(counts.items())
    ]


def counted(count: int, noun: str) -> str:
    """Return the number with its noun, in the plural if need be."""
    return f"{count} {noun}{'' if count == 1 else 's'}"


def _tally(findings: Findings) -> str:
    if not findings.clusters and not findings.calcifications:
        return "No calcifications marked"
    clusters = counted(len(findings.clusters), "cluster") if findings.clusters else "No cluster"
    if not findings.calcifications:
        return clusters
    return f"{clusters}, {counted(len(findings.calcifications), 'single calcification')}"
