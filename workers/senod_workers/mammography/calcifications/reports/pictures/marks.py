"""Draw an image's marks on a picture of its breast, at any size and in any orientation."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np
import PIL.Image
from PIL.ImageDraw import Draw, ImageDraw

from senod_workers.arrays import Image, PixelPoint, Points
from senod_workers.images.headers import Header
from senod_workers.mammography.calcifications.answer import MammogramAnswer
from senod_workers.mammography.calcifications.findings import Calcification, Cluster, Findings, Outline
from senod_workers.orientation import Orientation
from senod_workers.reports import drawing
from senod_workers.reports.drawing import Colour, font

_SUBPIXEL_BITS = 4
_DASH_PX = 6
_TAG_PX = 15
"""Half the side of a mark's number."""

Projection = Callable[[Sequence[PixelPoint]], Points]
"""Turns stored (row, column) points into a picture's (x, y)."""


def ringed(answer: MammogramAnswer) -> list[Calcification]:
    """Return the calcifications that get a ring: if the settings ask for rings, all outside the attention marks."""
    if answer.findings is None or not answer.has_rings:
        return []
    grouped = (member for group in answer.findings.clusters if not group.needs_attention for member in group.members)
    return [*answer.findings.calcifications, *grouped]


def hanging(header: Header, upright: Orientation) -> Orientation:
    """Return the steps that hang a stored image as readers do, given those that put its chest wall on the left.

    The head, or else the outer side, is at the top, and the chest wall is where right and left meet.
    """
    if header.side is None:
        return Orientation()
    downward = (header.orientation or ("A", "F"))[not upright.swaps_axes]
    is_upside_down = "H" in downward or ("F" not in downward and header.side in downward)
    return Orientation(upright.swaps_axes, is_upside_down, upright.flips_columns != (header.side == "R"))


def colour_of(mark: Cluster) -> Colour:
    """Return the colour of a mark, and of the words about it."""
    return drawing.CLUSTER if mark.is_strong else drawing.FAINT_CLUSTER


def dashes(outline: Outline, dash_length: float) -> list[Outline]:
    """Return the dashes of a closed outline, each as its start, middle and end. The gaps are as long."""
    corners = np.array([*outline, outline[0]])
    along = np.concatenate([[0], np.linalg.norm(np.diff(corners, axis=0), axis=1).cumsum()])
    count = max(4, round(along[-1] / (2 * dash_length)))
    steps = (np.arange(count)[:, None] + (0, 0.25, 0.5)) * along[-1] / count
    points = np.stack([np.interp(steps, along, axis) for axis in corners.T], axis=-1)
    return [tuple((row, column) for row, column in dash) for dash in points.tolist()]


def with_marks(
    breast: Image, answer: MammogramAnswer, numbers: Sequence[int], xy: Projection, px_per_mm: float
) -> PIL.Image.Image:
    """Return a copy of an RGB picture with the muscle's outline, the marks under their `numbers`, and any rings.

    A strong mark is thick and solid, and a faint one thin and dashed, so that they differ on a grey monitor too.
    """
    findings, canvas = answer.findings, breast.copy()
    assert findings is not None

    def fixed(points: Sequence[PixelPoint]) -> Points:
        return np.asarray(np.rint(xy(points) * 2**_SUBPIXEL_BITS), np.int32)

    def draw(lines: Sequence[Outline], colour: Colour, width_px: int, *, is_closed: bool = True) -> None:
        cv2.polylines(canvas, [*map(fixed, lines)], is_closed, colour, width_px, cv2.LINE_AA, _SUBPIXEL_BITS)

    def circle(on: Image, centre: PixelPoint, radius_mm: float, colour: Colour, width_px: int, line: int) -> None:
        radius = round(radius_mm * px_per_mm * 2**_SUBPIXEL_BITS)
        cv2.circle(on, fixed([centre])[0].tolist(), radius, colour, width_px, line, _SUBPIXEL_BITS)

    if findings.pectoral:
        draw([findings.pectoral], drawing.ANATOMY, 1)
    if findings.nipple and findings.attention_marks:
        circle(canvas, findings.nipple, 3 / px_per_mm, drawing.ANATOMY, cv2.FILLED, cv2.LINE_AA)
    for speck in ringed(answer):
        circle(canvas, speck.centre, drawing.ring_radius_mm(speck.long_axis_mm), drawing.SINGLE, 1, cv2.LINE_AA)
    stored_px = np.linalg.norm(np.diff(xy([(0, 0), (1, 0)]), axis=0))
    for cluster in reversed(findings.attention_marks):  # the strongest on top
        lines = [cluster.outline] if cluster.is_strong else dashes(cluster.outline, float(_DASH_PX / stored_px))
        width_px = 3 if cluster.is_strong else 1
        draw(lines, (0, 0, 0), width_px + 2, is_closed=cluster.is_strong)
        draw(lines, colour_of(cluster), width_px, is_closed=cluster.is_strong)
    # One finding's mark may cross another finding. The speck wins.
    specks = np.zeros(canvas.shape[:2], np.uint8)
    for speck in findings.specks:
        circle(specks, speck.centre, speck.long_axis_mm / 2 + 0.4, (1, 1, 1), cv2.FILLED, cv2.LINE_8)
    cv2.copyTo(np.ascontiguousarray(breast), specks, canvas)

    marked = PIL.Image.fromarray(canvas)
    if findings.attention_marks:
        _number_marks(marked, findings, numbers, xy)
    return marked


def tag(pen: ImageDraw, middle: tuple[float, float], number: int, mark: Cluster) -> None:
    """Write a mark's number: dark on a bright square if it is strong, and small and bare if it is faint."""
    if mark.is_strong:
        x, y = middle
        pen.rounded_rectangle((x - _TAG_PX, y - _TAG_PX, x + _TAG_PX, y + _TAG_PX), 5, drawing.CLUSTER, "black", 2)
        pen.text(middle, str(number), "black", font(24 if number < 10 else 19), "mm", stroke_width=0.5)
    else:
        pen.text(middle, str(number), drawing.FAINT_CLUSTER, font(20), "mm", stroke_width=2, stroke_fill="black")


def _number_marks(picture: PIL.Image.Image, findings: Findings, numbers: Sequence[int], xy: Projection) -> None:
    """Put each number beside its mark, clear of specks, outlines and the numbers before it."""
    corners = (corner for cluster in findings.attention_marks for corner in cluster.outline)
    taken_xy = xy([*corners, *(speck.centre for speck in findings.specks)])
    for number, cluster in zip(numbers, findings.attention_marks, strict=True):
        middle = _free_place(xy(cluster.outline), taken_xy, picture.size)
        tag(Draw(picture), (middle[0], middle[1]), number, cluster)
        taken_xy = np.vstack([taken_xy, middle])


def _free_place(outline_xy: Points, taken_xy: Points, size: tuple[int, int]) -> Points:
    """Return the place for a number just outside an outline that is farthest from all that is taken."""
    outward = outline_xy - outline_xy.mean(axis=0)
    places = outline_xy + 1.5 * _TAG_PX * outward / np.linalg.norm(outward, axis=1, keepdims=True)
    places = np.clip(places, _TAG_PX, np.subtract(size, _TAG_PX))
    clearance = np.linalg.norm(places[:, None] - taken_xy, axis=2).min(axis=1)
    best: Points = places[np.argmax(clearance - 0.02 * places[:, 1])]
    return best
