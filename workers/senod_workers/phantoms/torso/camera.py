"""Photograph a phantom: move the camera to one side, up, down or nearer, and expose the picture."""

import math

import cv2
import numpy as np

from senod_workers.arrays import Image
from senod_workers.phantoms.torso.canvas import TorsoBody, TorsoCanvas
from senod_workers.phantoms.torso.look import Look
from senod_workers.phantoms.torso.paint import GAMMA

_PIVOT_CM = 5.0
"""The height of the relief that stays in place."""
_DEPTH = 1.4
"""A body is this much deeper than the relief that shades it."""


def as_seen(person: Image, body: TorsoBody, canvas: TorsoCanvas, look: Look) -> tuple[Image, Image]:
    """Return the lit person and her silhouette as the camera sees them. What is nearer hides what is behind it."""
    if not (look.turn_degrees or look.pitch_degrees or look.distance_cm < math.inf):
        return person, body.cover
    middle = (np.array(canvas.shape) - 1) / 2
    down, across = (np.indices(canvas.shape) - middle[:, None, None]).astype(np.float32)
    toward = (body.height_cm - _PIVOT_CM) * _DEPTH * canvas.px_per_cm
    across, toward = _rotated(across, toward, look.turn_degrees)
    down, toward = _rotated(down, toward, look.pitch_degrees)
    nearness = 1 / (1 - toward / (look.distance_cm * canvas.px_per_cm))
    layers = np.dstack([person, body.cover, down * nearness + middle[0]]).astype(np.float32)
    layers = _along_rows(layers, across * nearness + middle[1], look.turn_degrees)
    layers = _along_rows(layers[..., :4].swapaxes(0, 1), layers[..., 4].T, look.pitch_degrees).swapaxes(0, 1)
    return layers[..., :3], layers[..., 3]


def exposed(scene: Image, look: Look, size: tuple[int, int], rng: np.random.Generator) -> Image:
    """Return the RGB bytes that a camera stores of a scene's light, with its blur, cast, noise and JPEG."""
    scene = cv2.GaussianBlur(scene, (0, 0), look.blur * max(scene.shape))
    scene = cv2.transform(scene, np.diag(look.exposure * np.exp([look.warmth, 0, -look.warmth])))
    stored = 255 * scene.clip(0, 1) ** (1 / GAMMA) + look.noise * rng.standard_normal(scene.shape, np.float32)
    rgb = cv2.resize(stored.round().clip(0, 255).astype(np.uint8), size[::-1], interpolation=cv2.INTER_LINEAR)
    _, jpeg = cv2.imencode(".jpg", cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, look.jpeg_quality])
    return cv2.cvtColor(np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR)), cv2.COLOR_BGR2RGB)


def _rotated(along: Image, toward: Image, degrees: float) -> tuple[Image, Image]:
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    return along * cos + toward * sin, toward * cos - along * sin


def _along_rows(layers: Image, seen_at: Image, degrees: float) -> Image:
    """Move each pixel to the column `seen_at`. The sign of `degrees` says from which end a row hides itself."""
    columns = np.arange(layers.shape[1], dtype=np.float32)
    if degrees >= 0:
        shown = np.maximum.accumulate(seen_at, axis=1)
    else:
        shown = np.minimum.accumulate(seen_at[:, ::-1], axis=1)[:, ::-1]
    source = np.array([np.interp(columns, row, columns) for row in shown], np.float32)
    rows = np.indices(source.shape, np.float32)[0]
    return np.dstack([cv2.remap(layer.copy(), source, rows, cv2.INTER_LINEAR) for layer in np.moveaxis(layers, 2, 0)])
