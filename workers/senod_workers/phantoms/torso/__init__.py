"""Simulated photographs of torsos with known landmarks. They are drawings, and show no patient.

`draw` builds a body around a shape, as its `look` says, in one of three styles: `shaded`, `sculpted`, which adds to
that, and `soft`, which is kept for evaluation. Each raises a relief on a `canvas` and colours it with `paint`. The
style's own light or a room's `lamps` then light it, and the `camera` takes the picture.
"""

from senod_workers.phantoms.torso.draw import Torso, draw_torso, random_shape_cm
from senod_workers.phantoms.torso.look import SKIN_TONES, Arms, Defect, Lighting, Look, Style, random_look

__all__ = [
    "SKIN_TONES",
    "Arms",
    "Defect",
    "Lighting",
    "Look",
    "Style",
    "Torso",
    "draw_torso",
    "random_look",
    "random_shape_cm",
]
