"""Which breast and which view a mammogram shows, and how it lies."""

import re

from pydicom import Dataset
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from senod_workers.images.headers.attributes import items, known_code, letters, numbers, of_frame, text, word, words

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

_BY_MARK = {
    "M": codes.CID4015.Magnification,
    "MAG": codes.CID4015.Magnification,
    "S": codes.CID4015.SpotCompression,
    "SPOT": codes.CID4015.SpotCompression,
    "CV": codes.CID4015.Cleavage,
    "ID": codes.CID4015.ImplantDisplaced,
}
"""The modifiers that View Position may have. One letter stands before the view, and a word after it."""
_LETTERS = "".join(mark for mark in _BY_MARK if len(mark) == 1)
_WORDS = "|".join(mark for mark in _BY_MARK if len(mark) > 1)
# The lazy prefixes read LM, LMO and SIO as views, and not as a side or a mark before one.
_LABEL = re.compile(f"[LR]??(?P<before>[{_LETTERS}]*?)(?P<view>{'|'.join(VIEWS)}|(?=CV))(?P<after>{_WORDS}|)")


def read_view(dataset: Dataset) -> str | None:
    """Return the view's abbreviation, from its code, else from View Position, else from what the header says of it."""
    coded = [known_code(item, list(VIEWS.values())) for item in items(dataset, "ViewCodeSequence")]
    by_code = next((name for name, code in VIEWS.items() if coded and coded[0] is code), None)
    return by_code or _read_position(dataset)[0] or _read_remarks(dataset)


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


def _read_remarks(dataset: Dataset) -> str | None:
    """Return the view that CBIS-DDSM's Patient Orientation, a CR reader's menu or a series' title names."""
    remarks = (
        ("PatientOrientation", "{}"),
        ("AcquisitionDeviceProcessingDescription", r".*MAMM\w*\W+(?:[LR] )?{}\b.*"),
        ("SeriesDescription", r"[LR] ?{}\b.*"),
    )
    found = (re.fullmatch(form.format(f"({'|'.join(VIEWS)})"), word(dataset, keyword)) for keyword, form in remarks)
    return next((match[1] for match in found if match), None)


def read_orientation(dataset: Dataset) -> tuple[str, str] | None:
    """Return the patient's direction along a row and down a column, as the letters of Patient Orientation."""
    axes = words(dataset, "PatientOrientation")
    cosines = numbers(of_frame(dataset, "PlaneOrientationSequence"), "ImageOrientationPatient")
    if not axes and len(cosines) == 6:
        axes = [_direction(cosines[:3]), _direction(cosines[3:])]
    is_oriented = len(axes) == 2 and all(re.fullmatch("[APRLHF]{1,3}", axis) for axis in axes)
    return (axes[0], axes[1]) if is_oriented else None


def _direction(cosines: list[float]) -> str:
    """Return the letters of the axes that a vector runs along by more than 15 degrees, the main one first."""
    parts = [(abs(cosine), ends[cosine > 0]) for cosine, ends in zip(cosines, ("RL", "AP", "FH"), strict=True)]
    return "".join(letter for share, letter in sorted(parts, reverse=True) if share > 0.25)


def read_side(dataset: Dataset) -> str | None:
    """Return L, R or B only if the laterality attributes do not contradict each other."""
    of_tomosynthesis = word(of_frame(dataset, "FrameAnatomySequence"), "FrameLaterality")
    stated = {word(dataset, "ImageLaterality"), word(dataset, "Laterality"), of_tomosynthesis} & {"L", "R", "B"}
    return stated.pop() if len(stated) == 1 else None
