"""The editor's template, for a picture without landmarks. It is symmetric, so it must never be graded."""

from collections.abc import Iterator

from senod_workers.arrays import PixelPoint
from senod_workers.contract.landmarks import Breast, Landmarks

# Down from the notch and out from the midline, as shares of the distance between the armpits.
_CONTOUR = ((0.28, 0.5), (0.47, 0.54), (0.66, 0.5), (0.77, 0.33), (0.74, 0.15), (0.63, 0.05), (0.5, 0.03))
_NIPPLE = (0.6, 0.33)
_SCALE_MARK_DOWN = 0.78


def template(shape: tuple[int, int]) -> Landmarks:
    """Return the template for a picture of (rows, columns), in whole pixels."""
    rows, columns = shape
    size = min(0.65 * columns, 0.8 * rows)

    def point(down: float, out: float) -> PixelPoint:
        return round(rows / 2 + (down - 0.42) * size), round(columns / 2 + out * size)

    right, left = (
        Breast(point(_NIPPLE[0], sign * _NIPPLE[1]), tuple(point(down, sign * out) for down, out in _CONTOUR))
        for sign in (-1, 1)
    )
    return Landmarks(point(0, 0), point(_SCALE_MARK_DOWN, 0), right, left)


def unplaced(landmarks: Landmarks, shape: tuple[int, int]) -> list[str]:
    """Return the names of the parts with a point that still lies where the template put it."""
    start = dict(_parts(template(shape)))
    return [name for name, points in _parts(landmarks) if set(points) & set(start[name])]


def _parts(landmarks: Landmarks) -> Iterator[tuple[str, tuple[PixelPoint | None, ...]]]:
    yield "notch", (landmarks.notch,)
    yield "scale_mark", (landmarks.scale_mark,)
    for side, breast in (("right", landmarks.right), ("left", landmarks.left)):
        yield f"{side}.nipple", (breast.nipple,)
        yield f"{side}.contour", breast.contour
