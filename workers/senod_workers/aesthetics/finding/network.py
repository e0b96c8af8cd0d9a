"""Run the small network that tells a breast's edge from its shadow, and an areola from a mole or a scar.

It sees one half of a chest's frame at a time, with the patient's right mirrored, so it favours neither side.
"""

import math
import threading
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

import cv2
import numpy as np

from senod_workers.aesthetics.finding.picture import Chest, blur
from senod_workers.arrays import Image, Points, Values

NETWORK_FILE = "torso-network.onnx"
WINDOW = np.s_[60:300, 148:324]
"""The part of a chest's frame that holds the patient's left breast."""
STRIDE = 2
"""A pixel of the network's maps covers this many of the frame, each way."""
EDGE_SPREAD_PX = 2.0
"""The network learnt to draw an edge as a Gaussian ridge of height 1 and this standard deviation."""

_FAINTEST_AREOLA = 0.02
"""The least value of the map at which there may be an areola."""
_AREOLA_MARGIN_PX = 12
"""An areola at the breast's edge may reach this far past its contour."""
_MIN_AREOLA_RADIUS_PX = 3.0

_ONE_AT_A_TIME = threading.Lock()
"""An OpenCV network keeps its input between two calls."""


@dataclass(frozen=True)
class BreastMaps:
    """What the network sees of one breast, as images in the chest's frame with values from 0 to 1."""

    edge: Image
    """A ridge along the contour. It is lower and wider where the contour's place is less certain."""
    areola: Image
    """A disc of the areola's size."""
    nipple: Image
    """A peak at the nipple, which is a closer guide to its place than the disc."""
    armpit: Image
    """A peak at the contour's outer end."""


@dataclass(frozen=True)
class Areola:
    """The likeliest areola of one breast, in the chest's frame."""

    centre: Values
    """The nipple."""
    radius: float
    support: float
    """From 0 to 1: how sure the network is."""
    rival: float
    """The support of the next best place on this breast."""


def breast_maps(chest: Chest) -> list[BreastMaps]:
    """Return the maps of the patient's right breast, and of her left."""
    with _ONE_AT_A_TIME:
        network = _shipped_network()
        network.setInput(network_inputs(chest))
        logits = network.forward()
    maps = []
    for side, layers in enumerate(logits):
        framed = np.zeros((len(layers), *chest.seen.shape), np.float32)
        for whole, layer in zip(framed, 1 / (1 + np.exp(-layers.clip(-20, 20))), strict=True):
            as_left(whole, side)[WINDOW] = cv2.resize(layer, None, fx=STRIDE, fy=STRIDE, interpolation=cv2.INTER_CUBIC)
        maps.append(BreastMaps(*(framed * chest.seen).clip(0, 1)))
    return maps


def find_areola(maps: BreastMaps, contour: Points) -> Areola | None:
    """Return the patch around the highest point of the areola's map within a contour, or None if that is empty."""
    outline = [np.rint(contour[:, ::-1]).astype(np.int32)]
    breast = cv2.fillPoly(np.zeros(maps.areola.shape, np.uint8), outline, (1,))
    smooth = blur(maps.areola, 2.0) * cv2.polylines(breast, outline, True, (1,), 2 * _AREOLA_MARGIN_PX)
    support = float(smooth.max())
    if support < _FAINTEST_AREOLA:
        return None
    _, patches = cv2.connectedComponents((smooth > support / 2).astype(np.uint8))
    patch = patches == patches.flat[smooth.argmax()]
    peak = maps.nipple[patch]
    centre = np.average(np.argwhere(patch), axis=0, weights=np.maximum(peak - peak.max() / 2, 1e-6))
    radius = max(math.sqrt(patch.sum() / math.pi), _MIN_AREOLA_RADIUS_PX)
    return Areola(centre, radius, support, rival=float(smooth[(patches > 0) & ~patch].max(initial=0)))


def network_inputs(chest: Chest) -> Image:
    """Return (side, 4, rows, columns): the three log colours less the skin's own, and the fine detail of brightness."""
    brightness, red, yellow = (
        channel - own for channel, own in zip(cv2.split(chest.colour), chest.skin.tolist(), strict=True)
    )
    layers = [2 * brightness, 6 * red, 6 * yellow, 20 * (brightness - blur(brightness, 3))]
    return np.array([[as_left(layer, side)[WINDOW] for layer in layers] for side in (0, 1)]).clip(-4, 4)


def as_left(image: Image, side: int) -> Image:
    """Return a view of an image in the chest's frame, mirrored if `side` is 0, the patient's right."""
    return image if side else image[:, ::-1]


@cache
def _shipped_network() -> cv2.dnn.Net:
    stored = (files("senod_workers") / "models" / NETWORK_FILE).read_bytes()
    return cv2.dnn.readNetFromONNX(np.frombuffer(stored, np.uint8))
