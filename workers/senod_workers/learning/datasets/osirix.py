"""The regions of interest in an OsiriX XML export, which is a property list."""

import plistlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from senod_workers.arrays import Points
from senod_workers.learning.datasets.marked import DatasetError
from senod_workers.learning.datasets.tables import read_limited

MAX_BYTES = 20_000_000


@dataclass(frozen=True)
class Roi:
    """A named region of interest."""

    name: str
    outline_px: Points
    """One point or more, as (row, column) from the image's corner."""


def read_rois(path: Path) -> list[Roi]:
    """Return the regions in one image's export. Raises `DatasetError` if the file is not one."""
    data = read_limited(path, MAX_BYTES)
    try:
        (image,) = plistlib.loads(data, fmt=plistlib.FMT_XML)["Images"]
        entries = list(image["ROIs"])
    except Exception as error:  # the parser and a wrong structure raise many kinds
        raise DatasetError(f"{path}: not an OsiriX property list of one image's ROIs") from error
    if image.get("NumberOfROIs", len(entries)) != len(entries):
        raise DatasetError(f"{path}: NumberOfROIs differs from the ROIs listed")
    return [_roi(entry, f"{path}, ROI {number}") for number, entry in enumerate(entries, start=1)]


def _roi(entry: Any, place: str) -> Roi:
    problem = DatasetError(f"{place}: Point_px is not a list of (x, y)")
    try:
        pairs = [point.strip().strip("()").split(",") for point in entry["Point_px"]]
        outline = np.array([(float(y), float(x)) for x, y in pairs])
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise problem from error
    if not pairs or not np.isfinite(outline).all():
        raise problem
    return Roi(str(entry.get("Name", "")), outline)
