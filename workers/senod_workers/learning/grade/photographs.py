"""Measure a folder of graded photographs: `grades.csv`, the pictures that it lists, and their landmark files."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from rich.progress import Progress

from senod_workers.aesthetics.assessment import WORKING_PX, measure
from senod_workers.aesthetics.finding import find_gradable
from senod_workers.aesthetics.landmark_file import SUFFIX, read_landmarks
from senod_workers.aesthetics.plausibility import LandmarkError
from senod_workers.aesthetics.posing import facing
from senod_workers.arrays import Image
from senod_workers.contract.landmarks import Landmarks
from senod_workers.contract.measures import ALL, EXTRACTOR
from senod_workers.images.photographs import read_picture
from senod_workers.learning.grade.cases import Cases, patient_numbers
from senod_workers.learning.grade.feature_table import PATIENT_COLUMNS, check_enough, read_labels
from senod_workers.learning.tables import TableRow, read_table
from senod_workers.reasons import NotSearchedError, Reason

TABLE = "grades.csv"


@dataclass(frozen=True)
class _Entry:
    row: TableRow
    picture: Path
    landmarks: Landmarks | None


def read_photographs(folder: Path, *, progress: Progress) -> tuple[Cases, str]:
    """Return the measures, and a sentence on where the landmarks came from.

    A picture without a landmark file gets the finder's landmarks, and is left out if the finder declines it.
    """
    table = folder / TABLE
    rows = read_table(table, ["file", "grade"], optional=PATIENT_COLUMNS)
    patients, grades = read_labels(table, rows)
    entries = [_entry(folder, row) for row in rows]
    measured: dict[int, dict[str, float]] = {}
    first_with: dict[bytes, int] = {}
    for at, entry in enumerate(progress.track(entries, description="Photographs")):
        rgb, landmarks = _load(entry)
        first = first_with.setdefault(hashlib.sha256(rgb.data).digest(), at)
        if patients[first] != patients[at]:
            raise entry.row.error(f"line {rows[first].line} has the same picture for another patient")
        if landmarks := landmarks or _found_landmarks(rgb):
            try:
                measured[at] = measure(rgb, landmarks)
            except LandmarkError as error:
                raise entry.row.error(f"in its landmarks, {error}") from error
    patients, grades = [patients[at] for at in measured], [grades[at] for at in measured]
    check_enough(table, patients, grades)
    names = tuple(name for name in ALL if all(name in values for values in measured.values()))
    values = np.array([[each[name] for name in names] for each in measured.values()])
    from_files = sum(entry.landmarks is not None for entry in entries)
    note = (
        f"Photographs: {from_files} with landmark files, {len(measured) - from_files} with automatic landmarks,"
        f" {len(entries) - len(measured)} declined and left out."
    )
    return Cases(names, values, np.array(grades), patient_numbers(patients), EXTRACTOR), note


def _entry(folder: Path, row: TableRow) -> _Entry:
    """Find a row's picture and its landmark file.

    Messages give the line and not the file's name, which might name a patient.
    """
    picture = folder / row.text("file").replace("\\", "/")
    try:
        if not picture.is_file():
            raise row.error("the picture is not there")
        for path in (picture.with_name(picture.name + SUFFIX), picture.with_suffix(SUFFIX)):
            if path.is_file():
                return _Entry(row, picture, read_landmarks(path))
    except OSError as error:
        raise row.error(f"the picture cannot be reached: {error.strerror}") from error
    except LandmarkError as error:
        raise row.error(f"in its landmarks, {error}") from error
    return _Entry(row, picture, None)


def _found_landmarks(rgb: Image) -> Landmarks | None:
    """Return the finder's landmarks, or None if it declines the picture or the arms are raised."""
    try:
        return find_gradable(rgb).landmarks
    except NotSearchedError:
        return None


def _load(entry: _Entry) -> tuple[Image, Landmarks | None]:
    """Return the picture and its landmarks, upright and at the working size."""
    try:
        photograph = read_picture(entry.picture).reduced(WORKING_PX)
    except NotSearchedError as error:
        fault = "is not in colour" if error.reason is Reason.NOT_IN_COLOUR else "cannot be read as JPEG or PNG"
        raise entry.row.error(f"the picture {fault}") from error
    if entry.landmarks is None:
        return photograph.rgb, None
    try:
        photograph = facing(photograph, entry.landmarks)
    except LandmarkError as error:
        raise entry.row.error(f"in its landmarks, {error}") from error
    return photograph.rgb, entry.landmarks.moved(photograph.from_stored)
