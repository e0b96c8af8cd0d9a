"""Recognise an image that comes again, in another encoding or with a corrected header."""

import hashlib
import json
from collections.abc import Iterable, Set
from itertools import product
from pathlib import Path

import numpy as np
from pydicom import Dataset
from pydicom.pixels.processing import convert_color_space

from senod_workers.arrays import Image
from senod_workers.contract import Likeness
from senod_workers.images.decoding import decode, decoding
from senod_workers.images.headers import BEFORE_PIXELS, Header, is_tomosynthesis, read_until, text, tidy_header
from senod_workers.images.loaded import LoadedImage
from senod_workers.reasons import NotSearchedError

_FORMAT_1_NAMING = ("PatientName", "PatientBirthDate", "PatientSex", "AccessionNumber")


def likeness(path: Path) -> Likeness | None:
    """Return a hash of the file's decoded pixels and what its header says of them, or None if it has no header.

    The ledger keeps the hash for good, so it depends on no attribute that senod interprets.
    """
    try:
        dataset = read_until(path, BEFORE_PIXELS)
        shown = _shown(tidy_header(dataset))
    except NotSearchedError:
        return None
    return _likeness(path, dataset, shown)


def likeness_of(image: LoadedImage) -> Likeness:
    """Return the `likeness` of a file whose whole header has been read already."""
    return _likeness(image.path, image.dataset, _shown(image.header))


def _likeness(path: Path, dataset: Dataset, shown: dict[str, str]) -> Likeness:
    pixels = None if is_tomosynthesis(dataset) else _decoded(path)  # a volume can pass a gigabyte
    digest = None if pixels is None else _hash([pixels.shape, _is_inverted(dataset)], pixels)
    return Likeness(pixels=digest, shown=shown)


def match_format_1(path: Path, fingerprints: Set[str], headers: Iterable[Header]) -> dict[str, Likeness]:
    """Return the likeness of each image of a format-1 ledger that has this file's pixels, by its fingerprint.

    Those fingerprints hash the header and the pixels together. So the file's pixels are hashed again under its own
    header, and under each of `headers`, which come from the analysis files of the earlier images.
    """
    own = likeness(path) if fingerprints else None
    if own is None or (pixels := _decoded(path)) is None:
        return {}
    dataset, found = read_until(path, BEFORE_PIXELS), dict[str, Likeness]()
    for header in (tidy_header(dataset), *headers):
        stored = Dataset.from_json(header.patient_and_study)
        # The stored header was tidied: where it is empty, the source may have held what this file holds.
        choices = [dict.fromkeys([text(stored, name), text(dataset, name)]) for name in _FORMAT_1_NAMING]
        for naming in product(*choices):
            names = [name.rstrip("^=") for name in (header.sop_class_uid, header.series_instance_uid, *naming)]
            shown = header.case_key, header.side, header.view, header.orientation, _stated_spacing(header), pixels.shape
            modifiers = [code for code, _meaning in header.modifiers]
            if (digest := _hash([shown, modifiers, _is_inverted(dataset), names], pixels)) in fingerprints:
                found.setdefault(digest, Likeness(pixels=own.pixels, shown=_shown(header)))
                break
        if len(found) == len(fingerprints):
            break
    return found


def _shown(header: Header) -> dict[str, str]:
    """Return the header's details that an operator compares.

    The ledger stores these keys, and an operator reads the values.
    """
    return {
        "side": header.side or "unknown",
        "view": " ".join([header.view or "unknown", *sorted(code for code, _meaning in header.modifiers)]),
        "orientation": "\\".join(header.orientation or ["unknown"]),
        "spacing": " x ".join(f"{step:.5g} mm" for step in _stated_spacing(header) or ()) or "unknown",
        "series": header.series_instance_uid,
        "sop_class": header.sop_class_uid,
    }


def _stated_spacing(header: Header) -> tuple[float, float] | None:
    return None if header.is_spacing_assumed else header.spacing_mm


def _is_inverted(dataset: Dataset) -> bool:
    return text(dataset, "PhotometricInterpretation") == "MONOCHROME1"


def _decoded(path: Path) -> Image | None:
    """Return the file's stored values, with any YCbCr as RGB, or None if they cannot be decoded."""
    try:
        pixels, interpretation = decode(path)
        with decoding():
            return _as_rgb(pixels) if interpretation.startswith("YBR_FULL") else pixels
    except NotSearchedError:
        return None


def _as_rgb(ycbcr: Image) -> Image:
    """Convert row by row, since pydicom works in floats, which for a whole photograph take hundreds of megabytes.

    OpenCV is faster still, but rounds differently, and the ledger's hashes depend on every bit.
    """
    rgb = np.empty(ycbcr.shape, ycbcr.dtype)
    for index, row in enumerate(ycbcr):
        rgb[index] = convert_color_space(row, "YBR_FULL", "RGB")
    return rgb


def _hash(facts: list[object], pixels: Image) -> str:
    digest = hashlib.sha256(json.dumps(facts).encode())
    digest.update(np.ascontiguousarray(pixels, pixels.dtype.newbyteorder("<")).data)
    return digest.hexdigest()
