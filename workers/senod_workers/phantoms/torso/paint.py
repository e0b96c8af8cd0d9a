"""Colour a phantom. An albedo is (rows, columns, 3): the share of each channel's light that a pixel reflects."""

import cv2
import numpy as np

from senod_workers.arrays import Image, Values
from senod_workers.phantoms.torso.look import SKIN_TONES

GAMMA = 2.2
"""Light is a stored value, from 0 to 1, to this power."""


def linear(colour: tuple[int, int, int] | Values) -> Values:
    """Return the light of a colour that is given as stored values, from 0 to 255."""
    return np.asarray((np.asarray(colour) / 255) ** GAMMA, np.float32)


def coloured(image: Image, colour: Values) -> Image:
    """Return (rows, columns, 3): a grey image times a colour."""
    return cv2.merge([image * float(channel) for channel in colour])


def pigmented(skin: str, pigment: Image, depth: tuple[float, float, float]) -> Image:
    """Return the albedo of a skin tone with this much more pigment. `depth` is as in `tint`."""
    channels = zip(linear(SKIN_TONES[skin]).tolist(), depth, strict=True)
    return np.asarray(cv2.merge([tone * np.exp(-GAMMA * fall * pigment) for tone, fall in channels]))


def tint(albedo: Image, where: Image, depth: Values) -> None:
    """Add pigment. `depth` is the fall in the logarithm of each stored channel."""
    inside = np.flatnonzero(where > 0.004)
    albedo.reshape(-1, 3)[inside] *= np.exp(-GAMMA * where.ravel()[inside, None] * depth)


def paint(albedo: Image, where: Image, colour: tuple[int, int, int] | Values) -> None:
    """Lay a colour over the albedo, as far as `where` covers each pixel."""
    inside, pixels = np.flatnonzero(where > 0), albedo.reshape(-1, 3)
    pixels[inside] += (linear(colour) - pixels[inside]) * where.ravel()[inside, None]
