"""Choose how to shade a mammogram: as its maker intended, unless that shows the breast badly."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from senod_workers.arrays import Image, PixelPoint, Values
from senod_workers.images.xray import Display, Mammogram, Window

_STEP_PX = 6


class Shading:
    """The shades of one breast: `display` is for a presentation state, and `shade` draws the overlay."""

    def __init__(self, mammogram: Mammogram, breast: Sequence[PixelPoint]) -> None:
        tissue = _tissue(mammogram.density, breast)
        self._rescaled = mammogram.rescaled
        self._range: Values | None = None
        self.display: Display = mammogram.display
        if self.display.voi is None or not _shows_well(self.shade(tissue)):
            low, high = np.percentile(tissue, [3, 99.8])
            # Room at the top keeps a calcification brighter than the densest tissue.
            self._range = np.array([low - 0.2 * (high - low), high + 0.15 * (high - low)], np.float32)
            ends = self._rescaled(self._range.astype(np.float64))
            window = Window(float(ends.mean()), max(1.0, float(np.ptp(ends))))
            self.display = replace(self.display, voi=window)

    def shade(self, density: Image) -> Image:
        """Turn densities into shades, from 0 for black to 1 for white."""
        if self._range is None:
            return self.display.shade(self._rescaled(density))
        shades: Image = np.clip((density - self._range[0]) / np.ptp(self._range), 0, 1)
        return shades


def _tissue(density: Image, breast: Sequence[PixelPoint]) -> Values:
    sparse = density[::_STEP_PX, ::_STEP_PX]
    inside = np.zeros(sparse.shape, np.uint8)
    cv2.fillPoly(inside, [(np.array(breast)[:, ::-1] / _STEP_PX).round().astype(np.int32)], (1,))
    tissue: Values = sparse[cv2.erode(inside, np.ones((5, 5), np.uint8)) > 0]
    return tissue


def _shows_well(shades: Values) -> bool:
    dark, median, bright = np.percentile(shades, [10, 50, 99])
    return bool(0.1 < median < 0.65 and bright - dark > 0.35 and np.mean(shades > 0.98) < 0.05)
