"""The points that all measures derive from. Points are (row, column) pixels, and sides are the patient's."""

from collections.abc import Callable
from dataclasses import dataclass

from senod_workers.arrays import PixelPoint


@dataclass(frozen=True)
class Breast:
    nipple: PixelPoint
    contour: tuple[PixelPoint, ...]
    """From lateral to medial."""


@dataclass(frozen=True)
class Landmarks:
    notch: PixelPoint
    scale_mark: PixelPoint | None
    """Drawn 25 cm below the notch."""
    right: Breast
    left: Breast

    def moved(self, move: Callable[[PixelPoint], PixelPoint]) -> "Landmarks":
        right, left = (Breast(move(b.nipple), tuple(map(move, b.contour))) for b in (self.right, self.left))
        return Landmarks(move(self.notch), self.scale_mark and move(self.scale_mark), right, left)
