"""The picture of a mammogram that the console shows, and where the marks lie on it."""

import gzip
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from senod_workers.arrays import Image, PixelPoint
from senod_workers.constants.limits import SPACING_RANGE_MM
from senod_workers.contract import TOP_LEVEL, Mark, PreviewOutcome, Sketch
from senod_workers.images.headers import Header
from senod_workers.images.loaded import LoadedImage
from senod_workers.mammography.calcifications.answer import MammogramAnswer
from senod_workers.mammography.calcifications.reports import wording
from senod_workers.mammography.calcifications.reports.exam import placed_clusters
from senod_workers.mammography.calcifications.reports.pictures.marks import hanging, ringed
from senod_workers.mammography.calcifications.reports.pictures.picture import HEIGHT_PX, WIDTH_PX, Crop, Layout
from senod_workers.mammography.shading import Shading
from senod_workers.orientation import Orientation
from senod_workers.reports import drawing

LONGEST_SIDE_PX = 5000

_MARGIN_MM = 8
_USUAL_HEIGHT_MM = 250
_FAR_PX = 100_000
"""Placed points are rounded, so the directions of the axes are taken over a long way."""


def write_preview(image: LoadedImage, answer: MammogramAnswer, target: Path) -> PreviewOutcome:
    """Write the breast, hung as a reader expects, as a PNG. Lossy compression would invent specks."""
    header = image.header
    if header.spacing_mm is None and header.shape:  # it was not searched, and the preview shows no length
        header = replace(header, spacing_mm=(min(SPACING_RANGE_MM[1], _USUAL_HEIGHT_MM / max(header.shape)),) * 2)
    mammogram, findings = replace(image, header=header).mammogram, answer.findings
    rows, columns = mammogram.density.shape
    breast = findings.breast if findings else ((0, 0), (0, columns - 1), (rows - 1, columns - 1), (rows - 1, 0))
    crop = _around(breast, (rows, columns), mammogram.spacing_mm)
    part = crop.cut(mammogram.density)
    grey = np.rint(255 * np.clip(Shading(mammogram, breast).shade(part), 0, 1)).astype(np.uint8)
    grey = cv2.resize(grey, crop.shape[::-1], interpolation=cv2.INTER_AREA)
    turn = hanging(header, findings.upright if findings and findings.upright else _guess_upright(header, grey))
    target.write_bytes(cv2.imencode(".png", turn.set_upright(grey))[1].tobytes())
    if findings:
        _write_levels(part, grey.shape, turn, levels_beside(target))
    return _described(answer, crop, turn)


def levels_beside(picture: Path) -> Path:
    """Return where a preview is kept at 12 bits and unclipped, so that a reader can set any window on it."""
    return picture.with_suffix(".levels")


def sketch(answer: MammogramAnswer) -> Sketch | None:
    """Return how the analysis file's picture of a searched image lies on its preview. This reads no pixels."""
    header, findings = answer.header, answer.findings
    if not (header and header.shape and header.spacing_mm and findings and findings.upright):
        return None
    crop, turn = _around(findings.breast, header.shape, header.spacing_mm), hanging(header, findings.upright)
    layout = Layout.of(findings, header.shape, header.spacing_mm)
    (top, left), (bottom, right), (rows, columns) = layout.view.start - 0.5, layout.view.stop - 0.5, layout.view.shape
    origin, across, down = np.array(crop.place(turn, [(top, left), (top, right), (bottom, left)]))[:, ::-1]
    return Sketch(
        **_described(answer, crop, turn).model_dump(include={"shape", "px_per_mm", "marks", "notes"}),
        size=(WIDTH_PX, HEIGHT_PX),
        part=(*layout.corner, columns, rows),
        matrix=np.round([*(across - origin) / columns, *(down - origin) / rows, *origin], 5).tolist(),
    )


def _write_levels(density: Image, shape: tuple[int, ...], turn: Orientation, target: Path) -> None:
    """Write `density` at the size `shape`, and then turned, as gzipped rows of little-endian 16-bit levels."""
    resized = cv2.resize(density, (shape[1], shape[0]), interpolation=cv2.INTER_AREA)
    levels = cv2.normalize(resized, resized, 0, TOP_LEVEL, cv2.NORM_MINMAX, cv2.CV_16U)
    target.write_bytes(gzip.compress(turn.set_upright(levels).astype("<u2").tobytes(), compresslevel=1))


def _placing(place: Callable[[Sequence[PixelPoint]], list[PixelPoint]]) -> list[PixelPoint]:
    """Return where `place` puts the stored pixel (0, 0), and how far it moves it for one row and for one column."""
    origin, down, across = np.array(place([(0, 0), (_FAR_PX, 0), (0, _FAR_PX)]))
    return [(row, column) for row, column in (origin, (down - origin) / _FAR_PX, (across - origin) / _FAR_PX)]


def _around(breast: Sequence[PixelPoint], shape: Sequence[int], spacing_mm: Sequence[float]) -> Crop:
    """Return the part that the preview shows, at the image's own resolution unless that is too large."""
    margin = _MARGIN_MM / np.array(spacing_mm)
    low, high = np.min(breast, axis=0) - margin, np.max(breast, axis=0) + margin
    return Crop.fit(shape, spacing_mm, low, high, (LONGEST_SIDE_PX, LONGEST_SIDE_PX), 1 / min(spacing_mm))


def _described(answer: MammogramAnswer, crop: Crop, turn: Orientation) -> PreviewOutcome:
    place = partial(crop.place, turn)
    return PreviewOutcome(
        shape=crop.turned_shape(turn),
        px_per_mm=crop.px_per_mm,
        marks=[mark.model_copy(update={"points": place(mark.points)}) for mark in _marks(answer)],
        notes=[wording.verdict(answer), *wording.caveats(answer)],
        placing=_placing(place) if answer.findings else None,
    )


def _marks(answer: MammogramAnswer) -> list[Mark]:
    """Return the overlay's marks, in stored pixels."""
    marks = [placed for placed in placed_clusters(answer) if placed.cluster.needs_attention]
    clusters = [
        Mark(
            points=list(mark.cluster.outline),
            label=f"{wording.rating(mark.cluster).capitalize()}; {wording.size(mark.cluster)}, "
            f"{wording.place(mark.location)}",
            number=rank,
            is_strong=mark.cluster.is_strong,
        )
        for rank, mark in enumerate(marks, start=1)
    ]
    return clusters + [
        Mark(
            points=[speck.centre],
            radius_mm=drawing.ring_radius_mm(speck.long_axis_mm),
            label=f"Calcification, {speck.long_axis_mm:.1f} mm",
        )
        for speck in ringed(answer)
    ]


def _guess_upright(header: Header, grey: Image) -> Orientation:
    """Return the steps that put the brighter edge on the left, for an image whose search did not find them."""
    along, down = header.orientation or ("A", "F")
    swaps_axes = down[0] in "AP" and along[0] not in "AP"
    edge = (grey.T if swaps_axes else grey).mean(axis=0)
    strip = max(1, len(edge) // 5)
    return Orientation(swaps_axes, flips_columns=bool(edge[-strip:].mean() > edge[:strip].mean()))
