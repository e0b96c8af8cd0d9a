"""A marked mammogram, whatever layout it was read from."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np

from senod_workers.arrays import Points, Values

Labels = Literal["complete", "normal", "partial", "unmarked"]
PixelBox = tuple[float, float, float, float]
"""Top, left, bottom and right, in pixels."""

SPECK_TOLERANCE_MM, CLUSTER_TOLERANCE_MM = 0.5, 2.0
"""How far outside a labelled box a mark may lie and still count. Labels are placed to about these distances."""


def no_boxes() -> Values:
    """Return an empty array of boxes."""
    return np.empty((0, 4))


@dataclass(frozen=True)
class ImageRow:
    """What a data set's table says of one image."""

    image_id: str
    patient_id: str
    """In the form that `tables.plain_id` gives, so that one patient has one id."""
    view: str
    """Empty if it is unknown."""
    spacing_mm: float
    labels: Labels
    """In a `partial` or `unmarked` image, what has no mark may still be a calcification."""
    side: str = ""
    """`L`, `R`, or empty if it is unknown."""
    is_read_as_benign: bool = False
    """Whether it was given BI-RADS 1 or 2."""

    @property
    def is_fully_marked(self) -> bool:
        """Tell whether what has no mark is no calcification."""
        return self.labels in ("complete", "normal")


@dataclass(frozen=True)
class MarkedImage:
    """An image file with its marks.

    Boxes are (n, 4): top, left, bottom and right, in mm from the stored image's corner.
    """

    row: ImageRow
    path: Path
    calcifications: Values
    clusters: Values
    source: str = "an image"
    """How a message names the image. `path` may hold the patient's id; this does not."""
    malignant: Values = field(default_factory=no_boxes)
    """Those of the clusters that are known to be malignant."""
    collection: str = "All"
    """The name of its folder, or of an earlier folder with which that shares a patient."""

    @property
    def is_benign(self) -> bool:
        """Tell whether the image is known to hold no cluster that needs attention."""
        return (self.row.labels == "normal" or self.row.is_read_as_benign) and len(self.clusters) == 0


def boxes_in_mm(boxes_px: list[PixelBox], spacing_mm: float) -> Values:
    """Return boxes as an (n, 4) array in mm. A box that is listed twice counts once."""
    return np.array(list(dict.fromkeys(boxes_px)), dtype=np.float64).reshape(-1, 4) * spacing_mm


def box_centres(boxes: Values) -> Points:
    """Return the (n, 2) centres of (n, 4) boxes."""
    centres: Points = (boxes[:, :2] + boxes[:, 2:]) / 2
    return centres


def distances_to_boxes(points: Points, boxes: Values) -> Values:
    """Return (points, boxes) distances, which are zero inside a box."""
    outside = np.maximum(boxes[None, :, :2] - points[:, None], points[:, None] - boxes[None, :, 2:])
    distances: Values = np.linalg.norm(np.maximum(outside, 0), axis=2)
    return distances
