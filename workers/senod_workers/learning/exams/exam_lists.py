"""The exams and rows that a person should look up: as lists for the report, and all together as `joined.csv`."""

import csv
from collections.abc import Iterator, Sequence
from typing import TextIO

from senod_workers.contract import WorklistState
from senod_workers.learning.exams.joining import JoinedExams
from senod_workers.learning.exams.outcomes import ExamOutcome
from senod_workers.learning.exams.senod_tables import ScoredExam
from senod_workers.learning.markdown import as_markdown, markdown_table
from senod_workers.words import as_cell

JOINED_FILE = "joined.csv"
MOST_LISTED = 200
"""Rows of one list in the report."""

_COLUMNS = (
    *("tables", "counted", "why_not", "accession", "lines", "outcome", "side", "calcifications"),
    *("study", "device", "state", "score", "marks", "strong_marks", "reasons"),
)
_SIDES = {"R": "right", "L": "left", "RL": "both", "": ""}
_YES_OR_NO = {True: "yes", False: "no", None: ""}


def lists_to_look_up(joined: JoinedExams) -> Iterator[tuple[str, str]]:
    """Yield the title and the table of each list that is not empty. Cancers come first in each, the calcified first."""
    counted = sorted(joined.counted, key=lambda pair: _rank(pair[1]))
    cancers = [(exam, row) for exam, row in counted if row.is_cancer]
    missed = [(exam, row) for exam, row in cancers if not exam.strong_marks]
    misplaced = [(exam, row) for exam, row in cancers if joined.tables.has_images and _is_misplaced(exam, row)]
    for title, pairs in (("Missed cancers", missed), ("Cancers flagged only for the other breast", misplaced)):
        rows = [
            [_name(exam), _SIDES[row.sides], _YES_OR_NO[row.calcifications], _score(exam), _shown(exam, row)]
            for exam, row in pairs
        ]
        yield from _listed(title, ("Exam", "Side", "Calcifications", "Score", "What senod showed"), rows)

    unsearched = [(exam, row) for exam, row in counted if exam.score is None]
    partly = [(e, row) for e, row in counted if e.state is WorklistState.NOT_FULLY_SEARCHED and e.score is not None]
    for title, pairs in (("Exams that were not searched", unsearched), ("Exams searched only in part", partly)):
        rows = [[_name(exam), row.outcome or "", _why_unsearched(exam)] for exam, row in pairs]
        yield from _listed(title, ("Exam", "Outcome", "Why"), rows)

    unmatched = sorted(joined.unmatched_rows, key=lambda entry: _rank(entry[0]))
    yield from _listed(
        "Rows that matched nothing",
        ("Line", "Accession number", "Outcome", "Why"),
        [(_lines(row), row.accession, row.outcome or "", why) for row, why in unmatched],
    )
    yield from _listed(
        "Exams with no outcome",
        ("Exam", "Score", "Why"),
        [(_name(exam), _score(exam), why) for exam, why in joined.without_outcome],
    )


def write_joined(file: TextIO, folders: Sequence[JoinedExams]) -> None:
    """Write a row for each exam of each folder, and for each row of the outcomes that matched none."""
    table = csv.writer(file)
    table.writerow(_COLUMNS)
    for letter, joined in zip("AB", folders, strict=False):
        table.writerows((letter, "yes", "", *_cells(exam, row)) for exam, row in joined.counted)
        table.writerows((letter, "no", why, *_cells(exam, None)) for exam, why in joined.without_outcome)
        table.writerows((letter, "no", why, *_cells(None, row)) for row, why in joined.unmatched_rows)


def _cells(exam: ScoredExam | None, row: ExamOutcome | None) -> list[object]:
    """Return the cells of `_COLUMNS` from `accession` on, for an exam, its outcome, or both."""
    accession = row.accession if row else ""
    cells: list[object] = [as_cell(exam.keys[0] if exam and exam.keys else accession)]
    cells += [_lines(row), row.outcome, _SIDES[row.sides], _YES_OR_NO[row.calcifications]] if row else [None] * 4
    if exam is None:
        return cells + [None] * 7
    marks = [None, None] if exam.score is None else [exam.marks, exam.strong_marks]
    reasons = as_cell(" ".join(exam.reasons))
    return [*cells, as_cell(exam.study), as_cell(exam.device), exam.state, exam.score, *marks, reasons]


def _listed(title: str, header: Sequence[str], rows: Sequence[Sequence[str]]) -> Iterator[tuple[str, str]]:
    if rows:
        table = markdown_table(header, ([*map(as_markdown, row)] for row in rows[:MOST_LISTED]))
        rest = f"\n\nThe other {len(rows) - MOST_LISTED:,} are in `{JOINED_FILE}`." if rows[MOST_LISTED:] else ""
        yield f"{title} ({len(rows):,})", table + rest


def _rank(row: ExamOutcome) -> tuple[bool, bool]:
    return not row.is_cancer, not row.calcifications


def _is_misplaced(exam: ScoredExam, row: ExamOutcome) -> bool:
    return bool(exam.strong_marks and row.sides) and not any(side in exam.strong_sides for side in row.sides)


def _shown(exam: ScoredExam, row: ExamOutcome) -> str:
    if exam.score is None:
        return f"not searched: {_why_unsearched(exam)}"
    if exam.breast_scores and row.sides and not any(side in exam.breast_scores for side in row.sides):
        return "no image that is labelled as this breast was searched"
    if exam.strong_marks:
        return "no strong mark in this breast"
    if exam.marks:
        return "faint marks only"
    return "no mark" if exam.state is WorklistState.NOT_MARKED else f"no mark, and {_why_unsearched(exam)}"


def _why_unsearched(exam: ScoredExam) -> str:
    codes = ", ".join(dict.fromkeys(reason.replace("_", " ") for reason in exam.reasons))
    return f"images were left out ({codes})" if codes else "a standard view is lacking"


def _name(exam: ScoredExam) -> str:
    return exam.keys[0] if exam.keys else f"study {exam.study}"


def _score(exam: ScoredExam) -> str:
    return "" if exam.score is None else f"{exam.score:.3f}"


def _lines(row: ExamOutcome) -> str:
    return " ".join(map(str, row.lines))
