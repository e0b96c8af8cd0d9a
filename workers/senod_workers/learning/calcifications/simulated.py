"""Plain simulated calcifications in real normal tissue.

Few marks are large or very bright, and classifiers rate what they have not seen as doubtful.
"""

from dataclasses import replace

import cv2
import numpy as np

from senod_workers.arrays import Values
from senod_workers.learning.calcifications.examples import Example, labelled
from senod_workers.learning.datasets.dataset import prepare_image
from senod_workers.learning.datasets.marked import MarkedImage
from senod_workers.mammography.filters import blur
from senod_workers.mammography.prepare import Prepared

SPECKS_AN_IMAGE = 3
RADIUS_RANGE_MM = (0.1, 2.0)
HEIGHT_RANGE = (10.0, 50.0)
"""In standard deviations of a pixel's noise."""


def simulated_example(image: MarkedImage, *, working_mm: float, seed: int) -> Example:
    """Return the image with specks added. It counts as `partial`, so that only they are learnt from it."""
    prepared, boxes = with_specks(prepare_image(image, working_mm=working_mm), np.random.default_rng(seed))
    corners = (prepared.frame.to_stored(boxes) + 0.5) * image.row.spacing_mm
    boxes_mm = np.hstack([corners.min(axis=1), corners.max(axis=1)])
    return labelled(replace(image, row=replace(image.row, labels="partial"), calcifications=boxes_mm), prepared)


def with_specks(prepared: Prepared, rng: np.random.Generator) -> tuple[Prepared, Values]:
    """Return the image with dots and discs added, and two opposite corners of each one's box."""
    pixels, spacing_mm = prepared.image.copy(), prepared.spacing_mm
    noise = 1.5 * np.median(np.abs(pixels - blur(pixels, 0.2 / spacing_mm))[prepared.tissue])
    reach = int(2 * RADIUS_RANGE_MM[1] / spacing_mm)
    depth = cv2.distanceTransform(np.pad(prepared.tissue, 1).astype(np.uint8), cv2.DIST_C, 3)[1:-1, 1:-1]
    places = np.argwhere(depth > reach)
    down, across = np.ogrid[-reach : reach + 1, -reach : reach + 1]
    boxes = []
    for row, column in rng.choice(places, min(len(places), SPECKS_AN_IMAGE)):
        radius_mm, height = (np.exp(rng.uniform(*np.log(bounds))) for bounds in (RADIUS_RANGE_MM, HEIGHT_RANGE))
        radius_px, stretch = radius_mm / spacing_mm, rng.lognormal(0, 0.12)
        distance = np.hypot(down * stretch, across / stretch) / radius_px
        profile = 0.5 ** (distance ** (2 + radius_mm * rng.uniform(1, 6)))
        # A larger body stops more radiation.
        height *= max(1, radius_mm / 0.4)
        pixels[row - reach : row + reach + 1, column - reach : column + reach + 1] += noise * height * profile
        boxes.append([(row - radius_px / 2, column - radius_px / 2), (row + radius_px / 2, column + radius_px / 2)])
    return replace(prepared, image=pixels), np.reshape(boxes, (-1, 2, 2))
