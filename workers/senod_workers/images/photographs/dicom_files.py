"""Tell which DICOM objects may be photographs of a torso, and decode them."""

import re
from dataclasses import replace
from io import BytesIO
from pathlib import Path

import numpy as np
from pydicom import Dataset, uid
from pydicom.pixels.processing import apply_color_lut, convert_color_space

from senod_workers.arrays import Image
from senod_workers.images.decoding import (
    MAX_PIXELS,
    compressed_stream,
    decode,
    decoding,
    has_colour_transform,
    read_whole,
)
from senod_workers.images.headers import Header, number, sop_class, text, values, word
from senod_workers.images.photographs.photograph import DETAIL_PX, Photograph, reduce
from senod_workers.images.photographs.picture_files import is_picture_file, read_picture, to_srgb
from senod_workers.orientation import Orientation
from senod_workers.reasons import NotSearchedError, Reason

_NO_CAMERA = {"CR", "CT", "DX", "MG", "MR", "NM", "PT", "RF", "US", "XA"}
"""Modalities whose colour captures are screens and renderings, and a rendered CT can look like a torso."""

_OTHER_PARTS = frozenset(
    """
    ABDOMEN ABDOMENPELVIS ANKLE ANUS ARM BACK BLADDER BRAIN BRONCHUS BUTTOCK CALF CERVIX CHEEK COLON CORNEA DUODENUM EAR
    ELBOW ESOPHAGUS EXTREMITY EYE EYELID FACE FINGER FLANK FOOT FOREARM GLUTEAL HAND HEAD HEADNECK HEART HEEL HIP
    INGUINAL JAW KNEE LARYNX LEG LIP LOWERLEG LOWERLIMB LOWERTRUNK MOUTH NAIL NECK NOSE ORBIT PELVIS PENIS PERINEUM
    PHARYNX RECTUM RETINA SCALP SCAPULA SCLERA SCROTUM SHOULDER SKULL SPINE STOMACH THIGH THUMB THYROID TOE TONGUE TOOTH
    UPPERARM UPPERLIMB UTERUS VAGINA VULVA WRIST
    """.split()  # noqa: SIM905
)
"""The parts in DICOM PS3.16 Annex L that a camera sees, and a few plain words. The pixels decide on any other."""
_SIDE = re.compile(r"\b(LEFT|RIGHT|BOTH|LT|RT|L|R)\b")

_CAMERA_SYNTAXES = (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit, "1.2.840.10008.1.2.4.55")
"""The kinds of JPEG that cameras write. The last is progressive JPEG, which DICOM has retired."""


def is_photograph(dataset: Dataset) -> bool:
    """Return whether the object is a VL Photographic image, or a colour capture that is not from a scanner."""
    stated = sop_class(dataset)
    if stated != uid.SecondaryCaptureImageStorage:
        return stated == uid.VLPhotographicImageStorage
    is_colour = word(dataset, "PhotometricInterpretation").startswith(("RGB", "YBR", "PALETTE"))
    return is_colour and word(dataset, "Modality") not in _NO_CAMERA


def names_another_part(dataset: Dataset) -> bool:
    """Tell whether Body Part Examined names a part that is not the breast or the chest, with or without a side."""
    part = re.sub("[^A-Z]", "", _SIDE.sub("", word(dataset, "BodyPartExamined").replace("_", " ")))
    return part in _OTHER_PARTS or part.removesuffix("S") in _OTHER_PARTS


def read_photograph(path: Path, dataset: Dataset, header: Header) -> Photograph:
    """Return the photograph in the file at `path`, which `dataset` and `header` describe.

    Raises `NotSearchedError` if its pixels cannot be used.
    """
    if is_picture_file(path):
        return read_picture(path)
    interpretation = word(dataset, "PhotometricInterpretation")
    if header.shape is None:
        raise NotSearchedError(Reason.TRUNCATED)
    if interpretation.startswith("MONOCHROME"):
        raise NotSearchedError(Reason.NOT_IN_COLOUR)
    if (number(dataset, "NumberOfFrames") or 1) > 1:
        raise NotSearchedError(Reason.UNKNOWN_COLOUR)
    if header.shape[0] * header.shape[1] > MAX_PIXELS:
        raise NotSearchedError(Reason.TOO_LARGE)
    profile = next((value for value in values(dataset, "ICCProfile") if isinstance(value, bytes)), None)
    if text(dataset.file_meta, "TransferSyntaxUID") in _CAMERA_SYNTAXES:
        photograph = read_picture(_stream(path), may_be_rgb=interpretation == "RGB", profile=profile)
    else:
        photograph = Photograph(to_srgb(_rgb(path, dataset), profile), header.shape, Orientation(), False)
    if photograph.stored_shape != header.shape:
        raise NotSearchedError(Reason.UNDECODABLE)
    return _as_stated(photograph, Orientation.from_patient(header.orientation))


def _as_stated(photograph: Photograph, stated: Orientation) -> Photograph:
    """Turn the photograph as Patient Orientation states, unless EXIF has turned it already.

    EXIF comes first, because programs that wrap a camera's JPEG write the same Patient Orientation for every one.
    """
    if photograph.orientation == Orientation():
        photograph = replace(photograph, rgb=stated.set_upright(photograph.rgb), orientation=stated)
    return replace(photograph, may_be_mirrored=photograph.may_be_mirrored or stated.mirrors)


def _stream(path: Path) -> BytesIO:
    with decoding():
        return BytesIO(compressed_stream(read_whole(path)))


def _has_unknown_components(path: Path, dataset: Dataset) -> bool:
    """Tell whether the header names a transform of JPEG 2000 that the stream lacks. It may hold RGB or YCbCr then."""
    if text(dataset.file_meta, "TransferSyntaxUID") not in uid.JPEG2000TransferSyntaxes:
        return False
    is_named = word(dataset, "PhotometricInterpretation") in ("YBR_ICT", "YBR_RCT")
    return is_named and not has_colour_transform(_stream(path).getvalue())


def _rgb(path: Path, dataset: Dataset) -> Image:
    """Return the picture as RGB bytes, reduced. Each channel is reduced first, so that a large one fits in memory."""
    stored, interpretation = decode(path)
    if stored.dtype.kind != "u" or stored.dtype.itemsize > 2:
        raise NotSearchedError(Reason.UNKNOWN_COLOUR)
    if interpretation == "PALETTE COLOR" and stored.ndim == 2:
        with decoding():
            table = apply_color_lut(np.arange(256**stored.dtype.itemsize, dtype=stored.dtype), dataset)
        table = (table >> 8 if table.max() > 255 else table).astype(np.uint8)
        return np.dstack([reduce(table[:, channel][stored], DETAIL_PX) for channel in range(3)])
    if stored.shape[2:] != (3,) or interpretation not in ("RGB", "YBR_FULL", "YBR_FULL_422", "YBR_ICT", "YBR_RCT"):
        raise NotSearchedError(Reason.UNKNOWN_COLOUR)
    if _has_unknown_components(path, dataset):
        raise NotSearchedError(Reason.UNKNOWN_COLOUR)
    small = np.dstack([reduce(stored[..., channel], DETAIL_PX) for channel in range(3)])
    small = (small >> max(int(number(dataset, "BitsStored") or 8) - 8, 0)).astype(np.uint8)
    return convert_color_space(small, "YBR_FULL", "RGB") if interpretation.startswith("YBR_FULL") else small
