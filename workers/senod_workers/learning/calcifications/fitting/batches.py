"""What the cluster network learns from: windows of tissue, and batches of altered crops made of them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np
from numpy.random import Generator

from senod_workers.arrays import Image, Values
from senod_workers.learning.calcifications.examples import Example
from senod_workers.learning.calcifications.simulation import Overlays, log_uniform, rotation
from senod_workers.mammography.calcifications.detector import (
    CROP_MM,
    CROP_PX,
    Places,
    cut_window,
    noise_of,
    normalise,
    resample,
)
from senod_workers.mammography.filters import blur

REAL, INSERTED, DRAWN, FALSE, DECOYED, PLAIN = 2, 2, 11, 11, 4, 2
"""How many crops of each sort a batch has.

Clusters: marked ones, ones inserted in an altered copy, and ones drawn over a window. No clusters: places that need no
mark, tissue with a decoy drawn over it, and plain tissue.
"""
_TISSUE_AN_IMAGE = 30
_PLACES_A_CLUSTER = 2
_COPY_WEIGHT = 0.4
_GLARING_SHARE = 0.15
"""Of drawn things, which get twice their contrast. Brightness alone must not come to mean benign."""


@dataclass(frozen=True)
class TissueWindow:
    """A square of a working image, from a detector with pixels of `detector_mm`."""

    pixels: Image
    detector_mm: float
    doubt: float
    """The chance that a true cluster in it would have no mark."""


@dataclass(frozen=True)
class Batch:
    """Crops, and what each shows."""

    crops: Values
    """(n, side, side)."""
    is_cluster: Values
    doubts: Values
    """For each negative, the chance that it would carry that label even if it were a cluster."""


@dataclass(frozen=True)
class WindowSet:
    """Windows of one sort. Each is read only when it is drawn, so that a large set can stay on disk."""

    weights: Values
    """How often each is drawn, against the others."""
    read: Callable[[int], TissueWindow]

    @classmethod
    def in_memory(cls, weighted: Sequence[tuple[TissueWindow, float]]) -> Self:
        """Return the set of these windows, each given with its weight."""
        return cls(np.array([weight for _, weight in weighted]), lambda index: weighted[index][0])


@dataclass(frozen=True)
class TrainingWindows:
    """Windows by what they show: real clusters, inserted ones, places that need no mark, and tissue at random."""

    real: WindowSet
    inserted: WindowSet
    false: WindowSet
    tissue: WindowSet


def gather_windows(searched: Iterable[tuple[Example, Places]], rng: Generator) -> TrainingWindows:
    """Cut the windows at the places of these examples, and sort them by the examples' marks."""
    real, inserted, false, tissue = (list[tuple[TissueWindow, float]]() for _ in range(4))
    for example, places in searched:
        candidates, image = example.candidates, example.image
        weight = _COPY_WEIGHT if example.is_copy else 1.0

        on_each_cluster, is_clear = example.label_places(places.centres)
        for index, is_on in enumerate(on_each_cluster):
            pool = real if index < len(image.clusters) else inserted
            best = places.centres[is_on][:_PLACES_A_CLUSTER]
            pool += [(_window(example, centre), weight / (1 + 3 * rank)) for rank, centre in enumerate(best)]
        if image.is_benign:
            for place in np.flatnonzero(is_clear):
                plainness = min(places.gatherings[place], 2.0)
                false.append((_window(example, places.centres[place]), weight * plainness))
        if image.is_benign and not example.is_copy and len(candidates.points):
            anywhere = rng.choice(candidates.points, _TISSUE_AN_IMAGE)
            tissue.extend((_window(example, centre), 1.0) for centre in anywhere)
    return TrainingWindows(*map(WindowSet.in_memory, (real, inserted, false, tissue)))


def _window(example: Example, centre: Values) -> TissueWindow:
    pixels = cut_window(example.candidates.image, centre, example.candidates.spacing_mm)
    return TissueWindow(pixels, example.image.row.spacing_mm, example.doubt)


class BatchMaker:
    """Makes batches. The false places that the network still takes for clusters come back more often."""

    def __init__(self, windows: TrainingWindows, overlays: Overlays, rng: Generator) -> None:
        self._windows, self._overlays, self._rng = windows, overlays, rng
        self._hardness = np.ones(len(windows.false.weights))
        """A factor on the weight of each false place."""
        self._last_false = np.empty(0, int)

    def next(self) -> Batch:
        """Return a batch that starts with the false places."""
        real, inserted, tissue = self._windows.real, self._windows.inserted, self._windows.tissue
        false = replace(self._windows.false, weights=self._windows.false.weights * self._hardness)
        self._last_false = self._choose(false, FALSE)
        negatives = [*map(false.read, self._last_false), *self._draw(tissue, PLAIN)]
        negatives += self._overlaid(self._overlays.decoys, self._draw(tissue, DECOYED))
        grounds = [*self._draw(tissue, DRAWN - DRAWN // 4), *self._draw(false, DRAWN // 4)]
        positives = [*self._draw(real, REAL), *self._draw(inserted, INSERTED)]
        positives += self._overlaid(self._overlays.clusters, grounds)
        windows = [*negatives, *positives]
        crops = [_altered_crop(window, self._overlays.spacing_mm, self._rng) for window in windows]
        is_cluster = np.arange(len(windows)) >= len(negatives)
        return Batch(np.stack(crops), is_cluster, np.array([window.doubt for window in windows], np.float32))

    def favour_hard_negatives(self, chances: Values) -> None:
        """Reweigh the false places of the last batch, by the chance of a cluster that the network gave each crop."""
        self._hardness[self._last_false] = 0.15 + 2 * np.minimum(chances[: len(self._last_false)], 0.4)

    def _choose(self, windows: WindowSet, count: int) -> Values:
        """Return the numbers of `count` windows, drawn by weight, or of none if the set is empty."""
        if len(windows.weights) == 0:
            return np.empty(0, int)
        weights = windows.weights.astype(np.float64)
        return self._rng.choice(len(weights), count, p=weights / weights.sum())

    def _draw(self, windows: WindowSet, count: int) -> list[TissueWindow]:
        return [windows.read(index) for index in self._choose(windows, count)]

    def _overlaid(self, stock: Sequence[Image], grounds: Sequence[TissueWindow]) -> Iterator[TissueWindow]:
        """Yield each window with a random drawing from the stock laid over it."""
        for ground in grounds:
            overlay = stock[int(self._rng.integers(len(stock)))]
            gain = self._rng.lognormal(0, 0.15) * (2 if self._rng.random() < _GLARING_SHARE else 1)
            tissue = ground.pixels.astype(np.float32)
            shown = self._overlays.lay(overlay, tissue, detector_mm=ground.detector_mm, gain=gain)
            yield TissueWindow(shown, ground.detector_mm, ground.doubt)


def _altered_crop(window: TissueWindow, spacing_mm: float, rng: Generator) -> Image:
    """Return a window's crop, turned, mirrored, scaled and shifted, and as another machine might have processed it."""
    linear = rotation(rng) * (rng.choice([-1, 1]), 1) * log_uniform(rng, 0.85, 1.15)
    crop = resample(window.pixels.astype(np.float32), spacing_mm, np.column_stack([linear, rng.normal(0, 0.9, 2)]))
    match rng.integers(10):
        case 0:
            crop = blur(crop, rng.uniform(0.4, 0.9))
        case 1 | 2:
            crop = crop + np.float32(rng.uniform(0.3, 1.5)) * (crop - blur(crop, rng.uniform(0.8, 3)))
        case 3:
            side = round(CROP_PX * CROP_MM / max(window.detector_mm, rng.uniform(0.16, 0.2)))
            coarse = cv2.resize(crop, (side, side), interpolation=cv2.INTER_AREA)
            crop = cv2.resize(coarse, crop.shape, interpolation=cv2.INTER_CUBIC)
        case 4:
            grain = blur(rng.standard_normal(crop.shape, dtype=np.float32), rng.uniform(0.2, 0.7))
            crop = crop + grain * np.float32(rng.uniform(0.4, 0.9) * noise_of(crop, CROP_MM) / noise_of(grain, CROP_MM))
        case 5:  # equalisation flattens what is brighter than the tissue around it
            spread = np.float32(rng.uniform(1, 3) * crop.std() + 1e-6)
            crop = spread * np.arcsinh((crop - crop.mean()) / spread)
    return normalise(crop)
