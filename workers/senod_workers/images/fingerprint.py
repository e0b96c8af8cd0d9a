"""Recognise an image that comes again in another encoding."""

import hashlib
import json
from pathlib import Path

import numpy as np
from pydicom.pixels.processing import convert_color_space

from senod_workers.images.decoding import decode, decoding
from senod_workers.images.header import tidy_header
from senod_workers.images.identity import BEFORE_PIXELS, read_until, text
from senod_workers.reasons import NotSearchedError

_NAMING = ("SOPClassUID", "SeriesInstanceUID", "PatientName", "PatientBirthDate", "PatientSex", "AccessionNumber")


def fingerprint(path: Path) -> str | None:
    """Return a hash of the decoded pixels and of whom and what they show, or None if the file cannot be decoded.

    The ledger keeps these for good, so a change here turns every later resend into a conflict.
    """
    try:
        dataset = read_until(path, BEFORE_PIXELS)
        header, (pixels, interpretation) = tidy_header(dataset), decode(path)
        if interpretation.startswith("YBR_FULL"):
            with decoding():
                pixels = convert_color_space(pixels, "YBR_FULL", "RGB")
    except NotSearchedError:
        return None
    shown = header.case_key, header.side, header.view, header.orientation, header.spacing_mm, pixels.shape
    modifiers = [code for code, _meaning in header.modifiers]
    is_inverted = text(dataset, "PhotometricInterpretation") == "MONOCHROME1"
    names = [text(dataset, keyword).rstrip("^=") for keyword in _NAMING]
    digest = hashlib.sha256(json.dumps([shown, modifiers, is_inverted, names]).encode())
    digest.update(np.ascontiguousarray(pixels, pixels.dtype.newbyteorder("<")).data)
    return digest.hexdigest()
