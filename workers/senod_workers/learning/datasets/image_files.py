"""Read the size and the pixels of a data set's PNG and DICOM files, and make their working images."""

import math
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
from pydicom import Dataset, uid

from senod_workers.arrays import Image, Points
from senod_workers.constants.limits import SPACING_RANGE_MM
from senod_workers.images.decoding import MAX_PIXELS
from senod_workers.images.headers import BEFORE_PIXELS, Header, identify, read_until, reason_to_skip, text, tidy_header
from senod_workers.images.xray import SIDE_RANGE_MM, Mammogram, mammogram_from_pixels, read_mammogram
from senod_workers.learning import DatasetError
from senod_workers.learning.datasets.marked import MarkedImage
from senod_workers.mammography.frame import Frame
from senod_workers.mammography.working_image import WorkingImage, working_image
from senod_workers.reasons import NotSearchedError, Reason

SPACING_TOLERANCE = 0.01

_PNG_START = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"


@dataclass(frozen=True)
class Geometry:
    """An image's rows and columns, its square pixels' size, and its view, which is empty if unknown."""

    shape: tuple[int, int]
    spacing_mm: float
    view: str


@contextmanager
def as_dataset_error(source: str) -> Iterator[None]:
    """Turn the fault of an unusable image into a `DatasetError` that names it by `source`.

    The system's own message would give the path, and so the patient.
    """
    try:
        yield
    except NotSearchedError as error:
        raise DatasetError(f"{source}: {error.reason.sentence}") from None
    except OSError as error:
        raise DatasetError(f"{source}: {error.strerror}") from None


def read_geometry(path: Path, source: str, *, spacing_mm: float | None, view: str) -> Geometry:
    """Return an image's geometry, from what the data set states and from the file's header. The two must agree."""
    with as_dataset_error(source):
        if not path.is_file():
            raise DatasetError(f"{source}: no such file")
        shape = _png_shape(path)
        if shape is None:
            _, header = _read_header(path, source)
            if view and header.view not in (None, view):
                raise DatasetError(f"{source}: the view is given as {view}, but the header says {header.view}")
            shape, view = header.shape, header.view or view
            spacing_mm = _agreed_spacing_mm(header, spacing_mm, source)
        if shape is None:
            raise NotSearchedError(Reason.TRUNCATED)
        if shape[0] * shape[1] > MAX_PIXELS:
            raise NotSearchedError(Reason.TOO_LARGE)
    if spacing_mm is None:
        raise DatasetError(f"{source}: spacing_mm is needed, since the file gives no pixel spacing")
    sides_fit = all(SIDE_RANGE_MM[0] <= count * spacing_mm <= SIDE_RANGE_MM[1] for count in shape)
    if not (sides_fit and SPACING_RANGE_MM[0] <= spacing_mm <= SPACING_RANGE_MM[1]):
        raise DatasetError(f"{source}: {shape[1]} x {shape[0]} pixels of {spacing_mm:g} mm do not fit a mammogram")
    return Geometry(shape, spacing_mm, view)


def read_pixels(path: Path, source: str, *, spacing_mm: float) -> tuple[Mammogram, tuple[int, int] | None]:
    """Return the decoded image, and the step toward the patient's head if a header tells it."""
    with as_dataset_error(source):
        if _png_shape(path) is not None:
            return mammogram_from_pixels(_decode_png(path), (spacing_mm, spacing_mm)), None
        dataset, header = _read_header(path, source)
        return read_mammogram(path, dataset, replace(header, spacing_mm=(spacing_mm, spacing_mm))), header.head


def prepare_image(image: MarkedImage, *, working_mm: float) -> WorkingImage:
    """Return the working image, as the daemon makes it."""
    mammogram, head = read_pixels(image.path, image.source, spacing_mm=image.row.spacing_mm)
    with as_dataset_error(image.source):
        return working_image(mammogram, view=image.row.view, head=head, working_mm=working_mm)


def stored_mm(image: MarkedImage, frame: Frame, points: Points) -> Points:
    """Turn points of a working image into mm from the stored image's corner."""
    return (frame.to_stored(np.reshape(points, (-1, 2))) + 0.5) * image.row.spacing_mm


def _png_shape(path: Path) -> tuple[int, int] | None:
    with path.open("rb") as file:
        start, size = file.read(len(_PNG_START)), file.read(8)
    if start != _PNG_START or len(size) < 8:
        return None
    columns, rows = struct.unpack(">II", size)
    return rows, columns


def _decode_png(path: Path) -> Image:
    """Return a PNG's grey values. Grey that was saved as three equal colours is grey."""
    pixels = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED)
    if pixels is None:
        raise NotSearchedError(Reason.UNDECODABLE)
    if pixels.ndim == 2:
        return pixels
    if (pixels[..., :3] != pixels[..., :1]).any():
        raise NotSearchedError(Reason.UNSUPPORTED_PIXELS)
    return np.ascontiguousarray(pixels[..., 0])


def _read_header(path: Path, source: str) -> tuple[Dataset, Header]:
    """Read a DICOM header as a mammogram's.

    Research copies lose UIDs and become bare secondary captures. The data set vouches that they are mammograms.
    """
    try:
        dataset = read_until(path, BEFORE_PIXELS)
    except NotSearchedError:
        dataset = Dataset()
    sop_class = text(dataset, "SOPClassUID")
    if not (sop_class or text(dataset, "Rows")):
        raise DatasetError(f"{source}: not readable as PNG or DICOM")
    if sop_class in ("", uid.SecondaryCaptureImageStorage):
        dataset.add_new("SOPClassUID", "UI", uid.DigitalMammographyXRayImageStorageForPresentation)
    for keyword in ("SOPInstanceUID", "SeriesInstanceUID", "StudyInstanceUID"):
        dataset.add_new(keyword, "UI", "2.25.0")
    if reason := Reason.OWN_RESULT if identify(dataset).is_own_result else reason_to_skip(dataset):
        raise NotSearchedError(reason)
    return dataset, tidy_header(dataset)


def _agreed_spacing_mm(header: Header, stated_mm: float | None, source: str) -> float | None:
    if header.spacing_mm is None:
        return stated_mm
    down_mm, across_mm = header.spacing_mm
    if not math.isclose(down_mm, across_mm, rel_tol=1e-3):
        raise DatasetError(f"{source}: the pixels are not square")
    if stated_mm is not None and not math.isclose(stated_mm, down_mm, rel_tol=SPACING_TOLERANCE):
        raise DatasetError(f"{source}: the spacing is given as {stated_mm:g} mm, but the header says {down_mm:g} mm")
    return down_mm
