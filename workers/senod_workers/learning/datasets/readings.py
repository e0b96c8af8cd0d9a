"""What `senod dataset` says of images beyond their marks: which were fully read, and which marks were rejected."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from senod_workers.learning.datasets.tables import read_table

Box = tuple[float, float, float, float]

_CORNERS = ("y0", "x0", "y1", "x1")


def read_readings(folders: Sequence[Path]) -> tuple[set[str], dict[str, list[Box]]]:
    """Return the ids of the fully read images, and each image's rejected boxes as top, left, bottom and right.

    A later folder's word on an image replaces an earlier one's, as its marks do.
    """
    fully_read: set[str] = set()
    rejected: dict[str, list[Box]] = defaultdict(list)
    for folder in folders:
        if not (folder / "rejected.csv").exists():
            continue
        for row in read_table(folder / "images.csv", ("image_id", "fully_read")):
            is_read, image_id = row.choice("fully_read", ("yes", "no")) == "yes", row.text("image_id")
            (fully_read.add if is_read else fully_read.discard)(image_id)
            rejected[image_id] = []
        for row in read_table(folder / "rejected.csv", ("image_id", *_CORNERS), numeric=_CORNERS):
            top, left, bottom, right = map(row.number, _CORNERS)
            rejected[row.text("image_id")].append((top, left, bottom, right))
    return fully_read, rejected
