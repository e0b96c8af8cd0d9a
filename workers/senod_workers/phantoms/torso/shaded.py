"""The default style of torso phantom: its body, skin, light and room. Lengths are centimetres from the notch."""

import cv2
import numpy as np

from senod_workers.aesthetics.finding.prior import ARMPITS, CONTOURS, NIPPLES
from senod_workers.arrays import Image, Points
from senod_workers.phantoms.torso.canvas import TorsoBody, TorsoCanvas, curve, ramp
from senod_workers.phantoms.torso.look import BACKGROUNDS, Arms, Look
from senod_workers.phantoms.torso.paint import coloured, linear, pigmented, tint

_ARM_DEGREES = {"down": (2, 12), "close": (-8, 0), "hips": (20, 35), "raised": (150, 170)}


def shaded_body(
    canvas: TorsoCanvas, shape_cm: Points, rng: np.random.Generator, *, arms: Arms, flat_side: int | None
) -> TorsoBody:
    """Build a body around a shape's landmarks, with its breasts not yet raised. `flat_side` has had a mastectomy."""
    y, x = canvas.grid_cm
    neck, waist, shoulder = rng.uniform(4.8, 6.5), rng.uniform(0.8, 1.0), rng.uniform(-2.5, 1.5)
    chin, arm_degrees, arm_width = rng.uniform(-10, -6.5), rng.uniform(*_ARM_DEGREES[arms]), rng.uniform(7, 10)
    head = ramp(canvas.distance((chin - 11, 0), (11, 7.8)), 1.01, 0.99)
    halves, limbs, cuts, breasts = [], [], [], []
    for side, out in enumerate((-1, 1)):
        contour = curve(shape_cm[CONTOURS[side]])
        top, half = shape_cm[ARMPITS[side]] * (1, out)
        level = min(shoulder + 0.5 * (top - shape_cm[list(ARMPITS), 0].mean()) + rng.normal(0, 0.3), top - 5)
        ribs = min(half, float((out * contour[:30, 1]).min())) - 0.2
        collar = curve(
            np.array([(-20, neck), (-12, neck), (level - 5, neck + 0.6), (level - 2, 0.68 * half), (level, half)])
        )
        flank = curve(
            np.array([(top, half), (top + 5, ribs), (24, ribs - 0.6), (36, waist * half), (52, half + 1), (110, half)])
        )
        halves.append(np.vstack([collar, flank]) * (1, out))
        arm = _arm(top, half, level, np.radians(arm_degrees + rng.normal(0, 2)), arm_width)
        limbs.append(canvas.fill(arm * (1, out)))
        breast = canvas.fill(np.vstack([contour, (level + 1, contour[-1, 1]), (level + 1, contour[0, 1])]))
        breasts.append(breast * (side != flat_side))
        beside = np.maximum(canvas.fill(np.vstack([flank, (110, 0), (top, 0)]) * (1, out)), breasts[-1])
        cuts.append(cv2.dilate(beside, np.ones((3, 3), np.uint8)) * (1 - beside) * (y > top) * (out * x > 3))
    trunk = canvas.fill(np.vstack([halves[0], halves[1][::-1]]))
    cover = np.maximum.reduce([trunk, head, *limbs, *breasts])
    height = 0.8 * canvas.inflate(cover * (np.maximum(*cuts) < 0.2), 8.0)
    height += 0.6 * canvas.inflate(head, 6.0) - 2 * ramp(y, 1, -5) * (1 - head)

    hollow = np.exp(-0.5 * canvas.distance((rng.uniform(-1.0, 0), 0), (rng.uniform(0.9, 1.5), 1.1)) ** 2)
    clavicles = np.exp(-0.5 * ((y - 0.9 + rng.uniform(0.05, 0.2) * np.abs(x)) / 0.8) ** 2) * ramp(np.abs(x), 0.8, 2.5)
    navel = np.exp(-0.5 * canvas.distance((rng.uniform(35, 40), 0), (0.8, 0.6)) ** 2)
    height += rng.uniform(0.3, 1) * (0.4 * clavicles * ramp(np.abs(x), 15, 8) - hollow) - 1.5 * navel
    return TorsoBody(cover, height.astype(np.float32), (breasts[0], breasts[1]))


def cushioned(canvas: TorsoCanvas, flat: TorsoBody, shape_cm: Points, rng: np.random.Generator) -> TorsoBody:
    """Raise each breast of a body whose chest is flat, as a cushion with a steep edge."""
    y, _ = canvas.grid_cm
    height, fullness = flat.height_cm.copy(), rng.uniform(0.55, 1.0)
    for side, breast in enumerate(flat.breasts):
        rise = ramp(y, shape_cm[ARMPITS[side], 0] - 5, shape_cm[NIPPLES[side], 0] + 1)
        height += fullness * rise * canvas.inflate(breast, 7.0)
    return TorsoBody(flat.cover, height, flat.breasts)


def shaded_skin(
    canvas: TorsoCanvas, body: TorsoBody, shape_cm: Points, look: Look, treated: int, rng: np.random.Generator
) -> Image:
    """Return the albedo of skin with its areolae, moles and any scar. This also raises the nipples in `body`."""
    uneven = 0.02 * canvas.mottle(5, rng) + 0.012 * canvas.mottle(0.6, rng)
    uneven += rng.uniform(0, 0.12) * canvas.blur(body.breasts[treated], 1.2) * ramp(canvas.grid_cm[0], 5, 14)
    albedo = pigmented(look.skin, uneven, (0.7, 1, 1.1))
    pigment = np.array([rng.uniform(0.45, 0.9), 1, rng.uniform(0.85, 1.15)])
    radius = look.areola_cm or rng.uniform(1.3, 2.8)
    for side, breast in enumerate(body.breasts):
        nipple = shape_cm[NIPPLES[side]]
        if side == treated and look.defect in ("no nipple", "mastectomy"):
            if look.style == "shaded" or rng.random() < 0.4:
                tint(albedo, canvas.stroke(nipple + np.array([(-0.5, -4), (0.5, 4)]), 0.3), 0.25 * pigment)
            continue
        radii = radius * rng.uniform(0.85, 1.15) * np.array([rng.uniform(0.8, 1.05), 1])
        areola = canvas.distance(nipple + rng.normal(0, 0.12, 2), (radii[0], radii[1])) + 0.04 * canvas.mottle(1, rng)
        soft = rng.uniform(0.06, 0.25)
        papilla = ramp(canvas.distance(nipple, (0.55, 0.55)), 1.3, 0.6) * breast
        tint(albedo, ramp(areola, 1 + soft, 1 - soft) * breast + 0.5 * papilla, look.areola_contrast * pigment)
        body.height_cm[...] += 0.3 * papilla
    if look.scar:
        angles = rng.uniform(0, 2 * np.pi) + np.linspace(0, rng.uniform(0.6, 1.4), 5)
        line = shape_cm[NIPPLES[treated]] + rng.uniform(3, 6) * np.column_stack([np.sin(angles), np.cos(angles)])
        scar = canvas.stroke(curve(line + rng.normal(0, 0.2, (5, 2))), rng.uniform(0.15, 0.45)) * body.breasts[treated]
        tint(albedo, canvas.blur(scar, 0.06), rng.choice([-0.12, 0.15, 0.3]) * pigment)
    for mole in rng.uniform((0, -15), (35, 15), (rng.integers(7), 2)):
        dot = canvas.stroke(np.array([mole, mole]), rng.uniform(0.15, 0.6))
        tint(albedo, dot, rng.uniform(0.3, 0.7) * np.array([0.8, 1, 1.1]))
    return albedo


def shaded_light(albedo: Image, canvas: TorsoCanvas, body: TorsoBody, look: Look, rng: np.random.Generator) -> Image:
    """Return the body under diffuse light with a cast shadow, ambient light that creases keep out, and a sheen."""
    height = body.height_cm
    down, across = np.gradient(height, 1 / canvas.px_per_cm)
    above, right = (float(slope) for slope in np.tan(np.radians(look.light_degrees)))
    length = np.sqrt(1 + down**2 + across**2)

    def facing(above: float, right: float) -> Image:
        return np.asarray(np.maximum(1 + down * above - across * right, 0) / length / (1 + above**2 + right**2) ** 0.5)

    hidden = np.zeros_like(height)
    for rise_cm in (0.5, 1, 1.7, 2.5, 3.5, 5):
        shift = np.array([[1, 0, -right * rise_cm * canvas.px_per_cm], [0, 1, above * rise_cm * canvas.px_per_cm]])
        blocker = cv2.warpAffine(height, shift, canvas.shape[::-1], borderMode=cv2.BORDER_REPLICATE)
        hidden = np.maximum(hidden, blocker - height - rise_cm)
    lit = 1 - canvas.blur(ramp(hidden, 0, 0.6), rng.uniform(0.08, 0.35))
    openness = np.exp(-rng.uniform(0.25, 0.6) * np.maximum(canvas.blur(height, 0.8) - height, 0))
    falloff = 1 + rng.uniform(-0.006, 0.006) * canvas.grid_cm[1] - rng.uniform(0, 0.006) * canvas.grid_cm[0]
    diffuse = (look.ambient * (0.6 + 0.4 / length) + (1 - look.ambient) * facing(above, right) * lit) * openness
    sheen = rng.uniform(0.005, 0.04) * facing(above / 2, right / 2) ** 30 * lit
    return np.asarray(albedo * cv2.merge([diffuse * falloff] * 3) + cv2.merge([sheen] * 3), np.float32)


def shaded_room(canvas: TorsoCanvas, cover: Image, look: Look, rng: np.random.Generator) -> Image:
    """Return an unevenly lit wall or curtain, with the shadow of the silhouette `cover` on it."""
    above, right = np.tan(np.radians(look.light_degrees)) * 6 * canvas.px_per_cm
    shadow = cv2.warpAffine(cover, np.array([[1, 0, -right], [0, 1, above]]), canvas.shape[::-1])
    light = (1 - rng.uniform(0, 0.5) * canvas.blur(shadow, rng.uniform(0.4, 2))) * (1 + 0.06 * canvas.mottle(25, rng))
    folds = 1 + float(rng.choice([0, 0.12])) * canvas.mottle(3, rng)[:1]
    return coloured(light * folds, linear(BACKGROUNDS[look.background]))


def _arm(top: float, half: float, level: float, angle: float, width: float) -> Points:
    """Return the outline of the arm at positive columns, whose inner edge starts in the armpit."""
    along, outward = np.array([np.cos(angle), np.sin(angle)]), np.array([-np.sin(angle), np.cos(angle)])
    armpit = np.array([top, half])
    if angle > np.pi / 2:
        root = np.array([level + 1, half + 4])
        edge = curve(np.array([np.add(armpit, (3, -0.5)), armpit, root, root + 12 * along, root + 40 * along]))
        return np.vstack(
            [
                edge,
                root + 40 * along + width * outward,
                root + 4 * along + width * outward,
                (level, half - 4),
                (top, half - 6),
            ]
        )
    elbow = armpit + 24 * along
    hand = elbow + 26 * np.array([1, -0.9 * np.sin(angle)])
    deltoid = armpit + 0.92 * width * outward
    cap = (0.72 * level + 0.28 * deltoid[0], half + 0.62 * width)
    outer = [(level - 1, half - 3), (level, half + 0.5), cap, deltoid, armpit + 9 * along + width * outward]
    return np.vstack(
        [
            curve(np.array(outer)),
            elbow + 0.8 * width * outward,
            np.add(hand, (0, 5)),
            hand,
            elbow,
            armpit,
            (top, half - 3),
        ]
    )
