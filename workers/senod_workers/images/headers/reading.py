"""Read a DICOM file only as far as is needed, so that neither its pixels nor damage further on are met."""

import hashlib
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

from pydicom import Dataset
from pydicom.filereader import read_dataset, read_partial, read_preamble
from pydicom.tag import Tag
from pydicom.uid import DeflatedExplicitVRLittleEndian

from senod_workers.contract import MAX_OBJECT_MB
from senod_workers.images.headers.attributes import text
from senod_workers.images.headers.character_sets import decode_text
from senod_workers.reasons import NotSearchedError, Reason

BEFORE_PIXELS = 0x7FE0_0000
AFTER_IDENTITY = 0x0020_0063
"""The tags at which `read_until` has the whole header, or just what says whose image it is."""

_IDENTIFYING = (
    *("SOPClassUID", "SOPInstanceUID", "StudyInstanceUID", "SeriesInstanceUID", "StudyDate", "AccessionNumber"),
    *("PatientID", "PatientName", "IssuerOfPatientID", "PatientBirthDate", "PatientSex", "Manufacturer"),
    *("Modality", "BodyPartExamined"),
)


def read_until(path: Path, tag: int, *, only: Sequence[str] = ()) -> Dataset:
    """Read the attributes before `tag`, so that damage further on does not hide them."""
    with path.open("rb") as file:
        try:
            if not _inflates_hugely(file):
                file.seek(0)
                dataset = read_partial(
                    file, lambda found, _vr, _length: found >= tag, force=True, specific_tags=[*map(Tag, only)] or None
                )
                return decode_text(dataset)
        except Exception as error:  # pydicom meets damaged bytes with many kinds of exception
            raise NotSearchedError(Reason.UNREADABLE) from error
    raise NotSearchedError(Reason.TOO_LARGE)


def read_identifying(path: Path) -> Dataset:
    """Read only the attributes that say which object a file holds and how it is filed."""
    return read_until(path, AFTER_IDENTITY, only=_IDENTIFYING)


def file_digest(path: Path) -> str:
    """Return the SHA-256 of a file's bytes."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _inflates_hugely(file: BinaryIO) -> bool:
    """Return whether a deflated file is too large. pydicom would inflate it whole before reading any of it."""
    read_preamble(file, force=True)
    meta = read_dataset(file, False, True, stop_when=lambda tag, _vr, _length: tag >> 16 != 2)
    if text(meta, "TransferSyntaxUID") != DeflatedExplicitVRLittleEndian:
        return False
    inflater, size = zlib.decompressobj(-zlib.MAX_WBITS), 0
    while size <= MAX_OBJECT_MB * 1e6 and not inflater.eof and (chunk := file.read(16_384)):
        size += len(inflater.decompress(chunk))
    return size > MAX_OBJECT_MB * 1e6
