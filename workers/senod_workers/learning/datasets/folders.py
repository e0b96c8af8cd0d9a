"""Read a folder of marked mammograms, in either layout."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from senod_workers.learning import DatasetError
from senod_workers.learning.datasets.image_files import as_dataset_error
from senod_workers.learning.datasets.inbreast import read_inbreast
from senod_workers.learning.datasets.marked import MarkedImage
from senod_workers.learning.datasets.table_layout import read_table_layout
from senod_workers.learning.tables import plain_id


def is_dataset(folder: Path) -> bool:
    """Tell whether a folder is laid out as a data set."""
    return (folder / "images.csv").exists() or (folder / "AllDICOMs").is_dir()


def read_dataset(folder: Path) -> list[MarkedImage]:
    """Return a folder's marked images, without reading pixels.

    Every table row and image header is checked, so that a fault shows before any long work.
    """
    with as_dataset_error(str(folder)):
        if (folder / "images.csv").exists():
            return read_table_layout(folder)
        if (folder / "AllDICOMs").is_dir():
            return read_inbreast(folder)
    raise DatasetError(f"{folder}: not a data set, which has images.csv and marks.csv, or INbreast's AllDICOMs")


def read_datasets(folders: Sequence[Path]) -> list[MarkedImage]:
    """Return the images of several folders as one set. A later folder's image replaces one with the same id."""
    images: dict[str, MarkedImage] = {}
    collections: dict[str, str] = {}
    for folder in folders:
        own = read_dataset(folder)
        shared = (collections[image.row.patient_id] for image in own if image.row.patient_id in collections)
        collection = next(shared, folder.resolve().name)
        for image in own:
            earlier = images.get(plain_id(image.row.image_id), image)
            if earlier.row.patient_id != image.row.patient_id:
                raise DatasetError(f"{image.source}: its image_id is that of another patient's image, {earlier.source}")
            collections[image.row.patient_id] = collection
            images[plain_id(image.row.image_id)] = replace(image, collection=collection)
    return list(images.values())
