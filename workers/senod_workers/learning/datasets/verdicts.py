"""Read the verdicts that `senod dataset` writes beside the marks: fully read images, false marks, benign groups."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from senod_workers.learning.datasets.marked import PixelBox
from senod_workers.learning.tables import read_table

_CORNERS = ("y0", "x0", "y1", "x1")


class Verdicts(NamedTuple):
    """What readers said of a data set's images, by image id."""

    fully_read: set[str]
    rejected: dict[str, list[PixelBox]]
    """Places where a mark is false."""
    benign: dict[str, list[PixelBox]]
    """Real but benign fine groups. They are no clusters to find, and a mark on one is not false."""


def read_verdicts(folders: Sequence[Path]) -> Verdicts:
    """Return the verdicts of the folders that `senod dataset` wrote.

    A later folder's word on an image replaces an earlier one's, as its marks do.
    """
    verdicts = Verdicts(set(), defaultdict(list), defaultdict(list))
    for folder in folders:
        if not (folder / "rejected.csv").exists():
            continue
        for row in read_table(folder / "images.csv", ("image_id", "fully_read")):
            is_read, image_id = row.choice("fully_read", ("yes", "no")) == "yes", row.text("image_id")
            if is_read:
                verdicts.fully_read.add(image_id)
            else:
                verdicts.fully_read.discard(image_id)
            verdicts.rejected[image_id], verdicts.benign[image_id] = [], []
        for table, boxes in (("rejected.csv", verdicts.rejected), ("benign.csv", verdicts.benign)):
            for image_id, box in _boxes(folder / table):
                boxes[image_id].append(box)
    return verdicts


def _boxes(table: Path) -> Iterator[tuple[str, PixelBox]]:
    """Yield each row's image and box. A data set of release 0.2.0 has no table of benign groups."""
    for row in read_table(table, ("image_id", *_CORNERS), numeric=_CORNERS) if table.exists() else ():
        top, left, bottom, right = map(row.number, _CORNERS)
        yield row.text("image_id"), (top, left, bottom, right)
