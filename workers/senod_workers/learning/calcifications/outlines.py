"""Score the breast and muscle outlines on a folder of oblique views: `images/` and `masks/`, named alike."""

from pathlib import Path

import cv2
import numpy as np

from senod_workers.arrays import Image, Mask
from senod_workers.learning.datasets.dataset import DatasetError
from senod_workers.learning.markdown import markdown_table
from senod_workers.mammography.calcifications.model import shipped_model
from senod_workers.mammography.filters import resized
from senod_workers.mammography.frame import Frame
from senod_workers.mammography.prepare import prepare
from senod_workers.reasons import NotSearchedError

SPACING_MM = 0.25
BACKGROUND, FAT, GLAND, MUSCLE = 64, 128, 192, 255


def evaluate_outlines(folder: Path) -> str:
    """Return a Markdown table of Dice. In name order, images fall in turn to the tuning and the held-out half."""
    paths = sorted((folder / "images").glob("*.png"))
    if len(paths) < 2:
        raise DatasetError(f"{folder / 'images'}: needs at least two PNG images")
    scores = np.array([score_outlines(path, folder / "masks" / path.name) for path in paths])
    header = ["Half", "Images", "Breast Dice, mean", "Breast Dice, min", "Muscle Dice, mean", "Muscle Dice, min"]
    rows = [
        [name, str(len(half)), *(f"{figure:.3f}" for part in half.T for figure in (part.mean(), part.min()))]
        for name, half in (("Tuning", scores[::2]), ("Held out", scores[1::2]))
    ]
    return markdown_table(header, rows)


def score_outlines(image_path: Path, mask_path: Path) -> tuple[float, float]:
    """Return the Dice of the breast and of the muscle, in stored pixels. A muscle that is not drawn scores 0."""
    pixels, truth = _read(image_path), _read(mask_path)
    if truth.shape != pixels.shape:
        raise DatasetError(f"{mask_path}: has the shape {truth.shape}, but its image has {pixels.shape}")
    if not np.isin(truth, (BACKGROUND, FAT, GLAND, MUSCLE)).all():
        raise DatasetError(f"{mask_path}: has values other than {BACKGROUND}, {FAT}, {GLAND} and {MUSCLE}")
    try:
        prepared = prepare(
            pixels, spacing_mm=(SPACING_MM, SPACING_MM), working_mm=shipped_model().working_mm, may_show_muscle=True
        )
    except NotSearchedError as error:
        raise DatasetError(f"{image_path}: {error.reason.sentence}") from error
    muscle = np.zeros_like(prepared.breast) if prepared.muscle is None else prepared.muscle
    return (
        dice(stored_mask(prepared.breast, prepared.frame), truth != BACKGROUND),
        dice(stored_mask(muscle, prepared.frame), truth == MUSCLE),
    )


def dice(one: Mask, other: Mask) -> float:
    """Return the overlap of two masks, from 0 to 1. Two empty masks agree."""
    total = int(one.sum() + other.sum())
    return 2 * int((one & other).sum()) / total if total else 1.0


def stored_mask(mask: Mask, frame: Frame) -> Mask:
    """Carry a mask of the working image back to the stored pixels."""
    scaled = np.zeros(frame.scaled_shape, np.float32)
    top, left = frame.origin
    upright_view = frame.orientation.upright_view(scaled)
    upright_view[top : top + mask.shape[0], left : left + mask.shape[1]] = mask
    return resized(scaled, frame.stored_shape) > 0.5


def _read(path: Path) -> Image:
    pixels = cv2.imread(str(path), cv2.IMREAD_ANYDEPTH) if path.is_file() else None
    if pixels is None:
        raise DatasetError(f"{path}: not a readable image")
    return pixels
