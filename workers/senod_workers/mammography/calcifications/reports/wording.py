"""The sentences that every kind of result shares."""

from collections import Counter
from collections.abc import Sequence

from pydicom import uid

from senod_workers.contract import Unsearched
from senod_workers.images.headers import Header
from senod_workers.mammography.calcifications.answer import MammogramAnswer
from senod_workers.mammography.calcifications.findings import Appearance, Cluster, Findings, Strength
from senod_workers.mammography.calcifications.reports.coverage import Coverage
from senod_workers.mammography.calcifications.reports.exam import Exam, ExamFinding, PlacedCluster
from senod_workers.mammography.location import Location
from senod_workers.words import counted

NOTICE = "Research use only. Only calcifications were sought, not masses or distortion."

COARSE_ABOVE_MM = 0.15
"""The pixel size above which an image is coarse. The finest calcifications that readers mark are no larger."""

_MOST_STATED = 3
"""A presentation state's text holds 1,024 characters."""
_BENIGN_KINDS = (Appearance.VASCULAR, Appearance.SKIN, Appearance.DIFFUSE, Appearance.COARSE)
_ARTEFACTS = {Appearance.FOREIGN_BODY: "a clip or other object", Appearance.DEFECT: "an image defect"}
_SOURCES = {
    "a computed radiography (CR) plate": [uid.ComputedRadiographyImageStorage],
    "a general X-ray (DX) object": [
        uid.DigitalXRayImageStorageForPresentation,
        uid.DigitalXRayImageStorageForProcessing,
    ],
    "a scanned film or other secondary capture": [uid.SecondaryCaptureImageStorage],
}
_BREASTS = {"R": "right breast", "L": "left breast", None: "unknown side"}


def label(header: Header | None) -> str:
    """Return the side and view. Neither is ever guessed."""
    if header is None:
        return "Unidentified image"
    if header.side is None:
        return f"{header.view or 'Image'}, side unknown"
    return header.side_and_view or f"{header.side}, view unknown"


def verdict(answer: MammogramAnswer) -> str:
    """Return one line on what the search found, or on why there was none."""
    if answer.reason is not None:
        return f"{'Analysis failed' if answer.failed else 'Not analysed'}: {answer.reason.sentence}"
    assert answer.findings is not None
    rest = the_rest(answer.findings)
    return f"{headline(answer.findings)}{'; also ' * bool(rest)}{rest}"


def headline(findings: Findings) -> str:
    """Return the count of an image's marks, such as `3 clusters (1 strong, 2 faint)`."""
    if marks := findings.attention_marks:
        return f"{counted(len(marks), 'cluster')} ({strengths(marks)})"
    return "No cluster marked" if findings.specks else "No calcifications marked"


def the_rest(findings: Findings) -> str:
    """Return a few plain words on all that needs no attention, or nothing. The report's items have the kinds."""
    has_others = findings.calcifications or any(not cluster.needs_attention for cluster in findings.clusters)
    kinds = {artefact.kind for artefact in findings.artefacts}
    parts = ["unmarked calcifications"] if has_others else []
    return ", ".join(parts + [words for kind, words in _ARTEFACTS.items() if kind in kinds])


def strength(mark: Cluster) -> Strength:
    """Return a mark's strength. One from before marks had two strengths is strong."""
    return Strength.STRONG if mark.is_strong else Strength.FAINT


def strengths(marks: Sequence[Cluster]) -> str:
    """Return how many marks have each strength, such as `1 strong, 2 faint`."""
    counts = Counter(map(strength, marks))
    return ", ".join(f"{counts[each]} {each}" for each in Strength if counts[each])


def score(value: float) -> str:
    """Return a score as a reader sees it everywhere: with two decimals, and never as zero."""
    return f"{value:.2f}" if value >= 0.005 else "under 0.01"


def rating(mark: Cluster) -> str:
    """Return a mark's strength and score, such as `strong, score 0.96`."""
    return strength(mark) if mark.score is None else f"{strength(mark)}, score {score(mark.score)}"


def exam_verdict(exam: Exam, coverage: Coverage) -> str:
    """Return one line on a whole exam, which leads with its strongest finding."""
    if not coverage.searched:
        return "No image was searched"
    if not exam.findings:
        return f"No cluster marked{' on the images that were searched' * bool(coverage.gaps)}"
    best = exam.findings[0].best
    scored = "" if best.cluster.score is None else f", score {score(best.cluster.score)}"
    if not best.cluster.is_strong:
        return f"{'Only faint marks' if len(exam.marks) > 1 else 'Only a faint mark'}{scored}"
    sides = [finding.side for finding in exam.findings if finding.is_strong]
    return f"Strong mark, {_BREASTS[sides[0]]}{scored}{'; other breast too' * ({*sides} >= {'R', 'L'})}"


def cluster_name(placed: PlacedCluster, number: int) -> str:
    """Return a cluster's name: its image's label and its number in the exam, such as `L CC #1`."""
    return f"{label(placed.answer.header)} #{number}"


def size(cluster: Cluster) -> str:
    """Return a cluster's count and extent, in few words."""
    return f"{counted(len(cluster.members), 'speck')}, {cluster.long_axis_mm:.0f} mm"


def place(location: Location | None) -> str:
    """Return the depth and the distance from the nipple at which one view shows a cluster."""
    if location is None:
        return "nipple not in the image"
    return f"{location.depth} third, {location.distance_mm:.0f} mm from the nipple"


def match(mark: PlacedCluster, finding: ExamFinding) -> str:
    """Return what the other view adds to a mark."""
    partner = next((other for other in finding.marks if other is not mark), None)
    if partner is None:
        return finding.why_unpaired or "one view only"
    words = f"probably {cluster_name(partner, finding.number)}"
    return f"{words}: {finding.region.name}" if finding.region else words


def describe_mark(mark: PlacedCluster, finding: ExamFinding) -> str:
    """Return all that is known of a mark, for the results of its own image."""
    cluster = mark.cluster
    return f"{finding.number}: {rating(cluster)}; {size(cluster)}, {place(mark.location)}; {match(mark, finding)}"


def views(finding: ExamFinding) -> str:
    """Return the images that show a finding, such as `L CC and L MLO`."""
    return " and ".join(label(mark.answer.header) for mark in finding.marks)


def whereabouts(finding: ExamFinding) -> str:
    """Return a finding's place in the breast. Its depth and its distance are both those of its best mark."""
    where = place(finding.best.location)
    if len(finding.marks) == 1:
        return f"{where}; {match(finding.best, finding)}"
    return f"{f'probably {finding.region.name}' if finding.region else 'quadrant unknown'}, {where}"


def describe_finding(finding: ExamFinding) -> str:
    """Return a finding's number, strength, score, views and place."""
    return f"Finding {finding.number}: {rating(finding.best.cluster)}; {views(finding)}, {whereabouts(finding)}"


def describe_cluster(placed: PlacedCluster, number: int) -> str:
    """Return a cluster's size, place, and strength or kind, as a sentence of the report."""
    cluster = placed.cluster
    parts = [counted(len(cluster.members), "calcification"), f"{cluster.long_axis_mm:.1f} mm across"]
    if placed.location:
        parts.append(place(placed.location))
    if cluster.needs_attention:
        parts.append(rating(cluster))
    else:
        parts.append(f"{cluster.kind}, typically benign" if cluster.kind in _BENIGN_KINDS else "not marked")
    return f"Cluster {number}: {', '.join(parts)}."


def describe_scores(exam: Exam) -> list[str]:
    """Return a line with the scores of the exam and of each breast, or none if there are no scores."""
    if exam.score is None:
        return []
    breasts = ", ".join(f"{_BREASTS[side]} {value:.2f}" for side, value in exam.breast_scores.items())
    return [f"Scores for sorting, which say nothing about malignancy: exam {exam.score:.2f}, {breasts}."]


def caveats(answer: MammogramAnswer) -> list[str]:
    """Return what a reader should know about the source of a search."""
    header = answer.header
    if header is None or header.spacing_mm is None or answer.findings is None:
        return []
    notes = {
        "Source is a synthetic 2D view, on which detection is unmeasured": header.is_synthetic,
        **{f"Source is {words}": header.sop_class_uid in classes for words, classes in _SOURCES.items()},
        "Source was lossy compressed": header.is_lossy,
        "Source is a For Processing image": header.for_processing,
        f"Pixel spacing of {header.spacing_mm[0]:g} mm is from the settings": header.is_spacing_assumed,
        "Coarse pixels can hide fine calcifications": max(header.spacing_mm) > COARSE_ABOVE_MM,
    }
    return [note for note, applies in notes.items() if applies]


def describe(answer: MammogramAnswer) -> str:
    """Return the image's label, verdict and caveats as sentences."""
    return "".join(f"{part}. " for part in (f"{label(answer.header)}: {verdict(answer)}", *caveats(answer))).strip()


def statement(answer: MammogramAnswer, exam: Exam, partial_exam: str | None) -> list[str]:
    """Return all that a result about one image says in words, with the first of its attention marks."""
    marks = [f"{describe_mark(*mark)}." for mark in exam.marks_on(answer)[:_MOST_STATED]]
    return [describe(answer), *marks, *([f"{partial_exam}."] if partial_exam else []), NOTICE]


def describe_unsearched(images: Sequence[Unsearched]) -> list[str]:
    """Return a line for each kind of image that was received and has no analysis."""
    counts = Counter((image.view or "Side or view unknown", image.reason) for image in images)
    return [
        f"{view}: {counted(count, 'image')} received and not analysed: {reason.sentence}."
        for (view, reason), count in sorted(counts.items())
    ]
