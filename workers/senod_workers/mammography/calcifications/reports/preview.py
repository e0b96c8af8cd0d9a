"""The picture of a mammogram that the console shows, and where the marks lie on it."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from senod_workers.arrays import Image, PixelPoint
from senod_workers.contract import SPACING_RANGE_MM, Mark, PreviewOutcome
from senod_workers.images.header import Header
from senod_workers.images.loaded import LoadedImage
from senod_workers.images.orientation import Orientation
from senod_workers.mammography.calcifications.answer import Search
from senod_workers.mammography.calcifications.reports import wording
from senod_workers.mammography.calcifications.reports.exam import located_groups
from senod_workers.mammography.calcifications.reports.levels import levels_beside, placing, write_levels
from senod_workers.mammography.calcifications.reports.marks import hanging, ringed
from senod_workers.mammography.shading import Shading
from senod_workers.reports import drawing

LONGEST_SIDE_PX = 5000

_MARGIN_MM = 8
_USUAL_HEIGHT_MM = 250


def write_preview(image: LoadedImage, analysis: Search, target: Path) -> PreviewOutcome:
    """Write the breast, hung as a reader expects, as a PNG. Lossy compression would invent specks."""
    header = image.header
    if header.spacing_mm is None and header.shape:  # it was not searched, and the preview shows no length
        header = replace(header, spacing_mm=(min(SPACING_RANGE_MM[1], _USUAL_HEIGHT_MM / max(header.shape)),) * 2)
    mammogram, findings = replace(image, header=header).mammogram, analysis.findings
    spacing_mm, (rows, columns) = np.array(mammogram.spacing_mm), mammogram.density.shape
    breast = findings.breast if findings else ((0, 0), (0, columns - 1), (rows - 1, columns - 1), (rows - 1, 0))
    start = np.maximum(np.min(breast, axis=0) - _MARGIN_MM / spacing_mm, 0).astype(int)
    stop = np.minimum(np.max(breast, axis=0) + _MARGIN_MM / spacing_mm, (rows, columns)).astype(int)
    size_mm = (stop - start) * spacing_mm
    px_per_mm = min(1 / spacing_mm.min(), LONGEST_SIDE_PX / size_mm.max())
    part = mammogram.density[start[0] : stop[0], start[1] : stop[1]]
    grey = np.rint(255 * np.clip(Shading(mammogram, breast).shade(part), 0, 1)).astype(np.uint8)
    grey = cv2.resize(grey, np.rint(size_mm * px_per_mm).astype(int)[::-1].tolist(), interpolation=cv2.INTER_AREA)
    turn = hanging(header, findings.upright if findings and findings.upright else _guess_upright(header, grey))
    hung = turn.set_upright(grey)
    target.write_bytes(cv2.imencode(".png", hung)[1].tobytes())
    if findings:
        write_levels(part, grey.shape, turn, levels_beside(target))

    def place(points: Sequence[PixelPoint]) -> list[PixelPoint]:
        shares = [turn.to_upright(*share) for share in (np.array(points) - start + 0.5) / (stop - start)]
        return [(row, column) for row, column in np.round(np.multiply(shares, hung.shape) - 0.5, 1).tolist()]

    marks = [mark.model_copy(update={"points": place(mark.points)}) for mark in _marks(analysis)]
    return PreviewOutcome(
        shape=hung.shape[:2],
        px_per_mm=px_per_mm,
        marks=marks,
        notes=[wording.verdict(analysis), *wording.caveats(analysis)],
        placing=placing(place) if findings else None,
    )


def _marks(analysis: Search) -> list[Mark]:
    """Return the overlay's marks, in stored pixels."""
    clusters = [
        Mark(
            points=list(group.cluster.outline),
            label=f"Cluster {group.number}: {wording.size(group)}, {wording.place_in_view(group)}",
            number=group.number,
        )
        for group in located_groups(analysis)
        if group.cluster.needs_attention
    ]
    return clusters + [
        Mark(
            points=[speck.centre],
            radius_mm=drawing.ring_radius_mm(speck.long_axis_mm),
            label=f"Calcification, {speck.long_axis_mm:.1f} mm",
        )
        for speck in ringed(analysis)
    ]


def _guess_upright(header: Header, grey: Image) -> Orientation:
    """Return the steps that put the brighter edge on the left, for an image whose search did not find them."""
    along, down = header.orientation or ("A", "F")
    swaps_axes = down[0] in "AP" and along[0] not in "AP"
    edge = (grey.T if swaps_axes else grey).mean(axis=0)
    strip = max(1, len(edge) // 5)
    return Orientation(swaps_axes, flips_columns=bool(edge[-strip:].mean() > edge[:strip].mean()))
