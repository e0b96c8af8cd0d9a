"""Turn readers' verdicts into a data set that `senod adapt`, `senod train` and `senod evaluate` read."""

import csv
import math
import shutil
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from senod.errors import SetupError
from senod.site_figures.judgement import Judgement, MarkOutcome
from senod_workers.contract import Box, Searched
from senod_workers.mammography.calcifications.findings import Appearance

_CORNERS = ("x0", "y0", "x1", "y1")
_TABLES = {
    "marks.csv": ("image_id", "kind", *_CORNERS),
    "rejected.csv": ("image_id", "type", *_CORNERS),
    "benign.csv": ("image_id", *_CORNERS),
    "images.csv": ("image_id", "patient_id", "file", "labels", "side", "spacing_mm", "birads", "fully_read"),
}
"""`images.csv` comes last, so that a folder that was left half written is no data set."""
_NOT_CALCIFIED = (Appearance.FOREIGN_BODY, Appearance.DEFECT, "nothing")
_SPECK_MM = 0.3
"""The side of the box around a click."""

_Row = tuple[object, ...]


@dataclass(frozen=True)
class LabelledImage:
    """One image for the data set, with the judgement of it that counts."""

    name: str
    patient: str
    """The same for all of one patient's images. It does not name her."""
    file: Path | None
    search: Searched
    judgement: Judgement


def write_dataset(images: Sequence[LabelledImage], out: Path) -> Counter[str]:
    """Copy each image to the new or empty folder `out`, with its labels. Return counts of what was written.

    The counts are `patients`, `images`, `fully_read`, `clusters`, and `left_out` for images that have expired or
    whose pixels are not square.
    """
    if out.exists() and any(out.iterdir()):
        raise SetupError(f"{out} is not empty: name a new folder, so that no withdrawn image stays in the data set")
    if not images:
        raise SetupError("no image has a verdict yet: judge some in the console, under Mammograms")
    (out / "images").mkdir(parents=True)
    out.chmod(0o700)
    tables, counts, patients = {name: list[_Row]() for name in _TABLES}, Counter[str](), set()
    for image in images:
        is_square = math.isclose(*image.search.spacing_mm, rel_tol=1e-3)
        if not (is_square and _copy(image.file, out / "images" / f"{image.name}.dcm")):
            counts["left_out"] += 1
            continue
        for table, row in _label_rows(image.search, image.judgement):
            tables[table].append((image.name, *row))
        tables["images.csv"].append(_image_row(image))
        patients.add(image.patient)
        clusters = image.judgement.clusters(image.search.spacing_mm)
        counts.update(images=1, fully_read=int(image.judgement.is_fully_read), clusters=len(clusters))
    if not patients:
        (out / "images").rmdir()
        raise SetupError("every judged image has expired: see reading.quota_gb")
    for table, columns in _TABLES.items():
        with (out / table).open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([columns, *tables[table]])
    return counts + Counter(patients=len(patients))


def _copy(file: Path | None, target: Path) -> bool:
    """Return whether the image was still there to be copied."""
    try:
        return file is not None and bool(shutil.copyfile(file, target))
    except FileNotFoundError:
        return False


def _label_rows(search: Searched, judgement: Judgement) -> Iterator[tuple[str, _Row]]:
    """Yield the table and the cells for each cluster, speck, benign group and rejected mark."""
    for box in judgement.clusters(search.spacing_mm):
        yield "marks.csv", ("cluster", *_corners(box, search))
    for label in judgement.labels:
        if label.shape == "speck":
            yield "marks.csv", ("calcification", *_corners(label.box, search, reach_mm=_SPECK_MM / 2))
        elif label.outcome is MarkOutcome.BENIGN:
            yield "benign.csv", _corners(label.box, search)
        elif label.outcome is MarkOutcome.REJECTED:
            yield "rejected.csv", (label.kind, *_corners(label.box, search))


def _image_row(image: LabelledImage) -> _Row:
    """Return an image's cells of `images.csv`.

    Training takes every mark on a BI-RADS 2 image as false, so an image with a benign fine group is given no BI-RADS.
    """
    judgement, search = image.judgement, image.search
    outcomes = {label.outcome for label in judgement.groups}
    has_marks = MarkOutcome.ACCEPTED in outcomes or any(label.shape == "speck" for label in judgement.labels)
    is_whole = judgement.is_fully_read and judgement.has_every_speck
    if has_marks:
        labels = "complete" if is_whole else "partial"
    else:
        labels = "normal" if is_whole and all(each.kind in _NOT_CALCIFIED for each in judgement.labels) else "unmarked"
    birads = 2 if judgement.is_fully_read and outcomes <= {MarkOutcome.REJECTED} else None
    fully_read = "yes" if judgement.is_fully_read else "no"
    return image.name, image.patient, f"{image.name}.dcm", labels, search.side, search.spacing_mm[0], birads, fully_read


def _corners(box: Box, search: Searched, *, reach_mm: float = 0) -> tuple[float, ...]:
    """Return x0, y0, x1 and y1. The tables count from the image's corner, and labels from its first pixel's centre."""
    reach = reach_mm / search.spacing_mm[0]
    (top, left, bottom, right), (rows, columns) = (edge + 0.5 for edge in box), search.shape
    corners = max(left - reach, 0), max(top - reach, 0), min(right + reach, columns), min(bottom + reach, rows)
    return tuple(round(corner, 2) for corner in corners)
