"""What every result object shares: its UIDs, series, equipment, patient and study."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime

import numpy as np
from pydicom import Dataset, FileMetaDataset
from pydicom.uid import ExplicitVRLittleEndian

from senod_workers import __version__
from senod_workers.arrays import Points, Values
from senod_workers.images.headers import MANUFACTURER, Header, derived_uid
from senod_workers.reports.filing import UTF_8, file_under
from senod_workers.topics.spec import Output

_LAST_SERIES_BLOCK = 2_147_483_600
"""The last hundred that a Series Number, a signed 32-bit integer, can hold."""
_LONGEST_DESCRIPTION = 64
DEVICE_MODEL, SERIAL_NUMBER = "senod", "0"
_ALWAYS_PRESENT = (
    *("PatientName", "PatientID", "PatientBirthDate", "PatientSex"),
    *("StudyDate", "StudyTime", "StudyID", "AccessionNumber", "ReferringPhysicianName"),
)
"""The patient's and the study's attributes that an object must have, even if they are empty."""


@dataclass(frozen=True)
class Placement:
    """Where one result goes in its study."""

    series_instance_uid: str
    series_number: int
    series_description: str
    sop_instance_uid: str
    instance_number: int


def new_result(sop_class_uid: str, modality: str, source: Header, placement: Placement) -> Dataset:
    """Return an object of the source's study with its series, equipment and instance, and an empty patient.

    highdicom's base class would read 22 MB of the standard's tables for this, in every process.
    """
    result = Dataset()
    for keyword in _ALWAYS_PRESENT:
        setattr(result, keyword, None)
    result.SpecificCharacterSet, result.StudyInstanceUID = UTF_8, study_uid(source)
    result.SeriesInstanceUID, result.SeriesNumber = placement.series_instance_uid, placement.series_number
    result.Modality, result.SeriesDescription = modality, placement.series_description
    result.Manufacturer, result.ManufacturerModelName = MANUFACTURER, DEVICE_MODEL
    result.SoftwareVersions, result.DeviceSerialNumber = __version__, SERIAL_NUMBER
    result.SOPClassUID, result.SOPInstanceUID = sop_class_uid, placement.sop_instance_uid
    result.InstanceNumber = placement.instance_number
    now = datetime.now().astimezone()
    result.InstanceCreationDate, result.InstanceCreationTime = f"{now:%Y%m%d}", f"{now:%H%M%S.%f}"
    result.preamble, result.file_meta = bytes(128), FileMetaDataset()
    result.file_meta.MediaStorageSOPClassUID = result.SOPClassUID
    result.file_meta.MediaStorageSOPInstanceUID = result.SOPInstanceUID
    result.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    return result


def series_block(originals: Iterable[int]) -> int:
    """Return 9900, 99900 or so on, above every original, so that results sort last as numbers or text."""
    highest = max(originals)
    return next((block for n in range(4, 10) if (block := 10**n - 100) > highest), _LAST_SERIES_BLOCK)


def place(
    output: Output,
    header: Header,
    *,
    block: int,
    instance_number: int,
    made_from: list[str],
    series_index: int = 0,
    series_key: Sequence[str] = (),
    lead: str = "",
    remark: str = "",
) -> Placement:
    """Return the place of a result in the study of `header`, under the output's series number at `series_index`.

    `made_from` is all that decides the result. Its UID derives from that, so the same work gives the same UID.
    In the series' description, `lead` comes before the output's title and `remark` after it. A PACS keeps a series'
    first description, so results that differ in it need different values of `series_key`, each a series of its own.
    """
    number = block + output.series[series_index]
    series = [header.case_key, output.kind.value, str(number)]
    return Placement(
        series_instance_uid=derived_uid([*series, *series_key]),
        series_number=number,
        series_description=f"{lead}{output.title}{remark}, research use only"[:_LONGEST_DESCRIPTION],
        sop_instance_uid=derived_uid(series + made_from),
        instance_number=instance_number,
    )


def file_with_source(result: Dataset, header: Header) -> Dataset:
    """Put `result` in its source's study, under its patient."""
    return file_under(result, header.patient_and_study)


def study_uid(header: Header) -> str:
    """Return the Study Instance UID under which an image's results are filed."""
    return str(Dataset.from_json(header.patient_and_study).StudyInstanceUID)


def reference(sop_class_uid: str, sop_instance_uid: str) -> Dataset:
    """Return the sequence item that refers to one object."""
    item = Dataset()
    item.ReferencedSOPClassUID = sop_class_uid
    item.ReferencedSOPInstanceUID = sop_instance_uid
    return item


def graphic_data(points: Points | Iterable[tuple[float, float]], *, closed: bool = False) -> Values:
    """Turn (row, column) into DICOM's (column, row), whose origin is the first pixel's outer corner."""
    pairs = np.array(points, dtype=np.float64)[:, ::-1] + 0.5
    return np.vstack([pairs, pairs[:1]]) if closed else pairs
