"""An image that several analyses share, so that its header is read and its pixels are decoded once."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pydicom import Dataset

from senod_workers.arrays import Image
from senod_workers.images.decoding import decode
from senod_workers.images.headers import Header
from senod_workers.images.photographs import Photograph, read_photograph
from senod_workers.images.xray import Mammogram, read_as_shown, read_mammogram


@dataclass(frozen=True)
class LoadedImage:
    """A file with its header. Pixels are read on first use, which raises `NotSearchedError` if they are unusable."""

    path: Path
    dataset: Dataset
    """The attributes before the pixels, as the file has them."""
    header: Header

    @cached_property
    def stored(self) -> Image:
        """The stored values of a DICOM file."""
        return decode(self.path)[0]

    @property
    def mammogram(self) -> Mammogram:
        """The pixels as the density of a breast, ready for a search. It is large and quick to make, so is not kept."""
        return read_mammogram(self.path, self.dataset, self.header)

    @property
    def shown_mammogram(self) -> Mammogram:
        """The pixels as a picture shows them. Unlike `mammogram`, they keep their borders and lettering."""
        return read_as_shown(self.path, self.dataset, self.header)

    @cached_property
    def photograph(self) -> Photograph:
        """The pixels as an upright colour picture."""
        return read_photograph(self.path, self.dataset, self.header)
