"""Recognise an image that comes again in another encoding."""

import hashlib
import json
from pathlib import Path

import numpy as np
from pydicom import dcmread
from pydicom.pixels.utils import pixel_array

from senod_workers.identity import text
from senod_workers.images.header import tidy_header

_NAMING = ("SOPClassUID", "SeriesInstanceUID", "PatientName", "PatientBirthDate", "PatientSex", "AccessionNumber")


def fingerprint(path: Path) -> str | None:
    """Return a hash of the decoded pixels and of whom and what they show, or None if the file cannot be decoded.

    The ledger keeps these for good, so a change here turns every later resend into a conflict.
    """
    try:
        dataset = dcmread(path, force=True)
        header, pixels = tidy_header(dataset), pixel_array(dataset)
    except MemoryError:
        raise
    except Exception:  # noqa: BLE001 - each decoder has its own exceptions
        return None
    shown = header.case_key, header.side, header.view, header.orientation, header.spacing_mm, pixels.shape
    modifiers = [code for code, _meaning in header.modifiers]
    is_inverted = text(dataset, "PhotometricInterpretation") == "MONOCHROME1"
    names = [text(dataset, keyword).rstrip("^=") for keyword in _NAMING]
    digest = hashlib.sha256(json.dumps([shown, modifiers, is_inverted, names]).encode())
    digest.update(np.ascontiguousarray(pixels, pixels.dtype.newbyteorder("<")).data)
    return digest.hexdigest()
