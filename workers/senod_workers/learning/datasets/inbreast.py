"""The INbreast release as published: `INbreast.csv`, `AllDICOMs/` and `AllXML/`."""

import re
from collections import defaultdict
from pathlib import Path

import numpy as np

from senod_workers.learning.datasets.image_files import Geometry, read_geometry
from senod_workers.learning.datasets.marked import DatasetError, ImageRow, Labels, MarkedImage, boxes_in_mm, plain_id
from senod_workers.learning.datasets.osirix import read_rois
from senod_workers.learning.datasets.tables import TableRow, read_table

SPACING_MM = 0.07
"""The release's headers give no spacing, side or view."""

PLURAL_IS_CLUSTER_FROM_MM = 5.0

_FILE_NAME = re.compile(r"(\d+)_([0-9a-z]+)_MG_([LR])_(CC|MLO?|FB)_ANON\.dcm", re.IGNORECASE)
_BI_RADS = ("1", "2", "3", "4", "4a", "4b", "4c", "5", "6")
_OTHER_LESIONS = {"mass", "spiculatedregion", "espiculatedregion", "asymmetry", "assymetry", "distortion"}
_NAMELESS = re.compile(r"(unnamed|point)?\d*")

Boxes = dict[str, list[tuple[float, float, float, float]]]


def read_inbreast(folder: Path) -> list[MarkedImage]:
    """Return the release's images with their marks, in the order of their ids."""
    table = folder / "INbreast.csv"
    rows: dict[str, TableRow] = {}
    for row in read_table(table, ("File Name", "Bi-Rads")):
        first = rows.setdefault(row.text("File Name"), row)
        if first is not row:
            raise row.error(f"File Name repeats line {first.line}")
    if not rows:
        raise DatasetError(f"{table}: the table is empty")
    names = _file_names(folder / "AllDICOMs")
    if unlisted := sorted(names.keys() - rows.keys()):
        raise DatasetError(f"{table}: no row for image {unlisted[0]} of AllDICOMs")
    for image_id, row in rows.items():
        if image_id not in names:
            raise row.error("AllDICOMs has no file named <File Name>_<patient>_MG_<side>_<view>_ANON.dcm")
    return [_marked_image(folder, names[image_id], rows[image_id]) for image_id in sorted(rows)]


def _file_names(folder: Path) -> dict[str, re.Match[str]]:
    names: dict[str, re.Match[str]] = {}
    for path in folder.glob("*"):
        if (name := _FILE_NAME.fullmatch(path.name)) and names.setdefault(name[1], name) is not name:
            raise DatasetError(f"{folder}: two files for image {name[1]}")
    return names


def _marked_image(folder: Path, name: re.Match[str], row: TableRow) -> MarkedImage:
    image_id, patient_id, side, view = name.groups()
    path, xml = folder / "AllDICOMs" / name[0], folder / "AllXML" / f"{image_id}.xml"
    source = str(path.with_name(f"{image_id}_*{name[0][name.end(2) :]}"))
    # The file names call the oblique view ML.
    geometry = read_geometry(path, source, spacing_mm=SPACING_MM, view="MLO" if view.upper() == "ML" else view.upper())

    bi_rads = row.choice("Bi-Rads", _BI_RADS)
    is_normal = bi_rads == "1"
    boxes: Boxes = defaultdict(list) if is_normal and not xml.exists() else _boxes(xml, geometry)
    if is_normal and boxes:
        raise DatasetError(f"{xml}: marks on an image of BI-RADS 1")
    labels: Labels = "normal" if is_normal else "partial" if "nameless" in boxes else "complete"
    return MarkedImage(
        ImageRow(
            image_id,
            plain_id(patient_id),
            geometry.view,
            geometry.spacing_mm,
            labels,
            side.upper(),
            bi_rads in ("1", "2"),
        ),
        path,
        boxes_in_mm(boxes["calcification"], geometry.spacing_mm),
        boxes_in_mm(boxes["cluster"], geometry.spacing_mm),
        source,
    )


def _boxes(xml: Path, geometry: Geometry) -> Boxes:
    """Sort the ROIs into `calcification`, `cluster` and `nameless`. An outline may overhang the image's edge."""
    boxes: Boxes = defaultdict(list)
    for number, roi in enumerate(read_rois(xml), start=1):
        kind = plain_id(roi.name)
        if kind in _OTHER_LESIONS:
            continue
        low, high = roi.outline_px.min(axis=0), roi.outline_px.max(axis=0)
        if kind == "calcifications":
            is_wide = (high - low).max() * geometry.spacing_mm >= PLURAL_IS_CLUSTER_FROM_MM
            kind = "cluster" if is_wide else "calcification"
        elif _NAMELESS.fullmatch(kind):
            kind = "nameless"
        elif kind not in ("calcification", "cluster"):
            raise DatasetError(f"{xml}, ROI {number}: its name is not one of INbreast's")
        if (high < 0).any() or (low > geometry.shape).any():
            raise DatasetError(f"{xml}, ROI {number}: it lies outside the image")
        (top, left), (bottom, right) = np.clip([low, high], 0, geometry.shape).tolist()
        boxes[kind].append((top, left, bottom, right))
    return boxes
