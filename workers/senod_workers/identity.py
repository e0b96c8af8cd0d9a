"""Say which object a file holds and whose study it belongs to, without touching its pixels."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from uuid import UUID

from pydicom import Dataset
from pydicom.filereader import read_partial
from pydicom.multival import MultiValue

from senod_workers.reasons import NotSearchedError, Reason

MANUFACTURER = "senod"

BEFORE_PIXELS = 0x7FE0_0000
AFTER_IDENTITY = 0x0020_0063


@dataclass(frozen=True)
class Identity:
    sop_class_uid: str
    sop_instance_uid: str
    case_key: str
    """Equal for the objects of one study of one patient. A hash, so it shows neither."""
    accession: str
    is_own_result: bool


def read_until(path: Path, tag: int) -> Dataset:
    """Read the attributes before `tag`, so that damage further on does not hide them."""
    with path.open("rb") as file:
        try:
            return read_partial(file, stop_when=lambda found, _vr, _length: found >= tag, force=True)
        except Exception as error:  # pydicom meets damaged bytes with many kinds of exception
            raise NotSearchedError(Reason.UNREADABLE) from error


def values(dataset: Dataset, keyword: str) -> list[Any]:
    """Return an attribute's values or items: none if it is absent, empty or malformed."""
    try:
        value = dataset.get(keyword)
    except Exception:  # noqa: BLE001 - pydicom converts on first use, and damaged bytes raise anything
        return []
    if isinstance(value, MultiValue | list) or keyword.endswith("Sequence"):
        return list(value or [])
    return [] if value is None or value == "" else [value]


def text(dataset: Dataset, keyword: str) -> str:
    return "\\".join(str(value) for value in values(dataset, keyword)).strip(" \0")


def identify(dataset: Dataset) -> Identity:
    """Raise `NotSearchedError` unless a result could refer to this object."""
    sop_class, sop_instance = text(dataset, "SOPClassUID"), text(dataset, "SOPInstanceUID")
    study = text(dataset, "StudyInstanceUID")
    if not (sop_class and sop_instance and study and text(dataset, "SeriesInstanceUID")):
        raise NotSearchedError(Reason.NO_IDENTITY if sop_class else Reason.UNREADABLE)
    patient = text(dataset, "PatientID") or text(dataset, "PatientName")
    key = json.dumps([study, patient, text(dataset, "IssuerOfPatientID")])
    return Identity(
        sop_class_uid=sop_class,
        sop_instance_uid=sop_instance,
        case_key=hashlib.sha256(key.encode()).hexdigest(),
        accession=text(dataset, "AccessionNumber"),
        is_own_result=text(dataset, "Manufacturer") == MANUFACTURER,
    )


def read_identity(path: Path) -> Identity:
    return identify(read_until(path, AFTER_IDENTITY))


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def derived_uid(parts: list[str]) -> str:
    digest = hashlib.sha256("\n".join(parts).encode()).digest()
    return f"2.25.{UUID(bytes=digest[:16], version=5).int}"
