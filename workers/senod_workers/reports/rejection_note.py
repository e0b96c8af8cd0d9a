"""The IHE rejection note (RAD-66) with which senod takes results back: a Key Object Selection, TID 2010."""

import highdicom as hd
from pydicom import Dataset
from pydicom.sr.codedict import codes
from pydicom.uid import ExplicitVRLittleEndian, SecondaryCaptureImageStorage, VLPhotographicImageStorage

from senod_workers import __version__
from senod_workers.contract import NoteJob, Rejected, Retraction
from senod_workers.images.headers import MANUFACTURER
from senod_workers.reports.common import DEVICE_MODEL, SERIAL_NUMBER
from senod_workers.reports.filing import UTF_8, file_under

_SERIES_NUMBER = 9999
"""After the usual block of results."""


def rejection_note(order: NoteJob) -> Dataset:
    """Return the note that names the order's objects, filed under their patient and study."""
    filed_under = Dataset.from_json(order.filed_under)
    evidence = [_stand_in(rejected, filed_under) for rejected in order.rejected]
    is_superseded = order.cause is Retraction.SUPERSEDED
    title = codes.DCM.RejectedForQualityReasons if is_superseded else codes.DCM.RejectedForPatientSafetyReasons
    content = hd.ko.KeyObjectSelection(title, evidence, description=f"Taken back by senod: {order.cause.sentence}.")
    if is_superseded:
        modifier = hd.sr.CodeContentItem(codes.DCM.DocumentTitleModifier, codes.DCM.OtherFailure, "HAS CONCEPT MOD")
        content[0].ContentSequence.insert(0, modifier)
    note = hd.ko.KeyObjectSelectionDocument(
        evidence,
        content,
        series_instance_uid=order.series_instance_uid,
        series_number=_SERIES_NUMBER,
        series_description="senod rejection note",
        sop_instance_uid=order.sop_instance_uid,
        instance_number=1,
        manufacturer=MANUFACTURER,
        manufacturer_model_name=DEVICE_MODEL,
        software_versions=__version__,
        device_serial_number=SERIAL_NUMBER,
        specific_character_set=UTF_8,
        transfer_syntax_uid=ExplicitVRLittleEndian,
    )
    return file_under(note, order.filed_under)


def _stand_in(rejected: Rejected, filed_under: Dataset) -> Dataset:
    """Return as much of a result's header as highdicom reads. The patient is left out, since it would be validated."""
    header = Dataset()
    header.StudyInstanceUID, header.SeriesInstanceUID = filed_under.StudyInstanceUID, rejected.series_instance_uid
    header.SOPClassUID, header.SOPInstanceUID = rejected.sop_class_uid, rejected.sop_instance_uid
    for keyword in ("PatientID", "PatientName", "PatientBirthDate", "PatientSex", "AccessionNumber", "StudyID"):
        setattr(header, keyword, None)
    header.StudyDate = header.StudyTime = None
    if rejected.sop_class_uid in (SecondaryCaptureImageStorage, VLPhotographicImageStorage):
        header.Rows = header.Columns = 1  # highdicom refers to an object as an image if it has these
    return header
