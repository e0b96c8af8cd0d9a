"""Drawn clusters and drawn decoys on a blank ground, to be laid over any window of real tissue.

They owe nothing to any patient, so one stock of them serves every fold.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.random import Generator

from senod_workers.arrays import Image, Points
from senod_workers.learning.calcifications.simulation.drawing import PIXEL_BLUR, Canvas
from senod_workers.learning.calcifications.simulation.insertion import draw_cluster, draw_neighbour
from senod_workers.learning.calcifications.simulation.patterns import (
    HEIGHTS,
    SHARES,
    Pattern,
    SpeckMaker,
    lay_out,
    log_uniform,
    rotation,
    winding_path,
)
from senod_workers.mammography.calcifications.detector import WINDOW_MM, noise_of
from senod_workers.mammography.filters import blur

_DECOY_SHARES = {"artery": 0.35, "bodies": 0.2, "metal": 0.08, "lone specks": 0.27, "dust": 0.1}


@dataclass(frozen=True)
class Overlays:
    """Windows in units of noise. A decoy is something bright that needs no mark."""

    clusters: list[Image]
    decoys: list[Image]
    spacing_mm: float

    @classmethod
    def draw(cls, spacing_mm: float, count: int, *, seed: int) -> Self:
        """Draw `count` clusters and a third as many decoys, at the pixel size of the working image."""
        rng = np.random.default_rng([seed, 3])
        clusters = [_cluster(*_blank(spacing_mm, rng)) for _ in range(count)]
        return cls(clusters, [_decoy(*_blank(spacing_mm, rng)) for _ in range(count // 3)], spacing_mm)

    def lay(self, overlay: Image, tissue: Image, *, detector_mm: float, gain: float = 1.0) -> Image:
        """Return the tissue with an overlay on it, as a detector with pixels of this size would show it."""
        rise = overlay.astype(np.float32)
        if (blur_px := PIXEL_BLUR * max(0, (detector_mm / self.spacing_mm) ** 2 - 1) ** 0.5) > 0.3:
            rise = blur(rise, blur_px) * (1 + blur_px**2 / 2)  # the noise is blurred too, so less contrast is lost
        shown: Image = tissue + rise * np.float32(gain * noise_of(tissue, self.spacing_mm))
        return shown


def _blank(spacing_mm: float, rng: Generator) -> tuple[Canvas, Points]:
    """Return an empty window, and its middle."""
    side = 2 * round(WINDOW_MM / 2 / spacing_mm) + 1
    corners_mm = side * spacing_mm * np.array([[0, 0], [0, 1], [1, 1], [1, 0]])
    return Canvas(np.zeros((side, side), np.float32), spacing_mm, corners_mm, rng), corners_mm.mean(axis=0)


def _cluster(canvas: Canvas, middle_mm: Points) -> Image:
    """Draw a cluster with one of its gatherings in the middle, where the search would put it."""
    rng = canvas.rng
    pattern = list(Pattern)[rng.choice(len(Pattern), p=SHARES)]
    specks = lay_out(pattern, log_uniform(rng, *HEIGHTS), rng)
    places_mm = np.array([speck.place_mm for speck in specks])
    nearness = np.exp(-0.5 * (np.linalg.norm(places_mm - rng.choice(places_mm), axis=1) / 4) ** 2)
    origin_mm = middle_mm - np.average(places_mm, axis=0, weights=nearness)
    draw_cluster(canvas, [s for s in specks if canvas.is_in_breast(origin_mm + s.place_mm)], origin_mm, 1.0)
    draw_neighbour(canvas, pattern, origin_mm + places_mm, 1.0)
    return canvas.pixels.astype(np.float16)


def _decoy(canvas: Canvas, middle_mm: Points) -> Image:
    rng = canvas.rng
    others_mm = rng.uniform(5, 9, (4, 1)) * np.array([[1, 0], [0, 1], [-1, 0], [0, -1]]) @ rotation(rng)
    apart_mm = middle_mm + np.vstack([np.zeros(2), rng.permutation(others_mm)[: rng.integers(4)]])
    if rng.random() < 0.3:
        canvas.density(middle_mm + rng.normal(0, 1, 2), 1.0)
    match rng.choice(list(_DECOY_SHARES), p=list(_DECOY_SHARES.values())):
        case "artery":
            canvas.artery(winding_path(rng, middle_mm, rng.uniform(20, 40), bend=log_uniform(rng, 0.04, 0.3)), 1.0)
        case "bodies":
            for place_mm in apart_mm:
                canvas.coarse(place_mm, 1.0)
        case "metal":
            canvas.foreign(middle_mm, 1.0)
        case "lone specks":
            maker = SpeckMaker(rng, log_uniform(rng, 12, 50), log_uniform(rng, 0.05, 0.22))
            for speck in maker.specks(apart_mm, pieces=0.15):
                canvas.speck(speck, np.zeros(2), 1.0)
        case "dust":
            for speck in SpeckMaker(rng, log_uniform(rng, 25, 120), 0.02).specks(apart_mm, pieces=0.4):
                canvas.speck(speck, np.zeros(2), 1.0)
    return canvas.pixels.astype(np.float16)
