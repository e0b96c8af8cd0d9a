"""The first stage: the peaks of surprise, each with what the later stages need to know about it."""

from dataclasses import dataclass

import cv2
import numpy as np

from senod_workers.arrays import Image, Points, Values
from senod_workers.mammography.calcifications.detector.specks.features import measure
from senod_workers.mammography.calcifications.detector.specks.patches import cut_patches
from senod_workers.mammography.calcifications.detector.specks.surprise import fill_air, find_candidates, scale_space
from senod_workers.mammography.calcifications.shapes import FEATURE_COUNT, PATCH_SHAPE
from senod_workers.mammography.frame import Frame
from senod_workers.mammography.working_image import WorkingImage

COARSE_MM = 0.2
"""The pixel size at which kinds and bodies are judged, whatever the model's. It resolves an artery's two walls."""


@dataclass(frozen=True)
class Candidates:
    """Possible calcifications, in the working image, the most surprising first."""

    points: Points
    long_axis_mm: Values
    features: Values
    patches: Values
    noise: Values
    """The spread of the finest scale at each, in the working image's unit of grey."""
    skin_mm: Values
    """The distance from each to the skin line."""
    image: Image
    """The working image, with its air filled and its median taken off."""
    coarse_image: Image
    """The same at `COARSE_MM` a pixel."""
    spacing_mm: float
    frame: Frame

    def to_coarse(self, points: Points) -> Points:
        """Turn points of the working image into points of `coarse_image`."""
        return (points + 0.5) * (self.spacing_mm / COARSE_MM) - 0.5

    def from_coarse(self, points: Points) -> Points:
        """Turn points of `coarse_image` into points of the working image."""
        return (points + 0.5) * (COARSE_MM / self.spacing_mm) - 0.5


def describe_candidates(prepared: WorkingImage) -> Candidates:
    """Find the peaks of surprise in a working image, and measure and cut out each."""
    spacing_mm = prepared.spacing_mm
    filled = fill_air(prepared.image, prepared.tissue, spacing_mm=spacing_mm)
    scales = scale_space(filled, prepared.tissue, spacing_mm=spacing_mm)
    peaks = find_candidates(scales, prepared.tissue, spacing_mm=spacing_mm)
    at, ratio = (peaks[:, 0], peaks[:, 1]), spacing_mm / COARSE_MM
    noise = scales[0].spread_at(peaks)
    skin_mm = cv2.distanceTransform(prepared.tissue.view(np.uint8), cv2.DIST_L2, 3)[at] * spacing_mm
    coarse_image = cv2.resize(scales[0].patch, None, fx=ratio, fy=ratio) - 1
    if len(peaks):
        centres, long_axis_mm, features = measure(prepared, scales, peaks, skin_mm)
        patches = cut_patches(filled, scales[1].patch, peaks, noise)
    else:
        centres, long_axis_mm = peaks, np.empty(0)
        features, patches = np.empty((0, FEATURE_COUNT), np.float32), np.empty((0, *PATCH_SHAPE), np.int8)
    filled -= 1
    return Candidates(
        centres, long_axis_mm, features, patches, noise, skin_mm, filled, coarse_image, spacing_mm, prepared.frame
    )
