"""Decode JPEG and PNG, as files of their own or as the stream inside a DICOM file."""

from contextlib import suppress
from functools import partial
from io import BytesIO
from pathlib import Path

import cv2
import numpy as np
import PIL.Image
from PIL import ExifTags, ImageCms
from PIL.JpegImagePlugin import JpegImageFile
from pydicom import Dataset, FileMetaDataset, uid
from pydicom.misc import is_dicom

from senod_workers.arrays import Image
from senod_workers.images.decoding import MAX_PIXELS, check_complaints, isolated
from senod_workers.images.headers import MANUFACTURER, derived_uid
from senod_workers.images.photographs.photograph import DETAIL_PX, Photograph, reduce, reduced_shape
from senod_workers.orientation import Orientation
from senod_workers.reasons import NotSearchedError, Reason

_JPEG, PNG_START = b"\xff\xd8\xff", b"\x89PNG\r\n\x1a\n"

OWN_MARK = ("Software", MANUFACTURER)
"""The text chunk of a preview, which keeps it from being taken for a photograph."""


def is_picture_file(path: Path) -> bool:
    """Return whether the file is a JPEG or a PNG. A DICOM file can start like one."""
    return first_bytes(path).startswith((_JPEG, PNG_START)) and not is_dicom(path)


def stand_in_header(digest: str, start: bytes = b"") -> Dataset:
    """Describe a picture with this hash and these first bytes as a photograph in a study that names no patient."""
    dataset = Dataset()
    dataset.file_meta = FileMetaDataset()
    dataset.SOPClassUID = uid.VLPhotographicImageStorage
    for keyword in ("StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID"):
        setattr(dataset, keyword, derived_uid([digest, keyword]))
    dataset.LossyImageCompression = "01" if start.startswith(_JPEG) else "00"
    if "\0".join(OWN_MARK).encode() in start:
        dataset.Manufacturer = MANUFACTURER
    return dataset


def read_picture(source: Path | BytesIO, *, may_be_rgb: bool = False, profile: bytes | None = None) -> Photograph:
    """Return the photograph in a JPEG or PNG, or raise `NotSearchedError` if its pixels cannot be used.

    `may_be_rgb` and `profile` are what a DICOM header says of it.
    """
    try:
        with PIL.Image.open(source, formats=["JPEG", "PNG"]) as stored:
            shape = stored.height, stored.width
            if shape[0] * shape[1] > MAX_PIXELS:
                raise NotSearchedError(Reason.TOO_LARGE)
            if PIL.Image.getmodebase(stored.mode) == "L" and stored.mode != "P":
                raise NotSearchedError(Reason.NOT_IN_COLOUR)
            if isinstance(stored, JpegImageFile):
                rgb = _jpeg(stored, may_be_rgb)
                _check_jpeg(source.read_bytes() if isinstance(source, Path) else source.getvalue())
            else:
                rgb = _png(stored)
            orientation = Orientation.from_exif(stored.getexif().get(ExifTags.Base.Orientation))
            rgb = to_srgb(rgb, profile or stored.info.get("icc_profile"))
    except (NotSearchedError, MemoryError):
        raise
    except PIL.Image.DecompressionBombError as error:
        raise NotSearchedError(Reason.TOO_LARGE) from error
    except Exception as error:  # Pillow meets damaged bytes with many kinds of exception
        raise NotSearchedError(Reason.TRUNCATED if "truncated" in str(error).lower() else Reason.UNDECODABLE) from error
    return Photograph(orientation.set_upright(rgb), shape, orientation, orientation.mirrors)


def to_srgb(rgb: Image, profile: bytes | None) -> Image:
    """Convert from an ICC profile, such as a phone's Display P3. One that cannot be used is ignored, as viewers do."""
    if profile:
        with suppress(ImageCms.PyCMSError):
            picture = PIL.Image.fromarray(rgb)
            return np.asarray(ImageCms.profileToProfile(picture, BytesIO(profile), ImageCms.createProfile("sRGB")))
    return rgb


def first_bytes(path: Path) -> bytes:
    """Return enough of a file's start to tell its format, and to find the mark of senod's previews."""
    with path.open("rb") as file:
        return file.read(80)


def _jpeg(stored: JpegImageFile, may_be_rgb: bool) -> Image:
    """Decode a JPEG at a reduced size.

    The decoder itself does most of the reduction, so a large picture is never whole in memory.
    """
    size = reduced_shape(stored.size, DETAIL_PX)
    is_unmarked = (
        may_be_rgb
        and not stored.info.keys() & {"jfif", "adobe"}
        and len({layer[1:3] for layer in stored.layer}) == 1  # only YCbCr is subsampled
        and bytes(layer[0] for layer in stored.layer).upper() != b"RGB"
    )
    drafted = stored.draft("YCbCr" if is_unmarked else "RGB", size)
    small = stored.resize(size, PIL.Image.Resampling.BOX, box=drafted and drafted[1])
    return np.asarray(small if is_unmarked and _looks_rgb(np.asarray(small)) else small.convert("RGB"))


def _check_jpeg(stream: bytes) -> None:
    """Decode the stream again in a process of its own, and raise `NotSearchedError` if libjpeg complains.

    Pillow hides those complaints, and after one the rest of a picture may be shifted or tinted.
    """
    _, complaints = isolated(partial(_decode_roughly, stream))
    check_complaints(complaints, stream)


def _decode_roughly(stream: bytes) -> None:
    cv2.imdecode(np.frombuffer(stream, np.uint8), cv2.IMREAD_REDUCED_GRAYSCALE_8 | cv2.IMREAD_IGNORE_ORIENTATION)


def _looks_rgb(components: Image) -> bool:
    """Tell whether three components are RGB, and not YCbCr.

    Shading moves red, green and blue the same way. It moves Cb and Cr in opposite ways, or not at all.
    """
    steps = np.sign(np.diff(reduce(components, 128).astype(int), axis=0))
    return bool((np.abs(steps.sum(axis=2)) == 3).sum() > 0.35 * np.count_nonzero(steps[..., 0]))


def _png(stored: PIL.Image.Image) -> Image:
    """Decode a PNG at a reduced size. What is transparent turns black, so that nothing hidden comes to light."""
    picture = stored.convert("RGBA" if stored.has_transparency_data else "RGB") if stored.mode != "RGB" else stored
    small = picture.resize(reduced_shape(picture.size, DETAIL_PX), PIL.Image.Resampling.BOX).convert("RGBA")
    return np.asarray(PIL.Image.alpha_composite(PIL.Image.new("RGBA", small.size, "black"), small).convert("RGB"))
