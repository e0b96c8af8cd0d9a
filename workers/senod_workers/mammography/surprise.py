"""Dense, multi-scale Bayesian surprise, and the candidates at its peaks.

The belief about a patch's mean brightness is Gaussian. Its prior takes its mean from the patch's
surroundings and its variance from how much patches of that size vary nearby. The patch is one
observation, weighted equally with its surroundings. Surprise is the Kullback-Leibler divergence
from prior to posterior.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from senod_workers.arrays import Image, Mask, Points, Values
from senod_workers.mammography.filters import blur, masked_blur

SCALES_MM = (0.09, 0.16, 0.3, 0.55, 1.0)
"""Standard deviations of the Gaussian patches: specks from about 0.2 to 3 mm across."""

CONTEXT_RATIO = 2.2
NEIGHBOURHOOD_MM = 3.0
MIN_SPREAD = 2e-4
MIN_SURPRISE = 1.6
MAX_CANDIDATES = 1000


@dataclass(frozen=True)
class Scale:
    """The evidence at one patch size."""

    sigma_px: float
    patch: Image
    """The mean of the patch at each pixel."""
    spread: Image
    """The prior's standard deviation."""
    excess: Image
    """How far the patch lies above the prior's mean, in units of `spread`."""


def fill_air(image: Image, tissue: Mask, *, spacing_mm: float) -> Image:
    """Give air the value of the nearest tissue, so that the skin line is no edge."""
    return np.where(tissue, image, masked_blur(image, tissue.astype(np.float32), 1.0 / spacing_mm))


def scale_space(filled: Image, tissue: Mask, *, spacing_mm: float) -> list[Scale]:
    """Compare each patch with its surroundings, at every pixel and each of `SCALES_MM`."""
    weight = tissue.astype(np.float32)
    scales = []
    for sigma_mm in SCALES_MM:
        sigma_px = sigma_mm / spacing_mm
        patch = blur(filled, sigma_px)
        contrast = patch - masked_blur(filled, weight, CONTEXT_RATIO * sigma_px)
        reach_px = max(NEIGHBOURHOOD_MM, 8 * sigma_mm) / spacing_mm
        spread = _robust_spread(contrast, weight, reach_px)
        scales.append(Scale(sigma_px, patch, spread, contrast / spread))
    return scales


def surprise(excess: Values) -> Values:
    """Return KL(prior || posterior) in nats. A patch darker than its surroundings counts as expected.

    One observation of equal weight moves the mean half way and halves the variance.
    """
    divergence: Values = np.float32((1 - np.log(2)) / 2) + np.maximum(excess, 0) ** 2 / 4
    return divergence


def find_candidates(scales: list[Scale], tissue: Mask) -> Points:
    """Return the whole-pixel peaks of surprise over all scales, the most surprising first."""
    strongest = scales[0].excess.copy()
    for scale in scales[1:]:
        np.maximum(strongest, scale.excess, out=strongest)
    nats = surprise(strongest)
    peaks = (nats >= cv2.dilate(nats, np.ones((5, 5), np.uint8))) & (nats > MIN_SURPRISE) & tissue
    rows, columns = np.nonzero(peaks)
    order = np.argsort(-nats[rows, columns], kind="stable")[:MAX_CANDIDATES]
    return np.stack([rows[order], columns[order]], axis=1)


def _robust_spread(contrast: Image, weight: Image, reach_px: float) -> Image:
    """Local standard deviation, with outliers clipped so that a bright speck hides no neighbour."""
    size = np.abs(contrast)
    coverage = np.maximum(blur(weight, reach_px), np.float32(1e-6))
    size *= weight
    mean = blur(size, reach_px) / coverage
    for _ in range(2):
        mean = blur(np.minimum(size, 2.5 * mean), reach_px) / coverage
    spread: Image = np.maximum(1.3 * mean, np.float32(MIN_SPREAD))
    return spread
