"""Which view a mammogram shows, and which kinds of image are not searched."""

import re

from pydicom import Dataset, uid
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from senod_workers.contract import MAMMOGRAM_CLASSES
from senod_workers.images.attributes import items, known_code, letters, number, word, words
from senod_workers.images.identity import text
from senod_workers.reasons import Reason

VIEWS: dict[str, Code] = {
    "CC": codes.CID4014.CranioCaudal,
    "MLO": codes.CID4014.MedioLateralObliqueProjection,
    "ML": codes.CID4014.MedioLateralProjection,
    "LM": codes.CID4014.LateroMedial,
    "LMO": codes.CID4014.LateroMedialOblique,
    "FB": codes.CID4014.CaudoCranial,
    "SIO": codes.CID4014.SuperolateralToInferomedialOblique,
    "ISO": codes.CID4014.InferomedialToSuperolateralOblique,
    "XCCL": codes.CID4014.CranioCaudalExaggeratedLaterally,
    "XCCM": codes.CID4014.CranioCaudalExaggeratedMedially,
    "SPECIMEN": codes.CID4014.TissueSpecimenFromBreast,
}
VIEWS_WITHOUT_MUSCLE = ("CC", "FB", "XCCL", "XCCM")

_SKIPPED_MODIFIERS = {
    codes.CID4015.Magnification: Reason.MAGNIFICATION,
    codes.CID4015.SpotCompression: Reason.SPOT,
    codes.CID4015.Cleavage: Reason.CLEAVAGE,
}
_SKIPPED_IMAGE_TYPES = {
    ("GENERATED_2D",): Reason.SYNTHETIC,
    ("TOMO",): Reason.TOMOSYNTHESIS,
    ("ADDITION", "SUBTRACTION", "LOW_ENERGY", "HIGH_ENERGY", "POST_CONTRAST"): Reason.CONTRAST,
    ("STEREO_", "PREFIRE", "POSTFIRE", "POSTBIOPSY", "POSTMARKER"): Reason.BIOPSY,
}
_SKIPPED_WORDS = {
    ("SeriesDescription", r"\b([CS]-VIEW|V-PREVIEW|SYNTHETIC|SYNTHESI[SZ]ED)\b"): Reason.SYNTHETIC,
    ("PaddleDescription", r"\bMAG"): Reason.MAGNIFICATION,
    ("PaddleDescription", r"\bSPOT"): Reason.SPOT,
}
_MAGNIFIED_FROM = 1.3

_BY_MARK = {
    "M": codes.CID4015.Magnification,
    "MAG": codes.CID4015.Magnification,
    "S": codes.CID4015.SpotCompression,
    "SPOT": codes.CID4015.SpotCompression,
    "CV": codes.CID4015.Cleavage,
    "ID": codes.CID4015.ImplantDisplaced,
}
# The lazy prefixes read LM, LMO and SIO as views, and not as a side or a mark before one.
_LABEL = re.compile(f"[LR]??(?P<before>[MS]*?)(?P<view>{'|'.join(VIEWS)}|(?=CV))(?P<after>MAG|SPOT|CV|ID|)")


def read_view(dataset: Dataset) -> str | None:
    """Return the view's abbreviation, from its code or else from View Position."""
    coded = [known_code(item, list(VIEWS.values())) for item in items(dataset, "ViewCodeSequence")]
    by_code = next((name for name, code in VIEWS.items() if coded and coded[0] is code), None)
    return by_code or _read_position(dataset)[0]


def read_modifiers(dataset: Dataset) -> list[Code]:
    """Return the view's modifiers, such as magnification, from its codes and from View Position."""
    known = list(codes.CID4015.concepts.values())
    views = items(dataset, "ViewCodeSequence")
    # A modifier belongs inside its view. It is also found beside the view, and in its place.
    coded = [*views, *(item for parent in (*views, dataset) for item in items(parent, "ViewModifierCodeSequence"))]
    found = [*(known_code(item, known) for item in coded), *_read_position(dataset)[1]]
    return list(dict.fromkeys(code for code in found if code is not None))


def _read_position(dataset: Dataset) -> tuple[str | None, list[Code]]:
    """Take a label such as RMLO, LMCC or CCID apart. Its side is left to the laterality attributes."""
    label = letters(text(dataset, "ViewPosition"))
    parts = _LABEL.fullmatch(label)
    if parts is None:
        return None, []
    marks = [*parts["before"], parts["after"]]
    return parts["view"] or None, [_BY_MARK[mark] for mark in marks if mark in _BY_MARK]


def read_side(dataset: Dataset) -> str | None:
    """Return L, R or B only if the two laterality attributes do not contradict each other."""
    stated = {word(dataset, "ImageLaterality"), word(dataset, "Laterality")} & {"L", "R", "B"}
    return stated.pop() if len(stated) == 1 else None


def reason_to_skip(dataset: Dataset) -> Reason | None:
    """Return why the detector does not apply to this kind of image, if it does not."""
    if not _is_mammogram(dataset):
        was_sent_as_one = text(dataset.file_meta, "MediaStorageSOPClassUID") in MAMMOGRAM_CLASSES
        is_garbled = was_sent_as_one and not uid.UID(text(dataset, "SOPClassUID")).keyword
        return Reason.UNREADABLE if is_garbled else Reason.NOT_A_MAMMOGRAM
    modifiers, image_type = read_modifiers(dataset), words(dataset, "ImageType")[2:]
    has_implant = word(dataset, "BreastImplantPresent") == "YES"
    checks: list[tuple[object, Reason]] = [
        (
            "YES" in words(dataset, "QualityControlImage") + words(dataset, "QualityControlSubject"),
            Reason.QUALITY_CONTROL,
        ),
        (read_view(dataset) == "SPECIMEN", Reason.SPECIMEN),
        *((code in modifiers, reason) for code, reason in _SKIPPED_MODIFIERS.items()),
        *((any(v.startswith(s) for v in image_type), reason) for s, reason in _SKIPPED_IMAGE_TYPES.items()),
        *((re.search(pattern, word(dataset, key)), reason) for (key, pattern), reason in _SKIPPED_WORDS.items()),
        (_magnification(dataset) >= _MAGNIFIED_FROM, Reason.MAGNIFICATION),
        (has_implant and codes.CID4015.ImplantDisplaced not in modifiers, Reason.IMPLANT),
    ]
    return next((reason for applies, reason in checks if applies), None)


def _magnification(dataset: Dataset) -> float:
    to_detector, to_breast = (number(dataset, f"DistanceSourceTo{end}") for end in ("Detector", "Patient"))
    by_distances = to_detector / to_breast if to_detector and to_breast else 1.0
    return number(dataset, "EstimatedRadiographicMagnificationFactor") or by_distances


def _is_mammogram(dataset: Dataset) -> bool:
    """A secondary capture counts if it is a grey image of a named view, and no annotated screenshot."""
    sop_class = text(dataset, "SOPClassUID")
    if sop_class != uid.SecondaryCaptureImageStorage:
        return sop_class in MAMMOGRAM_CLASSES
    is_screenshot = word(dataset, "ConversionType") != "DF" and word(dataset, "BurnedInAnnotation") == "YES"
    return (
        word(dataset, "PhotometricInterpretation").startswith("MONOCHROME")
        and (word(dataset, "Modality") == "MG" or word(dataset, "BodyPartExamined") == "BREAST")
        and read_view(dataset) is not None
        and not is_screenshot
    )
