"""The figures of a trial. Their field names are the keys of `exams.json`, and none holds an identifier.

An exam that was not searched stays in every figure: it is never flagged, and ranks below all that were.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, fields
from decimal import ROUND_DOWN, Context
from typing import Self

import numpy as np

from senod_workers.arrays import Mask, Values
from senod_workers.contract import WorklistState
from senod_workers.learning.exams import estimates
from senod_workers.learning.exams.estimates import Interval, PairedDifference, Proportion, count_patients, proportion
from senod_workers.learning.exams.joining import CountedExam, JoinedExams
from senod_workers.learning.exams.outcomes import Outcome

NOT_SEARCHED = -1.0
"""The score that stands for none."""
THRESHOLDS = (0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3, 0.2, 0.1, 0.05, 0.02, 0.01)
FEWEST_TO_COMPARE = 5
"""With fewer patients who have a cancer, two models are not said to differ."""
FEWEST_CALCIFIED = 10
"""Patients with a calcified cancer. With fewer, two models are compared on all cancers."""


@dataclass(frozen=True)
class Cohort:
    """Exams with outcomes, as an array for each property."""

    patients: Values
    devices: Values
    scores: Values
    has_mark: Mask
    has_strong_mark: Mask
    is_cancer: Mask
    is_calcified: Mask
    is_uncalcified: Mask
    """A cancer is neither if the outcomes do not say."""
    is_sided: Mask
    """A cancer whose side is known, in tables that give each breast."""
    breast_scores: Values
    breast_has_strong_mark: Mask
    """These two are of the cancer's breast."""

    @classmethod
    def of(cls, pairs: Sequence[CountedExam], *, has_images: bool) -> Self:
        """Gather the arrays. An exam of an unknown patient counts as a patient of its own."""
        numbers: dict[str | int, int] = {}
        patients = [numbers.setdefault(exam.patient or at, len(numbers)) for at, (exam, _) in enumerate(pairs)]
        breast_scores, breast_has_strong_mark = np.full(len(pairs), NOT_SEARCHED), np.zeros(len(pairs), bool)
        is_sided = np.array([has_images and row.is_cancer and bool(row.sides) for _, row in pairs], bool)
        for at in np.flatnonzero(is_sided).tolist():
            exam, row = pairs[at]
            breast_scores[at] = max(exam.breast_scores.get(side, NOT_SEARCHED) for side in row.sides)
            breast_has_strong_mark[at] = any(side in exam.strong_sides for side in row.sides)
        return cls(
            patients=np.array(patients, int),
            devices=np.array([exam.device for exam, _ in pairs], str),
            scores=np.array([NOT_SEARCHED if exam.score is None else exam.score for exam, _ in pairs]),
            has_mark=np.array([exam.marks > 0 for exam, _ in pairs], bool),
            has_strong_mark=np.array([exam.strong_marks > 0 for exam, _ in pairs], bool),
            is_cancer=np.array([row.is_cancer for _, row in pairs], bool),
            is_calcified=np.array([row.calcifications is True for _, row in pairs], bool),
            is_uncalcified=np.array([row.calcifications is False for _, row in pairs], bool),
            is_sided=is_sided,
            breast_scores=breast_scores,
            breast_has_strong_mark=breast_has_strong_mark,
        )

    def where(self, chosen: Mask) -> Self:
        """Return the chosen exams."""
        return type(self)(**{each.name: getattr(self, each.name)[chosen] for each in fields(self)})

    def among(self, cancers: Mask) -> Self:
        """Return these cancers, and the exams without cancer."""
        return self.where(cancers | ~self.is_cancer)

    def share(self, hits: Mask, of: Mask) -> Proportion:
        """Return the share of hits among the exams in `of`."""
        return proportion(hits[of], self.patients[of])


@dataclass(frozen=True)
class FlagFigures:
    """What one rule for flagging exams would have done."""

    flag_from: float | None
    """None for the default, which flags an exam with a strong mark."""
    cancers_found: Proportion
    calcified_found: Proportion
    found_on_its_side: Proportion
    """Of the cancers with a known side, those whose own breast meets the rule."""
    flagged: Proportion
    flagged_without_cancer: Proportion
    flagged_with_no_mark: int


@dataclass(frozen=True)
class GroupFigures:
    """The AUC and the default flag's rates, for one group of cancers against the exams without cancer."""

    exams: int
    not_searched: int
    auc: float | None
    auc_interval: Interval | None
    cancers_found: Proportion
    cancers_marked: Proportion
    """With any mark, strong or faint."""
    strong_mark_on_its_side: Proportion
    best_score_on_its_side: Proportion
    """These two are shares of the cancers that were found and have a known side."""
    flagged_without_cancer: Proportion


@dataclass(frozen=True)
class ExamCounts:
    """Where every exam and every row of the outcomes went."""

    exams_in_tables: int
    merged_studies: int
    exams_without_outcome: int
    flagged_without_outcome: int
    exams: int
    """Those with an outcome."""
    patients: int
    outcomes: dict[Outcome, int]
    taken_as_normal: int
    exams_with_several_rows: int
    not_searched: int
    partly_searched: int
    """These have no mark, and lack a standard view or an image's search."""
    unmatched_rows: int
    unmatched_cancers: int


@dataclass(frozen=True)
class TrialFigures:
    """All that is measured of one folder of tables."""

    models: dict[str, int]
    tally: ExamCounts
    all_cancers: GroupFigures
    calcified: GroupFigures
    not_calcified: GroupFigures
    calcifications_unknown: GroupFigures
    devices: dict[str, GroupFigures]
    flagged_by_outcome: dict[Outcome, Proportion]
    default_flag: FlagFigures
    thresholds: list[FlagFigures]
    sensitivity: float
    at_sensitivity: FlagFigures | None
    """At the highest `flag_from` that finds that share of the calcified cancers, or of all if none is known to be
    calcified. None if no threshold does."""


@dataclass(frozen=True)
class ModelComparison:
    """Two folders of tables, on the exams that both have."""

    exams: int
    cancers: int
    only_in_first: int
    only_in_second: int
    is_identical: bool
    rests_on_calcified: bool
    verdict: PairedDifference | None
    """The difference in area that decides whether the models differ. None if there are too few cancers to tell."""
    auc: PairedDifference | None
    calcified_auc: PairedDifference | None
    cancers_found: PairedDifference | None
    calcified_found: PairedDifference | None
    flagged_without_cancer: PairedDifference | None


def measure(joined: JoinedExams, cohort: Cohort, sensitivity: float) -> TrialFigures:
    """Return the figures of one folder, whose counted exams are `cohort`."""
    is_unknown = cohort.is_cancer & ~cohort.is_calcified & ~cohort.is_uncalcified
    outcomes = np.array([row.outcome for _, row in joined.counted], str)
    sought = cohort.is_calcified if cohort.is_calcified.any() else cohort.is_cancer
    flag_from = _flag_from(cohort.scores[sought], sensitivity)
    return TrialFigures(
        models=dict(Counter(exam.model for exam, _ in joined.counted if exam.model).most_common()),
        tally=_tally(joined, cohort),
        all_cancers=_group(cohort),
        calcified=_group(cohort.among(cohort.is_calcified)),
        not_calcified=_group(cohort.among(cohort.is_uncalcified)),
        calcifications_unknown=_group(cohort.among(is_unknown)),
        devices={str(device): _group(cohort.where(cohort.devices == device)) for device in np.unique(cohort.devices)},
        flagged_by_outcome={outcome: cohort.share(cohort.has_strong_mark, outcomes == outcome) for outcome in Outcome},
        default_flag=_flagging(cohort, None),
        thresholds=[_flagging(cohort, threshold) for threshold in THRESHOLDS],
        sensitivity=sensitivity,
        at_sensitivity=None if flag_from is None else _flagging(cohort, flag_from),
    )


def compare(first: Cohort, second: Cohort, *, only_in_first: int, only_in_second: int) -> ModelComparison:
    """Compare two cohorts that hold the same exams in the same order."""

    def areas(cancers: Mask) -> PairedDifference | None:
        one, other = first.among(cancers), second.among(cancers)
        return estimates.difference_of_areas(one.scores, other.scores, one.is_cancer, one.patients)

    def flags(of: Mask) -> PairedDifference | None:
        return estimates.difference_of_shares(first.has_strong_mark[of], second.has_strong_mark[of], first.patients[of])

    auc, calcified_auc = areas(first.is_cancer), areas(first.is_calcified)
    rests_on_calcified = count_patients(first.patients[first.is_calcified]) >= FEWEST_CALCIFIED
    has_enough = count_patients(first.patients[first.is_cancer]) >= FEWEST_TO_COMPARE
    verdict = calcified_auc if rests_on_calcified else auc
    return ModelComparison(
        exams=len(first.scores),
        cancers=int(first.is_cancer.sum()),
        only_in_first=only_in_first,
        only_in_second=only_in_second,
        is_identical=bool(((first.scores == second.scores) & (first.has_strong_mark == second.has_strong_mark)).all()),
        rests_on_calcified=rests_on_calcified,
        verdict=verdict if has_enough else None,
        auc=auc,
        calcified_auc=calcified_auc,
        cancers_found=flags(first.is_cancer),
        calcified_found=flags(first.is_calcified),
        flagged_without_cancer=flags(~first.is_cancer),
    )


def _tally(joined: JoinedExams, cohort: Cohort) -> ExamCounts:
    outcomes = Counter(row.outcome for _, row in joined.counted)
    is_incomplete = np.array([exam.state is WorklistState.NOT_FULLY_SEARCHED for exam, _ in joined.counted], bool)
    return ExamCounts(
        exams_in_tables=len(joined.tables.exams),
        merged_studies=joined.merged_studies,
        exams_without_outcome=len(joined.without_outcome),
        flagged_without_outcome=sum(exam.strong_marks > 0 for exam, _ in joined.without_outcome),
        exams=len(joined.counted),
        patients=count_patients(cohort.patients),
        outcomes={outcome: outcomes[outcome] for outcome in Outcome},
        taken_as_normal=sum(not row.lines for _, row in joined.counted),
        exams_with_several_rows=sum(len(row.lines) > 1 for _, row in joined.counted),
        not_searched=int((cohort.scores == NOT_SEARCHED).sum()),
        partly_searched=int((is_incomplete & (cohort.scores != NOT_SEARCHED)).sum()),
        unmatched_rows=len(joined.unmatched_rows),
        unmatched_cancers=sum(row.is_cancer for row, _ in joined.unmatched_rows),
    )


def _group(cohort: Cohort) -> GroupFigures:
    auc, interval = estimates.area_under_roc(cohort.scores, cohort.is_cancer, cohort.patients) or (None, None)
    found_with_side = cohort.is_sided & cohort.has_strong_mark
    return GroupFigures(
        exams=len(cohort.scores),
        not_searched=int((cohort.scores == NOT_SEARCHED).sum()),
        auc=auc,
        auc_interval=interval,
        cancers_found=cohort.share(cohort.has_strong_mark, cohort.is_cancer),
        cancers_marked=cohort.share(cohort.has_mark, cohort.is_cancer),
        strong_mark_on_its_side=cohort.share(cohort.breast_has_strong_mark, found_with_side),
        best_score_on_its_side=cohort.share(cohort.breast_scores >= cohort.scores, found_with_side),
        flagged_without_cancer=cohort.share(cohort.has_strong_mark, ~cohort.is_cancer),
    )


def _flagging(cohort: Cohort, flag_from: float | None) -> FlagFigures:
    if flag_from is None:
        is_flagged, breast_is_flagged = cohort.has_strong_mark, cohort.breast_has_strong_mark
    else:
        is_flagged, breast_is_flagged = cohort.scores >= flag_from, cohort.breast_scores >= flag_from
    return FlagFigures(
        flag_from=flag_from,
        cancers_found=cohort.share(is_flagged, cohort.is_cancer),
        calcified_found=cohort.share(is_flagged, cohort.is_calcified),
        found_on_its_side=cohort.share(breast_is_flagged, cohort.is_sided),
        flagged=proportion(is_flagged, cohort.patients),
        flagged_without_cancer=cohort.share(is_flagged, ~cohort.is_cancer),
        flagged_with_no_mark=int((is_flagged & ~cohort.has_mark).sum()),
    )


def _flag_from(cancer_scores: Values, sensitivity: float) -> float | None:
    """Return the highest threshold of three digits that this share of the cancers reach, if it is above zero."""
    if not len(cancer_scores):
        return None
    needed = math.ceil(round(sensitivity * len(cancer_scores), 9))
    lowest = float(np.sort(cancer_scores)[-needed])
    return float(Context(prec=3, rounding=ROUND_DOWN).create_decimal(repr(lowest))) if lowest > 0 else None
