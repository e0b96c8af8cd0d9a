"""The INbreast release as published: `INbreast.csv`, `AllDICOMs/` and `AllXML/`."""

import plistlib
import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from senod_workers.arrays import Points
from senod_workers.learning import DatasetError
from senod_workers.learning.datasets.image_files import Geometry, read_geometry
from senod_workers.learning.datasets.marked import ImageRow, Labels, MarkedImage, PixelBox, boxes_in_mm
from senod_workers.learning.tables import TableRow, plain_id, read_limited, read_table

SPACING_MM = 0.07
"""The release's headers give no spacing, side or view."""

MAX_XML_BYTES = 20_000_000
PLURAL_IS_CLUSTER_FROM_MM = 5.0
"""An ROI named "Calcifications" is a cluster if it is this wide, and otherwise one calcification."""

_FILE_NAME = re.compile(r"(\d+)_([0-9a-z]+)_MG_([LR])_(CC|MLO?|FB)_ANON\.dcm", re.IGNORECASE)
_BI_RADS = ("1", "2", "3", "4", "4a", "4b", "4c", "5", "6")
_OTHER_LESIONS = {"mass", "spiculatedregion", "espiculatedregion", "asymmetry", "assymetry", "distortion"}
_NAMELESS = re.compile(r"(unnamed|point)?\d*")

_BoxesByKind = dict[str, list[PixelBox]]


@dataclass(frozen=True)
class _Roi:
    """A named region of interest."""

    name: str
    outline_px: Points
    """One point or more, as (row, column) from the image's corner."""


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
    after_patient = name[0][name.end(2) :]
    source = str(path.with_name(f"{image_id}_*{after_patient}"))
    # The file names call the oblique view ML.
    geometry = read_geometry(path, source, spacing_mm=SPACING_MM, view="MLO" if view.upper() == "ML" else view.upper())

    bi_rads = row.choice("Bi-Rads", _BI_RADS)
    is_normal = bi_rads == "1"
    boxes: _BoxesByKind = defaultdict(list) if is_normal and not xml.exists() else _boxes(xml, geometry)
    if is_normal and boxes:
        raise DatasetError(f"{xml}: marks on an image of BI-RADS 1")
    labels: Labels = "normal" if is_normal else "partial" if "nameless" in boxes else "complete"
    is_benign = bi_rads in ("1", "2")
    return MarkedImage(
        ImageRow(image_id, plain_id(patient_id), geometry.view, geometry.spacing_mm, labels, side.upper(), is_benign),
        path,
        boxes_in_mm(boxes["calcification"], geometry.spacing_mm),
        boxes_in_mm(boxes["cluster"], geometry.spacing_mm),
        source,
    )


def _boxes(xml: Path, geometry: Geometry) -> _BoxesByKind:
    """Sort the ROIs into `calcification`, `cluster` and `nameless`. An outline may overhang the image's edge."""
    boxes: _BoxesByKind = defaultdict(list)
    for number, roi in enumerate(_read_rois(xml), start=1):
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


def _read_rois(path: Path) -> list[_Roi]:
    """Return the regions in one image's OsiriX export, an XML property list. Raises `DatasetError`."""
    data = read_limited(path, MAX_XML_BYTES)
    try:
        (image,) = plistlib.loads(data, fmt=plistlib.FMT_XML)["Images"]
        entries = list(image["ROIs"])
    except Exception as error:  # the parser and a wrong structure raise many kinds
        raise DatasetError(f"{path}: not an OsiriX property list of one image's ROIs") from error
    if image.get("NumberOfROIs", len(entries)) != len(entries):
        raise DatasetError(f"{path}: NumberOfROIs differs from the ROIs listed")
    return [_roi(entry, f"{path}, ROI {number}") for number, entry in enumerate(entries, start=1)]


def _roi(entry: Any, place: str) -> _Roi:
    problem = DatasetError(f"{place}: Point_px is not a list of (x, y)")
    try:
        pairs = [point.strip().strip("()").split(",") for point in entry["Point_px"]]
        outline = np.array([(float(y), float(x)) for x, y in pairs])
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise problem from error
    if not pairs or not np.isfinite(outline).all():
        raise problem
    return _Roi(str(entry.get("Name", "")), outline)
