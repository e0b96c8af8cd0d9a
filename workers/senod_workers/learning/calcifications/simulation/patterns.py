"""Lay out the specks of a simulated cluster, around the origin and in mm.

A speck's height is in units of the local noise at the finest scale of surprise. One pixel's noise is about 4 of them.
"""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np
from numpy.random import Generator

from senod_workers.arrays import Points

HEIGHTS = (10.0, 30.0)
"""The range of a cluster's typical speck. Half of INbreast's marked calcifications lie in it."""
FAINT_BELOW = 14.4
"""The lowest third of that range."""
_PATH_STEP_MM = 0.25


class Pattern(StrEnum):
    """How a drawn cluster is made. The value names it in reports."""

    ROUND = "Grouped"
    MOVED = "Grouped, of real specks from other patients"
    PIECES = "Irregular pieces"
    HEAP = "Tight heap"
    HAZE = "Haze near the noise"
    SPARSE = "Sparse and faint, over 15 mm"
    LINEAR = "Fine linear"
    BRANCHING = "Branching casts"
    SEGMENTAL = "Segmental"
    ON_ARTERY = "Touching an artery"
    BY_BODY = "Beside a coarse calcification"
    IN_SCATTER = "In diffuse scatter"


_SHARE_OF = {
    Pattern.ROUND: 0.08,
    Pattern.MOVED: 0.04,
    Pattern.PIECES: 0.16,
    Pattern.HEAP: 0.13,
    Pattern.HAZE: 0.1,
    Pattern.SPARSE: 0.08,
    Pattern.LINEAR: 0.07,
    Pattern.BRANCHING: 0.06,
    Pattern.SEGMENTAL: 0.14,
    Pattern.ON_ARTERY: 0.04,
    Pattern.BY_BODY: 0.06,
    Pattern.IN_SCATTER: 0.04,
}
"""Of each pattern in training. They add up to 1, and follow DDSM's 873 outlines: two thirds pleomorphic, a seventh
linear or branching, a tenth amorphous and a twelfth punctate; three fifths clustered, and a quarter segmental or
regional."""
SHARES = tuple(_SHARE_OF[pattern] for pattern in Pattern)
IN_DUCTS = (Pattern.LINEAR, Pattern.BRANCHING)


@dataclass(frozen=True)
class DrawnSpeck:
    """A calcification made of (n, 2) Gaussian grains, each `sigma_mm` wide before the detector blurs it."""

    grains_mm: Points
    sigma_mm: float
    height: float

    @property
    def place_mm(self) -> Points:
        """Its middle."""
        middle: Points = self.grains_mm.mean(axis=0)
        return middle


def log_uniform(rng: Generator, low: float, high: float) -> float:
    """Draw a number whose logarithm is uniform."""
    return float(low * (high / low) ** rng.random())


def rotation(rng: Generator) -> Points:
    """Return the matrix of a random turn."""
    angle = rng.uniform(0, 2 * np.pi)
    return np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])


def winding_path(rng: Generator, middle_mm: Points, length_mm: float, *, bend: float) -> Points:
    """Return points 0.25 mm apart on a smooth random curve. `bend` is its typical turn in radians a mm."""
    count = max(2, round(length_mm / _PATH_STEP_MM))
    turns = np.interp(np.arange(count), np.arange(0, count + 16, 16), rng.normal(0, bend / 4, (count + 31) // 16))
    angles = rng.uniform(0, 2 * np.pi) + np.cumsum(turns)
    path = _PATH_STEP_MM * np.cumsum(np.stack([np.sin(angles), np.cos(angles)], axis=1), axis=0)
    centred: Points = path - path[count // 2] + middle_mm
    return centred


def lay_out(pattern: Pattern, height: float, rng: Generator) -> list[DrawnSpeck]:
    """Return the specks of a cluster whose typical one has this height. What lies beside it is not among them."""
    maker, origin = SpeckMaker(rng, height, log_uniform(rng, 0.04, 0.22)), np.zeros(2)
    match pattern:
        case Pattern.HEAP:
            return maker.specks(_cloud(rng, log_uniform(rng, 4, 16), rng.uniform(2, 4.5)), pieces=rng.uniform(0, 0.5))
        case Pattern.PIECES:
            count = log_uniform(rng, 6, 60)
            return maker.specks(_cloud(rng, count, rng.uniform(1.6, 3.2) * count**0.5), pieces=rng.uniform(0.15, 0.6))
        case Pattern.HAZE:
            count, faint = log_uniform(rng, 20, 110), SpeckMaker(rng, 4.5 * height**0.25, maker.sigma_mm)
            return faint.specks(_cloud(rng, count, rng.uniform(0.8, 1.5) * count**0.5), pieces=0)
        case Pattern.SPARSE:
            faint = SpeckMaker(rng, 7 * height**0.25, maker.sigma_mm)
            return faint.specks(rng.uniform(-7.5, 7.5, (rng.integers(14, 28), 2)) @ rotation(rng), pieces=0.05)
        case Pattern.LINEAR:
            return maker.along(winding_path(rng, origin, rng.uniform(8, 25), bend=0.1), gap_mm=1.3, casts=0.6)
        case Pattern.BRANCHING:
            return [speck for duct in _tree(rng) for speck in maker.along(duct, gap_mm=1.0, casts=0.9)]
        case Pattern.SEGMENTAL:
            gap_mm = rng.uniform(1.5, 3.5)
            return [speck for duct in _fan(rng) for speck in maker.along(duct, gap_mm=gap_mm, casts=0.4, wobble=2.5)]
        case _:
            count = log_uniform(rng, 5, 28)
            pieces = 0 if pattern is Pattern.ROUND else rng.uniform(0, 0.3)
            return maker.specks(_cloud(rng, count, rng.uniform(1.5, 3.2) * count**0.5), pieces=pieces)


@dataclass(frozen=True)
class SpeckMaker:
    """Makes the specks of one cluster, which vary about a typical height and width."""

    rng: Generator
    height: float
    sigma_mm: float

    def specks(self, places_mm: Points, *, pieces: float) -> list[DrawnSpeck]:
        """Return a speck at each place. The share `pieces` are irregular pieces, and the rest are dots."""
        return [self._piece(place) if self.rng.random() < pieces else self._dot(place) for place in places_mm]

    def along(self, duct_mm: Points, *, gap_mm: float, casts: float, wobble: float = 1.0) -> list[DrawnSpeck]:
        """Return dots, pieces and casts along a path. Up to the share `casts` fill a stretch of the duct."""
        rng, specks = self.rng, []
        at, cast_share, wobble_mm = int(rng.integers(4)), casts * rng.uniform(0.3, 1), wobble * rng.uniform(0.1, 0.4)
        while at < len(duct_mm) - 1:
            if rng.random() < cast_share:
                stretch = duct_mm[at : at + round(log_uniform(rng, 2, 10))]
                grains = np.repeat(stretch, 3, axis=0) + rng.normal(0, 0.08, (3 * len(stretch), 2))
                specks.append(self._speck(grains + rng.normal(0, wobble_mm / 2, 2), 1.2))
                at += len(stretch)
            else:
                specks += self.specks(duct_mm[at, None] + rng.normal(0, wobble_mm, 2), pieces=0.25)
            at += round(gap_mm * rng.uniform(0.3, 1.5) / _PATH_STEP_MM)
        return specks

    def _dot(self, place_mm: Points) -> DrawnSpeck:
        return self._speck(place_mm + self.rng.normal(0, 0.05, (2, 2)), 1.0)

    def _piece(self, place_mm: Points) -> DrawnSpeck:
        """Return a crooked or angular piece, of 0.3 to 1 mm."""
        walk = np.cumsum(self.rng.normal(self.rng.normal(0, 0.4, 2), 1, (self.rng.integers(4, 9), 2)), axis=0)
        size_mm = log_uniform(self.rng, 0.3, 1.0)
        grains = (walk - walk.mean(axis=0)) * (size_mm - 0.15) / np.ptp(walk, axis=0).max()
        return self._speck(place_mm + grains, (size_mm / 0.25) ** 0.45)

    def _speck(self, grains_mm: Points, gain: float) -> DrawnSpeck:
        """Return a speck of random width and height. A wider speck stops more radiation."""
        width = self.rng.lognormal(0, 0.3)
        height = self.height * gain * width**0.7 * self.rng.lognormal(-0.05, 0.3)
        return DrawnSpeck(grains_mm, self.sigma_mm * width, height)


def _cloud(rng: Generator, count: float, width_mm: float) -> Points:
    """Return places in an oval about `width_mm` long. Half of such clouds are knotted, as specks in lobules are."""
    offsets = np.clip(rng.normal(0, 0.27, (round(count), 2)), -0.6, 0.6)
    if rng.random() < 0.5:
        knots = offsets[: 2 + len(offsets) // 6]
        offsets = 0.5 * offsets + 0.85 * knots[rng.integers(len(knots), size=len(offsets))]
    cloud: Points = ((offsets - offsets.mean(axis=0)) * width_mm * (1, rng.uniform(0.45, 1))) @ rotation(rng)
    return cloud


def _tree(rng: Generator) -> list[Points]:
    """Return a duct and up to four branches."""
    trunk = winding_path(rng, np.zeros(2), rng.uniform(7, 18), bend=0.15)
    twigs = [winding_path(rng, np.zeros(2), rng.uniform(2.5, 7), bend=0.2) for _ in range(rng.integers(1, 5))]
    return [trunk, *(twig - twig[0] + trunk[rng.integers(len(trunk))] for twig in twigs)]


def _fan(rng: Generator) -> list[Points]:
    """Return ducts that spread from one point."""
    trunk = winding_path(rng, np.zeros(2), rng.uniform(18, 35), bend=0.05)
    turns = np.exp(1j * np.linspace(-0.3, 0.3, rng.integers(3, 6)))
    return [((trunk - trunk[0]) @ [1, 1j] * turn)[:, None].view(float) + trunk[0] for turn in turns]
