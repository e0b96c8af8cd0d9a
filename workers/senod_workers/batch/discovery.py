"""Find every file at or below the paths that a user gives, and tell from its start what each is."""

import errno
import os
from collections import deque
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass
from operator import attrgetter
from pathlib import Path

from pydicom import Dataset
from pydicom.uid import MediaStorageDirectoryStorage

from senod_workers import analyses
from senod_workers.batch.options import BatchError
from senod_workers.contract import GENERAL_X_RAY_CLASSES, Filing
from senod_workers.images.headers import (
    AFTER_IDENTITY,
    MANUFACTURER,
    Identity,
    file_digest,
    identify,
    is_kept,
    items,
    read_filing,
    read_until,
    sop_class,
    text,
    values,
)
from senod_workers.images.photographs import first_bytes, is_picture_file, stand_in_header
from senod_workers.images.xray import is_grey_picture, is_tiff
from senod_workers.reasons import NotSearchedError, Reason

STRAYS = (Reason.NOT_DICOM, Reason.NOT_A_FILE, Reason.REPEATED_FOLDER)
"""The reasons of what merely lies in a folder, and is no image."""

_DICOM_SUFFIXES, _PICTURE_SUFFIXES = (".dcm", ".dicom"), (".jpg", ".jpeg", ".png")
# DICOM without a preamble starts with a command, the file's meta information or group 8, in either byte order.
_BARE_STARTS = (b"\0\0\0\0\x04\0\0\0", b"\x02\0", b"\x08\0", b"\0\x08")
_APPLE_DOUBLE = b"\0\x05\x16\x07"


@dataclass(frozen=True, slots=True)
class InputFile:
    """One file that a run has found: an image, or else a path with the reason why it is none."""

    path: str
    reason: Reason | None = None
    sop_instance_uid: str = ""
    identity: Identity | None = None
    filing: Filing | None = None
    """Only an image has these two. They name the patient, and are never written to a record."""
    listed: tuple["InputFile", ...] = ()
    """The images that a DICOMDIR lists."""


def classify(paths: Sequence[str], *, named: Set[str] = frozenset(), takes_tiff: bool = False) -> list[InputFile]:
    """Say what each file is. A grey TIFF is an image only if the run `takes_tiff`.

    A file in another format is a failure only if the user `named` it, or its name says that it is an image.
    """
    classes = analyses.input_classes()
    return [_classify(path, classes, is_named=path in named, takes_tiff=takes_tiff) for path in paths]


def read_start(file: Path, until: int = AFTER_IDENTITY) -> Dataset:
    """Return a file's attributes before the tag `until`. A picture file gets a header that stands in for one."""
    if is_picture_file(file) or is_tiff(file):
        return stand_in_header(file_digest(file), first_bytes(file))
    return read_until(file, until)


def _has_image_name(path: str) -> bool:
    """Return whether the name ends as that of a DICOM or picture file does."""
    return path.lower().endswith(_DICOM_SUFFIXES + _PICTURE_SUFFIXES)


def _classify(path: str, classes: Sequence[str], *, is_named: bool, takes_tiff: bool) -> InputFile:
    try:
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123 - making a Path takes as long as the read
            start = file.read(132)
        if start[128:] == b"DICM" or is_picture_file(Path(path)) or (takes_tiff and is_grey_picture(Path(path))):
            return _from_header(path, classes)
        if start.startswith(_BARE_STARTS) and (found := _from_header(path, classes)).reason is not Reason.UNREADABLE:
            return found
    except OSError:
        return InputFile(path, Reason.CANNOT_OPEN)
    if start.startswith(_APPLE_DOUBLE) or not (is_named or _has_image_name(path)):
        return InputFile(path, Reason.NOT_DICOM)
    return InputFile(path, Reason.UNDECODABLE if path.lower().endswith(_PICTURE_SUFFIXES) else Reason.UNREADABLE)


def _from_header(path: str, classes: Sequence[str]) -> InputFile:
    try:
        dataset = read_start(Path(path))
        stated = sop_class(dataset)
        if stated == MediaStorageDirectoryStorage:
            return InputFile(path, Reason.DICOMDIR, listed=_listed(dataset, Path(path).parent, classes))
        if text(dataset, "Manufacturer") == MANUFACTURER:
            return InputFile(path, Reason.OWN_RESULT)
        is_other_class = stated and not any(kept.startswith(stated) for kept in classes)  # it may be cut short
        if is_other_class or (stated in GENERAL_X_RAY_CLASSES and not is_kept(Path(path), stated)):
            return InputFile(path, Reason.NOT_A_MAMMOGRAM)
        identity = identify(dataset)
    except NotSearchedError as error:
        return InputFile(path, error.reason)
    return InputFile(path, None, identity.sop_instance_uid, identity, read_filing(dataset))


def _listed(dicomdir: Dataset, folder: Path, classes: Sequence[str]) -> tuple[InputFile, ...]:
    return tuple(
        InputFile(
            os.sep.join([str(folder), *map(str, values(record, "ReferencedFileID"))]),  # noqa: PTH118 - stays below
            Reason.MISSING,
            text(record, "ReferencedSOPInstanceUIDInFile"),
        )
        for record in items(dicomdir, "DirectoryRecordSequence")
        if text(record, "ReferencedSOPClassUIDInFile") in {*classes} - {*GENERAL_X_RAY_CLASSES}  # most are no breast
    )


def walk(paths: Sequence[Path], *, leave_out: Sequence[Path] = ()) -> Iterator[InputFile]:
    """Yield each file once, in a fixed order. A folder to leave out is read only if it is one of `paths`."""
    for path in paths:
        if not path.exists():
            raise BatchError(f"{path} does not exist")
    given: dict[Path, Path] = {}
    for path in paths:
        whole = path.parent if path.name.upper() == "DICOMDIR" and path.is_file() else path
        given.setdefault(whole.resolve(), whole)
    left_out = {folder.resolve() for folder in leave_out}
    seen = {str(real) for real in (*given, *left_out)}
    for real, path in given.items():
        if path.is_dir():
            yield from _below(str(path), str(real), seen)
        else:
            yield InputFile(str(path), None if path.is_file() else Reason.NOT_A_FILE)


def _below(top: str, real_top: str, seen: set[str]) -> Iterator[InputFile]:
    """Yield the files below `top`, then those behind its links. `seen` holds real paths.

    A link that leads up is not followed: it would bring in all that lies beside `top`.
    """
    links: deque[str] = deque()
    yield from _tree(top, real_top, seen, links)
    while links:  # last, so that a file keeps its own path if it has one
        link = Path(links.popleft())
        real = link.resolve()
        if str(real) in seen or any(place.is_relative_to(real) for place in (link.parent.resolve(), Path(real_top))):
            yield InputFile(str(link), Reason.REPEATED_FOLDER)
        else:
            seen.add(str(real))
            yield from _tree(str(link), str(real), seen, links)


def _tree(folder: str, real: str, seen: set[str], links: deque[str]) -> Iterator[InputFile]:
    """Yield the files below `folder`, and add its links to folders to `links`. A file costs no system call."""
    try:
        with os.scandir(folder) as found:
            entries = sorted(found, key=attrgetter("name"))
    except OSError:
        yield InputFile(folder, Reason.CANNOT_OPEN)
        return
    for entry in entries:
        place = os.path.join(real, entry.name)  # noqa: PTH118 - a Path for each file would take most of the time
        if place in seen:
            continue
        try:
            is_file, is_folder = entry.is_file(), entry.is_dir()
        except OSError as error:
            yield _unreachable(entry.path) if error.errno == errno.ELOOP else InputFile(entry.path, Reason.CANNOT_OPEN)
            continue
        if not is_folder:
            yield InputFile(entry.path) if is_file else _unreachable(entry.path)
        elif entry.is_symlink():
            links.append(entry.path)
        else:
            seen.add(place)
            yield from _tree(entry.path, place, seen, links)


def _unreachable(path: str) -> InputFile:
    return InputFile(path, Reason.CANNOT_OPEN if _has_image_name(path) else Reason.NOT_A_FILE)
