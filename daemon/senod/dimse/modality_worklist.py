"""Ask a modality worklist for a patient's scheduled orders (PS3.4 Annex K)."""

from collections.abc import Iterator

from pydicom import Dataset

from senod.archives.archive import PATIENT_KEYWORDS
from senod.dimse.query import MODALITY_WORKLIST_FIND, find, identifier
from senod.dimse.scu import DimseLink

_ORDER_KEYWORDS = ("StudyInstanceUID", "AccessionNumber", "RequestedProcedureID", "RequestedProcedureDescription")
_STEP_KEYWORDS = ("Modality", "ScheduledProcedureStepStartDate")


def orders_of(link: DimseLink, patient_id: str, name: str = "") -> Iterator[Dataset]:
    """Yield the scheduled steps of a patient, for any modality and day."""
    patient = {"PatientID": patient_id, "PatientName": name}
    query = identifier(dict.fromkeys((*PATIENT_KEYWORDS, *_ORDER_KEYWORDS), "") | patient)
    query.ScheduledProcedureStepSequence = [identifier(dict.fromkeys(_STEP_KEYWORDS, ""))]
    return find(link, MODALITY_WORKLIST_FIND, query)
