"""The canvas on which every style draws a body's relief. Lengths are centimetres from the notch."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from senod_workers.aesthetics.finding.picture import magnitude
from senod_workers.aesthetics.measuring.asymmetry import spline
from senod_workers.arrays import Image, Points, Values


@dataclass(frozen=True)
class TorsoCanvas:
    """The pixels that a phantom is drawn on, and where the body lies among them."""

    shape: tuple[int, int]
    px_per_cm: float
    notch_px: tuple[float, float]
    tilt_degrees: float
    """Clockwise."""

    @cached_property
    def _turn(self) -> Values:
        cos, sin = np.cos(np.radians(self.tilt_degrees)), np.sin(np.radians(self.tilt_degrees))
        return np.array([[cos, -sin], [sin, cos]])

    @cached_property
    def grid_cm(self) -> tuple[Image, Image]:
        """Each pixel's place on the body: down from the notch, and across."""
        rows, columns = (
            (pixels - notch) / self.px_per_cm
            for pixels, notch in zip(np.indices(self.shape, sparse=True), self.notch_px, strict=True)
        )
        down, across = ((rows * y).astype(np.float32) + (columns * x).astype(np.float32) for y, x in self._turn)
        return down, across

    def to_px(self, points_cm: Points) -> Points:
        """Return the pixels of points on the body."""
        points: Points = points_cm @ self._turn * self.px_per_cm + self.notch_px
        return points

    def fill(self, outline_cm: Points) -> Image:
        """Return how much of each pixel a polygon covers."""
        mask = np.zeros(self.shape, np.uint8)
        cv2.fillPoly(mask, [self._fixed_point(outline_cm)], (255,), cv2.LINE_AA, 4)
        return mask.astype(np.float32) / 255

    def stroke(self, line_cm: Points, width_cm: float) -> Image:
        """Return how much of each pixel a line covers."""
        mask = np.zeros(self.shape, np.uint8)
        width = max(1, round(width_cm * self.px_per_cm))
        cv2.polylines(mask, [self._fixed_point(line_cm)], False, (255,), width, cv2.LINE_AA, 4)
        return mask.astype(np.float32) / 255

    def distance(self, centre_cm: Values | tuple[float, float], radii_cm: tuple[float, float]) -> Image:
        """Return the distance from a centre, in units of an ellipse's radii."""
        y, x = self.grid_cm
        return magnitude((y - float(centre_cm[0])) / float(radii_cm[0]), (x - float(centre_cm[1])) / float(radii_cm[1]))

    def blur(self, image: Image, sigma_cm: float) -> Image:
        """Return the image under a Gaussian blur."""
        sigma = sigma_cm * self.px_per_cm
        if sigma < 6:
            return cv2.GaussianBlur(image, (0, 0), sigma)
        small = cv2.resize(image, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA)
        return cv2.blur(cv2.resize(cv2.GaussianBlur(small, (0, 0), sigma / 4), image.shape[::-1]), (5, 5))

    def mottle(self, size_cm: float, rng: np.random.Generator) -> Image:
        """Return smooth noise with a standard deviation of about 1, in patches of this size."""
        cells = [max(2, round(side / self.px_per_cm / size_cm)) for side in self.shape]
        return cv2.resize(rng.standard_normal(cells, np.float32), self.shape[::-1], interpolation=cv2.INTER_CUBIC)

    def depth(self, mask: Image) -> Image:
        """Return how many centimetres each pixel lies inside a mask."""
        inside = cv2.distanceTransform((mask > 0.5).astype(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
        inside = np.sqrt(np.rint(inside * inside))  # OpenCV's last digit depends on where the array lies in memory
        return np.asarray(inside / self.px_per_cm)

    def inflate(self, mask: Image, radius_cm: float) -> Image:
        """Return the height of a cushion that has this outline and a round edge."""
        left, top, wide, tall = cv2.boundingRect((mask > 0.5).astype(np.uint8))
        margin, cushion = round(2 * self.px_per_cm), np.zeros(self.shape, np.float32)
        window = np.s_[max(top - margin, 0) : top + tall + margin, max(left - margin, 0) : left + wide + margin]
        depth = np.minimum(self.depth(mask[window]), radius_cm)
        height = np.sqrt(depth * (2 * radius_cm - depth))
        core = ramp(depth, 0.3, 2.0)
        cushion[window] = self.blur(height, 0.1) * (1 - core) + self.blur(height, 0.9) * core
        return cushion

    def _fixed_point(self, points_cm: Points) -> Points:
        return np.asarray(np.rint(16 * self.to_px(points_cm)[:, ::-1]), np.int32)


@dataclass(frozen=True)
class TorsoBody:
    """A torso's silhouette, and how far each pixel of it stands toward the camera."""

    cover: Image
    height_cm: Image
    breasts: tuple[Image, Image]
    """How much of each pixel a breast covers."""


def ramp(values: Image, start: float, end: float) -> Image:
    """Rise smoothly from 0 at `start` to 1 at `end`."""
    part = np.clip((values - float(start)) / float(end - start), 0, 1)
    return np.asarray(part * part * (3 - 2 * part), np.float32)


def curve(points: Values) -> Points:
    """Return 120 points on the spline through `points`."""
    return spline(points, 120)
