"""Read a table as a spreadsheet or a person saved it. Messages quote no cell, which might name a patient."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from senod_workers.learning import DatasetError

MAX_BYTES = 50_000_000
MAX_ROWS = 500_000
MAX_TITLE_LINES = 50

_DELIMITERS = ",;\t|"
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?", re.ASCII | re.IGNORECASE)
_GROUPED_NUMBER = re.compile(r"\d{1,3}(?:(,)\d{3}\.|(\.)\d{3},)\d+", re.ASCII)
_SPACED_NUMBER = re.compile(r"[1-9]\d{0,2}(?:[ '\xa0\u202f\u2019]\d{3})+(?:[.,]\d+)?", re.ASCII)
_WHOLE_NUMBER = re.compile(r"(\d+)[.,]00?", re.ASCII)
_ROUNDED_ID = re.compile(r"\d(?:[.,]\d+)?e\+\d+", re.ASCII | re.IGNORECASE)
_REMARK = re.compile(r"[(\[][^)\]]*[)\]]?")
_MAY_BE_THOUSANDS = re.compile(r"[1-9]\d?([.,])\d{3}", re.ASCII)

Choice = TypeVar("Choice", bound=str)


class HeaderError(DatasetError):
    """No line of a table names the columns that it must have."""


@dataclass(frozen=True)
class TableRow:
    """One row of a table. Its methods return checked cells, and raise `DatasetError` with the row's place."""

    path: Path
    line: int
    cells: dict[str, str]
    """Stripped text by column. An optional column that the table lacks is empty."""
    decimal_mark: str
    """Empty if the table does not show which it uses."""

    @property
    def place(self) -> str:
        """Return the file and the line, for messages."""
        return f"{self.path}, line {self.line}"

    def error(self, cause: str) -> DatasetError:
        """Return an error that names this row and the cause."""
        return DatasetError(f"{self.place}: {cause}")

    def text(self, column: str) -> str:
        """Return a cell that must not be empty."""
        cell = self.cells[column]
        if not any(letter.isalnum() for letter in cell):
            raise self.error(f"{column} is empty")
        if "\ufffd" in cell or "\0" in cell:
            raise self.error(f"{column} is not UTF-8 text")
        return cell

    def identifier(self, column: str) -> str:
        """Return one form for all spellings, among them the `12.0` that a column of floats makes of `12`."""
        return self.undo_float(column, plain_id(self.text(column)))

    def undo_float(self, column: str, cell: str) -> str:
        """Return an id that a spreadsheet may have taken for a number: `12.0` is `12`, and `1.2E+11` is refused."""
        if _ROUNDED_ID.fullmatch(cell):
            raise self.error(f"{column} was rounded by a spreadsheet: format the column as text, and enter it again")
        return whole[1] if (whole := _WHOLE_NUMBER.fullmatch(cell)) else cell

    def choice(self, column: str, choices: Sequence[Choice]) -> Choice:
        """Return the one of `choices` that the cell spells, in any letter case."""
        cell = self.text(column).casefold()
        for choice in choices:
            if choice.casefold() == cell:
                return choice
        raise self.error(f"{column} must be one of {', '.join(choices)}")

    def number(self, column: str) -> float:
        """Return a cell's finite number, written with either decimal mark."""
        cell = _ungrouped(self.text(column))
        if (doubt := _MAY_BE_THOUSANDS.fullmatch(cell)) and doubt[1] != self.decimal_mark:
            fix = "write it without thousands marks, or with a fourth decimal"
            raise self.error(f"{column} is ambiguous: its '{doubt[1]}' may mark decimals or thousands; {fix}")
        if not _NUMBER.fullmatch(cell) or not math.isfinite(value := float(cell.replace(",", "."))):
            raise self.error(f"{column} is not a finite number")
        return value


def plain_id(text: str) -> str:
    """Return one form for all spellings that differ in letter case, spaces or invisible characters."""
    folded = unicodedata.normalize("NFKC", text).casefold()
    if folded.isalnum():  # as most are
        return folded
    return "".join(letter for letter in folded if letter.isprintable() and not letter.isspace())


def read_table(
    path: Path,
    required: Sequence[str],
    *,
    optional: Sequence[str] = (),
    numeric: Sequence[str] = (),
    other_names: Mapping[str, Sequence[str]] | None = None,
) -> list[TableRow]:
    """Return the rows below the header that are not empty. The `numeric` columns show the decimal mark.

    A column in `other_names` may also go by one of those, and may have a remark in brackets.
    """
    lines = io.StringIO(read_text(path), newline=None).readlines()
    header_line, delimiter, names = _find_header(path, lines, required, other_names or {})
    header, without_remarks = [*map(_column_key, names)], [_column_key(_REMARK.sub("", name)) for name in names]
    columns = [*required, *optional]
    for column in columns:
        if header.count(_column_key(column)) > 1:
            raise DatasetError(f"{path}, line {header_line}: two columns are named {column}")
        # Ignoring `BRA (mm)` would drop a measure in silence, and reading it might take the wrong unit.
        if _column_key(column) in without_remarks and _column_key(column) not in header:
            raise DatasetError(f"{path}, line {header_line}: name the column {column}, with nothing in brackets")
    positions = {column: header.index(key) for column in columns if (key := _column_key(column)) in header}
    # An unquoted decimal comma shifts cells to the right, which an empty last column would hide.
    may_hide_shift = bool(numeric) and delimiter == "," and header[-1] not in map(_column_key, required)

    found: list[tuple[int, dict[str, str]]] = []
    for line, cells in _records(path, lines, header_line, delimiter):
        if any(cells[len(header) :]) or (may_hide_shift and len(cells) > len(header)):
            raise DatasetError(f"{path}, line {line}: more cells than the header has columns")
        if len(found) == MAX_ROWS:
            raise DatasetError(f"{path}: more than {MAX_ROWS:,} rows")
        present = {column: cells[at] for column, at in positions.items() if at < len(cells)}
        found.append((line, dict.fromkeys(columns, "") | present))
    mark = _decimal_mark([named[column] for _, named in found for column in numeric], delimiter)
    return [TableRow(path, line, named, mark) for line, named in found]


def read_text(path: Path) -> str:
    """Return a table's text. Bytes that are not UTF-8 become U+FFFD, which is refused only in a cell that is used."""
    return read_limited(path, MAX_BYTES).decode("utf-8-sig", errors="replace")


def read_limited(path: Path, max_bytes: int) -> bytes:
    """Return a file's bytes. Raises `DatasetError` if it is missing, unreadable or too large."""
    try:
        if not path.is_file():
            raise DatasetError(f"{path}: no such file")
        if path.stat().st_size > max_bytes:
            raise DatasetError(f"{path}: larger than {max_bytes // 1_000_000} MB")
        return path.read_bytes()
    except OSError as error:
        raise DatasetError(f"{path}: {error.strerror}") from error


def _column_key(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def _renamed(names: list[str], other_names: Mapping[str, Sequence[str]]) -> list[str]:
    """Give columns their own names back, unless another column has that name."""
    for column, others in other_names.items():
        if _column_key(column) not in map(_column_key, names):
            keys = {*map(_column_key, (column, *others))}
            names = [column if _column_key(_REMARK.sub("", name)) in keys else name for name in names]
    return names


def _find_header(
    path: Path, lines: list[str], required: Sequence[str], other_names: Mapping[str, Sequence[str]]
) -> tuple[int, str, list[str]]:
    """Return the number, delimiter and cells of the first line that names every required column."""
    if not any(line.strip() for line in lines):
        raise DatasetError(f"{path}: the table is empty")
    fewest_missing = list(required)
    for number, line in enumerate(lines[: MAX_TITLE_LINES + 1], start=1):
        for delimiter in _DELIMITERS:
            cells = next(csv.reader([line[: csv.field_size_limit()]], delimiter=delimiter, skipinitialspace=True))
            cells = _renamed(cells, other_names)
            header = [_column_key(cell) for cell in cells]
            missing = [column for column in required if _column_key(column) not in header]
            if not missing:
                return number, delimiter, cells
            fewest_missing = min(fewest_missing, missing, key=len)
    if len(fewest_missing) < len(required):
        raise HeaderError(f"{path}: the header lacks {', '.join(fewest_missing)}")
    raise HeaderError(f"{path}: no header names {', '.join(required)}; the table must be CSV in UTF-8")


def _records(path: Path, lines: list[str], header_line: int, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Yield each row's line number and cells.

    Quoting is strict, because a quote that stays open would swallow the rows after it.
    """
    padded_quote = re.compile(f'" +(?={delimiter}|$)')
    body = (padded_quote.sub('"', line) for line in lines[header_line:])
    reader = csv.reader(body, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = header_line + 1
    try:
        for record in reader:
            if any(cells := [cell.strip() for cell in record]):
                yield line, cells
            line = header_line + reader.line_num + 1
    except csv.Error as error:
        raise DatasetError(f"{path}, line {line}: a quote is not closed, or a cell is too long") from error


def _ungrouped(cell: str) -> str:
    if _SPACED_NUMBER.fullmatch(cell):
        return re.sub(r"[^\d.,]", "", cell)
    grouped = _GROUPED_NUMBER.fullmatch(cell)
    return cell.replace(grouped[1] or grouped[2], "") if grouped else cell


def _decimal_mark(numbers: list[str], delimiter: str) -> str:
    """Return the table's decimal mark, or nothing if it is unclear.

    `1,250` may be either of two numbers, unless the table's other numbers show what a comma means.
    """
    plain = [cell for cell in map(_ungrouped, numbers) if not _MAY_BE_THOUSANDS.fullmatch(cell)]
    marks = [mark for mark in ".," if any(mark in cell for cell in plain)]
    if not marks and delimiter == ",":
        return "."
    return marks[0] if len(marks) == 1 else ""
