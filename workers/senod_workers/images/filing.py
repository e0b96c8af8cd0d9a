"""Read the details under which a header files its image, and tell whether two sets describe one person."""

import hashlib
import json
import re

from pydicom import Dataset

from senod_workers.contract import Filing
from senod_workers.images.attributes import date, word
from senod_workers.images.identity import text
from senod_workers.words import folded

_LONGEST_VALUE = 256
"""In characters. DICOM allows a name three groups of 64."""


def read_filing(dataset: Dataset) -> Filing:
    """Return the header's name, birth date, sex and accession number. What is absent or invalid is empty."""
    sex = word(dataset, "PatientSex")
    return Filing(
        patient_name=text(dataset, "PatientName").rstrip("^= ")[:_LONGEST_VALUE],
        birth_date=date(dataset, "PatientBirthDate"),
        sex=sex if sex in ("F", "M", "O") else "",
        accession=text(dataset, "AccessionNumber")[:_LONGEST_VALUE],
    )


def header_key(dataset: Dataset) -> str:
    """Return a hash of the study, Patient ID, name, birth date and accession number, which a withdrawal keeps."""
    filing, study = read_filing(dataset), [text(dataset, "StudyInstanceUID"), text(dataset, "PatientID")]
    facts = [*study, filing.patient_name.casefold(), filing.birth_date, filing.accession.casefold()]
    return hashlib.sha256(json.dumps(facts).encode()).hexdigest()


def is_same_person(first: Filing, second: Filing) -> bool:
    """Return whether two images with one study UID and Patient ID can share a report.

    The name or the birth date may differ, as after a marriage or a slip of the hand, if the other one agrees.
    """
    agreements = [_names_agree(first.patient_name, second.patient_name)]
    agreements.append(first.birth_date == second.birth_date if first.birth_date and second.birth_date else None)
    return True in agreements or False not in agreements


def _names_agree(first: str, second: str) -> bool | None:
    """Compare without case, accents, order or a middle name that one lacks. Return None if either is empty."""
    shorter, longer = sorted((_name_parts(first), _name_parts(second)), key=len)
    return shorter == longer or (len(shorter) > 1 and shorter < longer) if shorter else None


def _name_parts(name: str) -> set[str]:
    return {part for part in re.split(r"[\s^=,.-]+", folded(name)) if part}
