"""From a DICOM, JPEG or PNG file to an upright photograph in sRGB.

`dicom_files` and `picture_files` each give the `Photograph` of `photograph`. `upload` goes the other way, and wraps a
camera's file as DICOM.
"""

from senod_workers.images.photographs.dicom_files import is_photograph, names_another_part, read_photograph
from senod_workers.images.photographs.photograph import Photograph
from senod_workers.images.photographs.picture_files import (
    OWN_MARK,
    PNG_START,
    first_bytes,
    is_picture_file,
    read_picture,
    stand_in_header,
)

__all__ = [
    "OWN_MARK",
    "PNG_START",
    "Photograph",
    "first_bytes",
    "is_photograph",
    "is_picture_file",
    "names_another_part",
    "read_photograph",
    "read_picture",
    "stand_in_header",
]
