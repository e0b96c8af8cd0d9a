"""Tell from its first bytes and its header what a file is, and gather the images into studies."""

import json
import os
from collections import defaultdict
from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass, replace
from pathlib import Path

from pydicom import Dataset
from pydicom.uid import MediaStorageDirectoryStorage

from senod_workers.contract import KEPT_CLASSES
from senod_workers.images.attributes import items
from senod_workers.images.identity import AFTER_IDENTITY, MANUFACTURER, file_digest, identify, read_until, text, values
from senod_workers.images.picture_files import is_picture_file, stand_in_header
from senod_workers.reasons import NotSearchedError, Reason

_DICOM_SUFFIXES, _PICTURE_SUFFIXES = (".dcm", ".dicom"), (".jpg", ".jpeg", ".png")
# DICOM without a preamble starts with a command, the file's meta information or group 8, in either byte order.
_BARE_STARTS = (b"\0\0\0\0\x04\0\0\0", b"\x02\0", b"\x08\0", b"\0\x08")
_APPLE_DOUBLE = b"\0\x05\x16\x07"


@dataclass(frozen=True, slots=True)
class File:
    """An image of a study, or else a path with the reason why it is none."""

    path: str
    reason: Reason | None = None
    sop_instance_uid: str = ""
    case_key: str = ""
    patient: str = ""
    """As the header names her, to tell patients apart. It is never written."""
    listed: tuple["File", ...] = ()
    """The images that a DICOMDIR lists."""


def look_at(paths: Sequence[str], *, named: Set[str] = frozenset()) -> list[File]:
    """Say what each file is. One in another format fails only if the user `named` it, or it has an image's name."""
    return [_look_at(path, is_named=path in named) for path in paths]


def gather(files: Sequence[File]) -> tuple[list[list[File]], list[File]]:
    """Return the images of each study, and all other files. Copies within a study are left for it to resolve."""
    studies, others = defaultdict(list), []
    case_of: dict[str, str] = {}
    for file in files:
        if file.reason:
            others.append(file)
        elif case_of.setdefault(file.sop_instance_uid, file.case_key) == file.case_key:
            studies[file.case_key].append(file)
        else:
            others.append(replace(file, reason=Reason.CONFLICT))
    unseen = [image for index in others for image in index.listed if image.sop_instance_uid not in case_of]
    return list(studies.values()), _with_missing(others, unseen, files) if unseen else others


def read_start(file: Path, until: int = AFTER_IDENTITY) -> Dataset:
    """Return a file's attributes before the tag `until`. A picture file gets a header that stands in for one."""
    return stand_in_header(file, file_digest(file)) if is_picture_file(file) else read_until(file, until)


def has_image_name(path: str) -> bool:
    """Return whether the name ends as that of a DICOM or picture file does."""
    return path.lower().endswith(_DICOM_SUFFIXES + _PICTURE_SUFFIXES)


def _look_at(path: str, *, is_named: bool) -> File:
    try:
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123 - making a Path takes as long as the read
            start = file.read(132)
        if start[128:] == b"DICM" or is_picture_file(Path(path)):
            return _from_header(path)
        if start.startswith(_BARE_STARTS) and (found := _from_header(path)).reason is not Reason.UNREADABLE:
            return found
    except OSError:
        return File(path, Reason.CANNOT_OPEN)
    if start.startswith(_APPLE_DOUBLE) or not (is_named or has_image_name(path)):
        return File(path, Reason.NOT_DICOM)
    return File(path, Reason.UNDECODABLE if path.lower().endswith(_PICTURE_SUFFIXES) else Reason.UNREADABLE)


def _from_header(path: str) -> File:
    try:
        dataset = read_start(Path(path))
        sop_class = text(dataset, "SOPClassUID") or text(dataset.file_meta, "MediaStorageSOPClassUID")
        if sop_class == MediaStorageDirectoryStorage:
            return File(path, Reason.DICOMDIR, listed=_listed(dataset, Path(path).parent))
        if text(dataset, "Manufacturer") == MANUFACTURER:
            return File(path, Reason.OWN_RESULT)
        if sop_class and not any(kept.startswith(sop_class) for kept in KEPT_CLASSES):  # it may be cut short
            return File(path, Reason.NOT_A_MAMMOGRAM)
        identity = identify(dataset)
    except NotSearchedError as error:
        return File(path, error.reason)
    name = text(dataset, "PatientID") or text(dataset, "PatientName")
    patient = name and json.dumps([name, text(dataset, "IssuerOfPatientID")])
    return File(path, None, identity.sop_instance_uid, identity.case_key, patient)


def _listed(dicomdir: Dataset, folder: Path) -> tuple[File, ...]:
    return tuple(
        File(
            os.sep.join([str(folder), *map(str, values(record, "ReferencedFileID"))]),  # noqa: PTH118 - stays below
            Reason.MISSING,
            text(record, "ReferencedSOPInstanceUIDInFile"),
        )
        for record in items(dicomdir, "DirectoryRecordSequence")
        if text(record, "ReferencedSOPClassUIDInFile") in KEPT_CLASSES
    )


def _with_missing(others: list[File], unseen: list[File], files: Iterable[File]) -> list[File]:
    """A DICOMDIR shows that an image was lost, or that a file which looks like a stray is a ruined image.

    An image at the listed path counts whatever its UID, since anonymisers leave the index as it was.
    """
    missing = {_on_disc(image.path): image for image in unseen}
    ruined = set()
    for file in files:
        if missing.pop(_on_disc(file.path), None) and file.reason is Reason.NOT_DICOM:
            ruined.add(file.path)
    return [*(File(f.path, Reason.UNREADABLE) if f.path in ruined else f for f in others), *missing.values()]


def _on_disc(path: str) -> str:
    """Systems show a disc's names in either letter case, and some with the version that ISO 9660 appends."""
    return os.path.normpath(path).casefold().removesuffix(";1").removesuffix(".")
