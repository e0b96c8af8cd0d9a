"""What the outlines of a mammogram and of a photograph both do to a mask."""

import cv2
import numpy as np

from senod_workers.arrays import Mask


def without_holes(mask: Mask) -> Mask:
    """Return the mask with all that no path leads to from beyond the image's edge."""
    framed = np.pad(mask.view(np.uint8), 1)
    cv2.floodFill(framed, None, (0, 0), (2,))
    filled: Mask = framed[1:-1, 1:-1] != 2
    return filled
