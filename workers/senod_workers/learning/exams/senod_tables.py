"""Read what senod made of each exam from a folder of its tables.

`exams.csv` has the scores. `images.csv` adds each breast's own, the device, and why an image was not searched.
"""

import csv
from collections.abc import Iterator
from dataclasses import dataclass, field
from operator import itemgetter
from pathlib import Path

from senod_workers.contract import WorklistState
from senod_workers.learning import DatasetError
from senod_workers.learning.exams.outcomes import ACCESSION, FILE_HASH, accession_in
from senod_workers.learning.tables import TableRow, read_table

_EXAM_COLUMNS = ("study", "state", "score", "marks", "strong_marks")
_IMAGE_COLUMNS = ("study", "patient", "side", "score", "strong_clusters", "reason", "device", FILE_HASH)
_STATES = tuple(WorklistState)


@dataclass(slots=True)
class ScoredExam:
    """One row of `exams.csv`, with what `images.csv` adds."""

    study: str
    keys: list[str]
    """What a row of outcomes may call it: its accession number, or the hashes of its files."""
    patient: str
    """The same for the exams of one patient. Empty if she is not known."""
    state: WorklistState
    score: float | None
    """None if nothing was searched."""
    marks: int
    strong_marks: int
    model: str
    device: str = ""
    breast_scores: dict[str, float] = field(default_factory=dict)
    """By side, for each breast that was searched."""
    strong_sides: str = ""
    """The sides that have a strong mark."""
    reasons: tuple[str, ...] = ()
    """The code for each image that was not searched."""


@dataclass(frozen=True)
class ScoredExams:
    """One folder of tables."""

    folder: Path
    exams: list[ScoredExam]
    has_images: bool


def read_scored_exams(tables: Path, key_column: str) -> ScoredExams:
    """Read a folder of tables, or its `exams.csv`, for outcomes that go by `key_column`. Raises `DatasetError`."""
    path = tables if tables.is_file() else tables / "exams.csv"
    if not path.is_file():
        raise DatasetError(f"{path}: no such file. senod analyze, fetch and findings write it")
    exams: dict[str, ScoredExam] = {}
    for row in read_table(path, _EXAM_COLUMNS, optional=(ACCESSION, "patient_id", "model"), numeric=["score"]):
        exam = _exam(row, key_column)
        if exams.setdefault(exam.study, exam) is not exam:
            raise row.error("an earlier row has the same study")
    if not exams:
        raise DatasetError(f"{path}: the table has no exam")
    images = path.with_name("images.csv")
    if has_images := images.is_file():
        _add_images(exams, images, key_column)
    if not any(exam.keys for exam in exams.values()):
        raise DatasetError(_why_no_keys(path, key_column))
    return ScoredExams(tables, list(exams.values()), has_images)


def _why_no_keys(path: Path, key_column: str) -> str:
    if key_column == FILE_HASH:
        return f"the outcomes go by {FILE_HASH}, and no images.csv beside {path} gives those"
    return (
        f"{path} has no accession numbers. Write the tables without --tables-only,"
        f" or give the outcomes a column {FILE_HASH} in place of {ACCESSION}"
    )


def _exam(row: TableRow, key_column: str) -> ScoredExam:
    cells, accession = row.cells, accession_in(row, ACCESSION)
    score = row.number("score") if cells["score"] else None
    if score is not None and not 0 <= score <= 1:
        raise row.error("score must be from 0 to 1")
    return ScoredExam(
        study=cells["study"],
        keys=[accession] if accession and key_column == ACCESSION else [],
        patient=cells["patient_id"],
        state=row.choice("state", _STATES),
        score=score,
        marks=_count(row, "marks"),
        strong_marks=_count(row, "strong_marks"),
        model=cells["model"],
    )


def _count(row: TableRow, column: str) -> int:
    cell = row.cells[column] or "0"
    return int(cell) if cell.isdecimal() else round(row.number(column))


def _add_images(exams: dict[str, ScoredExam], path: Path, key_column: str) -> None:
    for study, patient, side, score, strong_marks, reason, device, digest in _image_rows(path):
        if (exam := exams.get(study)) is None:  # a photograph, or a file that names no study
            continue
        exam.patient = exam.patient or (patient and f"number {patient}")
        exam.device = exam.device or device
        if digest and key_column == FILE_HASH:
            exam.keys.append(digest)
        if reason:
            exam.reasons += (reason,)
        if score:
            exam.breast_scores[side] = max(_score(path, score), exam.breast_scores.get(side, 0))
        if strong_marks not in ("", "0", "0.0"):
            exam.strong_sides += side


def _image_rows(path: Path) -> Iterator[tuple[str, ...]]:
    """Yield the cells of `_IMAGE_COLUMNS`, a row at a time: for a large trial, this table has over 100 MB."""
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        rows = csv.reader(file)
        try:
            header = next(rows, [])
            if "study" not in header:
                raise _changed(path)
            blank = len(header)  # the place of a cell that stands for each column which the table lacks
            wanted = itemgetter(*(header.index(name) if name in header else blank for name in _IMAGE_COLUMNS))
            for cells in filter(None, rows):
                if len(cells) != len(header):
                    raise _changed(path)
                cells.append("")
                yield wanted(cells)
        except csv.Error as error:
            raise _changed(path) from error


def _score(path: Path, cell: str) -> float:
    try:
        return float(cell)
    except ValueError:
        raise _changed(path) from None


def _changed(path: Path) -> DatasetError:
    return DatasetError(f"{path} is not as senod wrote it: write the tables again, and save them in no spreadsheet")
