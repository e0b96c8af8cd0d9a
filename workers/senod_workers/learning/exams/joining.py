"""Join exams to outcomes, so that every exam and every row ends up in exactly one list."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from senod_workers.contract import WorklistState
from senod_workers.learning import DatasetError
from senod_workers.learning.exams.matching import match_accessions
from senod_workers.learning.exams.outcomes import ExamOutcome, Outcome, OutcomeTable
from senod_workers.learning.exams.senod_tables import ScoredExam, ScoredExams
from senod_workers.learning.tables import plain_id

CountedExam = tuple[ScoredExam, ExamOutcome]
"""An exam with its outcome."""

NO_NUMBER = "the row has no accession number"
NO_EXAM = "no exam in the tables has this number"
SEVERAL_PATIENTS = "exams of several patients have this number"
NO_ROW = "no row of the outcomes names it"
BLANK_OUTCOME = "its outcome is blank"


@dataclass
class JoinedExams:
    """One folder of tables, with the outcomes."""

    tables: ScoredExams
    counted: list[CountedExam] = field(default_factory=list)
    """The exams that have an outcome, searched or not. Every figure rests on these."""
    without_outcome: list[tuple[ScoredExam, str]] = field(default_factory=list)
    unmatched_rows: list[tuple[ExamOutcome, str]] = field(default_factory=list)
    """Each of these two with its cause."""
    merged_studies: int = 0
    """How many studies were added to another of the same patient and accession number."""


def join(tables: ScoredExams, outcomes: OutcomeTable, *, unlisted_are_normal: bool = False) -> JoinedExams:
    """Give each exam its outcome. Raises `DatasetError` if a match is ambiguous, or if there is none at all."""
    matched = match_accessions(outcomes, (key for exam in tables.exams for key in exam.keys))
    joined, exams_of_row = JoinedExams(tables), defaultdict[tuple[int, ...], list[ScoredExam]](list)
    for exam in tables.exams:
        if row := _row_of(exam, matched, outcomes):
            exams_of_row[row.lines].append(exam)
        elif unlisted_are_normal and exam.keys:
            joined.counted.append((exam, ExamOutcome(min(exam.keys), Outcome.NORMAL, "", None, lines=())))
        else:
            joined.without_outcome.append((exam, NO_ROW))
    if not exams_of_row:
        raise DatasetError(f"no {outcomes.key_column} of {outcomes.path} is that of an exam in {tables.folder}")

    for row in outcomes.exams:
        exams = exams_of_row.get(row.lines, [])
        if not exams:
            joined.unmatched_rows.append((row, NO_EXAM if row.accession else NO_NUMBER))
        elif len({exam.patient for exam in exams}) > 1:
            joined.unmatched_rows.append((row, SEVERAL_PATIENTS))
            joined.without_outcome += [(exam, SEVERAL_PATIENTS) for exam in exams]
        elif row.outcome is None:
            joined.without_outcome += [(exam, BLANK_OUTCOME) for exam in exams]
        else:
            joined.counted.append((_as_one(exams), row))
            joined.merged_studies += len(exams) - 1
    return joined


def in_both(first: JoinedExams, second: JoinedExams) -> tuple[list[CountedExam], list[CountedExam]]:
    """Return the counted exams that two folders share, in the same order for each."""
    others = {plain_id(pair[1].accession): pair for pair in second.counted}
    shared = [(pair, other) for pair in first.counted if (other := others.get(plain_id(pair[1].accession)))]
    return [pair for pair, _ in shared], [other for _, other in shared]


def _row_of(exam: ScoredExam, matched: dict[str, ExamOutcome], outcomes: OutcomeTable) -> ExamOutcome | None:
    rows = [matched[key] for key in exam.keys if key in matched]
    for other in rows[1:]:
        if other is not rows[0]:
            lines = f"lines {rows[0].lines[0]} and {other.lines[0]}"
            raise DatasetError(f"{outcomes.path}, {lines}: two files of one exam. Give the hash of one file an exam")
    return rows[0] if rows else None


def _as_one(studies: Sequence[ScoredExam]) -> ScoredExam:
    """Return the exam that an archive has split into these studies."""
    if len(studies) == 1:
        return studies[0]
    states = {study.state for study in studies}
    by_precedence = WorklistState.MARKED, WorklistState.NOT_MARKED, studies[0].state
    sides = {side for study in studies for side in study.breast_scores}
    return replace(
        studies[0],
        state=next(state for state in by_precedence if state in states),
        score=max((study.score for study in studies if study.score is not None), default=None),
        marks=sum(study.marks for study in studies),
        strong_marks=sum(study.strong_marks for study in studies),
        breast_scores={side: max(study.breast_scores.get(side, 0) for study in studies) for side in sides},
        strong_sides="".join(study.strong_sides for study in studies),
        reasons=tuple(reason for study in studies for reason in study.reasons),
    )
