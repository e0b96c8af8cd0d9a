"""Tell the breast from the air, labels and film edges around it."""

import cv2
import numpy as np

from senod_workers.arrays import Image, Mask
from senod_workers.images.masks import without_holes
from senod_workers.mammography.filters import morphology
from senod_workers.reasons import NotSearchedError, Reason

MIN_AREA_MM2 = 600.0
"""A burned-in label is smaller, and the smallest breast is larger."""
MIN_DEPTH_MM = 8.0
"""From the outline to the innermost point. A film's edge or a wedge is thinner."""
MIN_AIR_SHARE = 0.02
"""An image with less air has no skin line to find."""
SKIN_SHARE = 0.09
"""The skin line lies this far up from the level of air to the level of tissue."""
FOG_LENGTH_MM, FOG_WIDTH_MM, FOG_UNEVENNESS_MM = 15.0, 12.0, 2.0
"""The length at each end over which a fog band is judged, and its limits. One on a CBIS-DDSM film is 8 mm wide."""


def segment_breast(image: Image, *, spacing_mm: float) -> tuple[Mask, float]:
    """Return the breast, with its muscle, and the grey level at which air ends.

    `image` is a whole mammogram at about 0.5 mm a pixel, tissue bright, in any orientation.
    """
    level = _skin_level(image)
    body = morphology(image > level, cv2.MORPH_OPEN, 3.0 / spacing_mm)
    count, labels, sizes, _ = cv2.connectedComponentsWithStats(body.view(np.uint8), connectivity=4)
    if count == 1:
        raise NotSearchedError(Reason.NO_BREAST)
    breast = without_holes(labels == 1 + np.argmax(sizes[1:, cv2.CC_STAT_AREA]))
    depth_px = cv2.distanceTransform(breast.astype(np.uint8), cv2.DIST_L2, 3).max()
    if (
        breast.sum() * spacing_mm**2 < MIN_AREA_MM2
        or depth_px * spacing_mm < MIN_DEPTH_MM
        or breast.mean() > 1 - MIN_AIR_SHARE
        or _is_negative(image, breast)
    ):
        raise NotSearchedError(Reason.NO_BREAST)
    return breast, level


def without_fog_band(breast: Mask, *, spacing_mm: float) -> Mask:
    """Return an upright breast without the grey band that may run along the whole chest-wall edge of a film.

    The band is known by its width, which is small, and even, and the same at the top and at the bottom of the film.
    """
    widths_mm, end = breast.sum(axis=1) * spacing_mm, round(FOG_LENGTH_MM / spacing_mm)
    narrowest, widest = np.percentile(np.concatenate([widths_mm[:end], widths_mm[-end:]]), [15, 85])
    if narrowest == 0 or widest > FOG_WIDTH_MM or widest - narrowest > FOG_UNEVENNESS_MM:
        return breast
    trimmed: Mask = breast & (widths_mm > widest + FOG_UNEVENNESS_MM)[:, None]
    return trimmed


def _is_negative(image: Image, breast: Mask) -> bool:
    """Return whether the polarity is mislabelled: the bright part is far the smoother, as only air is."""
    roughness = np.abs(image - cv2.GaussianBlur(image, (0, 0), 3))
    return bool(np.median(roughness[~breast]) > 2 * np.median(roughness[breast]))


def _skin_level(image: Image) -> float:
    """Return the grey level at which values leave the spread of air, the commonest dark value."""
    low, high = np.percentile(image, [0.5, 99.5])
    if high <= low:
        raise NotSearchedError(Reason.NO_BREAST)
    grey = (np.clip((image - low) / (high - low), 0, 1) * 255).round().astype(np.uint8)
    split, _ = cv2.threshold(grey, 0, 255, cv2.THRESH_OTSU)
    mode = np.argmax(np.bincount(grey[grey <= split]))
    air = image[np.abs(grey - mode) <= 8]
    air_level = np.median(air)
    spread = 1.48 * np.median(np.abs(air - air_level))
    tissue_level = np.median(image[grey > split])
    return float(air_level + max(3 * spread, SKIN_SHARE * (tissue_level - air_level)))
