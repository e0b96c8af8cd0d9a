"""Read folders of marked mammograms.

`folders` tells the two layouts apart: senod's own is in `table_layout`, and INbreast's release in `inbreast`. Both give
the `MarkedImage` of `marked`, and read no pixels: `image_files` does that later. `verdicts` reads what else
`senod dataset` has written.
"""

from senod_workers.learning.datasets.folders import is_dataset, read_dataset, read_datasets
from senod_workers.learning.datasets.image_files import as_dataset_error, prepare_image, read_pixels, stored_mm
from senod_workers.learning.datasets.marked import (
    CLUSTER_TOLERANCE_MM,
    SPECK_TOLERANCE_MM,
    ImageRow,
    MarkedImage,
    box_centres,
    boxes_in_mm,
    distances_to_boxes,
    no_boxes,
)
from senod_workers.learning.datasets.verdicts import read_verdicts

__all__ = [
    "CLUSTER_TOLERANCE_MM",
    "SPECK_TOLERANCE_MM",
    "ImageRow",
    "MarkedImage",
    "as_dataset_error",
    "box_centres",
    "boxes_in_mm",
    "distances_to_boxes",
    "is_dataset",
    "no_boxes",
    "prepare_image",
    "read_dataset",
    "read_datasets",
    "read_pixels",
    "read_verdicts",
    "stored_mm",
]
