"""The way from stored pixels to the upright, cropped working image, and back."""

from dataclasses import dataclass

import numpy as np

from senod_workers.arrays import Image, Mask, Points


@dataclass(frozen=True)
class Orientation:
    """A transposition, then flips. Upright means the chest wall on the left and the head at the top."""

    transpose: bool = False
    flip_rows: bool = False
    flip_columns: bool = False

    def apply(self, image: Image) -> Image:
        turned = image.T if self.transpose else image
        return turned[:: -1 if self.flip_rows else 1, :: -1 if self.flip_columns else 1]


def find_orientation(breast: Mask, *, depth: int, head: tuple[int, int] | None) -> Orientation:
    """Take the chest wall to be the edge that most of the breast comes within `depth` pixels of.

    `head` is the (row, column) step toward the patient's head, if the header tells. The pixels decide
    the chest wall because they cannot be wrong about it.
    """
    left, right, top, bottom = (
        int(band.any(axis=1).sum())
        for band in (breast[:, :depth], breast[:, -depth:], breast[:depth].T, breast[-depth:].T)
    )
    transpose = max(top, bottom) > max(left, right)
    return Orientation(
        transpose=transpose,
        flip_rows=head is not None and head[1 if transpose else 0] > 0,
        flip_columns=bottom > top if transpose else right > left,
    )


@dataclass(frozen=True)
class Frame:
    """Resample the stored image to `scaled_shape`, orient it, then crop from `origin`."""

    stored_shape: tuple[int, int]
    scaled_shape: tuple[int, int]
    orientation: Orientation
    origin: tuple[int, int]
    first_column: int = 0
    """Where the `stored_shape` pixels start in the stored image, if a blank margin was cropped from it."""

    def to_stored(self, points: Points) -> Points:
        turn = self.orientation
        upright_shape = np.array(self.scaled_shape[::-1] if turn.transpose else self.scaled_shape)
        upright = np.asarray(points, dtype=np.float64) + self.origin
        unflipped = np.where([turn.flip_rows, turn.flip_columns], upright_shape - 1 - upright, upright)
        scaled = unflipped[..., ::-1] if turn.transpose else unflipped
        stored: Points = (scaled + 0.5) * np.divide(self.stored_shape, self.scaled_shape) - 0.5
        stored[..., 1] += self.first_column
        return stored
