"""Score the breast and muscle outlines, and the nipple, against a folder of masks or a table of points."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import SupportsFloat

import cv2
import numpy as np

from senod_workers.arrays import Image, Mask
from senod_workers.learning import DatasetError
from senod_workers.learning.datasets import as_dataset_error, read_pixels
from senod_workers.learning.markdown import markdown_table
from senod_workers.learning.tables import TableRow, read_table
from senod_workers.mammography.calcifications.model import shipped_model
from senod_workers.mammography.filters import resized
from senod_workers.mammography.frame import Frame
from senod_workers.mammography.working_image import WorkingImage, working_image

SPACING_MM = 0.25
"""The pixel size of the images in a folder that has no table."""
BACKGROUND, FAT, GLAND, MUSCLE = 64, 128, 192, 255
"""The values of a mask of the whole breast. A mask of the muscle alone has 0 and `MUSCLE`."""

_COLUMNS = "patient_id", "file", "spacing_mm"
POINT_COLUMNS = (*_COLUMNS, "view", "x", "y")
"""Of a table of points. `x` and `y` are pixels from the image's corner, and `file` is relative to the table."""


@dataclass(frozen=True)
class AnatomyImage:
    """An image file whose anatomy is known."""

    path: Path
    patient_id: str
    spacing_mm: float
    view: str = "MLO"

    @classmethod
    def from_row(cls, row: TableRow, folders: Sequence[Path]) -> "AnatomyImage":
        """Return the view that a table's row names. Its file lies in the first of `folders` that has it."""
        paths = [folder / row.text("file") for folder in folders]
        path = next((path for path in paths if path.is_file()), None)
        if path is None:
            raise row.error("no such image file")
        return cls(path, row.identifier("patient_id"), row.number("spacing_mm"), row.cells.get("view", "MLO").upper())

    def prepare(self) -> WorkingImage:
        """Return the working image, as the daemon makes it."""
        mammogram, head = read_pixels(self.path, str(self.path), spacing_mm=self.spacing_mm)
        with as_dataset_error(str(self.path)):
            return working_image(mammogram, view=self.view, head=head, working_mm=shipped_model().working_mm)


def evaluate_outlines(folder: Path) -> str:
    """Return a Markdown table of Dice, for the tuning and the held-out half of the patients.

    `folder` has `masks/`, and either `images/` or an `images.csv` of files in a neighbouring folder's `images/`.
    """
    if (folder / "images.csv").exists():
        image_folders = [folder / "images", *sorted(folder.resolve().parent.glob("*/images"))]
        rows = read_table(folder / "images.csv", _COLUMNS, numeric=["spacing_mm"])
        views = [AnatomyImage.from_row(row, image_folders) for row in rows]
    else:
        views = [AnatomyImage(path, path.name, SPACING_MM) for path in sorted((folder / "images").glob("*.png"))]
    halves = _halves(views, folder / "images")
    scores = np.array([score_outlines(view, folder / "masks" / view.path.name) for view in views])
    header = ["Half", "Images", "Breast Dice, mean", "Breast Dice, min", "Muscle Dice, mean", "Muscle Dice, min"]
    figures = []
    for name, half in halves.items():
        breast, muscle = scores[half].T
        dices = breast.mean(), breast.min(), muscle.mean(), muscle.min()
        figures.append([name, str(half.sum()), *_cells(dices, ".3f")])
    return markdown_table(header, figures)


def score_outlines(view: AnatomyImage, mask_path: Path) -> tuple[float, float]:
    """Return the Dice of the breast and of the muscle, in stored pixels.

    A muscle that is not drawn scores 0. The breast scores NaN if the mask shows only the muscle.
    """
    shape, truth = _read(view.path).shape, _read(mask_path)
    if truth.shape != shape:
        raise DatasetError(f"{mask_path}: has the shape {truth.shape}, but its image has {shape}")
    shows_breast = np.isin(truth, (BACKGROUND, FAT, GLAND, MUSCLE)).all()
    if not shows_breast and not np.isin(truth, (0, MUSCLE)).all():
        known = f"{BACKGROUND}, {FAT}, {GLAND} and {MUSCLE}, or 0 and {MUSCLE}"
        raise DatasetError(f"{mask_path}: has values other than {known}")
    prepared = view.prepare()
    muscle = np.zeros_like(prepared.breast) if prepared.muscle is None else prepared.muscle
    return (
        dice(stored_mask(prepared.breast, prepared.frame, shape), truth != BACKGROUND) if shows_breast else np.nan,
        dice(stored_mask(muscle, prepared.frame, shape), truth == MUSCLE),
    )


def evaluate_nipples(table: Path) -> str:
    """Return a Markdown table of the distance from the found nipple to the one in `table`, by half of the patients."""
    rows = read_table(table, POINT_COLUMNS, numeric=["spacing_mm", "x", "y"])
    views = [AnatomyImage.from_row(row, [table.parent]) for row in rows]
    halves, errors_mm = _halves(views, table), np.full(len(rows), np.inf)
    for index, (row, view) in enumerate(zip(rows, views, strict=True)):
        prepared = view.prepare()
        if prepared.nipple is not None:
            found = prepared.frame.to_stored(np.array(prepared.nipple)) + 0.5
            errors_mm[index] = np.linalg.norm(found - (row.number("y"), row.number("x"))) * view.spacing_mm
    header = ["Half", "Images", "Within 5 mm", "Within 10 mm", "Median error, mm", "Worst, mm"]
    figures = []
    for name, half in halves.items():
        errors = errors_mm[half]
        counts = len(errors), (errors <= 5).sum(), (errors <= 10).sum()
        figures.append([name, *map(str, counts), *_cells((np.median(errors), errors.max()), ".1f")])
    return markdown_table(header, figures)


def dice(one: Mask, other: Mask) -> float:
    """Return the overlap of two masks, from 0 to 1. Two empty masks agree."""
    total = int(one.sum() + other.sum())
    return 2 * int((one & other).sum()) / total if total else 1.0


def stored_mask(mask: Mask, frame: Frame, shape: tuple[int, ...] | None = None) -> Mask:
    """Carry a mask of the working image back to the stored pixels, which have `shape` if a margin was cropped."""
    scaled = np.zeros(frame.scaled_shape, np.float32)
    top, left = frame.origin
    frame.orientation.upright_view(scaled)[top : top + mask.shape[0], left : left + mask.shape[1]] = mask
    stored = np.zeros(shape or frame.stored_shape, bool)
    stored[:, frame.first_column :][:, : frame.stored_shape[1]] = resized(scaled, frame.stored_shape) > 0.5
    return stored


def _halves(views: Sequence[AnatomyImage], source: Path) -> dict[str, Mask]:
    """Deal the patients in turn, in the order of their ids, to the tuning and the held-out half."""
    patients = sorted({view.patient_id for view in views})
    if len(patients) < 2:
        raise DatasetError(f"{source}: needs images of at least two patients")
    is_tuning = np.isin([view.patient_id for view in views], patients[::2])
    return {"Tuning": is_tuning, "Held out": ~is_tuning}


def _cells(figures: Iterable[SupportsFloat], form: str) -> list[str]:
    return [format(figure, form) if np.isfinite(figure) else "none" for figure in map(float, figures)]


def _read(path: Path) -> Image:
    pixels = cv2.imread(str(path), cv2.IMREAD_ANYDEPTH) if path.is_file() else None
    if pixels is None:
        raise DatasetError(f"{path}: not a readable image")
    return pixels
