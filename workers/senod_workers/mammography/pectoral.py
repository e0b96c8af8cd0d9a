"""Outline the pectoral muscle of an upright oblique view, and level it with the tissue beside it."""

import cv2
import numpy as np

from senod_workers.arrays import Image, Mask, Values
from senod_workers.mammography.filters import blur, masked_blur, morphology, sample

MIN_SUPPORT = 0.36
"""The mean edge evidence, from -1 to 1, below which no muscle is drawn."""

STATIONS = 48


def find_pectoral(image: Image, breast: Mask, *, spacing_mm: float) -> Mask | None:
    """Return the muscle, or None where no edge supports one.

    `image` is upright and cropped to the breast, at about 0.5 mm a pixel. The muscle's edge runs from
    the top of the image to the chest wall and is brighter on its inner side. Parabolas are scored for
    that, and the best is then bent to follow the edge.
    """
    inner = morphology(breast, cv2.MORPH_ERODE, 3.0 / spacing_mm)
    if not inner.any():
        return None
    smooth = masked_blur(image, inner.astype(np.float32), 1.2 / spacing_mm)
    down, across = (np.where(inner, slope, 0).astype(np.float32) for slope in np.gradient(smooth))
    typical = float(np.median(np.hypot(down, across)[inner]))
    if typical == 0:
        return None
    down, across = down / typical, across / typical

    curves = _curves(breast, spacing_mm)
    if len(curves) == 0:
        return None
    tangents = np.gradient(curves, axis=1)
    lengths = np.linalg.norm(tangents, axis=2)
    evidence = _evidence(sample(down, curves), sample(across, curves), tangents / lengths[..., None])
    # The square root favours a whole edge over a short, sharp skin fold.
    best = int(np.argmax(evidence.mean(axis=1) * np.sqrt(lengths.sum(axis=1))))
    edge, support = _follow(curves[best], down, across, reach_px=round(5 / spacing_mm))
    if support < MIN_SUPPORT:
        return None
    muscle = np.zeros(image.shape, np.uint8)
    corners = np.vstack([[(-1, -1), (-1, edge[0, 1])], edge, [(edge[-1, 0], -1)]])
    cv2.fillPoly(muscle, [corners[:, ::-1].round().astype(np.int32)], (1,))
    found: Mask = muscle.astype(bool) & breast
    return found if found.any() else None


def remove_pectoral(image: Image, tissue: Mask, muscle: Mask, *, spacing_mm: float) -> Image:
    """Subtract the muscle's added brightness. Whatever lies over it keeps its contrast."""
    share = blur(muscle.astype(np.float32), 1.0 / spacing_mm)
    near = blur(share, 3.0 / spacing_mm)
    band = tissue & (near > 0.1) & (near < 0.9)
    inside, outside = image[band & muscle], image[band & ~muscle]
    if inside.size == 0 or outside.size == 0:
        return image
    levelled: Image = image - share * np.float32(np.median(inside) - np.median(outside))
    return levelled


def _curves(breast: Mask, spacing_mm: float) -> Values:
    """Return (n, STATIONS, 2) parabolas from the top of the breast to the chest wall."""
    height = breast.shape[0]
    width = breast[: max(1, round(10 / spacing_mm))].sum(axis=1).max()
    tops = np.linspace(6 / spacing_mm, max(width, 6 / spacing_mm), 48)
    ends = np.linspace(min(25 / spacing_mm, height / 2), 0.88 * height, 56)
    top, end, bow = (a.ravel() for a in np.meshgrid(tops, ends, np.linspace(-0.4, 0.8, 7)))
    keep = (top < 1.1 * end) & (top > 0.1 * end)
    top, end, bow = top[keep, None], end[keep, None], bow[keep, None]
    along = np.linspace(0, 1, STATIONS)
    return np.stack([end * along, top * (1 - along) * (1 + bow * along)], axis=-1)


def _evidence(down: Values, across: Values, tangent: Values) -> Values:
    """How well a gradient agrees with an edge that is bright toward the upper left, from -1 to 1."""
    inward = down * tangent[..., 1] - across * tangent[..., 0]
    sideways = down * tangent[..., 0] + across * tangent[..., 1]
    agreement: Values = inward / np.sqrt(inward**2 + 4 * sideways**2 + 9)
    return agreement


def _follow(curve: Values, down: Image, across: Image, *, reach_px: int) -> tuple[Values, float]:
    """Shift each station sideways to the smooth path with most evidence, by dynamic programming."""
    tangent = np.gradient(curve, axis=0)
    tangent /= np.linalg.norm(tangent, axis=1, keepdims=True)
    shifts = np.arange(-reach_px, reach_px + 1)
    normal = np.stack([-tangent[:, 1], tangent[:, 0]], axis=1)
    options = curve[:, None] + shifts[None, :, None] * normal[:, None]
    evidence = _evidence(sample(down, options), sample(across, options), tangent[:, None])
    bending = 0.06 * (shifts[:, None] - shifts[None, :]) ** 2
    total, came_from = evidence[0], []
    for station in evidence[1:]:
        reached = total[None, :] - bending
        came_from.append(reached.argmax(axis=1))
        total = reached.max(axis=1) + station
    path = [int(total.argmax())]
    for step in reversed(came_from):
        path.append(int(step[path[-1]]))
    chosen = np.arange(len(curve)), np.array(path[::-1])
    return options[chosen], float(evidence[chosen].mean())
