"""Make the image that is searched: resample, orient, segment and crop a mammogram, and level its muscle.

`working_image` is the one way there from a decoded mammogram, for the daemon, training and evaluation.
"""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from senod_workers.arrays import Image, Mask, PixelPoint
from senod_workers.images.headers import VIEWS_WITHOUT_MUSCLE
from senod_workers.images.xray import Mammogram, fill_hot_pixels
from senod_workers.mammography.breast import segment_breast, without_fog_band
from senod_workers.mammography.filters import morphology, resampled, resized
from senod_workers.mammography.frame import Frame, find_orientation
from senod_workers.mammography.nipple import find_nipple
from senod_workers.mammography.pectoral import find_pectoral, remove_pectoral, shows_axilla
from senod_workers.reasons import NotSearchedError, Reason

OUTLINE_SPACING_MM = 0.5
"""The breast and the muscle are outlined at this spacing, which is finer than either edge is sharp."""
SKIN_MARGIN_MM = 0.5
"""Left out of the search: the skin line is a step, and would look like a row of specks."""
MIN_CHEST_WALL_MM = 25.0
"""A breast meets the edge of the image for at least this length. A label or a specimen does not."""
CHEST_WALL_GAP_MM = 8.0
"""How far from the edge the breast may begin, since a detector's outermost lines may be blank."""
_SIDE_STEP_PX = 8
"""Where there is room, the working image's sides are multiples of this, so that they halve evenly."""
MAX_FLAT_SHARE = 0.25
"""The share of the breast that may be saturated before the image is refused."""


@dataclass(frozen=True)
class WorkingImage:
    """The upright, cropped breast that is searched. Its unit of grey is the rise from air to the breast's median."""

    image: Image
    spacing_mm: float
    breast: Mask
    tissue: Mask
    """The part of the breast that is searched: all but the skin line."""
    muscle: Mask | None
    frame: Frame
    nipple: PixelPoint | None = None
    """Its base, on the skin line. None if the front of the breast lies outside the image."""


def working_image(
    mammogram: Mammogram, *, view: str | None, head: tuple[int, int] | None, working_mm: float
) -> WorkingImage:
    """Fill hot pixels, crop a blank margin behind the chest wall, and prepare the rest at `working_mm` a pixel.

    The result's frame leads back to the pixels of the whole stored image. `head` is the (row, column) step toward
    the patient's head, if the header tells it. Raises `NotSearchedError` if there is no breast to search.
    The mammogram's density is overwritten, which saves a copy of the whole frame.
    """
    fill_hot_pixels(mammogram.density, min(mammogram.spacing_mm))
    prepared = prepare(
        mammogram.density[:, mammogram.columns],
        spacing_mm=mammogram.spacing_mm,
        working_mm=working_mm,
        may_show_muscle=view not in VIEWS_WITHOUT_MUSCLE,
        head=head,
        may_overwrite=True,
    )
    return replace(prepared, frame=replace(prepared.frame, first_column=mammogram.columns.start))


def prepare(
    pixels: Image,
    *,
    spacing_mm: tuple[float, float],
    working_mm: float,
    may_show_muscle: bool,
    head: tuple[int, int] | None = None,
    may_overwrite: bool = False,
) -> WorkingImage:
    """Turn stored pixels, tissue bright, into the working image. `spacing_mm` is (row, column)."""
    rows, columns = pixels.shape
    height_mm, width_mm = rows * spacing_mm[0], columns * spacing_mm[1]
    scaled_shape = round(height_mm / working_mm), round(width_mm / working_mm)
    scaled = resampled(pixels.astype(np.float32, copy=False), scaled_shape, may_overwrite=may_overwrite)
    coarse = resized(scaled, _coarse_shape(scaled_shape, working_mm))
    coarse_breast, skin_level = segment_breast(coarse, spacing_mm=OUTLINE_SPACING_MM)
    unit = np.float32(np.median(coarse[coarse_breast]) - skin_level)

    depth = round(CHEST_WALL_GAP_MM / OUTLINE_SPACING_MM)
    orientation = find_orientation(coarse_breast, depth=depth, head=head)
    _require_whole(coarse_breast, chest_wall_below=orientation.swaps_axes and orientation.flips_columns)
    scaled, coarse_breast = orientation.upright_view(scaled), orientation.upright_view(coarse_breast)
    coarse_breast = without_fog_band(coarse_breast, spacing_mm=OUTLINE_SPACING_MM)
    chest_wall = coarse_breast[:, :depth].any(axis=1)
    if unit <= 0 or chest_wall.sum() * OUTLINE_SPACING_MM < MIN_CHEST_WALL_MM:
        raise NotSearchedError(Reason.NO_BREAST)
    breast = _refit(coarse_breast, scaled.shape)
    left, top, width, height = cv2.boundingRect(breast.view(np.uint8))
    margin = round(2 / working_mm)
    origin = max(0, top - margin), max(0, left - margin)
    stops = top + height + margin, left + width + margin
    crop = tuple(slice(start, stop + (start - stop) % _SIDE_STEP_PX) for start, stop in zip(origin, stops, strict=True))
    image, breast = np.subtract(scaled[crop], np.float32(skin_level), order="C"), breast[crop].copy()
    image /= unit
    del scaled

    tissue = morphology(breast & (image > 0), cv2.MORPH_ERODE, SKIN_MARGIN_MM / working_mm)
    _require_detail(image, breast, tissue)
    muscle, nipple = _muscle_and_nipple(image, breast, working_mm, may_show_muscle=may_show_muscle)
    if muscle is not None:
        image = remove_pectoral(image, tissue, muscle, spacing_mm=working_mm)
    frame = Frame((rows, columns), scaled_shape, orientation, origin)
    return WorkingImage(image, working_mm, breast, tissue, muscle, frame, nipple)


def _coarse_shape(shape: tuple[int, ...], working_mm: float) -> tuple[int, ...]:
    return tuple(max(1, round(n * working_mm / OUTLINE_SPACING_MM)) for n in shape)


def _refit(mask: Mask, shape: tuple[int, ...]) -> Mask:
    return resized(mask.astype(np.float32), shape) > 0.499


def _muscle_and_nipple(
    image: Image, breast: Mask, working_mm: float, *, may_show_muscle: bool
) -> tuple[Mask | None, PixelPoint | None]:
    shape = _coarse_shape(image.shape, working_mm)
    coarse, coarse_breast = resized(image, shape), _refit(breast, shape)
    is_oblique = may_show_muscle and shows_axilla(coarse_breast, spacing_mm=OUTLINE_SPACING_MM)
    muscle = find_pectoral(coarse, coarse_breast, spacing_mm=OUTLINE_SPACING_MM) if is_oblique else None
    nipple = find_nipple(coarse, coarse_breast, spacing_mm=OUTLINE_SPACING_MM, is_oblique=is_oblique)
    if nipple is not None:
        nipple = tuple((np.add(nipple, 0.5) * np.divide(image.shape, shape) - 0.5).tolist())
    return None if muscle is None else _refit(muscle, image.shape) & breast, nipple


def _require_whole(breast: Mask, *, chest_wall_below: bool) -> None:
    """Raise if the breast ends at one wide row, as when a transfer stopped and was filled with blanks."""
    widths = np.trim_zeros(breast.sum(axis=1), "b")
    ends_early = len(widths) < len(breast) and not chest_wall_below
    if ends_early and widths[-2] > 0.6 * widths.max():
        raise NotSearchedError(Reason.TRUNCATED)


def _require_detail(image: Image, breast: Mask, tissue: Mask) -> None:
    """Raise if much of the breast is one flat value, where a search would find nothing."""
    flat = cv2.morphologyEx(image, cv2.MORPH_GRADIENT, np.ones((9, 9), np.uint8)) < 1e-5
    if np.count_nonzero(tissue & ~flat) < (1 - MAX_FLAT_SHARE) * np.count_nonzero(breast):
        raise NotSearchedError(Reason.NO_DETAIL)
