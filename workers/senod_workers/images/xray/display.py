"""How a viewer turns an image's values into shades of grey."""

from dataclasses import dataclass

import numpy as np
from pydicom import Dataset, uid

from senod_workers.arrays import Image
from senod_workers.images.headers import items, number, numbers, of_frame, text, values, word

LUT_WHITE = 65535


@dataclass(frozen=True)
class Window:
    """A VOI window, in rescaled values."""

    centre: float
    width: float
    function: str = "LINEAR"


@dataclass(frozen=True)
class Lut:
    """A VOI table, whose first entry is for the rescaled value `first`."""

    first: int
    entries: tuple[int, ...]
    """Scaled to 16 bits, whatever the source's depth."""

    @property
    def falls(self) -> bool:
        """Whether the table inverts the image."""
        return self.entries[-1] < self.entries[0]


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
                level = 0.5 + 0.5 * np.tanh(2 * (rescaled - centre) / width)
            case Window(centre, width):
                level = np.clip((rescaled - centre) / width + 0.5, 0, 1)
            case None:
                raise ValueError("this image has no window")
        shades: Image = 1 - level if self.inverted else level
        return shades


def read_display(dataset: Dataset) -> Display:
    """Return the pipeline that viewers open an image with: its first table, else its first window."""
    inverted = (
        word(dataset, "PhotometricInterpretation") == "MONOCHROME1"
        or word(dataset, "PresentationLUTShape") == "INVERSE"
    )
    shown = of_frame(dataset, "FrameVOILUTSequence")
    voi = _lut(dataset, items(shown, "VOILUTSequence")) or _window(shown)
    if isinstance(voi, Lut) and voi.falls:  # the same picture, with all inversion in one place
        voi, inverted = Lut(voi.first, tuple(LUT_WHITE - entry for entry in voi.entries)), not inverted
    if items(dataset, "ModalityLUTSequence"):
        # A window that follows a Modality LUT does not apply to the stored values, which are what senod reads.
        modality = _lut(dataset, items(dataset, "ModalityLUTSequence"))
        return Display(1.0, 0.0, None, inverted ^ (modality is not None and modality.falls))
    return Display(number(dataset, "RescaleSlope") or 1.0, number(dataset, "RescaleIntercept") or 0.0, voi, inverted)


def _window(dataset: Dataset) -> Window | None:
    centre, width = number(dataset, "WindowCenter"), number(dataset, "WindowWidth")
    if centre is None or width is None or width < 1:
        return None
    return Window(centre, width, "SIGMOID" if word(dataset, "VOILUTFunction") == "SIGMOID" else "LINEAR")


def _lut(dataset: Dataset, tables: list[Dataset]) -> Lut | None:
    for item in tables[:1]:
        descriptor, data = numbers(item, "LUTDescriptor"), values(item, "LUTData")
        if len(descriptor) != 3 or not data:
            return None
        count, first, bits = map(int, descriptor)
        count = count % 2**16 or 2**16
        if isinstance(data[0], bytes):
            is_big = text(dataset.file_meta, "TransferSyntaxUID") == uid.ExplicitVRBigEndian
            is_packed = bits == 8 and len(data[0]) - count in (0, 1)
            entry = np.dtype("u1" if is_packed else ">u2" if is_big else "<u2")
            data = np.frombuffer(data[0], entry, count if is_packed else len(data[0]) // 2).tolist()
        if len(data) == count and 8 <= bits <= 16 and all(isinstance(entry, int) for entry in data):
            data = [entry % 2**16 for entry in data]
            white = max(2**bits - 1, *data)
            if number(dataset, "PixelRepresentation") == 1 or (number(dataset, "RescaleIntercept") or 0) < 0:
                first = (first + 2**15) % 2**16 - 2**15
            return Lut(first, tuple(round(entry * LUT_WHITE / white) for entry in data))
    return None
