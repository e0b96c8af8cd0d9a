"""The points that all measures derive from. Points are (row, column) pixels, and sides are the patient's."""

from collections.abc import Callable
from dataclasses import dataclass

from senod_workers.arrays import PixelPoint


@dataclass(frozen=True)
class Breast:
    """One breast's nipple and contour."""

    nipple: PixelPoint
    contour: tuple[PixelPoint, ...]
    """From lateral to medial."""


@dataclass(frozen=True)
class Landmarks:
    """The sternal notch, both breasts and, if it is drawn, the scale mark."""

    notch: PixelPoint
    scale_mark: PixelPoint | None
    """Drawn 25 cm below the notch."""
    right: Breast
    left: Breast

    def moved(self, move: Callable[[PixelPoint], PixelPoint]) -> "Landmarks":
        """Return the landmarks with `move` applied to every point."""
        right, left = (Breast(move(b.nipple), tuple(map(move, b.contour))) for b in (self.right, self.left))
        return Landmarks(move(self.notch), self.scale_mark and move(self.scale_mark), right, left)
