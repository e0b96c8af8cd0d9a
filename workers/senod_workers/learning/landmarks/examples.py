"""Draw the phantoms that the finder's network learns from. Their shapes come from the prior, and from no patient."""

import math
from dataclasses import dataclass, replace
from typing import get_args

import cv2
import numpy as np

from senod_workers.aesthetics.finding.network import EDGE_SPREAD_PX, STRIDE, WINDOW, as_left, network_inputs
from senod_workers.aesthetics.finding.picture import Chest, blur, log_colour
from senod_workers.aesthetics.finding.prior import ARMPITS, CONTOURS, NIPPLES
from senod_workers.aesthetics.measuring.asymmetry import spline
from senod_workers.arrays import Image, Points
from senod_workers.phantoms.torso import (
    SKIN_TONES,
    Arms,
    Defect,
    Lighting,
    Look,
    Torso,
    draw_torso,
    random_look,
    random_shape_cm,
)

EXAMPLE_SHAPE = (176, 144)

_LIGHTINGS: dict[Lighting | None, float] = {"ceiling": 0.5, "softboxes": 0.15, "flash": 0.15, None: 0.2}
_ARMS: tuple[Arms, ...] = ("down", "down", "down", "close", "close", "hips", "hips", "raised")
_DRAWN_SHAPE = (320, 400)
"""A little finer than the chest's frame."""
_NIPPLE_SPREAD_PX = 3.0
_ARMPIT_SPREAD_PX = 5.0


@dataclass(frozen=True)
class BreastExample:
    """The part of the network's window around one breast."""

    inputs: Image
    """(4, rows, columns), in half precision."""
    maps: Image
    """The true edge, areola, nipple and armpit, at the network's stride."""


def draw_examples(rng: np.random.Generator) -> list[BreastExample]:
    """Draw one phantom, and return an example of each side. The soft style is left out, and kept for evaluation."""
    shape_cm, look = _random_shape_cm(rng), _random_look(rng)
    resolution = min(rng.uniform(0.55, 2.5), 1)
    rows, columns = (round(side * resolution) for side in _DRAWN_SHAPE)
    torso = draw_torso(
        int(rng.integers(2**32)), look=look, shape_cm=shape_cm, size=(rows, columns), drawn_px=max(_DRAWN_SHAPE)
    )
    breasts = torso.landmarks.right, torso.landmarks.left
    nipples = np.array([breast.nipple for breast in breasts])
    px_per_cm = math.dist(*nipples) / math.dist(*shape_cm[list(NIPPLES)])
    chest = _framed(torso, nipples, px_per_cm, rng)
    shows = chest.seen
    if rng.random() < 0.12:
        on_fold = np.array(breasts[rng.integers(2)].contour[rng.integers(6, 12)])
        chest, erased = _with_fold_erased(chest, chest.from_picture(on_fold), rng)
        shows = shows * (erased < 0.5)
    examples = []
    for side, inputs in enumerate(network_inputs(chest)):
        contour, nipple = chest.from_picture(spline(breasts[side].contour, 200)), chest.from_picture(nipples[side])
        edge, areola, tip, armpit = _true_maps(chest, contour, nipple, (look.areola_cm or 0) * px_per_cm * chest.zoom)
        is_treated = side == torso.treated_side
        has_edge = not (is_treated and look.defect == "mastectomy")
        has_areola = look.defect is None or (look.defect != "bra" and not is_treated)
        whole = [edge * has_edge, areola * has_areola, tip * has_areola, armpit]
        maps = np.array([as_left(each * shows, side)[WINDOW] for each in whole])
        examples.append(_cropped(inputs, maps, around=as_left(edge, side)[WINDOW]))
    return examples


def _random_shape_cm(rng: np.random.Generator) -> Points:
    """Draw a shape from the prior, with breasts that may be shorter, and nipples that may lie near their edges."""
    shape, stretch = random_shape_cm(rng), rng.uniform(0.65, 1.1)
    nearer, toward = max(rng.uniform(-0.4, 0.6), 0), rng.integers(4, 10)
    for armpit, contour, nipple in zip(ARMPITS, CONTOURS, NIPPLES, strict=True):
        shape[nipple] += nearer * (shape[contour][toward] - shape[nipple])
        for part in (contour, nipple):
            shape[part, 0] = shape[armpit, 0] + stretch * (shape[part, 0] - shape[armpit, 0])
    return shape


def _random_look(rng: np.random.Generator) -> Look:
    """Draw a look from a wider range than the evaluation's. Blur and noise suit the small drawing."""
    lightings, defects = list(_LIGHTINGS), (None, *get_args(Defect))
    lighting = lightings[rng.choice(len(lightings), p=list(_LIGHTINGS.values()))]
    tones = [*SKIN_TONES, "very dark"]
    return replace(
        random_look(rng, skin=tones[rng.integers(len(tones))]),
        style="sculpted" if rng.random() < (0.85 if lighting else 0.3) else "shaded",
        lighting=lighting,
        arms=_ARMS[rng.integers(len(_ARMS))],
        defect=defects[rng.choice(len(defects), p=(0.68, 0.22, 0.06, 0.04))],
        areola_cm=rng.uniform(1.0, 3.0),
        areola_contrast=rng.uniform(0.33, 0.8) ** 2,
        exposure=rng.uniform(0.6, 1.25),
        margin=rng.uniform(1.2, 1.7),
        headroom_cm=rng.uniform(2, 6),
        blur=rng.uniform(0.0005, 0.003),
        noise=rng.uniform(0.6, 1.8) ** 2,
        jpeg_quality=int(rng.integers(75, 99)),
    )


def _framed(torso: Torso, nipples: Points, px_per_cm: float, rng: np.random.Generator) -> Chest:
    """Frame the chest as the search might, now and then around spots that are no nipples."""
    colour = log_colour(torso.rgb)
    grain = blur(rng.standard_normal(colour.shape[:2], np.float32), rng.uniform(0.6, 1.5))
    colour[..., 0] += 0.07 * rng.random() ** 2 * grain
    colour[..., 0] += max(rng.uniform(-1, 1), 0) * (colour[..., 0] - blur(colour[..., 0], 1.2))  # a camera sharpens
    spots = nipples + px_per_cm * rng.normal(0, rng.choice([0.6, 3.0], p=(0.8, 0.2)), (2, 2))
    if rng.random() < 0.08:  # two moles make a small false torso, and the gaps beside the arms a large one
        middle = spots.mean(axis=0)
        spots = middle + px_per_cm * rng.normal(0, 4, 2) + np.exp(rng.uniform(-1.2, 0.7)) * (spots - middle)
    return Chest.around(colour, spots, torso.landmarks.tilt_degrees + rng.normal(0, 3))


def _with_fold_erased(chest: Chest, place: Points, rng: np.random.Generator) -> tuple[Chest, Image]:
    """Smooth a patch away, and return where. The network must not draw an edge there from what lies around it."""
    patch = np.zeros(chest.seen.shape, np.float32)
    axes = int(rng.integers(14, 45)), int(rng.integers(12, 24))
    cv2.ellipse(patch, np.rint(place[::-1]).astype(int).tolist(), axes, 0, 0, 360, (1,), -1)
    patch = blur(patch, 4)
    texture = np.roll(chest.colour - blur(chest.colour, 1.5), 70, axis=0).clip(-0.02, 0.02)
    smoothed = blur(chest.colour, rng.uniform(9, 16)) + texture
    return replace(chest, colour=chest.colour + (smoothed - chest.colour) * patch[..., None]), patch


def _true_maps(chest: Chest, contour: Points, nipple: Points, areola_px: float) -> list[Image]:
    line = np.zeros(chest.seen.shape, np.uint8)
    cv2.polylines(line, [np.rint(16 * contour[:, ::-1]).astype(np.int32)], False, (255,), 1, cv2.LINE_AA, 4)
    edge = blur(line.astype(np.float32), EDGE_SPREAD_PX)
    edge = np.minimum(edge / np.median(edge[line > 128]), 1) if (line > 128).any() else 0 * edge
    rows, columns = (pixels.astype(np.float32) for pixels in np.ix_(*map(range, line.shape)))

    def distance(point: Points) -> Image:
        return np.asarray(np.sqrt((rows - float(point[0])) ** 2 + (columns - float(point[1])) ** 2))

    def peak(point: Points, spread_px: float) -> Image:
        return np.asarray(np.exp(-0.5 * np.minimum(distance(point) / spread_px, 6) ** 2))

    areola = np.clip(0.5 + (0.96 * areola_px - distance(nipple)) / 3, 0, 1)
    return [edge, areola, peak(nipple, _NIPPLE_SPREAD_PX), peak(contour[0], _ARMPIT_SPREAD_PX)]


def _cropped(inputs: Image, maps: Image, *, around: Image) -> BreastExample:
    """Cut out the part that holds an edge, which saves half of the work of learning."""
    left, top, wide, tall = cv2.boundingRect((around > 0.5).astype(np.uint8))
    middle = np.array([top + tall / 2 + 8, left + wide / 2 + 4])
    corner = np.clip(middle - np.divide(EXAMPLE_SHAPE, 2), 0, np.subtract(around.shape, EXAMPLE_SHAPE)).astype(int)
    part = np.s_[:, corner[0] : corner[0] + EXAMPLE_SHAPE[0], corner[1] : corner[1] + EXAMPLE_SHAPE[1]]
    small = [cv2.resize(each, None, fx=1 / STRIDE, fy=1 / STRIDE, interpolation=cv2.INTER_AREA) for each in maps[part]]
    return BreastExample(inputs[part].astype(np.float16), np.array(small, np.float16))
