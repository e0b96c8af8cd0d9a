"""Which objects are X-ray images of a breast, and which kinds of those are not searched."""

import re

from pydicom import Dataset, uid
from pydicom.sr.codedict import codes

from senod_workers.contract import GENERAL_X_RAY_CLASSES, MAMMOGRAM_CLASSES, TOMOSYNTHESIS_CLASSES
from senod_workers.images.headers.attributes import items, known_code, number, of_frame, sop_class, text, word, words
from senod_workers.images.headers.views import read_modifiers, read_view
from senod_workers.reasons import Reason

_SKIPPED_MODIFIERS = {
    codes.CID4015.Magnification: Reason.MAGNIFICATION,
    codes.CID4015.SpotCompression: Reason.SPOT,
    codes.CID4015.Cleavage: Reason.CLEAVAGE,
}
_SKIPPED_IMAGE_TYPES = {
    ("ADDITION", "SUBTRACTION", "LOW_ENERGY", "HIGH_ENERGY", "POST_CONTRAST"): Reason.CONTRAST,
    ("STEREO", "PREFIRE", "POSTFIRE", "POSTBIOPSY", "POSTMARKER"): Reason.BIOPSY,
}
# A series description names the whole procedure, so the ordinary views after a biopsy may say "stereotactic" too.
_SKIPPED_WORDS = {
    ("PaddleDescription", r"(\b|CM)MAG"): Reason.MAGNIFICATION,
    ("PaddleDescription", r"(\b|CM)SPO?T"): Reason.SPOT,
    ("AcquisitionDeviceProcessingDescription", r"\bMAG(NIF\w*)?\b"): Reason.MAGNIFICATION,
    ("AcquisitionDeviceProcessingDescription", r"\bSPOT\b"): Reason.SPOT,
    ("ProtocolName", r"\bSTEREO\b"): Reason.BIOPSY,
}
_SYNTHETIC = r"\b([CS][ -]VIEW|CVIEW|V[ -]?PREVIEW|(GENERATED|INTELLIGENT|INSIGHT) ?2D|SYNTHETIC|SYNTHESI[SZ]ED)\b"
"""The standard's term, and the names that Hologic, Fujifilm, GE and Siemens give their synthetic views."""
_MAGNIFIED_FROM = 1.3
"""Contact views are magnified by about 1.1, and magnification views by 1.5 or more."""
_HOLOGIC_VOLUME_GROUP = 0x7E01
"""The private group in which Hologic's secondary captures carry a volume."""
_ONLY_OF_BREASTS = ("CC", "MLO", "LMO", "XCCL", "XCCM")
"""The views that only a breast has. Limbs have ML and LM views too."""


def reason_to_skip(dataset: Dataset) -> Reason | None:
    """Return why the detector does not apply to this kind of image, if it does not."""
    if is_tomosynthesis(dataset):
        return Reason.TOMOSYNTHESIS
    if not is_mammogram(dataset):
        was_sent_as_one = text(dataset.file_meta, "MediaStorageSOPClassUID") in MAMMOGRAM_CLASSES
        is_garbled = was_sent_as_one and not uid.UID(sop_class(dataset)).keyword
        return Reason.UNREADABLE if is_garbled else Reason.NOT_A_MAMMOGRAM
    modifiers, image_type = read_modifiers(dataset), words(dataset, "ImageType")[2:]
    has_implant = word(dataset, "BreastImplantPresent") == "YES"
    # TOMO_2D is the ordinary exposure of a combined exam.
    is_slice_or_projection = any(value.startswith("TOMO") and value != "TOMO_2D" for value in image_type)
    is_quality_control = "YES" in words(dataset, "QualityControlImage") + words(dataset, "QualityControlSubject")
    checks: list[tuple[bool, Reason]] = [
        (is_quality_control, Reason.QUALITY_CONTROL),
        (read_view(dataset) == "SPECIMEN", Reason.SPECIMEN),
        *((code in modifiers, reason) for code, reason in _SKIPPED_MODIFIERS.items()),
        (is_slice_or_projection and not is_synthetic(dataset), Reason.TOMOSYNTHESIS),
        *((term.startswith(starts), reason) for starts, reason in _SKIPPED_IMAGE_TYPES.items() for term in image_type),
        *((_says(dataset, keyword, pattern), reason) for (keyword, pattern), reason in _SKIPPED_WORDS.items()),
        (_magnification(dataset) >= _MAGNIFIED_FROM, Reason.MAGNIFICATION),
        (has_implant and codes.CID4015.ImplantDisplaced not in modifiers, Reason.IMPLANT),
    ]
    return next((reason for applies, reason in checks if applies), None)


def is_synthetic(dataset: Dataset) -> bool:
    """Return whether the header says that the image was computed from a tomosynthesis sweep."""
    frame = of_frame(dataset, "XRay3DFrameTypeSequence")
    return _says(frame, "FrameType", _SYNTHETIC) or any(
        _says(dataset, keyword, _SYNTHETIC) for keyword in ("ImageType", "SeriesDescription")
    )


def is_tomosynthesis(dataset: Dataset) -> bool:
    """Return whether the object holds a volume or its projections, and not one synthetic view."""
    if sop_class(dataset) == uid.SecondaryCaptureImageStorage and _is_grey(dataset) and _shows_breast(dataset):
        has_volume = any(tag >> 16 == _HOLOGIC_VOLUME_GROUP for tag in dataset.keys())  # noqa: SIM118 - tags, unparsed
        return (has_volume or _says(dataset, "SeriesDescription", r"\bTOMO")) and not is_synthetic(dataset)
    is_one_view = (number(dataset, "NumberOfFrames") or 1) == 1 and is_synthetic(dataset)
    return sop_class(dataset) in TOMOSYNTHESIS_CLASSES and not is_one_view


def is_mammogram(dataset: Dataset) -> bool:
    """Return whether the object is an X-ray image of a breast.

    A secondary capture counts if it is a grey image of a named view, and no screenshot, crop or mask.
    """
    stated = sop_class(dataset)
    if stated in GENERAL_X_RAY_CLASSES:
        # The RSNA screening set is published so. Whatever else was stripped as bare has to show a breast in its pixels.
        is_stripped = not any(text(dataset, keyword) for keyword in ("SOPClassUID", "Modality", "BodyPartExamined"))
        return is_stripped or _shows_breast(dataset)
    if stated != uid.SecondaryCaptureImageStorage:
        return stated in (*MAMMOGRAM_CLASSES, *TOMOSYNTHESIS_CLASSES)
    is_screenshot = word(dataset, "ConversionType") != "DF" and word(dataset, "BurnedInAnnotation") == "YES"
    is_cut_out = _says(dataset, "SeriesDescription", "^(CROPPED|ROI MASK) IMAGES$")  # CBIS-DDSM has both beside a film
    is_view = _is_grey(dataset) and _shows_breast(dataset) and read_view(dataset) is not None
    return is_view and not is_screenshot and not is_cut_out


def _shows_breast(dataset: Dataset) -> bool:
    """Return whether the header says that the image is of a breast.

    The modality decides, then a stated body part, and then whatever else only a mammogram would say.
    """
    if word(dataset, "Modality") == "MG":
        return True
    if body_part := word(dataset, "BodyPartExamined"):
        return "BREAST" in body_part
    return (
        any(known_code(region, [codes.SCT.Breast]) for region in items(dataset, "AnatomicRegionSequence"))
        or read_view(dataset) in _ONLY_OF_BREASTS
        or _says(dataset, "AcquisitionDeviceProcessingDescription", r"\bMAMMO")
    )


def _is_grey(dataset: Dataset) -> bool:
    return word(dataset, "PhotometricInterpretation").startswith("MONOCHROME")


def _says(dataset: Dataset, keyword: str, pattern: str) -> bool:
    return re.search(pattern, word(dataset, keyword).replace("_", " ")) is not None


def _magnification(dataset: Dataset) -> float:
    to_detector, to_breast = (number(dataset, f"DistanceSourceTo{end}") for end in ("Detector", "Patient"))
    by_distances = to_detector / to_breast if to_detector and to_breast else 1.0
    return number(dataset, "EstimatedRadiographicMagnificationFactor") or by_distances
