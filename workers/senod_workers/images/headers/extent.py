"""Say how many pixels a file would decode to, without decoding it."""

import math
import os
import struct
from pathlib import Path
from typing import BinaryIO

from pydicom.filereader import read_partial

from senod_workers.images.headers.attributes import text

_PIXEL_DATA = 0x7FE0_0010
_ROWS, _COLUMNS, _FRAMES = 0x0028_0010, 0x0028_0011, 0x0028_0008
_UNDEFINED_LENGTH = b"\xff\xff\xff\xff"
_START_OF_FRAME = {*range(0xC0, 0xD0), 0xF7} - {0xC4, 0xC8, 0xCC}
_JPEG_2000 = b"\xff\x4f\xff\x51"
_MOST_SEGMENTS = 1000


def stated_pixels(path: Path) -> int:
    """Return the larger of what the header and the compressed stream state, or 0 if neither can be read."""
    with path.open("rb") as file:
        try:
            dataset = read_partial(
                file, lambda tag, _vr, _length: tag >= _PIXEL_DATA, force=True, specific_tags=[_ROWS, _COLUMNS, _FRAMES]
            )
        except Exception:  # noqa: BLE001 - damaged bytes raise anything, and the image's job will say so
            return 0
        rows, columns, frames = (_whole(text(dataset, keyword)) for keyword in ("Rows", "Columns", "NumberOfFrames"))
        try:
            in_stream = _in_first_fragment(file)
        except struct.error:
            in_stream = 0
    return max(rows * columns, in_stream) * max(1, frames)


def _whole(value: str) -> int:
    return int(value) if value.isdecimal() and len(value) <= 12 else 0


def _in_first_fragment(file: BinaryIO) -> int:
    """Return the pixels that the compressed stream states, which decoders believe. `file` is at Pixel Data."""
    length, table_bytes = struct.unpack("<8x4s4xI", file.read(20))
    if length != _UNDEFINED_LENGTH:
        return 0
    file.seek(table_bytes + 8, os.SEEK_CUR)
    return math.prod(stream_shape(file))


def stream_shape(file: BinaryIO) -> tuple[int, int]:
    """Return the rows and columns of the JPEG, JPEG-LS or JPEG 2000 stream that starts here, or zeros."""
    start, head = file.tell(), file.read(4096)
    if head.startswith(b"\xff\xd8"):
        file.seek(start + 2)
        return _in_jpeg(file)
    if (at := head.find(_JPEG_2000)) < 0 or not head.startswith((_JPEG_2000, b"\0\0\0\x0cjP")):
        return 0, 0
    right, bottom, left, top = struct.unpack_from(">4I", head, at + 8)
    return max(0, bottom - top), max(0, right - left)


def _in_jpeg(file: BinaryIO) -> tuple[int, int]:
    for _ in range(_MOST_SEGMENTS):
        lead, marker, length = struct.unpack(">BBH", file.read(4))
        if lead != 0xFF:
            break
        if marker in _START_OF_FRAME:
            rows, columns = struct.unpack(">xHH", file.read(5))
            return rows, columns
        file.seek(-3 if marker == 0xFF else length - 2, os.SEEK_CUR)  # a marker may be padded with FF
    return 0, 0
