"""What every result object shares: its UIDs, series, equipment, patient and study."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from pydicom import Dataset
from pydicom.uid import ExplicitVRLittleEndian

from senod_workers import __version__
from senod_workers.arrays import Points, Values
from senod_workers.contract import Kind, Topic
from senod_workers.images.header import Header
from senod_workers.images.identity import MANUFACTURER, derived_uid

_SERIES = {
    (Topic.CALCIFICATIONS, Kind.OVERLAY): (1, "senod CAD overlay, research use only"),
    (Topic.CALCIFICATIONS, Kind.REPORT): (2, "senod CAD report, research use only"),
    (Topic.CALCIFICATIONS, Kind.PRESENTATION_STATE): (3, "senod CAD marks, research use only"),
    (Topic.AESTHETICS, Kind.OVERLAY): (11, "senod aesthetic overlay, research use only"),
    (Topic.AESTHETICS, Kind.REPORT): (12, "senod aesthetic report, research use only"),
}
_LAST_SERIES_BLOCK = 2_147_483_600


@dataclass(frozen=True)
class Placement:
    """Where one result goes in its study."""

    series_instance_uid: str
    series_number: int
    series_description: str
    sop_instance_uid: str
    instance_number: int

    def arguments(self) -> dict[str, Any]:
        """Return the keyword arguments that every highdicom object takes."""
        return vars(self) | {
            "manufacturer": MANUFACTURER,
            "manufacturer_model_name": "senod",
            "software_versions": __version__,
            "device_serial_number": "0",
            "specific_character_set": "ISO_IR 192",
            "transfer_syntax_uid": ExplicitVRLittleEndian,
        }


def series_block(originals: Iterable[int]) -> int:
    """Return 9900, 99900 or so on, above every original, so that results sort last as numbers or text."""
    highest = max(originals)
    return next((block for n in range(4, 10) if (block := 10**n - 100) > highest), _LAST_SERIES_BLOCK)


def place(
    kind: Kind,
    header: Header,
    *,
    block: int,
    instance_number: int,
    made_from: list[str],
    topic: Topic = Topic.CALCIFICATIONS,
) -> Placement:
    """Derive the UIDs from all that decides the result, so that the same work gives the same UIDs."""
    offset, description = _SERIES[topic, kind]
    # Laterality belongs to a series. Overlays state theirs image by image, unless it is unknown.
    if kind is Kind.PRESENTATION_STATE:
        offset += ["R", "L", header.side].index(header.side)
    elif (topic, kind) == (Topic.CALCIFICATIONS, Kind.OVERLAY) and header.side is None:
        offset = 0
    series = [header.case_key, kind.value, str(block + offset)]
    return Placement(
        series_instance_uid=derived_uid(series),
        series_number=block + offset,
        series_description=description,
        sop_instance_uid=derived_uid(series + made_from),
        instance_number=instance_number,
    )


def file_with_source(result: Dataset, header: Header) -> Dataset:
    """Put `result` in its source's study, under its patient."""
    result.update(Dataset.from_json(header.patient_and_study))
    return result


def study_uid(header: Header) -> str:
    return str(Dataset.from_json(header.patient_and_study).StudyInstanceUID)


def reference(sop_class_uid: str, sop_instance_uid: str) -> Dataset:
    item = Dataset()
    item.ReferencedSOPClassUID = sop_class_uid
    item.ReferencedSOPInstanceUID = sop_instance_uid
    return item


def graphic_data(points: Points | Iterable[tuple[float, float]], *, closed: bool = False) -> Values:
    """Turn (row, column) into DICOM's (column, row), whose origin is the first pixel's outer corner."""
    pairs = np.array(points, dtype=np.float64)[:, ::-1] + 0.5
    return np.vstack([pairs, pairs[:1]]) if closed else pairs
