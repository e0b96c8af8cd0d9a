"""Tell from the start of a file whether it is worth keeping, and describe a breast image that is not."""

from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from pydicom import Dataset, uid

from senod_workers.contract import GENERAL_X_RAY_CLASSES, TOMOSYNTHESIS_CLASSES, Unsearched
from senod_workers.images.headers.header import tidy_header
from senod_workers.images.headers.kinds import is_mammogram, is_tomosynthesis
from senod_workers.images.headers.reading import AFTER_IDENTITY, read_until
from senod_workers.images.headers.views import read_side, read_view
from senod_workers.reasons import NotSearchedError, Reason

JUDGED_CLASSES = (*GENERAL_X_RAY_CLASSES, *TOMOSYNTHESIS_CLASSES, uid.SecondaryCaptureImageStorage)
"""The storage classes for which only the header tells whether an object is wanted."""

_STOPS = (0x7E01_0011, 0x5200_9230, AFTER_IDENTITY)
"""The tags to read up to: after the name of Hologic's private block, before a volume's frames, and after the UIDs."""


def is_kept(path: Path, sop_class_uid: str) -> bool:
    """Return False for a tomosynthesis volume, and for an X-ray of another body part. `path` may be cut short."""
    dataset = _read_start(path)
    if dataset is None:  # it may be a mammogram, whose job will say that it is damaged
        return sop_class_uid not in TOMOSYNTHESIS_CLASSES
    return is_mammogram(dataset) if sop_class_uid in GENERAL_X_RAY_CLASSES else not is_tomosynthesis(dataset)


def dropped_breast_image(path: Path) -> Unsearched | None:
    """Describe an object that is not kept, for reports to name it, or return None if it is no X-ray of a breast."""
    dataset = _read_start(path)
    if dataset is None or not is_tomosynthesis(dataset):
        return None
    return Unsearched(reason=Reason.TOMOSYNTHESIS, view=side_and_view(dataset), header=asdict(tidy_header(dataset)))


def side_and_view(dataset: Dataset) -> str | None:
    """Return a label such as `L MLO`, if the header gives both."""
    side, view = read_side(dataset), read_view(dataset)
    return f"{side} {view}" if side and view else None


def _read_start(path: Path) -> Dataset | None:
    """Return as much of the header as can be read."""
    for stop in _STOPS:
        with suppress(NotSearchedError):
            return read_until(path, stop)
    return None
