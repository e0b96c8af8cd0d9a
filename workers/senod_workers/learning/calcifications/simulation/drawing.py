"""Draw simulated calcifications, arteries and metal into a real mammogram, with the blur of a detector.

Heights are in units of the local noise at the finest scale. On the design half of INbreast, marked fine
calcifications stand 7 to 50 of these high (median 18), and coarse ones 13 to 150.
"""

from collections.abc import Sequence

import cv2
import numpy as np
from scipy.spatial import KDTree
from scipy.special import expit

from senod_workers.arrays import Image, Points, Values
from senod_workers.learning.calcifications.simulation.patterns import DrawnSpeck, log_uniform, rotation, winding_path
from senod_workers.mammography.calcifications.detector import noise_of
from senod_workers.mammography.calcifications.detector.specks.kinds import COARSE, FOREIGN, VASCULAR
from senod_workers.mammography.filters import blur

_Region = tuple[slice, slice]

CUTOUT_MM, CUTOUT_PX = 0.1, 17
"""The pixel size and the side of a real speck's picture."""
_DETECTOR_BLUR_MM = 0.06
PIXEL_BLUR = 0.45
"""The standard deviation, in pixels, by which a detector or a scanner spreads a point."""
_FINE_PIXEL_MM = 0.12
_CLIPS = (
    [(-1, 0), (1, 0)],
    [(-1, -0.4), (0.8, -0.4), (1, 0), (0.8, 0.4), (-1, 0.4)],
    [(-1, -0.5), (0.5, 0.4), (1, 0), (0.5, -0.4), (-1, 0.5)],
    [(-1, -0.5), (1, 0), (-1, 0.5)],
    [(-1, -0.4), (-0.6, 0.4), (-0.2, -0.4), (0.2, 0.4), (0.6, -0.4), (1, 0.4)],
)
"""A rod, a staple, a ribbon, a V and a coil."""
_BLOCK = [(end * way, row) for row, way in zip(np.linspace(-1, 1, 6), [1, -1] * 3, strict=True) for end in (-1, 1)]
"""A path that runs to and fro, and so fills a solid clip."""


class Canvas:
    """A copy of a mammogram to draw on, and a map of the larger bodies drawn. Places are in mm from its corner."""

    def __init__(self, pixels: Image, spacing_mm: float, breast_mm: Points, rng: np.random.Generator) -> None:
        self.pixels, self.spacing_mm, self.rng = pixels.astype(np.float32), spacing_mm, rng
        self._plain = pixels
        corners = np.rint(breast_mm[:, ::-1] / spacing_mm).astype(np.int32)
        self.breast = cv2.fillPoly(np.zeros(pixels.shape, np.uint8), [corners], (1,))
        self.bodies = np.zeros(pixels.shape, np.uint8)
        """0, or the number of the coarse calcification, artery or foreign body that covers the pixel, from 1."""
        self.kinds: list[int] = []
        """The kind of each body."""

    def is_in_breast(self, place_mm: Points) -> bool:
        """Tell whether a place lies in the searched tissue."""
        at = (place_mm / self.spacing_mm).astype(int)
        return bool((at >= 0).all() and (at < self.breast.shape).all() and self.breast[tuple(at)])

    def grey_at(self, place_mm: Points) -> float:
        """Return the mean grey of the tissue around a place in the breast."""
        return float(self._plain[self._box(place_mm[None], 2.0)].mean())

    def noise_at(self, place_mm: Points) -> float:
        """Return the unit of height at a place in the breast."""
        return noise_of(self._plain[self._box(place_mm[None], 4.0)].astype(np.float32), self.spacing_mm)

    def speck(self, speck: DrawnSpeck, origin_mm: Points, noise: float) -> None:
        """Draw a fine calcification of a cluster that lies at `origin_mm`."""
        grains_mm, sigma_mm = speck.grains_mm + origin_mm, np.hypot(speck.sigma_mm, PIXEL_BLUR * self.spacing_mm)
        box = self._box(grains_mm, 3 * sigma_mm)
        down, across = (
            np.exp(-0.5 * (((np.arange(side.start, side.stop)[:, None] + 0.5) * self.spacing_mm - at) / sigma_mm) ** 2)
            for side, at in zip(box, grains_mm.T, strict=True)
        )
        shape = down @ across.T
        # A narrow speck must rise higher to be as plain, and a large pixel dilutes any speck.
        rise = noise * speck.height * (0.13 / sigma_mm) ** 0.5 * min(1, _FINE_PIXEL_MM / self.spacing_mm) ** 0.5
        self.pixels[box] += rise * shape / max(shape.max(), 1.0)

    def density(self, place_mm: Points, noise: float) -> None:
        """Draw a soft, uneven patch of tissue, such as a cluster often lies in."""
        sigma_mm = log_uniform(self.rng, 1.0, 3.5)
        box = self._box(place_mm[None], 3.5 * sigma_mm)
        patch = np.exp(-0.5 * ((self._grid_mm(box) - place_mm) ** 2).sum(axis=2) / sigma_mm**2)
        uneven = 1 + 0.25 * self._field(patch.shape, self.rng.uniform(0.4, 1.0))
        self.pixels[box] += noise * self.rng.uniform(2, 7) * sigma_mm * patch * uneven

    def cutout(self, place_mm: Points, noise: float, picture: Image) -> None:
        """Draw a real speck that was cut from another image, turned at random."""
        box = self._box(place_mm[None], CUTOUT_MM * CUTOUT_PX / 2)
        grid = (self._grid_mm(box) - place_mm) @ rotation(self.rng) / CUTOUT_MM + CUTOUT_PX // 2
        across, down = grid[..., 1].astype(np.float32), grid[..., 0].astype(np.float32)
        self.pixels[box] += noise * cv2.remap(picture, across, down, cv2.INTER_CUBIC)

    def artery(self, path_mm: Points, noise: float) -> None:
        """Draw a vessel whose wall is calcified in patches, as its shadow: brightest along its two edges."""
        rng, radius_mm = self.rng, log_uniform(self.rng, 0.3, 1.3)
        box, distance_mm = self._distances(path_mm, radius_mm + 0.6)
        size = distance_mm.shape
        distance_mm *= 1 + 0.07 * self._field(size, 1.0)
        plaque = self._field(size, rng.uniform(0.12, 0.4)) + rng.uniform(0.3, 1.0) * self._field(size, 1.6)
        patches = expit(rng.uniform(1.5, 4) * (plaque - rng.uniform(-0.8, 1.6)))
        wall = _shell(distance_mm, radius_mm, rng.uniform(0.08, 0.3))
        lumen = rng.uniform(1, 7) * _shell(distance_mm, radius_mm, radius_mm)
        self._add(box, noise * (log_uniform(rng, 14, 70) * wall * patches + lumen), VASCULAR)

    def coarse(self, place_mm: Points, noise: float) -> None:
        """Draw a benign body: a rim, a solid lump, several lobes of either, a large rod, or a dense crooked piece."""
        rng = self.rng
        radius_mm, is_rim = log_uniform(rng, 0.5, 2.0) * rng.choice([1, 2], p=[0.9, 0.1]), rng.random() < 0.6
        height = (log_uniform(rng, 16, 70) if is_rim else log_uniform(rng, 35, 130)) * max(1, radius_mm) ** 0.5
        lobes = [place_mm[None], *(place_mm + rng.normal(0, radius_mm, (rng.choice([0, 0, 0, 1, 3]), 1, 2)))]
        if rng.random() < 0.12:
            lobes, radius_mm = [winding_path(rng, place_mm, rng.uniform(3, 10), bend=0.05)], rng.uniform(0.3, 0.6)
            height = max(height, 30)
        elif rng.random() < 0.25:
            lobes, radius_mm = [winding_path(rng, place_mm, rng.uniform(0.7, 3), bend=0.5)], rng.uniform(0.25, 0.55)
            height, is_rim = log_uniform(rng, 50, 170), False
        for lobe in lobes:
            box, distance_mm = self._distances(lobe, 1.5 * radius_mm + 0.4)
            size = distance_mm.shape
            distance_mm *= 1 + rng.uniform(0, 0.15) * self._field(size, 0.6 * radius_mm)
            shape = _shell(distance_mm, radius_mm, rng.uniform(0.08, 0.3) if is_rim else radius_mm)
            shape **= 1 if is_rim else rng.uniform(0.15, 1)  # processing flattens a dense body's top
            shape *= np.exp(rng.uniform(0.03, 0.4 if is_rim else 0.2) * self._field(size, rng.uniform(0.15, 0.6)))
            self._add(box, noise * height * shape, COARSE)

    def foreign(self, place_mm: Points, noise: float) -> None:
        """Draw a bent or a solid clip, a wire, a pellet, a detector's bad row, or a film's clear edge."""
        rng, height = self.rng, log_uniform(self.rng, 45, 400)
        choice = rng.choice(["clip", "block", "wire", "pellet", "edge", "line"], p=[0.24, 0.26, 0.12, 0.2, 0.06, 0.12])
        if choice == "clip":
            path = place_mm + rng.uniform(1, 3) * np.array(_CLIPS[rng.integers(len(_CLIPS))]) @ rotation(rng)
            radius_mm = rng.uniform(0.15, 0.5)
        elif choice == "block":
            path = place_mm + np.multiply(_BLOCK, (rng.uniform(0.8, 1.8), rng.uniform(0.2, 0.5))) @ rotation(rng)
            radius_mm, height = rng.uniform(0.12, 0.25), max(height, 55)
        elif choice == "wire":
            path, radius_mm = winding_path(rng, place_mm, rng.uniform(20, 60), bend=0.06), rng.uniform(0.1, 0.4)
            height /= 2
        elif choice == "pellet":
            path, radius_mm, height = place_mm[None], rng.uniform(0.7, 1.5), log_uniform(rng, 60, 800)
        elif choice == "edge":
            path, radius_mm = winding_path(rng, place_mm, rng.uniform(10, 25), bend=0.02), rng.uniform(1.5, 4)
        else:
            along = np.eye(2)[rng.integers(2)] * rng.uniform(15, 50)
            path, radius_mm, height = place_mm + np.array([-along, along]), rng.uniform(0.08, 0.2), height / 6
        box, distance_mm = self._distances(path, radius_mm + 0.5)
        cover, under = expit((radius_mm - distance_mm) / 0.03), self.pixels[box]
        if choice != "line" and rng.random() < 0.7:  # metal is opaque, so neither tissue nor noise shows through it
            under += cover * (under.mean() - under)
        self._add(box, noise * height * cover, FOREIGN)

    def _add(self, box: _Region, rise: Image, kind: int) -> None:
        """Blur a body, add it where there is breast, and enter it in the map."""
        rise = blur(rise.astype(np.float32), _DETECTOR_BLUR_MM / self.spacing_mm) * self.breast[box]
        self.pixels[box] += rise
        self.kinds.append(kind)
        self.bodies[box][rise > 0.08 * rise.max()] = len(self.kinds)

    def _field(self, shape: Sequence[int], sigma_mm: float) -> Image:
        """Return smooth noise with a standard deviation of 1."""
        step = max(1.0, sigma_mm / self.spacing_mm / 1.5)
        small = self.rng.standard_normal([int(side / step) + 2 for side in shape], dtype=np.float32)
        sigma_px = sigma_mm / self.spacing_mm / step
        field: Image = cv2.resize(blur(small, sigma_px), (shape[1], shape[0])) * np.float32(3.5 * sigma_px)
        return np.clip(field, -3, 3)

    def _box(self, points_mm: Points, reach_mm: float) -> _Region:
        low = np.clip((points_mm.min(axis=0) - reach_mm) / self.spacing_mm, 0, np.subtract(self.pixels.shape, 1))
        high = np.clip((points_mm.max(axis=0) + reach_mm) / self.spacing_mm + 1, low + 1, self.pixels.shape)
        return slice(int(low[0]), int(high[0])), slice(int(low[1]), int(high[1]))

    def _grid_mm(self, box: _Region) -> Values:
        return (np.moveaxis(np.mgrid[box], 0, -1) + 0.5) * self.spacing_mm

    def _distances(self, path_mm: Points, reach_mm: float) -> tuple[_Region, Image]:
        """Return the box around a path, and each pixel's distance to it. Beyond `reach_mm` it is twice that."""
        box = self._box(path_mm, reach_mm)
        grid, lengths = self._grid_mm(box), np.cumsum([0, *np.linalg.norm(np.diff(path_mm, axis=0), axis=1)])
        steps = np.linspace(0, lengths[-1], int(lengths[-1] / 0.05) + 2)
        dense = np.stack([np.interp(steps, lengths, axis) for axis in path_mm.T], axis=1)
        corners = np.rint((path_mm[[0, *range(len(path_mm))]] - grid[0, 0]) / self.spacing_mm)[:, ::-1].astype(np.int32)
        band = np.zeros(grid.shape[:2], np.uint8)
        is_near = cv2.polylines(band, [corners], False, (1,), int(2 * reach_mm / self.spacing_mm) + 2) > 0
        distance_mm = np.full(band.shape, 2 * reach_mm, np.float32)
        distance_mm[is_near] = KDTree(dense).query(grid[is_near])[0]
        return box, distance_mm


def _shell(distance_mm: Image, radius_mm: float, wall_mm: float) -> Image:
    """Return the way of a ray through the wall of a ball or a tube, as a share of the longest way."""
    inner_mm = max(0.0, radius_mm - wall_mm)
    outer, inner = (np.sqrt(np.maximum(reach**2 - distance_mm**2, 0)) for reach in (radius_mm, inner_mm))
    share: Image = (outer - inner) / np.sqrt(radius_mm**2 - inner_mm**2)
    return share
