"""What one exam adds to the figures. Every count can be summed over exams, so the ledger keeps running totals."""

import math
from collections import Counter
from collections.abc import Sequence

from senod.site_figures.judgement import count_hits
from senod.site_figures.readings import ExamReadings, SearchedImage
from senod_workers.contract import Proposal

STEPS_A_DOUBLING = 4
"""Turnaround is counted in bands of this fineness, which gives a percentile to within 9%."""
THRESHOLDS = (0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
"""The values of `flag_from` that the figures try. Exams are counted in the bands between them."""


def count_exam(
    readings: ExamReadings, unsearched: Sequence[str], turnaround_s: float | None, *, is_sampled: bool
) -> dict[str, int]:
    """Return the exam's counts by name, without those that are zero. `unsearched` has a name for each such image.

    A name that starts with `shadow:MODEL:` counts the marks of a model that ran in shadow, and one that starts with
    `beside:MODEL:` counts the working model's on the same exams. `flag:all:` counts what would flag an exam, and
    `flag:cluster:` does so for the exams of the sample in which the reader has a cluster.
    """
    counts = Counter(exams=1, sampled_exams=int(is_sampled))
    counts.update(unsearched)
    if turnaround_s is not None:
        counts[f"turnaround:{round(STEPS_A_DOUBLING * math.log2(max(turnaround_s, 0.1)))}"] += 1
    if not readings.images:
        return dict(+counts)

    working = _count_marks(readings, [image.attention_marks for image in readings.images], is_sampled=is_sampled)
    counts.update(working)
    counts.update(_under("flag:all:", _count_flags(readings.images)))
    if working["exams_with_clusters"]:
        counts.update(_under("flag:cluster:", _count_flags(readings.images)))
    if working["read_exams"]:
        counts[f"reader:{readings.finished_by[0]}"] = 1
    if len(readings.finished_by) > 1:
        counts.update(readings.agreement, twice_read_exams=1, disputed_exams=int(readings.is_disputed))

    shadows = [image.search.shadow for image in readings.images if image.search.shadow]
    if len(shadows) == len(readings.images) and len({shadow.model for shadow in shadows}) == 1:
        in_shadow = _count_marks(readings, [shadow.marks for shadow in shadows], is_sampled=is_sampled)
        counts.update(_under(f"shadow:{shadows[0].model}:", in_shadow))
        counts.update(_under(f"beside:{shadows[0].model}:", working))
    return dict(+counts)


def score_of(images: Sequence[SearchedImage]) -> float | None:
    """Return the exam's score: the highest of its images' and its marks'. Release 0.2.0 scored the two apart."""
    of_images = [image.search.score for image in images if image.search.score is not None]
    return max([*of_images, *(mark.score for image in images for mark in image.attention_marks)], default=None)


def doubt_of(images: Sequence[SearchedImage]) -> float | None:
    """Return the greatest uncertainty of an unjudged mark, if there is one: 1 at a score of 0.5, and 0 at 0 or 1."""
    doubts = (
        1 - abs(2 * mark.score - 1)
        for image in images
        for mark in image.search.marks
        if not any(judgement.outcome_of(mark, image.search.spacing_mm) for judgement in image.judgements.values())
    )
    return max(doubts, default=None)


def _under(prefix: str, counts: Counter[str]) -> dict[str, int]:
    return {prefix + name: count for name, count in counts.items()}


def _count_flags(images: Sequence[SearchedImage]) -> Counter[str]:
    score = score_of(images) or 0.0
    band = max((threshold for threshold in THRESHOLDS if score >= threshold), default=0.0)
    has_strong_mark = any(mark.is_strong for image in images for mark in image.attention_marks)
    return Counter({"exams": 1, "strong": int(has_strong_mark), f"from:{band}": 1})


def _count_marks(readings: ExamReadings, marks: Sequence[Sequence[Proposal]], *, is_sampled: bool) -> Counter[str]:
    """Count one model's attention marks on each image. Only a reading in the random sample counts for accuracy."""
    total = sum(map(len, marks))
    counts = Counter(searched_exams=1, images=len(readings.images), marks=total, unmarked_exams=int(not total))
    is_measured = is_sampled and bool(readings.finished_by)
    for image, own_marks in zip(readings.images, marks, strict=True):
        judgement, spacing_mm = readings.judgement_that_counts(image), image.search.spacing_mm
        if judgement is None:
            continue
        counts.update(outcome.value for mark in own_marks if (outcome := judgement.outcome_of(mark, spacing_mm)))
        if is_measured:
            hits = count_hits(own_marks, judgement, spacing_mm)
            counts.update(read_images=1, clusters=hits.clusters, found=hits.found)
            counts.update(false_marks=hits.false_marks, benign_marks=hits.benign_marks)
    if is_measured:
        counts.update(read_exams=1, exams_with_clusters=int(counts["clusters"] > 0))
        counts.update(false_squares=counts["false_marks"] ** 2)
    return counts
