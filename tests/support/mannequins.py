"""A third way to draw a torso: ellipses that owe nothing to the shape prior, in rooms that are no studio."""

import cv2
import numpy as np

from senod_workers.aesthetics.finding.prior import as_landmarks

SKINS = [(250, 226, 212), (236, 196, 170), (205, 160, 125), (160, 112, 80), (105, 70, 50), (62, 42, 34)]
STYLES = ["teardrop", "sphere", "crescent", "disc", "soft"]
ROOMS = ["plain", "gradient", "clutter", "door", "tiles", "curtain", "plain"]


def mannequin(seed, *, style=None, room=None, lift=None):  # noqa: C901
    """Return a picture and its landmarks. One breast is `lift` cm higher than the other, and smaller with it."""
    rng = np.random.default_rng(seed)
    style, skin = style or STYLES[seed % 5], np.float32(SKINS[seed % 6])
    rows, columns = [(480, 640), (640, 480), (560, 560), (300, 400)][rng.integers(4)]
    half, above = rng.uniform(14.5, 18.5), rng.choice([4, 8, 14, 32])
    zoom = min(columns / (half * rng.uniform(2.6, 4.4)), rows / (above + rng.uniform(32, 50)))
    origin = np.array([above * zoom, columns * rng.uniform(0.45, 0.55)])
    y, x = ((np.indices((rows, columns)) - origin[:, None, None]) / zoom).astype(np.float32)

    def soft(image, cm):
        return cv2.GaussianBlur(image.astype(np.float32), (0, 0), cm * zoom)

    def radial(row, column, tall, wide):
        return np.hypot((y - row) / tall, (x - column) / wide)

    def paint(mask, colour):
        albedo[...] += (colour - albedo) * soft(mask, 0.06)[..., None]

    arms, shoulder = rng.choice(["apart", "touching", "none"]), rng.uniform(-1, 3)
    reach = half + (1.5 if arms == "none" else 6)
    levels = (-14, -4, shoulder, shoulder + 4, 10, 12, 36, 55)
    width = np.interp(y, levels, (5, 5.5, half, reach, reach, half, 0.87 * half, half))
    body = (np.abs(x) < width) & (y > -14)
    height = 9 * np.sqrt((1 - (x / (half + 7)) ** 2).clip(0)) * body
    if arms != "none":
        off = (np.abs(x) - half - 3.2 - (y - 6).clip(0) * (0.2 if arms == "apart" else -0.02)) / 3.8
        arm = (np.abs(off) < 1) & (y > shoulder + 4)
        height = np.where(arm & (y > 10), 2 + 3 * np.sqrt((1 - off**2).clip(0)), height)
        body |= arm
    head = radial(-19, 0, 11, 7.5) < 1
    albedo = np.broadcast_to(skin, (rows, columns, 3)).copy()
    for eye in (-3, 3):
        paint(radial(-20, eye, 0.6, 1.1) < 1, (45, 30, 25))
    paint(radial(-13, 0, 0.7, 2.2) < 1, skin * (0.85, 0.6, 0.6))
    paint(y > rng.uniform(36, 60), rng.uniform(20, 220, 3))
    paint(radial(37, 0, 0.6, 0.5) < 1, 0.55 * skin)
    height = soft(height, 0.5) - rng.choice([0, 0.6]) * np.exp(-(radial(0, 0, 1.5, 1.5) ** 2))

    lift, treated = rng.uniform(0, 3) if lift is None else lift, rng.integers(2)
    level, tall, dark = rng.uniform(15, 19), rng.uniform(6, 8.5), rng.uniform(0.12, 0.45)
    areola, tint = rng.uniform(1.1, 2.4), rng.uniform(0.6, 0.85) * np.array([1.05, 0.9, 0.9])
    wide, drop, contours, nipples, shade = half * rng.uniform(0.41, 0.48), rng.uniform(0, 0.45), [], [], np.ones_like(y)
    for side, out in enumerate((-1, 1)):
        less = lift * (side == treated)
        row, a, b = level - 0.6 * less, tall - 0.4 * less, wide - 0.25 * less
        column = out * (half - b - 0.2)
        r, lower = radial(row, column, a, b), ((y - row) / a + 0.7).clip(0, 1)
        cap = np.sqrt((1 - r**2).clip(0))
        if style in ("teardrop", "sphere", "soft"):
            rise = {"teardrop": cap * ((y - row) / a + 1).clip(0, 1) ** 2, "sphere": cap, "soft": cap**3}[style]
            height += 5 * rise
        if style == "disc":
            shade *= np.where(r < 1, 1.06 - 0.15 * r**2, 1 - dark * soft(radial(row + 1, column, a, b) < 1, 0.4))
        elif style != "sphere":
            shade *= 1 - dark * lower * np.exp(-(((r - 1.02) * a / rng.uniform(0.3, 0.9)) ** 2))
        nipples.append((row + drop * a, column + out * rng.uniform(0, 1.5)))
        paint(radial(*nipples[-1], areola, areola) < 1, skin * tint)
        paint(radial(*nipples[-1], 0.5, 0.5) < 1, 0.8 * skin * tint)
        angles = np.linspace(-0.7, np.pi, 17)
        contours.append(np.column_stack([row + a * np.sin(angles), column + out * b * np.cos(angles)]))
    if style not in ("crescent", "disc"):
        down, across = np.gradient(soft(height, 0.12), 1 / zoom)
        light = np.array([rng.uniform(0, 0.9), rng.uniform(-0.5, 0.5), 1])
        facing = (light[0] * down + light[1] * across + 1) / np.sqrt(1 + down**2 + across**2) / np.linalg.norm(light)
        shade *= 0.45 + 0.6 * facing.clip(0)
    picture = _room(room or ROOMS[seed % 7], rows, columns, rng)
    if rng.random() < 0.5:
        picture[(radial(-16, 0, 16, 10.5) < 1)] = (50, 35, 25)
    picture += (albedo * shade[..., None] - picture) * soft(body | head, 0.06)[..., None]
    picture *= (1 + rng.uniform(-0.006, 0.006) * x)[..., None] * np.exp(rng.uniform(-0.06, 0.06) * np.array([1, 0, -1]))
    picture += rng.normal(0, rng.choice([0, 2, 5]), picture.shape)
    points = np.vstack([*contours, *nipples, (0, 0)]) * zoom + origin
    return picture.clip(0, 255).astype(np.uint8), as_landmarks(points, None)


def _room(kind, rows, columns, rng):
    colour = [(128, 128, 128), (225, 225, 220), (70, 110, 170), (205, 195, 175), (40, 40, 45)][rng.integers(5)]
    wall = np.full((rows, columns, 3), colour, np.float32)
    if kind == "gradient":
        wall *= np.linspace(1.1, 0.6, rows)[:, None, None]
    if kind == "curtain":
        wall *= 1 + 0.2 * np.sin(np.arange(columns) / rng.uniform(3, 9))[:, None]
    if kind == "door":
        wall[:, : int(columns * rng.uniform(0.2, 0.5))] = (150, 105, 65)
    if kind == "tiles":
        wall[::50] = wall[1::50] = wall[:, ::50] = wall[:, 1::50] = 0.6 * np.array(colour)
    for _ in range(16 if kind == "clutter" else 0):
        (x, y), (wide, tall) = rng.integers((columns, rows)).tolist(), rng.integers(10, rows // 4, 2).tolist()
        if rng.random() < 0.7:
            cv2.rectangle(wall, (x - wide, y - tall), (x + wide, y + tall), rng.uniform(20, 240, 3).tolist(), -1)
        else:
            cv2.circle(wall, (x, y), wide // 2, rng.uniform(20, 240, 3).tolist(), -1)
    return wall
