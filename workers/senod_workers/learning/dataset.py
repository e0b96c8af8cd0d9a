"""A folder of marked mammograms: `images.csv`, `marks.csv` and `images/`."""

import csv
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeVar

import numpy as np
from pydantic import BaseModel, PositiveFloat, ValidationError

from senod_workers.arrays import Points, Values


class DatasetError(Exception):
    """The message names the file, and the row or the cause."""


class ImageRow(BaseModel):
    image_id: str
    patient_id: str
    file: str
    view: str
    spacing_mm: PositiveFloat
    labels: Literal["complete", "normal", "partial"]
    """In a `partial` image, what is unmarked may still be a calcification."""


class MarkRow(BaseModel):
    image_id: str
    kind: Literal["calcification", "cluster"]
    x0: float
    y0: float
    x1: float
    y1: float


@dataclass(frozen=True)
class MarkedImage:
    """Boxes are (n, 4): top, left, bottom and right, in mm from the image's corner."""

    row: ImageRow
    path: Path
    calcifications: Values
    clusters: Values


def read_dataset(folder: Path) -> list[MarkedImage]:
    boxes = defaultdict(list)
    for mark in _rows(folder / "marks.csv", MarkRow):
        boxes[mark.image_id, mark.kind].append((mark.y0, mark.x0, mark.y1, mark.x1))
    return [
        MarkedImage(
            row,
            folder / "images" / row.file,
            np.reshape(boxes[row.image_id, "calcification"], (-1, 4)) * row.spacing_mm,
            np.reshape(boxes[row.image_id, "cluster"], (-1, 4)) * row.spacing_mm,
        )
        for row in _rows(folder / "images.csv", ImageRow)
    ]


def distances_to_boxes(points: Points, boxes: Values) -> Values:
    """Return (points, boxes) distances, which are zero inside a box."""
    outside = np.maximum(boxes[None, :, :2] - points[:, None], points[:, None] - boxes[None, :, 2:])
    distances: Values = np.linalg.norm(np.maximum(outside, 0), axis=2)
    return distances


Row = TypeVar("Row", bound=BaseModel)


def _rows(path: Path, form: type[Row]) -> list[Row]:
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            reader = csv.DictReader(file)
            return [form.model_validate(row) for row in reader]
    except (OSError, UnicodeError) as error:
        raise DatasetError(f"{path}: {error}") from error
    except ValidationError as error:
        problem = error.errors()[0]
        raise DatasetError(f"{path}, line {reader.line_num}: {problem['loc'][0]}: {problem['msg']}") from error
