"""Say which object a header describes and whose study it belongs to, and derive stable keys and UIDs from that."""

import hashlib
import json
from dataclasses import dataclass
from uuid import UUID

from pydicom import Dataset

from senod_workers.contract import Filing
from senod_workers.images.headers.attributes import date, sex, sop_class, text
from senod_workers.reasons import NotSearchedError, Reason

MANUFACTURER = "senod"
"""The Manufacturer of every result, by which senod knows its own."""


_LONGEST_VALUE = 256
"""In characters. DICOM allows a name three groups of 64."""


@dataclass(frozen=True)
class Identity:
    """Which object a file holds, and whose study it belongs to."""

    sop_class_uid: str
    sop_instance_uid: str
    case_key: str
    """Equal for the objects of one study of one patient. A hash, so it shows neither."""
    study_instance_uid: str
    accession: str
    study_date: str
    is_own_result: bool
    patient_id: str
    patient_name: str
    issuer: str

    def key_under(self, issuer: str) -> str:
        """Return the case key that this object would have with another issuer, or with none."""
        return case_key(self.study_instance_uid, self.patient_id or self.patient_name, issuer)


def case_key(study_instance_uid: str, patient: str, issuer: str) -> str:
    """Return the hash by which the ledger knows a study of a patient. Stored keys depend on every byte of this."""
    return hashlib.sha256(json.dumps([study_instance_uid, patient, issuer]).encode()).hexdigest()


def identify(dataset: Dataset) -> Identity:
    """Return the object's identity, or raise `NotSearchedError` if no result could refer to it."""
    stated_class, sop_instance = sop_class(dataset), text(dataset, "SOPInstanceUID")
    study, series = text(dataset, "StudyInstanceUID"), text(dataset, "SeriesInstanceUID")
    has_two_values = "\\" in sop_instance + series
    if has_two_values or not (stated_class and sop_instance and study and series):
        raise NotSearchedError(Reason.NO_IDENTITY if stated_class else Reason.UNREADABLE)
    patient = text(dataset, "PatientID") or text(dataset, "PatientName")
    return Identity(
        sop_class_uid=stated_class,
        sop_instance_uid=sop_instance,
        case_key=case_key(study, patient, text(dataset, "IssuerOfPatientID")),
        study_instance_uid=study,
        accession=text(dataset, "AccessionNumber"),
        study_date=text(dataset, "StudyDate"),
        is_own_result=text(dataset, "Manufacturer") == MANUFACTURER,
        patient_id=text(dataset, "PatientID"),
        patient_name=text(dataset, "PatientName"),
        issuer=text(dataset, "IssuerOfPatientID"),
    )


def read_filing(dataset: Dataset) -> Filing:
    """Return the header's name, birth date, sex and accession number. What is absent or invalid is empty."""
    return Filing(
        patient_name=text(dataset, "PatientName").rstrip("^= ")[:_LONGEST_VALUE],
        birth_date=date(dataset, "PatientBirthDate"),
        sex=sex(dataset),
        accession=text(dataset, "AccessionNumber")[:_LONGEST_VALUE],
    )


def header_key(dataset: Dataset) -> str:
    """Return a hash of the study, Patient ID, name, birth date and accession number, which a withdrawal keeps."""
    filing, study = read_filing(dataset), [text(dataset, "StudyInstanceUID"), text(dataset, "PatientID")]
    facts = [*study, filing.patient_name.casefold(), filing.birth_date, filing.accession.casefold()]
    return hashlib.sha256(json.dumps(facts).encode()).hexdigest()


def derived_uid(parts: list[str]) -> str:
    """Return a UID that is the same whenever these parts are."""
    digest = hashlib.sha256("\n".join(parts).encode()).digest()
    return f"2.25.{UUID(bytes=digest[:16], version=5).int}"
