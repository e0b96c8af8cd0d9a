"""Measure a folder of graded photographs: `grades.csv`, the pictures that it lists, and their landmark files."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import ExifTags, ImageOps
from PIL import Image as Pillow
from rich.progress import Progress

from senod_workers.aesthetics.assessment import WORKING_PX, measure
from senod_workers.aesthetics.landmark_file import SUFFIX, read_landmarks
from senod_workers.aesthetics.landmarks import Breast, Landmarks, Point
from senod_workers.aesthetics.measures import ALL
from senod_workers.aesthetics.plausibility import LandmarkError, check_points
from senod_workers.arrays import Image
from senod_workers.learning.grade.cases import Cases, patient_numbers
from senod_workers.learning.grade.feature_table import PATIENT_COLUMNS, check_enough, read_labels
from senod_workers.learning.tables import Row, read_table

TABLE = "grades.csv"

FindLandmarks = Callable[[Image], Landmarks | None]
"""Takes an upright picture at the working size, and returns landmarks in its pixels, or None to decline."""


@dataclass(frozen=True)
class _Entry:
    row: Row
    picture: Path
    landmarks: Landmarks | None


def read_photographs(folder: Path, *, progress: Progress, find: FindLandmarks | None = None) -> tuple[Cases, str]:
    """Return the measures, and a sentence on where the landmarks came from. `find` serves pictures without a file."""
    table = folder / TABLE
    rows = read_table(table, ["file", "grade"], optional=PATIENT_COLUMNS)
    patients, grades = read_labels(table, rows)
    entries = [_entry(folder, row, needs_landmarks=find is None) for row in rows]
    measured: dict[int, dict[str, float]] = {}
    first_with: dict[bytes, int] = {}
    for at, entry in enumerate(progress.track(entries, description="Photographs")):
        rgb, landmarks = _load(entry)
        if patients[first := first_with.setdefault(hashlib.sha256(rgb.data).digest(), at)] != patients[at]:
            raise entry.row.error(f"line {rows[first].line} has the same picture for another patient")
        if landmarks := landmarks or (find(rgb) if find else None):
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
    return Cases(names, values, np.array(grades), patient_numbers(patients)), note


def _entry(folder: Path, row: Row, *, needs_landmarks: bool) -> _Entry:
    """Messages give the line and not the file's name, which might name a patient."""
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
    if needs_landmarks:
        raise row.error(f"the picture has no *{SUFFIX} beside it")
    return _Entry(row, picture, None)


def _load(entry: _Entry) -> tuple[Image, Landmarks | None]:
    """Return the picture and its landmarks, upright and at the working size."""
    try:
        with Pillow.open(entry.picture, formats=["JPEG", "PNG"]) as stored:
            if stored.mode not in ("RGB", "RGBA", "P", "CMYK"):
                raise entry.row.error("the picture is not in colour")
            shape, orientation = stored.size[::-1], stored.getexif().get(ExifTags.Base.Orientation, 1)
            upright = ImageOps.exif_transpose(stored).convert("RGB")
    except (OSError, SyntaxError, ValueError, Pillow.DecompressionBombError) as error:
        raise entry.row.error("the picture cannot be read as JPEG or PNG") from error
    upright.thumbnail((WORKING_PX, WORKING_PX), Pillow.Resampling.BOX, reducing_gap=None)
    if (landmarks := entry.landmarks) is None:
        return np.array(upright), None
    try:
        check_points(landmarks, shape)
    except LandmarkError as error:
        raise entry.row.error(f"in its landmarks, {error}") from error

    def move(point: Point) -> Point:
        down, across = ((value + 0.5) / size for value, size in zip(point, shape, strict=True))
        if orientation in (5, 6, 7, 8):
            down, across = across, down
        down = 1 - down if orientation in (3, 4, 7, 8) else down
        across = 1 - across if orientation in (2, 3, 6, 7) else across
        return min(max(down, 0), 1) * upright.height - 0.5, min(max(across, 0), 1) * upright.width - 0.5

    right, left = (Breast(move(b.nipple), tuple(map(move, b.contour))) for b in (landmarks.right, landmarks.left))
    mark = landmarks.scale_mark and move(landmarks.scale_mark)
    return np.array(upright), Landmarks(move(landmarks.notch), mark, right, left)
