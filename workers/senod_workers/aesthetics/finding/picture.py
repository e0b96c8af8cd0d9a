"""The picture that the finder searches, the filters that it uses, and the chest's frame within it.

Colours are logarithms, so a change of light, exposure or skin tone is an offset that changes no edge.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from senod_workers.arrays import Image, Mask, Points, Values

SEARCH_PX = 900
"""The long side to which a photograph is reduced for the search."""
NIPPLES_APART_PX = 128
"""The distance between the nipples in a chest's frame. A pixel is then about 2 mm."""

_FLARE = 8.0
"""Added to stored values, since the logarithm of black is all noise."""
_NO_SHEEN = 4.9
"""The log brightness, about 125 of 255, above which skin outshines the sheen on it."""
_FRAME_SHAPE = (300, 340)
_FRAME_CENTRE = np.array([205.0, 170.0])


def shrink(image: Image, long_side_px: int) -> Image:
    """Reduce an image to `long_side_px`.

    Never enlarge. Whole steps come first, because they are several times faster.
    """
    ratio = max(image.shape[:2]) / long_side_px
    if ratio <= 1:
        return image
    rows, columns = (max(1, round(side / ratio)) for side in image.shape[:2])
    step = min(int(ratio), *image.shape[:2])
    if step > 1:
        image = cv2.resize(image, None, fx=1 / step, fy=1 / step, interpolation=cv2.INTER_AREA)
    return cv2.resize(image, (columns, rows), interpolation=cv2.INTER_AREA)


def log_colour(rgb: Image) -> Image:
    """Return (rows, columns, 3): brightness, red over green, and green over blue."""
    light = rgb.astype(np.float32) + _FLARE
    mixed = cv2.transform(light, np.array([[0.3, 0.59, 0.11]]))
    colour = cv2.transform(np.log(light), np.array([[0.0, 0, 0], [1, -1, 0], [0, 1, -1]]))
    colour[..., 0] = np.log(mixed)
    return colour


def light_and_hue(colour: Values) -> Values:
    """Return (..., 2) stored values from log colours: brightness, and red less blue. Unlike logarithms, they add."""
    mixed, red, blue = np.exp(colour[..., 0]), np.exp(colour[..., 1]), np.exp(-colour[..., 2])
    green = mixed / (0.3 * red + 0.59 + 0.11 * blue)
    return np.stack([mixed - _FLARE, green * (red - blue)], axis=-1)


def may_be_skin(colour: Values) -> Mask:
    """Tell which log colours could be skin.

    Skin of any tone, under any light that a camera half corrects, is redder than it is green.
    """
    red, yellow = colour[..., 1], colour[..., 2]
    return np.asarray((red > 0.02) & (red < 0.8) & (yellow > -0.05 - 0.25 * red) & (yellow < 0.2 + 1.3 * red))


def blur(image: Image, sigma_px: float) -> Image:
    """Return the image under a Gaussian blur, with its border repeated."""
    return cv2.GaussianBlur(image, (0, 0), sigma_px, borderType=cv2.BORDER_REPLICATE)


def magnitude(one: Image, other: Image) -> Image:
    """Return the length of each pixel's vector.

    OpenCV's own rounds by where an array lies in memory, so a photograph's measures would differ from run to run.
    """
    return np.asarray(np.sqrt(one * one + other * other))


def distances(first: Points, second: Points) -> Values:
    """Return the (n, m) distances between n points and m points, without the cost of importing `scipy.spatial`."""
    return magnitude(first[:, :1] - second[:, 0], first[:, 1:] - second[:, 1])


def slopes(image: Image) -> tuple[Image, Image]:
    """Return the change a pixel, downward and across."""
    down, across = (cv2.Sobel(image, -1, x, 1 - x, scale=1 / 8, borderType=cv2.BORDER_REPLICATE) for x in (0, 1))
    return down, across


def sample(image: Image, points: Points) -> Values:
    """Interpolate at (..., 2) points."""
    return sample_each([image], points[..., 0], points[..., 1])[0]


def sample_each(images: Sequence[Image], rows: Values, columns: Values) -> list[Values]:
    """Interpolate several images at the same places."""
    shape = rows.shape
    rows, columns = (np.asarray(axis, np.float32).reshape(shape[0] if shape else 1, -1) for axis in (rows, columns))
    return [
        cv2.remap(image, columns, rows, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE).reshape(shape + image.shape[2:])
        for image in images
    ]


@dataclass(frozen=True)
class Chest:
    """The chest's frame: the picture around a pair of nipples, at a fixed scale, and level once the tilt is known."""

    colour: Image
    seen: Image
    """1 inside the photograph and 0 outside."""
    zoom: float
    centre: Values
    """The point of the picture midway between the nipples."""
    tilt_degrees: float
    """How far the frame's downward axis leans clockwise in the picture."""

    @classmethod
    def around(cls, colour: Image, nipples: Points, tilt_degrees: float = 0.0) -> "Chest":
        """Frame a picture's log colours around (2, 2) nipples, undoing a clockwise tilt."""
        zoom = NIPPLES_APART_PX / float(np.linalg.norm(nipples[1] - nipples[0]))
        centre = nipples.mean(axis=0)
        warp = cv2.getRotationMatrix2D(centre[::-1].tolist(), tilt_degrees, zoom)
        warp[:, 2] += (_FRAME_CENTRE - centre)[::-1]
        smooth = blur(colour, 0.4 / zoom) if zoom < 0.8 else colour
        framed = cv2.warpAffine(smooth, warp, _FRAME_SHAPE[::-1], borderMode=cv2.BORDER_REPLICATE)
        seen = cv2.warpAffine(np.ones(colour.shape[:2], np.float32), warp, _FRAME_SHAPE[::-1])
        return cls(framed, seen, zoom, centre, tilt_degrees)

    def from_picture(self, points: Points) -> Points:
        """Return where the picture's points lie in the chest's frame."""
        return np.asarray((points - self.centre) @ self._axes.T * self.zoom + _FRAME_CENTRE)

    def to_picture(self, points: Points) -> Points:
        """Return where the chest's points lie in the picture."""
        return np.asarray((points - _FRAME_CENTRE) @ self._axes / self.zoom + self.centre)

    @cached_property
    def _axes(self) -> Values:
        cos, sin = np.cos(np.radians(self.tilt_degrees)), np.sin(np.radians(self.tilt_degrees))
        return np.array([[cos, -sin], [sin, cos]])

    def shows(self, points: Points) -> Mask:
        """Tell which points lie inside the photograph."""
        return np.asarray(sample(self.seen, points) > 0.5)

    @cached_property
    def smooth(self) -> Image:
        """The log colours without their noise and texture."""
        return blur(self.colour, 2.0)

    @cached_property
    def skin(self) -> Values:
        """The colour of the chest, between the nipples and above them."""
        row, column = _FRAME_CENTRE.astype(int)
        patch = self.smooth[row - 70 : row - 5 : 2, column - 45 : column + 46 : 2]
        return np.asarray(np.median(patch.reshape(-1, 3), axis=0))

    @cached_property
    def unlike_skin(self) -> Image:
        """How far each pixel's colour is from the chest's.

        Under about 1 on this patient's skin. Shade is allowed for more than a change of hue.
        """
        skin, red, yellow = self.skin.tolist()
        lighter, redder, yellower = (
            channel - own for channel, own in zip(cv2.split(self.smooth), (skin, red, yellow), strict=True)
        )
        # A white sheen lies on the chest, and dark skin without it is both darker and of a fuller hue.
        sheen = min(max((_NO_SHEEN - skin) / 0.6, 0), 1) * (np.exp(np.clip(-lighter, 0, 0.5)) - 1)
        fuller = np.clip((redder * red + yellower * yellow) / (red**2 + yellow**2 + 1e-6), 0, sheen)
        hue = magnitude(redder - fuller * red, yellower - fuller * yellow) / (0.09 + 0.15 * red)
        return magnitude(np.maximum(lighter / -0.9, lighter / 0.5), hue)

    @cached_property
    def edges(self) -> tuple[list[Image], list[Image]]:
        """The slopes downward of the three channels, and those across, less part of the broad shading."""
        fine = blur(self.colour, 1.0) - 0.5 * blur(self.colour, 4.0)
        down, across = ([channel * self.seen for channel in cv2.split(slope)] for slope in slopes(fine))
        return down, across

    @cached_property
    def grain(self) -> Values:
        """Each channel's usual slope on the chest, which noise and the skin's texture make."""
        row, column = _FRAME_CENTRE.astype(int)
        window = np.s_[row - 80 : row : 2, column - 60 : column + 61 : 2]
        patch = np.array([[slope[window] for slope in way] for way in self.edges])
        return np.asarray(np.median(np.abs(patch), axis=(0, 2, 3)))
