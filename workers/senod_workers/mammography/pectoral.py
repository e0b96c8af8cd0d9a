"""Outline the pectoral muscle of an upright oblique view, and level it with the tissue beside it."""

import cv2
import numpy as np

from senod_workers.arrays import Image, Mask, Values
from senod_workers.mammography.filters import resized, running_mean, running_median, sample
from senod_workers.mammography.pectoral_edge import trace_edge

MIN_SUPPORT_MM = 5.0
"""The height of a perfect edge that a muscle's must score as much as. Edges in plain tissue score less."""
MIN_AXILLA_MM = 15.0
"""The frame cuts an oblique view across the axilla. A breast that tapers to less is another view."""
MIN_NARROWING_MM = 3.0
"""By three quarters of its height. A film's or detector's bright border keeps its width."""
MIN_SLIVER_NARROWING = 0.4
"""The same for a muscle of a few millimetres, as a share of its width."""
MAX_MUSCLE_SHARE = 0.45
"""The largest share of the breast's area that is taken for muscle. A larger region is the gland."""

PROFILE_REACH_MM = 6.0
"""How far a profile reaches to either side of the muscle's edge, which is never softer than this."""
PROFILE_STEP_MM = 0.25
"""The distance between the samples of a profile across the edge."""
STATION_MM = 1.0
"""The distance between the profiles along the edge."""
MEDIAN_STATIONS = 21
"""Only what runs beside the edge for over half of this many stations is taken for part of it."""
FADE_MM = 10.0
"""Levelling fades out over this length below the muscle's tip."""


def shows_axilla(breast: Mask, *, spacing_mm: float) -> bool:
    """Return whether an upright breast is cut across at its top, as an oblique view is."""
    top = int(breast.any(axis=1).argmax())
    return bool(breast[top : top + round(3 / spacing_mm)].any(axis=0).sum() * spacing_mm >= MIN_AXILLA_MM)


def find_pectoral(image: Image, breast: Mask, *, spacing_mm: float) -> Mask | None:
    """Return the muscle, or None where no edge supports one.

    `image` is upright and cropped to the breast, at about 0.5 mm a pixel.
    """
    if not shows_axilla(breast, spacing_mm=spacing_mm):
        return None
    top = int(breast.any(axis=1).argmax())
    edge = trace_edge(image[top:], breast[top:], spacing_mm=spacing_mm)
    if edge is None or edge.support_mm < MIN_SUPPORT_MM:
        return None
    muscle = np.zeros_like(breast)
    muscle[top : top + len(edge.columns)] = np.arange(breast.shape[1]) < edge.columns[:, None]
    muscle &= breast
    if not 0 < muscle.sum() < MAX_MUSCLE_SHARE * breast.sum():
        return None
    narrowing_px = edge.columns.max() - edge.columns[3 * len(edge.columns) // 4]
    least_px = min(MIN_NARROWING_MM / spacing_mm, MIN_SLIVER_NARROWING * edge.columns.max())
    return muscle if narrowing_px >= least_px else None


def remove_pectoral(image: Image, tissue: Mask, muscle: Mask, *, spacing_mm: float) -> Image:
    """Subtract the muscle's edge and added brightness. Whatever lies over it keeps its contrast.

    The edge's profile is measured, because a sharp or soft step that is assumed leaves a ridge where
    the true one differs. It is a median along the edge, which no speck or cluster moves.
    """
    _, top, _, height = cv2.boundingRect(muscle.astype(np.uint8))
    if height == 0:
        return image
    edge = _edge_columns(muscle[top : top + height], spacing_mm)[: len(image) - top]
    box = np.s_[top : top + len(edge), : round(edge.max() + PROFILE_REACH_MM / spacing_mm) + 1]
    profiles = _profiles(image[box], tissue[box], edge, spacing_mm)

    rows, columns = (np.arange(n, dtype=np.float32) for n in image[box].shape)
    profiles = resized(profiles, (len(rows), profiles.shape[1]))
    profiles *= np.cos(np.pi / 2 * np.clip((rows - height) * spacing_mm / FADE_MM, 0, 1))[:, None] ** 2
    across = (columns - edge[:, None]) * np.float32(spacing_mm / PROFILE_STEP_MM) + profiles.shape[1] // 2
    down = np.repeat(rows[:, None], len(columns), axis=1)
    levelled = image.copy()
    levelled[box] -= cv2.remap(profiles, across, down, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return levelled


def _edge_columns(muscle: Mask, spacing_mm: float) -> Values:
    """Return the edge's column in each row, free of the mask's stairs and continued past the tip."""
    last = muscle.shape[1] - 0.5 - muscle[:, ::-1].argmax(axis=1)
    last[~muscle.any(axis=1)] = 0
    beyond = round(FADE_MM / spacing_mm)
    continued = np.pad(last, (beyond, 2 * beyond), mode="reflect", reflect_type="odd")
    return running_mean(continued, 2.5 / spacing_mm)[beyond:-beyond].astype(np.float32)


def _profiles(image: Image, tissue: Mask, edge: Values, spacing_mm: float) -> Image:
    """Return (stations, offsets): the muscle's added brightness across its edge, zero at the outer end."""
    height, width = image.shape
    stations = max(1, round(height * spacing_mm / STATION_MM))
    bands = resized(image, (stations, width))
    is_tissue = resized(tissue.astype(np.float32), (stations, width))
    bands = running_mean(bands.T, PROFILE_STEP_MM / spacing_mm / 2).T

    spread = np.linspace(-1, 1, 2 * round(PROFILE_REACH_MM / PROFILE_STEP_MM) + 1)
    columns = resized(edge[:, None], (stations, 1)) + spread * PROFILE_REACH_MM / spacing_mm
    points = np.stack(np.broadcast_arrays(np.arange(stations)[:, None], columns), axis=-1)
    seen = (sample(is_tissue, points) > 0.99) & (columns >= 0) & (columns <= width - 1)
    falls = -np.diff(sample(bands, points), axis=1) * (seen[:, 1:] & seen[:, :-1])
    falls = running_median(falls, MEDIAN_STATIONS, "reflect")
    falls = running_mean(falls, MEDIAN_STATIONS / 6)
    falls = running_mean(falls.T, 0.7).T
    # The taper lets the subtracted layer level out with no crease.
    falls *= np.sin(np.pi / 2 * np.minimum(2 * (1 - np.abs(spread[1:] + spread[:-1]) / 2), 1)) ** 2
    return np.pad(np.cumsum(falls[:, ::-1], axis=1)[:, ::-1], ((0, 0), (0, 1)))
