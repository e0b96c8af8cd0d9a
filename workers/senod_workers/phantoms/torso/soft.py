"""A second style of torso phantom, kept for evaluation: the finder's network never learns from it.

Its body, skin, light and room share no rule with the shaded style. The folds are soft, the light wraps round the body,
and the skin is freckled. The waist and the base of the neck lie on the midline, so the true roll is known, while the
shoulders, the arms and the head are each a little off. Lengths are centimetres from the notch.
"""

import cv2
import numpy as np
from scipy.interpolate import PchipInterpolator

from senod_workers.aesthetics.finding.prior import ARMPITS, CONTOURS, NIPPLES
from senod_workers.arrays import Image, Points, Values
from senod_workers.phantoms.torso.canvas import TorsoBody, TorsoCanvas, curve, ramp
from senod_workers.phantoms.torso.look import Arms

_ARM_DEGREES = {"down": (5, 14), "close": (-5, 2), "hips": (22, 36), "raised": (135, 160)}
_HAIR = (0.03, 0.018, 0.01)
_SHOULDER_DROP_CM = 0.4
"""The standard deviation of each shoulder's height."""
_HEAD_DEGREES = 2.5
"""The standard deviation of the head's lean."""


def soft_body(
    canvas: TorsoCanvas, shape_cm: Points, rng: np.random.Generator, *, arms: Arms, flat_side: int | None
) -> TorsoBody:
    """Build a body around a shape's landmarks. `flat_side` has had a mastectomy."""
    y, _ = canvas.grid_cm
    half, neck, waist = float(np.abs(shape_cm[list(ARMPITS), 1]).mean()), rng.uniform(5, 6.3), rng.uniform(0.8, 0.95)
    tip, spread, lean = rng.uniform(-1, 2), rng.uniform(*_ARM_DEGREES[arms]), np.radians(rng.normal(0, _HEAD_DEGREES))
    thickness, fullness = rng.uniform(3.8, 4.8), rng.uniform(3, 5.5)
    head = ramp(canvas.distance((-21, 14 * np.sin(lean)), (11.5, 7.6)), 1.01, 0.99)
    sides, limbs, breasts = [], [], []
    for side, out in enumerate((-1, 1)):
        top, edge = shape_cm[ARMPITS[side]] * (1, out)
        level = min(tip + rng.normal(0, _SHOULDER_DROP_CM), top - 5.5)
        rows = (-16, level - 6, level - 3.5, level, level + 2.5, top, max(top + 6, 25), 35, 48, 120)
        widths = (neck, neck, neck + 2.5, half - 0.5, half + 1, edge, 0.9 * half, waist * half, 1.02 * half, half)
        down = np.linspace(-16, 120, 550)
        sides.append(np.column_stack([down, out * PchipInterpolator(rows, widths)(down) + lean * (-7 - down).clip(0)]))
        angle = np.radians(spread + rng.normal(0, 2.5))
        joint = np.array([level + thickness + 0.5, edge + thickness - 3.5])
        start = np.array([top, edge + thickness]) if arms != "raised" else joint
        elbow = start + 22 * np.array([np.cos(angle), np.sin(angle)])
        hand = elbow + np.array([25 * np.sign(np.cos(angle)), -18 * (arms == "hips")])
        limbs.append(canvas.stroke(np.array([joint, start, elbow, hand]) * (1, out), 2 * thickness))
        contour = curve(shape_cm[CONTOURS[side]])
        above = [(level + 3, contour[-1, 1]), (level + 3, 0.9 * contour[0, 1])]
        breasts.append(canvas.fill(np.vstack([contour, *above])) * (side != flat_side))
    trunk = np.maximum.reduce([canvas.fill(np.vstack([sides[0], sides[1][::-1]])), head, *breasts])
    cover = np.maximum.reduce([trunk, *limbs])
    apart = np.maximum.reduce([canvas.inflate(trunk, 9), *(canvas.inflate(limb, thickness) for limb in limbs)])
    armpits = float(shape_cm[list(ARMPITS), 0].mean())
    height = apart + (canvas.inflate(cover, 9) - apart) * ramp(y, armpits + 1, armpits - 4)
    for side, breast in enumerate(breasts):
        mound = np.sqrt(np.clip(2 * canvas.blur(breast, 2.2) - 0.9, 0, 1)) * canvas.blur(breast, 0.15)
        height += fullness * mound * ramp(y, shape_cm[ARMPITS[side], 0] - 6, shape_cm[NIPPLES[side], 0])
    height -= rng.uniform(0, 0.8) * np.exp(-(canvas.distance((-0.3, 0), (1.6, 1.4)) ** 2))
    height -= 1.2 * np.exp(-(canvas.distance((rng.uniform(32, 38), 0), (0.9, 0.7)) ** 2))
    return TorsoBody(cover, canvas.blur(height.astype(np.float32), 0.2), (breasts[0], breasts[1]))


def soft_pigment(
    canvas: TorsoCanvas,
    body: TorsoBody,
    shape_cm: Points,
    rng: np.random.Generator,
    *,
    contrast: float,
    bare_side: int | None,
) -> Image:
    """Return how much pigment each pixel has beyond the skin's own. `bare_side` has a scar in place of its nipple."""
    y, x = canvas.grid_cm
    freckles = canvas.blur((rng.random(canvas.shape) < rng.uniform(0, 0.002)).astype(np.float32), 0.1)
    pigment = 0.12 * freckles / (freckles.max() + 1e-6) + rng.uniform(0, 0.1) * ramp(y + 0.8 * np.abs(x), 13, 7)
    radius = rng.uniform(1.4, 2.5)
    for side, breast in enumerate(body.breasts):
        nipple = shape_cm[NIPPLES[side]]
        if side == bare_side:
            pigment += 0.15 * canvas.blur(canvas.stroke(nipple + np.array([(1, -5), (0, 0), (-1, 5)]), 0.4), 0.1)
            continue
        reach = canvas.distance(nipple, (radius * rng.uniform(0.85, 1.1), radius * rng.uniform(0.9, 1.1)))
        tip = np.exp(-(canvas.distance(nipple, (0.6, 0.6)) ** 4))
        pigment += contrast * (1 / (1 + np.minimum(reach, 3) ** 12) + 0.4 * tip) * breast
    for mole in rng.uniform((3, -13), (32, 13), (rng.integers(5), 2)):
        size = rng.uniform(0.12, 0.35)
        pigment += rng.uniform(0.4, 1) * np.exp(-(canvas.distance(mole, (size, size)) ** 2))
    return np.asarray(pigment, np.float32)


def soft_light(canvas: TorsoCanvas, body: TorsoBody, degrees: tuple[float, float], ambient: float) -> Image:
    """Return (rows, columns, 3) light from a large lamp. It wraps round the body, and its shade is reddish."""
    down, across = np.gradient(body.height_cm, 1 / canvas.px_per_cm)
    above, right = np.tan(np.radians(degrees)).tolist()
    facing = (1 + down * above - across * right) / np.sqrt((1 + down**2 + across**2) * (1 + above**2 + right**2))
    sunk = np.maximum(canvas.blur(body.height_cm, 1.5) - body.height_cm, 0)
    light = (ambient + (1 - ambient) * np.clip((facing + 0.4) / 1.4, 0, 1) ** 2) / (1 + 0.5 * sunk)
    return np.asarray(cv2.merge([light**power for power in (0.9, 1.05, 1.1)]))


def soft_room(canvas: TorsoCanvas, colour: Values, rng: np.random.Generator) -> Image:
    """Return a wall that darkens toward its corners. Some have a door frame, and hair may hang behind the neck."""
    y, x = canvas.grid_cm
    light = np.exp(-rng.uniform(0.1, 0.6) * canvas.distance((10, rng.uniform(-20, 20)), (45, 45)) ** 2)
    door = (np.abs(x - int(rng.choice([-1, 1])) * rng.uniform(20, 45)) < 4) * np.float32(rng.choice([0, 0.45]))
    hair = ramp(canvas.distance((-18, rng.normal(0, 0.7)), (rng.choice([8, 15]), 10)), 1.05, 0.95)
    wall = light * (1 - door) * (1 + 0.002 * y) * (1 - hair)
    return cv2.transform(cv2.GaussianBlur(cv2.merge([wall, hair]), (0, 0), 2), np.column_stack([colour, _HAIR]))
