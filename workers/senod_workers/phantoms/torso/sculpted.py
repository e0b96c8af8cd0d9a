"""What the sculpted style adds to the shaded one: breasts of many profiles, and skin with more to mislead.

A fold is anything from an overhang to a shallow bend. Lengths are centimetres from the notch.
"""

import numpy as np

from senod_workers.aesthetics.finding.prior import ARMPITS, CONTOURS, NIPPLES
from senod_workers.arrays import Image, Points
from senod_workers.phantoms.torso.canvas import TorsoBody, TorsoCanvas, curve, ramp


def sculpted(canvas: TorsoCanvas, flat: TorsoBody, shape_cm: Points, rng: np.random.Generator) -> TorsoBody:
    """Raise each breast of a body whose chest is flat, toward its nipple, and make her belly uneven."""
    y, x = canvas.grid_cm
    height = flat.height_cm * rng.uniform(0.8, 1.4)
    rounded = canvas.blur(height, 2.0)
    # The hollow above an armpit is deep in some, and filled in others.
    armpits = np.where(x < 0, *shape_cm[list(ARMPITS), 0].astype(np.float32))
    near = ramp(y - armpits, 1, -1) * ramp(np.abs(x), 7, 10)
    height += min(rng.uniform(0, 1.5), 1) * near * np.maximum(canvas.blur(height, rng.uniform(1, 3)) - height, 0)
    fullness, roundness = rng.uniform(0.2, 0.85), rng.uniform(1.4, 2.3)
    # A power of a half makes a sphere's edge, one a cone's, and more a foot that runs out.
    power, fillet_cm = rng.uniform(0.45, 1.1), 0.7 * rng.random() ** 2
    overhang_cm = max(rng.uniform(-2.5, 3), 0)
    if overhang_cm:  # the breast hangs in front of its fold, so its edge is round and sharp
        power, fillet_cm = rng.uniform(0.45, 0.7), 0
    upper_power, outer_power = rng.uniform(0.3, 1.5), rng.choice([0, 1.0]) * rng.random()
    for side, breast in enumerate(flat.breasts):
        if not breast.any():
            continue
        nipple, contour = shape_cm[NIPPLES[side]], shape_cm[CONTOURS[side]]
        armpit, fold = float(shape_cm[ARMPITS[side], 0]), float(contour[:, 0].max())
        inside = canvas.depth(breast * (y > armpit - 5))
        inside += (canvas.blur(inside, 0.9) - inside) * ramp(inside, 0.3, 2.0)
        to_nipple = np.sqrt(canvas.distance(nipple, (1, 1)) ** 2 + 1.5**2) - 1.5
        upper = ramp(y, fold - 2, armpit - 1)
        outer = ramp(np.abs(x), abs(float(nipple[1])) - 3, abs(float(contour[0, 1])))
        profile = np.maximum(1 - (to_nipple / (inside + to_nipple + 1e-3)) ** roundness, 0)
        own_power = power * rng.uniform(0.9, 1.1) + upper_power * upper + float(outer_power) * outer
        mound = profile**own_power * (inside > 0)
        mound *= fullness * float(np.ptp(contour[:, 1])) / 2 * ramp(y, armpit - 6, min(float(nipple[0]), fold - 3))
        mound += overhang_cm * breast * ramp(y, max(armpit, fold - 8), fold)
        mound += np.maximum(rounded - height, 0) * ramp(inside, 0, 2)
        height += canvas.blur(mound, (0.04 if overhang_cm else 0.08) + fillet_cm) * flat.cover
    height += rng.uniform(0, 0.12) * canvas.mottle(4, rng) * flat.cover
    if rng.random() < 0.3:
        height -= rng.uniform(0.3, 1.5) * canvas.blur(canvas.stroke(_across_belly(shape_cm, rng), 0.6), 0.5)
    return TorsoBody(flat.cover, height.astype(np.float32), flat.breasts)


def blemishes(canvas: TorsoCanvas, body: TorsoBody, shape_cm: Points, rng: np.random.Generator) -> Image:
    """Return the pigment of a tan, blotches, scars, moles, a darkened lower pole, and the mark of a bra or fold."""
    y, x = canvas.grid_cm
    pigment = rng.uniform(0, 0.12) * ramp(y + rng.uniform(0.3, 1.5) * np.abs(x), 14, rng.uniform(6, 13.5))
    pigment += 0.15 * rng.random() ** 3 * ramp(canvas.mottle(rng.uniform(2, 6), rng), 0.6, 2.2)
    marks = rng.choice([0, 0.08]) * canvas.stroke(_across_belly(shape_cm, rng), rng.uniform(0.3, 1.5))
    in_fold = rng.choice([0, 0, 0.2]) * rng.random()
    in_lower_pole = rng.choice([0, 0, 0, 0.6]) * rng.random()
    for side, breast in enumerate(body.breasts):
        nipple, armpit = shape_cm[NIPPLES[side]], shape_cm[ARMPITS[side], 0]
        if in_lower_pole:
            rim = breast * (1 - canvas.blur(breast, rng.uniform(0.6, 2.5)))
            pigment += float(in_lower_pole) * rim * ramp(y, armpit, armpit + 7)
        marks += in_fold * canvas.stroke(curve(shape_cm[CONTOURS[side]][3:13]), 0.4) * breast.max()
        if rng.random() < 0.5:
            line = nipple + rng.normal(0, 3, 2) + np.outer([-1, 0, 1], rng.normal(0, 2, 2)) + rng.normal(0, 0.4, (3, 2))
            marks += rng.uniform(-0.15, 0.3) * canvas.stroke(curve(line), rng.uniform(0.15, 0.5))
        for mole in nipple + rng.normal(0, 3, (rng.integers(3), 2)):
            marks += rng.uniform(0.15, 0.7) * canvas.stroke(np.array([mole, mole]), rng.uniform(0.2, 0.9))
    return np.asarray(pigment + canvas.blur(marks.astype(np.float32), rng.uniform(0.05, 0.15)), np.float32)


def _across_belly(shape_cm: Points, rng: np.random.Generator) -> Points:
    row, sag = shape_cm[:, 0].max() + rng.uniform(2, 8), rng.uniform(-1.5, 2)
    return curve(np.array([(row, -13), (row + sag, 0), (row + rng.normal(0, 0.5), 13)]))
