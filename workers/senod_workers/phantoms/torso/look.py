"""All that can be chosen about a torso phantom but its shape: the skin, pose, light, camera and style."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

SKIN_TONES = {
    "very light": (244, 214, 198),
    "light": (228, 184, 156),
    "medium": (200, 152, 116),
    "tan": (166, 116, 80),
    "dark": (118, 78, 54),
    "very dark": (72, 49, 39),
}
BACKGROUNDS = {
    "blue": (58, 96, 165),
    "pale blue": (160, 192, 220),
    "green": (62, 128, 108),
    "grey": (135, 136, 138),
    "white": (238, 238, 234),
    "black": (22, 22, 26),
    "beige": (214, 198, 172),
}
Defect = Literal["no nipple", "mastectomy", "bra"]
Style = Literal["shaded", "soft", "sculpted"]
Arms = Literal["down", "close", "hips", "raised"]
"""Close arms lie against the trunk."""
Lighting = Literal["ceiling", "softboxes", "flash"]


@dataclass(frozen=True)
class Look:
    """How a phantom is posed, lit and photographed. The defaults make a clean studio photograph."""

    skin: str = "light"
    background: str = "blue"
    arms: Arms = "down"
    light_degrees: tuple[float, float] = (25.0, 0.0)
    """From above, and from the picture's right."""
    ambient: float = 0.4
    lighting: Lighting | None = None
    """A room's lamps, which cast shadows. They light the body in place of the two fields above."""
    exposure: float = 1.0
    warmth: float = 0.0
    margin: float = 1.6
    """The picture's least width, in widths of the chest."""
    headroom_cm: float = 7.0
    offset: float = 0.0
    tilt_degrees: float = 0.0
    turn_degrees: float = 0.0
    """An oblique view. The landmarks stay those of the frontal one."""
    pitch_degrees: float = 0.0
    """How far the camera looks down. It moves no landmark either."""
    distance_cm: float = math.inf
    """From the camera, at the same framing. Nor does this."""
    areola_contrast: float = 0.4
    areola_cm: float | None = None
    """Its radius, which differs a little from side to side. It is random if not given, and in the soft style."""
    scar: bool = False
    necklace: bool = False
    scale_mark: bool = True
    blur: float = 0.0005
    """As a share of the long side."""
    noise: float = 1.5
    jpeg_quality: int = 92
    defect: Defect | None = None
    style: Style = "shaded"


def random_look(rng: np.random.Generator, *, skin: str) -> Look:
    """Draw a look from the range that clinics' photographs might span."""
    poses: tuple[Arms, ...] = ("down", "down", "down", "hips", "hips", "raised")
    return Look(
        skin=skin,
        background=str(rng.choice(list(BACKGROUNDS))),
        arms=poses[rng.integers(len(poses))],
        light_degrees=(rng.uniform(5, 45), rng.uniform(-30, 30)),
        ambient=rng.uniform(0.25, 0.6),
        exposure=rng.uniform(0.65, 1.15),
        warmth=rng.uniform(-0.12, 0.15),
        margin=rng.uniform(1.3, 2.1),
        headroom_cm=rng.uniform(3, 15),
        offset=rng.uniform(-0.05, 0.05),
        tilt_degrees=rng.uniform(-4, 4),
        areola_contrast=rng.uniform(0.15, 0.55),
        scar=rng.random() < 0.6,
        necklace=rng.random() < 0.3,
        scale_mark=rng.random() < 0.5,
        blur=rng.uniform(0.0003, 0.002),
        noise=rng.uniform(1, 5),
        jpeg_quality=int(rng.integers(45, 96)),
    )
