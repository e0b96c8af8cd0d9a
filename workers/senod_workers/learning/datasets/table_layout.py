"""A data set of `images.csv`, `marks.csv` and PNG or DICOM files."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Container
from dataclasses import replace
from pathlib import Path
from typing import get_args

from senod_workers.images.headers import VIEWS
from senod_workers.learning import DatasetError
from senod_workers.learning.datasets.image_files import read_geometry
from senod_workers.learning.datasets.marked import ImageRow, Labels, MarkedImage, boxes_in_mm, no_boxes
from senod_workers.learning.tables import TableRow, read_table

MAX_IMAGES = 20_000
MAX_MARKS_AN_IMAGE = 5_000

_CORNERS = ("x0", "y0", "x1", "y1")
_SIDES = {"l": "L", "left": "L", "r": "R", "right": "R"}
_BENIGN = re.compile(r"(bi-?rads\s*)?[12]([.,]0+)?", re.IGNORECASE)
_KINDS = ("calcification", "cluster")
_MALIGNANT = "malignant"
_DISTINCTIVE_FROM = 4
"""A patient's id of this many characters is taken to be hers wherever it stands in a file name."""
_VIEWS = tuple(view for view in VIEWS if view != "SPECIMEN")


def read_table_layout(folder: Path) -> list[MarkedImage]:
    """Return the images that `images.csv` lists, each with its rows of `marks.csv`."""
    listed = _image_rows(folder / "images.csv")
    has_marks = any(row.choice("labels", get_args(Labels)) in ("complete", "partial") for row in listed.values())
    table = folder / "marks.csv"
    marks = _mark_rows(table, listed) if has_marks or table.exists() else {}

    root = (folder / "images" if (folder / "images").is_dir() else folder).resolve()
    images: dict[Path, MarkedImage] = {}
    for image_id, row in listed.items():
        image, shape = _unmarked_image(row, root)
        if image.path in images:
            raise row.error(f"the same file as {images[image.path].source}")
        images[image.path] = _with_marks(image, shape, marks.get(image_id, []))
    if has_marks and not marks:
        raise DatasetError(f"{table}: the table is empty, but not every image is normal or unmarked")
    return list(images.values())


def _image_rows(path: Path) -> dict[str, TableRow]:
    required, optional = ("image_id", "patient_id", "file", "labels"), ("view", "spacing_mm", "side", "birads")
    rows = read_table(path, required, optional=optional, numeric=("spacing_mm",))
    if not rows:
        raise DatasetError(f"{path}: the table is empty")
    if len(rows) > MAX_IMAGES:
        raise DatasetError(f"{path}: more than {MAX_IMAGES:,} images")
    listed: dict[str, TableRow] = {}
    for row in rows:
        first = listed.setdefault(row.identifier("image_id"), row)
        if first is not row:
            raise row.error(f"image_id repeats line {first.line}")
    return listed


def _mark_rows(path: Path, image_ids: Container[str]) -> dict[str, list[TableRow]]:
    marks = defaultdict(list)
    for mark in read_table(path, ("image_id", "kind", *_CORNERS), optional=("pathology",), numeric=_CORNERS):
        image_id = mark.identifier("image_id")
        if image_id not in image_ids:
            raise mark.error("image_id is not in images.csv")
        marks[image_id].append(mark)
    return marks


def _unmarked_image(row: TableRow, root: Path) -> tuple[MarkedImage, tuple[int, int]]:
    patient_id, file = row.identifier("patient_id"), row.text("file").replace("\\", "/")
    labels: Labels = row.choice("labels", get_args(Labels))
    path = Path(os.path.realpath(root / file))  # unlike `resolve`, it bears a loop of links
    if not path.is_relative_to(root):
        raise row.error("file leaves the folder")
    source = f"{row.place} ({without_patient(file, patient_id)})"
    geometry = read_geometry(
        path,
        source,
        spacing_mm=row.number("spacing_mm") if row.cells["spacing_mm"] else None,
        view=row.choice("view", _VIEWS) if row.cells["view"] else "",
    )
    side, is_benign = _SIDES.get(row.cells["side"].casefold(), ""), bool(_BENIGN.fullmatch(row.cells["birads"]))
    described = ImageRow(row.text("image_id"), patient_id, geometry.view, geometry.spacing_mm, labels, side, is_benign)
    return MarkedImage(described, path, no_boxes(), no_boxes(), source), geometry.shape


def _with_marks(image: MarkedImage, shape: tuple[int, int], marks: list[TableRow]) -> MarkedImage:
    if marks and image.row.labels in ("normal", "unmarked"):
        raise marks[0].error(f"a mark on an image that is labelled {image.row.labels}")
    if len(marks) > MAX_MARKS_AN_IMAGE:
        raise marks[MAX_MARKS_AN_IMAGE].error(f"more than {MAX_MARKS_AN_IMAGE:,} marks on one image")
    boxes = defaultdict(list)
    for mark in marks:
        left, top, right, bottom = map(mark.number, _CORNERS)
        if left > right or top > bottom:
            raise mark.error("the box is reversed: x0 exceeds x1, or y0 exceeds y1")
        if min(left, top) < 0 or bottom > shape[0] or right > shape[1]:
            raise mark.error(f"the box leaves its image of {shape[1]} x {shape[0]} pixels")
        kind = mark.choice("kind", _KINDS)
        boxes[kind].append((top, left, bottom, right))
        if kind == "cluster" and mark.cells["pathology"].casefold() == _MALIGNANT:
            boxes[_MALIGNANT].append((top, left, bottom, right))
    specks, clusters, malignant = (boxes_in_mm(boxes[kind], image.row.spacing_mm) for kind in (*_KINDS, _MALIGNANT))
    return replace(image, calcifications=specks, clusters=clusters, malignant=malignant)


def without_patient(file_name: str, patient_id: str) -> str:
    """Put a star where a file name spells the patient's id. A short id counts only outside a longer word or number."""
    pattern = r"[\s_-]*".join(map(re.escape, re.sub("[_-]", "", patient_id) or patient_id))
    if len(patient_id) < _DISTINCTIVE_FROM:
        before, after = (r"\d" if letter.isdigit() else "[a-z]" for letter in (patient_id[0], patient_id[-1]))
        pattern = f"(?<!{before}){pattern}(?!{after})"
    return re.sub(pattern, "*", unicodedata.normalize("NFKC", file_name), flags=re.IGNORECASE)
