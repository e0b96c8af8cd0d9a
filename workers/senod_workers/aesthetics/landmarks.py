"""The points that all measures derive from. Points are (row, column) pixels, and sides are the patient's."""

from collections.abc import Callable
from dataclasses import dataclass

Point = tuple[float, float]


@dataclass(frozen=True)
class Breast:
    nipple: Point
    contour: tuple[Point, ...]
    """From lateral to medial."""


@dataclass(frozen=True)
class Landmarks:
    notch: Point
    scale_mark: Point | None
    """Drawn 25 cm below the notch."""
    right: Breast
    left: Breast

    def moved(self, move: Callable[[Point], Point]) -> "Landmarks":
        right, left = (Breast(move(b.nipple), tuple(map(move, b.contour))) for b in (self.right, self.left))
        return Landmarks(move(self.notch), self.scale_mark and move(self.scale_mark), right, left)
