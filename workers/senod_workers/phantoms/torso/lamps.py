"""Light a phantom's relief as a room would: with lamps that have a size, cast shadows, and light that bounces.

A direction is (down, across, toward the camera). Each pixel's horizon says which directions the body itself hides.
From those, light still comes, but off skin, so a shadow is redder than its surroundings and is never black.
"""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from senod_workers.aesthetics.finding.picture import slopes
from senod_workers.arrays import Image, Values
from senod_workers.phantoms.torso.canvas import TorsoBody, TorsoCanvas, ramp
from senod_workers.phantoms.torso.look import Lighting

_HORIZON_STEPS_CM = (0.17, 0.35, 0.6, 1, 1.5, 2.2, 3.1, 4.3, 6, 8.5, 12)
_WALL_BEARINGS = np.arange(8) * math.pi / 4
_WALL_ELEVATIONS = np.radians([20, 55])
_SCATTER_CM = (0.2, 0.11, 0.08)
"""How far red, green and blue light spread under the skin."""


@dataclass(frozen=True)
class _Lamp:
    """A distant source of light. Angles are in radians."""

    bearing: float
    """In the picture's plane: 0 is above the patient, and a quarter turn is the picture's right."""
    elevation: float
    """Out of that plane: 0 grazes the chest, and a quarter turn is at the camera."""
    radius: float
    power: float


def _room_lamps(lighting: Lighting, rng: np.random.Generator) -> tuple[list[_Lamp], float]:
    """Draw the lamps of a room, and how bright its walls are beside them."""

    def lamp(bearing: tuple[float, float], elevation: tuple[float, float], radius: tuple[float, float]) -> _Lamp:
        angles = (math.radians(rng.uniform(*degrees)) for degrees in (bearing, elevation, radius))
        return _Lamp(next(angles), next(angles), next(angles), rng.uniform(0.6, 1))

    if lighting == "ceiling":
        return [lamp((-35, 35), (15, 50), (4, 25)) for _ in range(rng.integers(1, 3))], rng.uniform(0.08, 0.45)
    if lighting == "softboxes":
        return [lamp(side, (35, 60), (10, 25)) for side in ((-90, -55), (55, 90))], rng.uniform(0.08, 0.5)
    return [lamp((-40, 40), (76, 88), (1, 3))], rng.uniform(0.03, 0.25)


def lit_by_lamps(
    albedo: Image, canvas: TorsoCanvas, body: TorsoBody, lighting: Lighting, rng: np.random.Generator
) -> Image:
    """Return the (rows, columns, 3) light that reaches the camera, which exposes for the lit parts of the body."""
    lamps, walls = _room_lamps(lighting, rng)
    relief = _Relief(canvas, body.height_cm)
    skin = np.median(albedo[::8, ::8][body.cover[::8, ::8] > 0.5], axis=0)
    direct, hidden = relief.light_from_walls(floor=rng.uniform(0.3, 2.5 if lighting == "ceiling" else 1.2))
    direct, hidden, sheen = walls * direct, walls * hidden, np.zeros_like(direct)
    gloss = rng.uniform(6, 40)
    for lamp in lamps:
        toward = _direction(lamp.bearing, lamp.elevation)
        shown = ramp(relief.horizon(lamp.bearing), lamp.elevation + lamp.radius, lamp.elevation - lamp.radius)
        facing = relief.facing(toward, wrap=math.sin(lamp.radius) / 2)
        direct += lamp.power * shown * facing
        halfway = np.add(toward, (0, 0, 1))
        sheen += lamp.power * shown * np.exp(gloss * (relief.facing(halfway / np.linalg.norm(halfway)) - 1))
    # Skin that hides a wall sends on some of the light that falls on it.
    bounced = hidden * (rng.uniform(0.3, 0.9) * canvas.blur(direct, 2.5) / walls)
    exposure = 1 / float(np.percentile(direct[::8, ::8][body.cover[::8, ::8] > 0.5], 85))
    scatter, sheen = rng.uniform(0.3, 1.3), rng.uniform(0.005, 0.05) * sheen
    light = [
        canvas.blur(direct + float(tone) * bounced, scatter * cm) for tone, cm in zip(skin, _SCATTER_CM, strict=True)
    ]
    return np.asarray(exposure * (albedo * cv2.merge(light) + cv2.merge([sheen] * 3)), np.float32)


def _direction(bearing: float, elevation: float) -> Values:
    flat = math.cos(elevation)
    return np.array([-flat * math.cos(bearing), flat * math.sin(bearing), math.sin(elevation)])


class _Relief:
    """A body's heights, with the way that each pixel faces."""

    def __init__(self, canvas: TorsoCanvas, height_cm: Image) -> None:
        self._px_per_cm, self._height_cm = canvas.px_per_cm, height_cm
        down, across = (slope * canvas.px_per_cm for slope in slopes(height_cm))
        toward = 1 / np.sqrt(1 + down * down + across * across)
        self._normal = -down * toward, -across * toward, toward

    def facing(self, direction: Values, wrap: float = 0.0) -> Image:
        """Return the cosine of the angle to a lamp. A large one wraps a little way round the body."""
        cosine = sum(part * float(along) for part, along in zip(self._normal, direction, strict=True))
        return np.asarray((np.sqrt(cosine * cosine + wrap**2) + cosine) / 2)

    def horizon(self, bearing: float) -> Image:
        """Return the elevation below which the body hides the room from each pixel."""
        rows, columns = self._height_cm.shape
        pad = math.ceil(_HORIZON_STEPS_CM[-1] * self._px_per_cm) + 2
        padded = cv2.copyMakeBorder(self._height_cm, pad, pad, pad, pad, cv2.BORDER_REPLICATE)
        steepest = np.full((rows, columns), -1, np.float32)
        for step_cm in _HORIZON_STEPS_CM:
            down, across = np.rint(max(step_cm * self._px_per_cm, 1) * _direction(bearing, 0)[:2]).astype(int)
            there = padded[pad + down : pad + down + rows, pad + across : pad + across + columns]
            np.maximum(steepest, (there - self._height_cm) * (self._px_per_cm / math.hypot(down, across)), out=steepest)
        return np.asarray(np.arctan(steepest))

    def light_from_walls(self, *, floor: float) -> tuple[Image, Image]:
        """Return the light that arrives from all round, and what the body hides. `floor` scales that from below."""
        arrives, hidden = np.zeros_like(self._height_cm), np.zeros_like(self._height_cm)
        for bearing in _WALL_BEARINGS.tolist():
            horizon = self.horizon(bearing)
            share = (1 + (floor - 1) * max(-math.cos(bearing), 0)) * 1.7 / len(_WALL_BEARINGS) / len(_WALL_ELEVATIONS)
            for elevation in _WALL_ELEVATIONS.tolist():
                light = share * self.facing(_direction(bearing, elevation), wrap=0.2)
                shown = light * ramp(horizon, elevation + 0.45, elevation - 0.45)
                arrives += shown
                hidden += light - shown
        # The underside of a breast also faces backward, where it sees the belly, and past that the floor.
        down, _, toward = self._normal
        behind = (1 - toward) / 2
        return arrives + floor * behind * np.maximum(down, 0), hidden + behind
