"""Turn a photograph as a person's landmarks or a reviewer's pose say, and keep the way back to its stored pixels."""

from dataclasses import dataclass
from itertools import product

import cv2
import numpy as np

from senod_workers.aesthetics.plausibility import check_landmarks, check_points
from senod_workers.arrays import PixelPoint, Points
from senod_workers.contract.landmarks import Landmarks
from senod_workers.contract.review import Pose
from senod_workers.images.photographs import Photograph
from senod_workers.orientation import Orientation

_PROBE = (0.125, 0.25)
"""Each of the eight orientations takes this point somewhere else."""


@dataclass(frozen=True)
class RotatedPhotograph(Photograph):
    """A photograph that was also rotated about its centre, clockwise by `tilt_degrees`."""

    tilt_degrees: float = 0.0

    def from_stored(self, point: PixelPoint) -> PixelPoint:
        """Return where a stored pixel lies in the rotated picture."""
        return self._rotated(super().from_stored(point), self.tilt_degrees)

    def to_stored(self, point: PixelPoint) -> PixelPoint:
        """Return the stored pixel that a point of the rotated picture shows."""
        return super().to_stored(self._rotated(point, -self.tilt_degrees))

    def _rotated(self, point: PixelPoint, degrees: float) -> PixelPoint:
        column, row = _rotation(self.rgb.shape, degrees) @ (point[1], point[0], 1)
        return float(row), float(column)


def facing(photograph: Photograph, stored: Landmarks) -> Photograph:
    """Return the photograph with the patient's right on its left, or raise `LandmarkError`.

    Only where a tag leaves the sides in doubt do the landmarks decide them.
    """
    check_points(stored, photograph.stored_shape)
    right, left = (photograph.from_stored(breast.nipple) for breast in (stored.right, stored.left))
    if photograph.may_be_mirrored and right[1] > left[1]:
        photograph = photograph.mirrored()
    check_landmarks(stored.moved(photograph.from_stored), photograph.rgb.shape)
    return photograph


def posed(photograph: Photograph, pose: Pose) -> Photograph:
    """Return the photograph turned, mirrored and rotated as `pose` says.

    The reviewer has settled the sides, whatever the file's tags say.
    """
    target = pose.turn.to_upright(*photograph.orientation.to_upright(*_PROBE))
    every = (Orientation(*steps) for steps in product((False, True), repeat=3))
    both = next(each for each in every if each.to_upright(*_PROBE) == target)
    turned = pose.turn.set_upright(photograph.rgb)
    rgb = cv2.warpAffine(turned, _rotation(turned.shape, pose.tilt_degrees), turned.shape[1::-1])
    return RotatedPhotograph(rgb, photograph.stored_shape, both, may_be_mirrored=False, tilt_degrees=pose.tilt_degrees)


def _rotation(shape: tuple[int, ...], clockwise_degrees: float) -> Points:
    return np.asarray(cv2.getRotationMatrix2D(((shape[1] - 1) / 2, (shape[0] - 1) / 2), -clockwise_degrees, 1))
