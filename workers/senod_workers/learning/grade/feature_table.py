"""Read and write a table with a patient, a grade and the measures in each row."""

import csv
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from senod_workers.contract.grade import Grade
from senod_workers.contract.measures import ALL, COLOUR, DIMENSIONLESS, EXTRACTORS, FOREIGN, SCALED, SCAR
from senod_workers.learning import DatasetError
from senod_workers.learning.grade.cases import GRADES, Cases, patient_numbers
from senod_workers.learning.tables import TableRow, read_table

PATIENT_COLUMNS = ("cv_group", "patient", "patient_id", "case_id")
MIN_PATIENTS = 15
MIN_PATIENTS_OF_A_GRADE = 3

_MAX_VALUE = 1e6
_GRADES = {word: grade.number - 1 for grade in Grade for word in (grade.lower(), str(grade.number))}


def read_feature_table(path: Path) -> Cases:
    """Read a table of measures and grades.

    Colour and scar count as senod's only if every row names the same extractor; otherwise they get foreign names.
    """
    optional = [*SCALED, *COLOUR, *SCAR]
    rows = read_table(path, ["grade", *DIMENSIONLESS], optional=[*optional, *PATIENT_COLUMNS, "extractor"], numeric=ALL)
    patients, grades = read_labels(path, rows)
    left_out = {name for name in optional if not any(row.cells[name] for row in rows)}
    if any(not any(row.cells[name] for name in SCALED) for row in rows):  # a photograph without a scale mark
        left_out.update(SCALED)
    names = [name for name in ALL if name not in left_out]
    values = np.array([[_value(row, name) for name in names] for row in rows])
    extractor = next((each for each in EXTRACTORS if all(row.cells["extractor"] == each for row in rows)), None)
    if extractor is None:
        names = [FOREIGN + name if name in COLOUR + SCAR else name for name in names]
    return Cases(tuple(names), values, np.array(grades), patient_numbers(patients), extractor)


def read_labels(path: Path, rows: Sequence[TableRow]) -> tuple[list[str], list[int]]:
    """Return each row's patient and grade, and make sure that there are enough to split."""
    if not rows:
        raise DatasetError(f"{path}: the table has no rows")
    column = next((name for name in PATIENT_COLUMNS if any(row.cells[name] for row in rows)), None)
    if column is None:
        raise DatasetError(f"{path}: no column names the patient; add one of {', '.join(PATIENT_COLUMNS)}")
    patients = [row.identifier(column) for row in rows]
    grades = [_grade(row) for row in rows]
    check_enough(path, patients, grades)
    return patients, grades


def check_enough(path: Path, patients: Sequence[str], grades: Sequence[int]) -> None:
    """Raise `DatasetError` unless there are enough patients, and enough of each grade, to split."""
    if (count := len(set(patients))) < MIN_PATIENTS:
        raise DatasetError(f"{path}: {count} patients are too few; {MIN_PATIENTS} are needed")
    counts = np.bincount([grade for _, grade in set(zip(patients, grades, strict=True))], minlength=GRADES)
    for grade, count in zip(Grade, counts, strict=True):
        if count < MIN_PATIENTS_OF_A_GRADE:
            raise DatasetError(
                f"{path}: each grade needs {MIN_PATIENTS_OF_A_GRADE} patients, and {grade.lower()} has {count}"
            )


def write_feature_table(cases: Cases, path: Path) -> None:
    """Write a table that `read_feature_table` reads. Patients are numbered, not named."""
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["patient", "grade", "extractor", *(name.removeprefix(FOREIGN) for name in cases.measures)])
        for patient, grade, values in zip(cases.patients, cases.grades, cases.values.tolist(), strict=True):
            writer.writerow([f"{patient + 1:06}", grade + 1, cases.extractor or "", *values])


def _grade(row: TableRow) -> int:
    word = row.text("grade").casefold().removesuffix(".0").removesuffix(",0")
    if word not in _GRADES:
        raise row.error("grade must be excellent, good, fair or poor, or 1 to 4 in that order")
    return _GRADES[word]


def _value(row: TableRow, name: str) -> float:
    if not 0 <= (value := row.number(name)) <= _MAX_VALUE:
        raise row.error(f"{name} is negative or too large")
    if name in DIMENSIONLESS and value > 4:
        raise row.error(f"{name} must be a ratio, not a percentage")
    return value
