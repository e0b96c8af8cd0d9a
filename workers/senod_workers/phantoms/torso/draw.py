"""Put a torso phantom together: choose its shape, frame it, draw it in its style, dress it and photograph it."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from senod_workers.aesthetics.finding.prior import CONTOURS, NIPPLES, POINTS, as_landmarks, shipped_prior
from senod_workers.aesthetics.measuring.asymmetry import SCALE_CM
from senod_workers.arrays import Image, Points
from senod_workers.contract.landmarks import Landmarks
from senod_workers.phantoms.torso.camera import as_seen, exposed
from senod_workers.phantoms.torso.canvas import TorsoBody, TorsoCanvas, curve, ramp
from senod_workers.phantoms.torso.lamps import lit_by_lamps
from senod_workers.phantoms.torso.look import BACKGROUNDS, Look
from senod_workers.phantoms.torso.paint import GAMMA, coloured, linear, paint, pigmented
from senod_workers.phantoms.torso.sculpted import blemishes, sculpted
from senod_workers.phantoms.torso.shaded import cushioned, shaded_body, shaded_light, shaded_room, shaded_skin
from senod_workers.phantoms.torso.soft import soft_body, soft_light, soft_pigment, soft_room


@dataclass(frozen=True)
class Torso:
    """A drawn photograph and its true landmarks."""

    rgb: Image
    landmarks: Landmarks
    """They state the tilt that it was drawn with."""
    treated_side: int
    """The side of the scar or the defect: 0 is the patient's right."""


def random_shape_cm(rng: np.random.Generator) -> Points:
    """Draw a shape from the shipped prior, with each nipple well inside its breast."""
    prior = shipped_prior()
    while True:
        weights = rng.normal(size=len(prior.modes)).clip(-2, 2)
        shape: Points = prior.width_cm * (prior.mean + weights @ np.array(prior.modes)).reshape(POINTS, 2)
        outlines = [shape[contour].astype(np.float32) for contour in CONTOURS]
        if all(cv2.pointPolygonTest(outlines[s], shape[NIPPLES[s]].tolist(), True) > 1.5 for s in (0, 1)):
            return shape


def draw_torso(
    seed: int,
    *,
    look: Look | None = None,
    shape_cm: Points | None = None,
    size: tuple[int, int] = (768, 1024),
    drawn_px: int = 800,
) -> Torso:
    """Return a photograph of (rows, columns) `size`. Without `shape_cm` the shape is drawn from the prior.

    It is drawn with a long side of `drawn_px`, which sets its detail and its cost, and then resized.
    """
    rng = np.random.default_rng(seed)
    look = look or Look()
    shape_cm = random_shape_cm(rng) if shape_cm is None else shape_cm
    canvas = _frame(shape_cm, look, size, drawn_px)
    treated = int(rng.integers(2))
    draw_person = _soft_person if look.style == "soft" else _shaded_person
    body, person = draw_person(canvas, shape_cm, look, treated, rng)
    person, cover = as_seen(person, body, canvas, look)
    if look.style == "soft":
        scene = soft_room(canvas, linear(BACKGROUNDS[look.background]), rng)
    else:
        scene = shaded_room(canvas, cover, look, rng)
    scene += (person - scene) * cv2.merge([cover] * 3)

    points = canvas.to_px(np.vstack([shape_cm, (SCALE_CM, 0)]))
    points = (points + 0.5) * np.divide(size, canvas.shape) - 0.5
    landmarks = as_landmarks(points[:POINTS], points[POINTS] if look.scale_mark else None)
    landmarks = replace(landmarks, tilt_degrees=float(look.tilt_degrees))
    return Torso(exposed(scene, look, size, rng), landmarks, treated)


def _shaded_person(
    canvas: TorsoCanvas, shape_cm: Points, look: Look, treated: int, rng: np.random.Generator
) -> tuple[TorsoBody, Image]:
    """Return a body in the shaded or the sculpted style, and the light that it reflects."""
    flat_side = treated if look.defect == "mastectomy" else None
    flat = shaded_body(canvas, shape_cm, rng, arms=look.arms, flat_side=flat_side)
    body = (sculpted if look.style == "sculpted" else cushioned)(canvas, flat, shape_cm, rng)
    albedo = shaded_skin(canvas, body, shape_cm, look, treated, rng)
    if look.style == "sculpted":
        depth = np.array([rng.uniform(0.4, 0.9), 1, rng.uniform(0.9, 1.3)], np.float32)
        albedo *= np.exp(coloured(blemishes(canvas, body, shape_cm, rng), -GAMMA * depth))
    _dress(albedo, canvas, body, shape_cm, look, rng)
    if look.lighting:
        return body, lit_by_lamps(albedo, canvas, body, look.lighting, rng)
    return body, shaded_light(albedo, canvas, body, look, rng)


def _soft_person(
    canvas: TorsoCanvas, shape_cm: Points, look: Look, treated: int, rng: np.random.Generator
) -> tuple[TorsoBody, Image]:
    """Return a body in the soft style, and the light that it reflects."""
    flat_side = treated if look.defect == "mastectomy" else None
    body = soft_body(canvas, shape_cm, rng, arms=look.arms, flat_side=flat_side)
    bare_side = treated if look.defect in ("no nipple", "mastectomy") else None
    pigment = soft_pigment(canvas, body, shape_cm, rng, contrast=look.areola_contrast, bare_side=bare_side)
    albedo = pigmented(look.skin, pigment, (0.7, 1, 1))
    _dress(albedo, canvas, body, shape_cm, look, rng)
    if look.lighting:
        return body, lit_by_lamps(albedo, canvas, body, look.lighting, rng)
    return body, albedo * soft_light(canvas, body, look.light_degrees, look.ambient)


def _frame(shape_cm: Points, look: Look, size: tuple[int, int], drawn_px: int) -> TorsoCanvas:
    """Return the canvas on which the shape fits with the look's margin and headroom."""
    rows, columns = (round(side * drawn_px / max(size)) for side in size)
    tall_cm = look.headroom_cm + max(float(shape_cm[:, 0].max()), SCALE_CM) + 4
    px_per_cm = min(columns / (look.margin * 2 * float(np.abs(shape_cm[:, 1]).max())), rows / tall_cm)
    return TorsoCanvas(
        (rows, columns), px_per_cm, (look.headroom_cm * px_per_cm, columns * (0.5 + look.offset)), look.tilt_degrees
    )


def _dress(
    albedo: Image, canvas: TorsoCanvas, body: TorsoBody, shape_cm: Points, look: Look, rng: np.random.Generator
) -> None:
    """Paint a waistband, and whichever of a scale mark, a necklace and a bra the look has."""
    y, x = canvas.grid_cm
    paint(albedo, ramp(y - rng.uniform(36, 46), 0, 0.1) * (np.abs(x) < shape_cm[17, 1] + 1), rng.uniform(20, 160, 3))
    if look.scale_mark:
        ink = ((25, 25, 30), (30, 40, 120))[rng.integers(2)]
        paint(albedo, canvas.stroke(np.array([(SCALE_CM, 0)] * 2), rng.uniform(0.5, 0.9)), ink)
    if look.necklace:
        drop = rng.uniform(2, 10)
        metal = ((212, 175, 90), (200, 200, 205), (35, 30, 30))[rng.integers(3)]
        chain = curve(np.array([(-5, -6), (0.5 * drop - 1, -4), (drop, 0), (0.5 * drop - 1, 4), (-5, 6)]))
        pendant = np.array([(drop + 0.6, 0)] * 2)
        paint(albedo, np.maximum(canvas.stroke(chain, 0.18), canvas.stroke(pendant, 1.2)), metal)
    if look.defect == "bra":
        cloth = ((240, 238, 235), (25, 25, 28), (205, 165, 140), (170, 40, 60))[rng.integers(4)]
        for side, breast in enumerate(body.breasts):
            row, column = shape_cm[NIPPLES[side]]
            cup = breast * ramp(y - 0.4 * np.abs(x - column), row - 7, row - 6.8)
            paint(albedo, np.maximum(cup, canvas.stroke(np.array([(-4, 0.9 * column), (row, column)]), 1.2)), cloth)
