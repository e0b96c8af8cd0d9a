"""How a viewer turns an image's values into shades of grey."""

from dataclasses import dataclass

import numpy as np
from pydicom import Dataset, uid
from scipy.special import expit

from senod_workers.arrays import Image
from senod_workers.identity import text, values
from senod_workers.images.attributes import items, number, numbers, word

LUT_WHITE = 65535


@dataclass(frozen=True)
class Window:
    centre: float
    width: float
    function: str = "LINEAR"


@dataclass(frozen=True)
class Lut:
    first: int
    entries: tuple[int, ...]
    """Scaled to 16 bits, whatever the source's depth."""


@dataclass(frozen=True)
class Display:
    """DICOM's greyscale pipeline: rescale, then a window or table, then inversion."""

    slope: float
    intercept: float
    voi: Window | Lut | None
    inverted: bool

    def shade(self, rescaled: Image) -> Image:
        """Return 0 for black to 1 for white."""
        match self.voi:
            case Lut(first, entries):
                index = np.clip(np.rint(rescaled - first), 0, len(entries) - 1).astype(np.intp)
                level = np.array(entries, np.float32)[index] / LUT_WHITE
            case Window(centre, width, "SIGMOID"):
                level = expit(4 * (rescaled - centre) / width)
            case Window(centre, width):
                level = np.clip((rescaled - centre) / width + 0.5, 0, 1)
            case None:
                raise ValueError("this image has no window")
        shades: Image = 1 - level if self.inverted else level
        return shades


def read_display(dataset: Dataset) -> Display:
    """Take the first table, else the first window: the one that viewers open with."""
    # A window that follows a Modality LUT does not apply to the values that senod reads.
    voi = None if items(dataset, "ModalityLUTSequence") else _lut(dataset) or _window(dataset)
    return Display(
        slope=number(dataset, "RescaleSlope") or 1.0,
        intercept=number(dataset, "RescaleIntercept") or 0.0,
        voi=voi,
        inverted=word(dataset, "PhotometricInterpretation") == "MONOCHROME1"
        or word(dataset, "PresentationLUTShape") == "INVERSE",
    )


def _window(dataset: Dataset) -> Window | None:
    centre, width = number(dataset, "WindowCenter"), number(dataset, "WindowWidth")
    if centre is None or width is None or width < 1:
        return None
    return Window(centre, width, "SIGMOID" if word(dataset, "VOILUTFunction") == "SIGMOID" else "LINEAR")


def _lut(dataset: Dataset) -> Lut | None:
    for item in items(dataset, "VOILUTSequence")[:1]:
        descriptor, data = numbers(item, "LUTDescriptor"), values(item, "LUTData")
        if len(descriptor) != 3 or not data:
            return None
        if isinstance(data[0], bytes):
            is_big = text(dataset.file_meta, "TransferSyntaxUID") == uid.ExplicitVRBigEndian
            data = np.frombuffer(data[0], ">u2" if is_big else "<u2", len(data[0]) // 2).tolist()
        count, first, bits = map(int, descriptor)
        if len(data) == (count or 65536) and 8 <= bits <= 16:
            white = max(2**bits - 1, *data)
            return Lut(first, tuple(round(entry * LUT_WHITE / white) for entry in data))
    return None
