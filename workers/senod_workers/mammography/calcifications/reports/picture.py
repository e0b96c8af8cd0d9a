"""Draw a searched mammogram with its marks, and magnify its clusters."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import PIL.Image
from PIL.ImageDraw import Draw, ImageDraw

from senod_workers.arrays import Image, PixelPoint, Points
from senod_workers.images.pixels import Mammogram
from senod_workers.mammography.calcifications.findings import Cluster, Findings, Outline
from senod_workers.mammography.filters import resized
from senod_workers.mammography.shading import Shading
from senod_workers.reports import drawing
from senod_workers.reports.drawing import Colour, font

HEIGHT_PX = 1120
WIDTH_PX = 1160
MAX_INSETS = 6

_GAP_PX = 12
_LARGEST_INSET_PX = 480
_CAPTION_PX = 30
_BREAST_WIDTH_PX = 800
_SUBPIXEL_BITS = 4


@dataclass(frozen=True)
class View:
    """A rectangle of stored pixels, drawn at `shape`."""

    start: Points
    stop: Points
    shape: tuple[int, int]
    px_per_mm: float

    @classmethod
    def fit(cls, mammogram: Mammogram, low: Points, high: Points, within: tuple[int, int]) -> "View":
        """Show `low` to `high`, as far as the image reaches, with square pixels."""
        start = np.maximum(np.floor(low), 0).astype(int)
        stop = np.minimum(np.ceil(high) + 1, mammogram.density.shape).astype(int)
        size_mm = (stop - start) * mammogram.spacing_mm
        px_per_mm = float(np.min(within / size_mm))
        rows, columns = np.maximum(1, np.rint(size_mm * px_per_mm)).astype(int).tolist()
        return cls(start, stop, (rows, columns), px_per_mm)

    def of(self, image: Image) -> Image:
        """Return the part of a stored image that this view shows, at the view's size."""
        part = image[self.start[0] : self.stop[0], self.start[1] : self.stop[1]]
        if self.shape[0] > part.shape[0]:
            return cv2.resize(part, self.shape[::-1], interpolation=cv2.INTER_CUBIC)
        return resized(part, self.shape)

    def xy(self, points: Sequence[PixelPoint]) -> Points:
        """Return where stored (row, column) points lie in the view, as (x, y)."""
        drawn: Points = (np.reshape(points, (-1, 2)) - self.start + 0.5) * self.shape / (self.stop - self.start) - 0.5
        return drawn[:, ::-1]


def draw_picture(mammogram: Mammogram, findings: Findings, shading: Shading) -> Image:
    """Return the RGB picture. Pixels keep their stored orientation, as the original is shown."""
    breast, margin = np.array(findings.breast), 5 / np.array(mammogram.spacing_mm)
    view = View.fit(mammogram, breast.min(0) - margin, breast.max(0) + margin, (HEIGHT_PX, _BREAST_WIDTH_PX))
    marked = _rgb(shading.shade(view.of(mammogram.density)))
    _draw_marks(marked, view, findings)

    # The chest wall lies against the picture's edge, so that right and left hang back to back.
    faces_right = breast[:, 1].min() <= mammogram.density.shape[1] - 1 - breast[:, 1].max()
    origin = (0 if faces_right else WIDTH_PX - view.shape[1]), (HEIGHT_PX - view.shape[0]) // 2
    canvas = PIL.Image.new("RGB", (WIDTH_PX, HEIGHT_PX))
    canvas.paste(PIL.Image.fromarray(marked), origin)
    pen = Draw(canvas)
    specks_xy = view.xy([speck.centre for speck in findings.specks])
    for number, cluster in enumerate(findings.clusters, start=1):
        _tag(pen, str(number), view.xy(cluster.outline) + origin, specks_xy + origin)
    bar_left = origin[0] + view.shape[1] - 20 - 10 * view.px_per_mm if faces_right else origin[0] + 20
    _scale_bar(pen, (bar_left, HEIGHT_PX - 12), 10, view.px_per_mm)

    shown = findings.clusters[:MAX_INSETS]
    side_px, rows = _inset_grid(len(shown), WIDTH_PX - view.shape[1])
    for index, cluster in enumerate(shown):
        column, row = divmod(index, rows)
        first = WIDTH_PX - math.ceil(len(shown) / rows) * (side_px + _GAP_PX) if faces_right else _GAP_PX
        left = first + column * (side_px + _GAP_PX)
        top = row * (side_px + _CAPTION_PX + _GAP_PX)
        caption = f"{index + 1}: {len(cluster.members)} specks, {cluster.long_axis_mm:.0f} mm"
        pen.text((left, top + 5), caption, fill=drawing.CLUSTER, font=font(19 if side_px > 200 else 15))
        canvas.paste(_inset(mammogram, cluster, side_px), (left, top + _CAPTION_PX))
    return np.asarray(canvas)


def _inset_grid(count: int, free_width_px: int) -> tuple[int, int]:
    """Return the side of the largest insets that fit beside the breast, and how many go in a column."""
    options = []
    for columns in (1, 2):
        rows = max(1, math.ceil(count / columns))
        by_width = (free_width_px - _GAP_PX) // columns - _GAP_PX
        options.append((min(_LARGEST_INSET_PX, by_width, HEIGHT_PX // rows - _CAPTION_PX - _GAP_PX), rows))
    return max(options)


def _rgb(shades: Image) -> Image:
    grey: Image = np.rint(255 * np.clip(shades, 0, 1)).astype(np.uint8)
    return cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB)


def _draw_marks(canvas: Image, view: View, findings: Findings) -> None:
    def fixed(points: Sequence[PixelPoint]) -> Points:
        return np.asarray(np.rint(view.xy(points) * 2**_SUBPIXEL_BITS), np.int32)

    def polygon(outline: Outline, colour: Colour, width_px: int) -> None:
        cv2.polylines(canvas, [fixed(outline)], True, colour, width_px, cv2.LINE_AA, _SUBPIXEL_BITS)

    unmarked = canvas.copy()
    if findings.pectoral:
        polygon(findings.pectoral, drawing.ANATOMY, 1)
    for speck in findings.calcifications:
        radius = round(drawing.ring_radius_mm(speck.long_axis_mm) * view.px_per_mm * 2**_SUBPIXEL_BITS)
        cv2.circle(canvas, fixed([speck.centre])[0].tolist(), radius, drawing.SINGLE, 1, cv2.LINE_AA, _SUBPIXEL_BITS)
    for cluster in findings.clusters:
        polygon(cluster.outline, (0, 0, 0), 4)
        polygon(cluster.outline, drawing.CLUSTER, 2)
    # One finding's mark may cross another finding. The speck wins.
    specks = np.zeros(canvas.shape[:2], np.uint8)
    for speck in findings.specks:
        radius = round((speck.long_axis_mm / 2 + 0.4) * view.px_per_mm * 2**_SUBPIXEL_BITS)
        cv2.circle(specks, fixed([speck.centre])[0].tolist(), radius, (1,), cv2.FILLED, shift=_SUBPIXEL_BITS)
    cv2.copyTo(unmarked, specks, canvas)


def _tag(pen: ImageDraw, text: str, outline_xy: Points, specks_xy: Points) -> None:
    """Write `text` just outside an outline, where it is farthest from every speck."""
    outward = outline_xy - outline_xy.mean(axis=0)
    places = outline_xy + 16 * outward / np.linalg.norm(outward, axis=1, keepdims=True)
    places = np.clip(places, 12, [WIDTH_PX - 12, HEIGHT_PX - 12])
    clearance = np.linalg.norm(places[:, None] - specks_xy, axis=2).min(axis=1)
    x, y = places[np.argmax(clearance - 0.02 * places[:, 1])]
    pen.text((x, y), text, fill=drawing.CLUSTER, font=font(24), anchor="mm", stroke_width=2, stroke_fill="black")


def _scale_bar(pen: ImageDraw, left_end: tuple[float, float], length_mm: int, px_per_mm: float) -> None:
    x, y = left_end
    pen.rectangle((x, y - 2, x + length_mm * px_per_mm, y + 1), fill=drawing.TEXT, outline="black")
    pen.text((x, y - 6), f"{length_mm} mm", drawing.TEXT, font(14), "ls", stroke_width=1, stroke_fill="black")


def _inset(mammogram: Mammogram, cluster: Cluster, side_px: int) -> PIL.Image.Image:
    """Magnify from the stored pixels, with a window of its own and no mark over the tissue."""
    points = np.array([speck.centre for speck in cluster.members])
    side_mm = max(cluster.long_axis_mm + 6, 16)
    half, last = side_mm / 2 / np.array(mammogram.spacing_mm), np.array(mammogram.density.shape) - 1
    centre = np.minimum(np.maximum((points.min(0) + points.max(0)) / 2, half), last - half)
    view = View.fit(mammogram, centre - half, centre + half, (side_px, side_px))
    density = view.of(mammogram.density)

    # Air would take most of the grey scale, so the window starts from the tissue around the specks.
    columns, rows = np.clip(view.xy(points.tolist()).round().astype(int), 0, np.array(view.shape[::-1]) - 1).T
    sparse = density[::3, ::3]
    low, median = np.percentile(sparse, [1, 60])
    peak = max(float(np.percentile(density[rows, columns], 80)), float(np.percentile(sparse, 99.5)))
    low = max(low, median - 1.5 * (peak - median))
    shades = 0.06 + 0.88 * (density - low) / max(peak - low, 1e-6)
    inset = PIL.Image.fromarray(_rgb(shades))
    pen = Draw(inset)
    pen.rectangle((0, 0, inset.width - 1, inset.height - 1), outline=drawing.CLUSTER, width=2)
    _scale_bar(pen, (10, inset.height - 10), 2 if side_mm < 30 else 10, view.px_per_mm)
    return inset
