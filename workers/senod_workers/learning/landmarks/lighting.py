"""How the finder does under each light and in each skin tone, on bodies whose right grade is beyond doubt."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from senod_workers.aesthetics.finding.prior import ARMPITS, CONTOURS, NIPPLES
from senod_workers.arrays import Points
from senod_workers.contract.grade import Grade
from senod_workers.learning.landmarks.pictures import TorsoRecipe
from senod_workers.learning.landmarks.results import LandmarkResult, PictureResult
from senod_workers.learning.markdown import markdown_table
from senod_workers.phantoms.torso import Lighting

LIFT_CM = 4.0
MAX_EVEN_PLBC = 0.02
"""A symmetric body with more is measured wrongly."""


def under_lamps(phantoms: Sequence[TorsoRecipe], lighting: Lighting) -> list[TorsoRecipe]:
    """Return the phantoms under a room's lamps. Half are made symmetric, and half have one breast lifted.

    The shaded ones become sculpted, whose folds are harder to tell from their shadows.
    """
    lit = []
    for index, phantom in enumerate(phantoms):
        shape_cm = symmetric(phantom.shape_cm)
        if index // 12 % 2:  # twelve in a row hold each style in each tone
            shape_cm = lifted(shape_cm, side=phantom.seed % 2)
        style = "sculpted" if phantom.look.style == "shaded" else phantom.look.style
        lit.append(replace(phantom, shape_cm=shape_cm).changed(style=style, lighting=lighting))
    return lit


def symmetric(shape_cm: Points) -> Points:
    """Return the shape with its lower breast on both sides, since treatment lifts a breast."""
    side = int(np.argmax([shape_cm[contour, 0].max() for contour in CONTOURS]))
    even = shape_cm.copy()
    own = [*range(CONTOURS[side].start, CONTOURS[side].stop), NIPPLES[side]]
    other = [*range(CONTOURS[1 - side].start, CONTOURS[1 - side].stop), NIPPLES[1 - side]]
    out = 2 * side - 1
    even[own, 1] = out * np.maximum(out * even[own, 1], 0.2)  # a breast may reach over the midline
    even[other] = even[own] * (1, -1)
    return even


def lifted(shape_cm: Points, *, side: int) -> Points:
    """Return the shape with one breast shrunk toward its armpit's level, so that it ends `LIFT_CM` higher."""
    shape, top = shape_cm.copy(), shape_cm[ARMPITS[side], 0]
    share = 1 - LIFT_CM / (shape[CONTOURS[side], 0].max() - top)
    for part in (CONTOURS[side], NIPPLES[side]):
        shape[part, 0] = top + share * (shape[part, 0] - top)
    return shape


def is_wrong(found: LandmarkResult, *, is_symmetric: bool) -> bool:
    """Tell whether a symmetric body was measured as uneven, or one with a lifted breast graded better than fair."""
    return found.measures["pLBC"] > MAX_EVEN_PLBC if is_symmetric else found.grade.number < Grade.FAIR.number


def lighting_report(lightings: Mapping[str, Sequence[PictureResult]]) -> str:
    """Return a table of skin tones by lights. Each cell counts the pictures, those graded and those graded wrongly."""

    def cell(results: Sequence[PictureResult]) -> str:
        wrong = [
            is_wrong(each.found, is_symmetric=each.truth.measures["pLBC"] < MAX_EVEN_PLBC)
            for each in results
            if each.found
        ]
        return f"{len(wrong)} of {len(results)} graded, {sum(wrong)} wrong"

    columns = [*lightings.values(), [each for results in lightings.values() for each in results]]
    rows = [
        [tone.capitalize(), *(cell([each for each in column if each.skin_tone == tone]) for column in columns)]
        for tone in dict.fromkeys(each.skin_tone for each in columns[-1])
    ]
    header = ["Skin tone", *map(str.capitalize, lightings), "All"]
    return (
        f"Wrong is a pLBC over {MAX_EVEN_PLBC} on a symmetric body, or a grade better than fair with one breast"
        f" lifted by {LIFT_CM:g} cm.\n\n{markdown_table(header, [*rows, ['All', *map(cell, columns)]])}"
    )
