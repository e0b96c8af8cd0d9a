"""The paper's three comparison methods. Each returns the centroids of its regions, for each of its settings."""

from collections.abc import Sequence

import cv2
import numpy as np

from senod_workers.arrays import Image, Mask, Points

THRESHOLDS = (1.0, 0.99, 0.98, 0.96, 0.94, 0.92, 0.9, 0.88, 0.86, 0.84, 0.82, 0.8)
THRESHOLD = 0.86

OFFSETS = (0.5, 0.4, 0.3, 0.2, 0.1, 0.05, 0.0, -0.05, -0.1, -0.2, -0.3, -0.4, -0.5)
OFFSET = 0.0

ALPHAS = (1.0, 0.3, 0.2, 0.15, 0.12, 0.1, 0.09, 0.08, 0.07, 0.063, 0.057, 0.05, 0.045)
ALPHA = 0.057
BETA_OVER_ALPHA = 0.6
GAMMA = 0.7
DISCS_MM = (0.6, 1.2)


def unit_range(image: Image, tissue: Mask) -> Image:
    """Scale a working image so that the skin line is 0 and the brightest tissue is 1."""
    scaled: Image = np.clip(image / image[tissue].max(), 0, 1)
    return scaled


def fixed_threshold(grey: Image, tissue: Mask, thresholds: Sequence[float] = THRESHOLDS) -> list[Points]:
    """Return the centroids of the regions at or above each threshold."""
    return [_centroids(tissue & (grey >= threshold)) for threshold in thresholds]


def outliers(grey: Image, tissue: Mask, offsets: Sequence[float] = OFFSETS) -> list[Points]:
    """Threshold at Tukey's upper fence for this image, plus each offset."""
    q1, q3 = np.percentile(grey[tissue], [25, 75])
    return [_centroids(tissue & (grey > float(q3 + 1.5 * (q3 - q1) + offset))) for offset in offsets]


def morphology(grey: Image, tissue: Mask, alphas: Sequence[float] = ALPHAS, *, spacing_mm: float) -> list[Points]:
    """Run Zhang's first two stages: gamma and two top-hats, then the regions above beta that reach alpha."""
    corrected = grey**GAMMA
    enhanced = np.zeros_like(grey)
    for diameter_mm in DISCS_MM:
        size = 2 * max(1, int(diameter_mm / spacing_mm / 2)) + 1
        disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (size, size))
        enhanced += cv2.morphologyEx(corrected, cv2.MORPH_TOPHAT, disc)
    enhanced /= len(DISCS_MM)
    return [_centroids(tissue & (enhanced >= BETA_OVER_ALPHA * alpha), enhanced >= alpha) for alpha in alphas]


def _centroids(regions: Mask, seeds: Mask | None = None) -> Points:
    """Return the centroid of each 8-connected region, or of each that holds a seed."""
    inside = np.flatnonzero(regions)
    if len(inside) == 0:
        return np.empty((0, 2))
    labels = cv2.connectedComponents(regions.astype(np.uint8))[1].ravel()[inside] - 1
    sums = np.stack([np.bincount(labels, weights=axis) for axis in np.divmod(inside, regions.shape[1])], axis=1)
    centroids: Points = sums / np.bincount(labels)[:, None]
    return centroids if seeds is None else centroids[np.unique(labels[seeds.ravel()[inside]])]
