"""Read a site's spreadsheet of outcomes, or just its accession numbers. Messages name lines, and quote no cell."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from senod_workers.learning import DatasetError
from senod_workers.learning.tables import (
    HeaderError,
    TableRow,
    plain_id,
    read_table,
    read_text,
)

ACCESSION, FILE_HASH = "accession", "file_sha256"
"""The columns by which a row can name its exam. Tables without identifiers have only the second."""

_OTHER_NAMES = {
    ACCESSION: ("accession number", "accession no", "accession nr", "acc no"),
    "outcome": (),
    "side": ("laterality",),
    "calcifications": ("calcification", "microcalcifications"),
}
_KEPT_AS_TEXT = re.compile(r"""'(.*)|="(.*)\"""")
"""The two ways in which people make a spreadsheet keep leading zeros."""
_SEPARATOR = re.compile(r"[,;\t|]")

_UNKNOWN = ("", "-", "?", "na", "n/a", "nan", "#n/a", "unknown")
_SIDES = {
    **dict.fromkeys(("r", "rt", "right"), "R"),
    **dict.fromkeys(("l", "lt", "left"), "L"),
    **dict.fromkeys(("b", "both", "bilateral"), "RL"),
    **dict.fromkeys(_UNKNOWN, ""),
}
_YES_OR_NO = {
    **dict.fromkeys(("yes", "y", "true", "1", "1.0"), True),
    **dict.fromkeys(("no", "n", "false", "0", "0.0"), False),
    **dict.fromkeys(_UNKNOWN, None),
}


class Outcome(StrEnum):
    """What became of an exam, from the mildest to the gravest."""

    NORMAL = "normal"
    RECALLED = "recalled"
    BENIGN = "benign"
    CANCER = "cancer"


_OUTCOMES = {outcome.value: outcome for outcome in Outcome} | dict.fromkeys(_UNKNOWN, None)


@dataclass(frozen=True, slots=True)
class ExamOutcome:
    """What the spreadsheet says of one exam."""

    accession: str
    """As it is spelt there, or the file's hash in a table that goes by those. Empty if the row gives none."""
    outcome: Outcome | None
    """None if it is not known yet."""
    sides: str
    """`R`, `L`, `RL` for both, or empty if the spreadsheet does not say."""
    calcifications: bool | None
    """Whether a cancer showed as calcifications. None if the spreadsheet does not say, or if there is no cancer."""
    lines: tuple[int, ...]
    """Of its rows in the file."""

    @property
    def is_cancer(self) -> bool:
        """Whether the outcome is cancer."""
        return self.outcome is Outcome.CANCER


@dataclass(frozen=True)
class OutcomeTable:
    """A spreadsheet of outcomes."""

    path: Path
    exams: Sequence[ExamOutcome]
    """One for each accession number, and one for each row that has none."""
    key_column: str = ACCESSION


def read_outcomes(path: Path) -> OutcomeTable:
    """Read a table with `accession` and `outcome`, and perhaps `side` and `calcifications`. Raises `DatasetError`."""
    try:
        key_column, rows = ACCESSION, _outcome_rows(path, ACCESSION)
    except HeaderError as error:
        try:
            key_column, rows = FILE_HASH, _outcome_rows(path, FILE_HASH)
        except HeaderError:
            raise error from None
    if not rows:
        raise DatasetError(f"{path}: the table has no row below its header")
    by_exam: dict[str | int, list[ExamOutcome]] = defaultdict(list)
    for row in rows:
        stated = _stated_in(row, key_column)
        by_exam[plain_id(stated.accession) or row.line].append(stated)
    return OutcomeTable(path, [_merged(path, stated) for stated in by_exam.values()], key_column)


def read_accessions(path: Path) -> list[str]:
    """Return the `accession` column of a table, or the lines of a plain list. Raises `DatasetError`."""
    try:
        rows = read_table(path, [ACCESSION], other_names=_OTHER_NAMES)
    except HeaderError:
        rows = _plain_list(path)
    if not (numbers := [number for row in rows if (number := accession_in(row, ACCESSION))]):
        raise DatasetError(f"{path}: no accession number")
    return numbers


def accession_in(row: TableRow, column: str) -> str:
    """Return an accession number without what a spreadsheet adds: a sign that it is text, or the `.0` of a float."""
    cell = row.cells[column]
    if "\ufffd" in cell or "\0" in cell:
        raise row.error(f"{column} is not UTF-8 text: save the table as CSV in UTF-8")
    if kept := _KEPT_AS_TEXT.fullmatch(cell):
        return (kept[1] or kept[2] or "").strip()
    return row.undo_float(column, cell)


def _outcome_rows(path: Path, key_column: str) -> list[TableRow]:
    return read_table(path, [key_column, "outcome"], optional=["side", "calcifications"], other_names=_OTHER_NAMES)


def _plain_list(path: Path) -> list[TableRow]:
    lines = read_text(path).splitlines()
    cells = (line.strip().strip('"').strip() for line in lines)
    rows = [TableRow(path, number, {ACCESSION: cell}, "") for number, cell in enumerate(cells, start=1)]
    for row in rows:
        if _SEPARATOR.search(accession_in(row, ACCESSION)):
            raise row.error("there are several columns, and no header names one of them accession")
    return rows


def _stated_in(row: TableRow, key_column: str) -> ExamOutcome:
    """Return what one row says. Only a cancer's side and calcifications must be readable, since no others count."""
    outcome, side, calcified = (
        row.cells[column].casefold().rstrip(".") for column in ("outcome", "side", "calcifications")
    )
    if outcome not in _OUTCOMES:
        raise row.error(f"outcome must be one of {', '.join(Outcome)}, or blank if it is not known")
    is_cancer = _OUTCOMES[outcome] is Outcome.CANCER
    if is_cancer and side not in _SIDES:
        raise row.error("side must be left, right, both or blank")
    if is_cancer and calcified not in _YES_OR_NO:
        raise row.error("calcifications must be yes, no or blank")
    calcifications = _YES_OR_NO[calcified] if is_cancer else None
    return ExamOutcome(
        accession_in(row, key_column), _OUTCOMES[outcome], _SIDES.get(side, ""), calcifications, (row.line,)
    )


def _merged(path: Path, rows: Sequence[ExamOutcome]) -> ExamOutcome:
    """Join the rows of one exam, as for two breasts or two biopsies. The gravest count."""
    if len(rows) == 1:
        return rows[0]
    _check_agreement(path, rows)
    worst = max(map(_gravity, rows))
    gravest = [row for row in rows if _gravity(row) == worst]
    sides = "".join(side for side in "RL" if any(side in row.sides for row in gravest))
    lines = tuple(line for row in rows for line in row.lines)
    return ExamOutcome(rows[0].accession, gravest[0].outcome, sides, gravest[0].calcifications, lines)


def _gravity(row: ExamOutcome) -> tuple[int, int]:
    """Rank by outcome. Of an exam's cancers, one that senod could have found comes first."""
    return [None, *Outcome].index(row.outcome), [False, None, True].index(row.calcifications)


def _check_agreement(path: Path, rows: Sequence[ExamOutcome]) -> None:
    """Refuse an exam that is both normal and a cancer, unless those are its two breasts."""
    normals = {row.sides: row for row in rows if row.outcome is Outcome.NORMAL}
    for cancer in (row for row in rows if row.is_cancer):
        for normal in normals.values():
            if {normal.sides, cancer.sides} != {"R", "L"}:
                first, second = sorted(normal.lines + cancer.lines)
                raise DatasetError(
                    f"{path}, lines {first} and {second}: one accession number is both normal and cancer."
                    " Correct one of them, or restore their leading zeros if they are two exams"
                )
