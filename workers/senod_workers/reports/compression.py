"""Compress an overlay without loss, and expand it again for a destination that takes only plain pixels."""

from pathlib import Path

from imagecodecs import jpegls_decode, jpegls_encode
from pydicom import Dataset
from pydicom.encaps import encapsulate, get_frame
from pydicom.errors import InvalidDicomError
from pydicom.filereader import read_file_meta_info
from pydicom.uid import ExplicitVRLittleEndian, JPEGLSLossless

SYNTAX = JPEGLSLossless
"""It leaves an overlay an eighth to a quarter of its size. JPEG Lossless leaves twice that, and JPEG 2000 is slow."""

_STREAM_START = b"\xff\xd8\xff\xf7"
"""The first bytes of a JPEG-LS stream. The encoder writes a SPIFF header before it, which DICOM has no use for."""


def compress(overlay: Dataset) -> None:
    """Replace the plain RGB pixels of an overlay."""
    stream = bytes(jpegls_encode(overlay.pixel_array))
    overlay.add_new("PixelData", "OB", encapsulate([stream[stream.index(_STREAM_START) :]]))
    overlay.file_meta.TransferSyntaxUID = SYNTAX


def is_compressed(file: Path) -> bool:
    """Return whether a result file is a compressed overlay. One that cannot be read is not."""
    try:
        return bool(read_file_meta_info(file).get("TransferSyntaxUID") == SYNTAX)
    except (OSError, InvalidDicomError):
        return False


def expand(overlay: Dataset) -> None:
    """Undo `compress`. Only senod's own results come here, after their digests have been checked."""
    overlay.add_new("PixelData", "OB", jpegls_decode(get_frame(overlay.PixelData, 0, number_of_frames=1)).tobytes())
    overlay.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
