"""Which view a mammogram shows, and which kinds of image are not searched."""

from pydicom import Dataset, uid
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from senod_workers.contract import MAMMOGRAM_CLASSES
from senod_workers.identity import text
from senod_workers.images.attributes import items, known_code, number, word, words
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
_MAGNIFIED_FROM = 1.3


def read_view(dataset: Dataset) -> str | None:
    """Return the view's abbreviation, from its code or else from View Position."""
    coded = [known_code(item, list(VIEWS.values())) for item in items(dataset, "ViewCodeSequence")]
    position = word(dataset, "ViewPosition")
    by_code = next((name for name, code in VIEWS.items() if coded and coded[0] is code), None)
    return by_code or (position if position in VIEWS else None)


def read_modifiers(dataset: Dataset) -> list[Code]:
    known = list(codes.CID4015.concepts.values())
    found = (
        known_code(item, known)
        for view in items(dataset, "ViewCodeSequence")
        for item in items(view, "ViewModifierCodeSequence")
    )
    return [code for code in found if code is not None]


def read_side(dataset: Dataset) -> str | None:
    """Return L, R or B only if the two laterality attributes do not contradict each other."""
    stated = {word(dataset, "ImageLaterality"), word(dataset, "Laterality")} & {"L", "R", "B"}
    return stated.pop() if len(stated) == 1 else None


def reason_to_skip(dataset: Dataset) -> Reason | None:
    """Return why the detector does not apply to this kind of image, if it does not."""
    if not _is_mammogram(dataset):
        return Reason.NOT_A_MAMMOGRAM
    modifiers, image_type = read_modifiers(dataset), words(dataset, "ImageType")[2:]
    has_implant = word(dataset, "BreastImplantPresent") == "YES"
    checks = [
        (
            "YES" in words(dataset, "QualityControlImage") + words(dataset, "QualityControlSubject"),
            Reason.QUALITY_CONTROL,
        ),
        (read_view(dataset) == "SPECIMEN", Reason.SPECIMEN),
        *((code in modifiers, reason) for code, reason in _SKIPPED_MODIFIERS.items()),
        *((any(v.startswith(s) for v in image_type), reason) for s, reason in _SKIPPED_IMAGE_TYPES.items()),
        ((number(dataset, "EstimatedRadiographicMagnificationFactor") or 1) >= _MAGNIFIED_FROM, Reason.MAGNIFICATION),
        (has_implant and codes.CID4015.ImplantDisplaced not in modifiers, Reason.IMPLANT),
    ]
    return next((reason for applies, reason in checks if applies), None)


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
