"""Recognise an X-ray image of a breast among the objects that senod drops, so that reports can name it."""

from pydicom import Dataset, uid

from senod_workers.contract import Unsearched
from senod_workers.images.attributes import items, word
from senod_workers.images.identity import text
from senod_workers.images.views import read_side, read_view
from senod_workers.reasons import Reason

_TOMOSYNTHESIS_CLASSES = (
    uid.BreastTomosynthesisImageStorage,
    uid.BreastProjectionXRayImageStorageForPresentation,
    uid.BreastProjectionXRayImageStorageForProcessing,
)
_GENERAL_X_RAY_CLASSES = (
    uid.ComputedRadiographyImageStorage,
    uid.DigitalXRayImageStorageForPresentation,
    uid.DigitalXRayImageStorageForProcessing,
)


def dropped_breast_image(dataset: Dataset) -> Unsearched | None:
    """Say why this object of a class that is not kept goes unsearched, or return None if it is no breast X-ray."""
    sop_class = text(dataset, "SOPClassUID")
    if sop_class in _TOMOSYNTHESIS_CLASSES:
        return Unsearched(reason=Reason.TOMOSYNTHESIS, view=side_and_view(dataset))
    is_breast = word(dataset, "BodyPartExamined") == "BREAST" or word(dataset, "Modality") == "MG"
    if sop_class in _GENERAL_X_RAY_CLASSES and is_breast:
        return Unsearched(reason=Reason.CLASS_NOT_SEARCHED, view=side_and_view(dataset))
    return None


def side_and_view(dataset: Dataset) -> str | None:
    """Return a label such as `L MLO`, if the header gives both. A volume states its side in a functional group."""
    groups = items(dataset, "SharedFunctionalGroupsSequence") + items(dataset, "PerFrameFunctionalGroupsSequence")[:1]
    sides = {word(item, "FrameLaterality") for group in groups for item in items(group, "FrameAnatomySequence")}
    sides = (sides | {read_side(dataset) or ""}) & {"L", "R", "B"}
    view = read_view(dataset)
    return f"{sides.pop()} {view}" if len(sides) == 1 and view else None
