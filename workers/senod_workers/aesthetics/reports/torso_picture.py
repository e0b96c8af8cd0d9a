"""Draw a graded torso from the neck down, with its landmarks and measuring lines."""

import math

import numpy as np
import PIL.Image
from PIL.ImageDraw import Draw, ImageDraw

from senod_workers.aesthetics.measuring.asymmetry import SCALE_CM, cm_per_px, spline
from senod_workers.aesthetics.measuring.regions import levelled_picture
from senod_workers.arrays import Image, PixelPoint, Points
from senod_workers.contract.landmarks import Breast, Landmarks
from senod_workers.images.photographs import Photograph
from senod_workers.reports import drawing
from senod_workers.reports.drawing import Colour, font

WIDTH_PX = 1020
HEIGHT_PX = 900

_NECK_SHOWN = 0.06
"""How much shows above the notch, in widths of the chest: about 2 cm."""
_MARGIN = 0.13
_FINE = 2
"""Marks are drawn this much larger and then reduced, which smooths them."""


def draw_torso_picture(photograph: Photograph, stored: Landmarks) -> Image:
    """Return the RGB picture, turned until the body is upright. `photograph` has the patient's right on its left."""
    rgb, landmarks = levelled_picture(photograph.rgb, stored.moved(photograph.from_stored))
    start, stop = _crop(landmarks, rgb.shape)
    size = np.rint((stop - start) * np.min((HEIGHT_PX, WIDTH_PX) / (stop - start))).astype(int)
    # Cut first: resampling would otherwise reach past the crop's edge.
    part = PIL.Image.fromarray(rgb[start[0] : stop[0], start[1] : stop[1]])
    picture = part.resize((size[1], size[0]), PIL.Image.Resampling.BICUBIC)

    def place(point: PixelPoint) -> PixelPoint:
        row, column = (point - start + 0.5) * _FINE * size / (stop - start) - 0.5
        return float(row), float(column)

    marks = PIL.Image.new("RGBA", (picture.width * _FINE, picture.height * _FINE))
    _draw_marks(Draw(marks), landmarks.moved(place), marks.width, stored.tilt_degrees)
    smooth = marks.reduce(_FINE)
    picture.paste(smooth, mask=smooth)
    return np.asarray(picture)


def _crop(landmarks: Landmarks, shape: tuple[int, ...]) -> tuple[Points, Points]:
    """Return the top left and bottom right corners of the part to show. It leaves out the face."""
    breasts = landmarks.right, landmarks.left
    points = np.vstack([*(spline(b.contour) for b in breasts), *(b.nipple for b in breasts), landmarks.notch])
    chest_px = np.ptp(points[:, 1])
    low = max(points[:, 0].max(), landmarks.scale_mark[0] if landmarks.scale_mark else 0)
    start = landmarks.notch[0] - _NECK_SHOWN * chest_px, points[:, 1].min() - _MARGIN * chest_px
    stop = low + _MARGIN * chest_px, points[:, 1].max() + _MARGIN * chest_px
    return np.maximum(np.floor(start), 0).astype(int), np.minimum(np.ceil(stop), shape[:2]).astype(int)


def _draw_marks(pen: ImageDraw, landmarks: Landmarks, width_px: int, tilt_degrees: float) -> None:
    notch, mark, scale = landmarks.notch, landmarks.scale_mark, cm_per_px(landmarks)
    sides = (landmarks.right, drawing.RIGHT, -1), (landmarks.left, drawing.LEFT, 1)
    lowest = max(_lowest(breast)[0] for breast, _, _ in sides)
    foot = max(lowest, mark[0] if mark else 0) + 20 * _FINE, notch[1]
    _dashes(pen, (0, notch[1]), foot, drawing.TEXT)
    if tilt_degrees:
        axis = f"axis: levelled {abs(tilt_degrees):.1f} deg"
        _label(pen, (notch[0], notch[1] + 24 * _FINE), axis, drawing.TEXT, "lm", 17)
    if mark:
        _label(pen, foot, f"scale: {SCALE_CM:.0f} cm mark", drawing.TEXT, "ma", 17)
    for breast, colour, outward in sides:
        # Each level runs a little past the midline, where a step between the sides is plain to see.
        for point in (breast.nipple, _lowest(breast)):
            _dashes(pen, (point[0], notch[1] - outward * 25 * _FINE), point, colour)
        _line(pen, np.array([notch, breast.nipple]), colour, 1)
        _line(pen, np.array([breast.nipple, (_lowest(breast)[0], breast.nipple[1])]), colour, 1)
        _line(pen, spline(breast.contour), colour, 2)
        _ring(pen, breast.nipple, colour)
    for breast, colour, outward in sides:
        name, anchor = ("Patient's RIGHT", "la") if outward < 0 else ("Patient's LEFT", "ra")
        _label(pen, (14 * _FINE, width_px / 2 + outward * (width_px / 2 - 16 * _FINE)), name, colour, anchor, 30)
        if scale:
            (row, column), low = breast.nipple, _lowest(breast)[0]
            beside = (notch[0] + row) / 2, (notch[1] + column) / 2 + outward * 22 * _FINE
            reach = f"{math.dist(notch, breast.nipple) * scale:.1f} cm"
            _label(pen, beside, reach, colour, "rm" if outward < 0 else "lm", 19)
            _label(pen, (low + 16 * _FINE, column), f"{(low - row) * scale:.1f} cm to the fold", colour, "ma", 19)
    _ring(pen, notch, drawing.TEXT)
    if mark:
        _ring(pen, mark, drawing.TEXT)


def _lowest(breast: Breast) -> PixelPoint:
    curve = spline(breast.contour)
    row, column = curve[curve[:, 0].argmax()]
    return float(row), float(column)


def _line(pen: ImageDraw, points: Points, colour: Colour, width_px: int) -> None:
    """Draw a line with a dark edge, which keeps it visible on any skin."""
    xy = points[:, ::-1].ravel().tolist()
    pen.line(xy, (0, 0, 0, 170), (width_px + 2) * _FINE, joint="curve")
    pen.line(xy, colour, width_px * _FINE + 1, joint="curve")


def _dashes(pen: ImageDraw, start: PixelPoint, end: PixelPoint, colour: Colour) -> None:
    count = max(1, round(np.hypot(*np.subtract(end, start)) / (16 * _FINE)))
    for dash in np.linspace(start, end, 2 * count).reshape(count, 2, 2):
        _line(pen, dash, colour, 1)


def _ring(pen: ImageDraw, centre: PixelPoint, colour: Colour) -> None:
    """Draw a ring around a landmark. Its inside is left clear, so that a reader sees what it marks."""
    pen.circle(centre[::-1], 11 * _FINE, fill=(0, 0, 0, 0), outline=(0, 0, 0, 170), width=4 * _FINE)
    pen.circle(centre[::-1], 10 * _FINE, outline=colour, width=2 * _FINE)


def _label(pen: ImageDraw, at: PixelPoint, text: str, colour: Colour, anchor: str, size_px: int) -> None:
    left, top, right, bottom = pen.textbbox(at[::-1], text, font(size_px * _FINE), anchor)
    pad = 5 * _FINE
    pen.rounded_rectangle((left - pad, top - pad, right + pad, bottom + pad), pad, (0, 0, 0, 190))
    pen.text(at[::-1], text, colour, font(size_px * _FINE), anchor)
