"""Turn a camera's files into DICOM photographs, and enter them once the clinician has confirmed."""

import secrets
import shutil
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

from pydicom.uid import generate_uid

from senod.console.rendering import person
from senod.console.upload.details import birth_date, is_same_patient, same_visit
from senod.context import Context
from senod.intake.accept import Origin, accept
from senod.intake.incoming import Received
from senod.ledger.database import Db
from senod.ledger.studies import uploads
from senod.reasons import Refusal
from senod_workers.contract import UPLOAD_SENDER, Upload
from senod_workers.images.headers import file_digest
from senod_workers.processes import CallFailedError, HelperLostError, by_name, in_new_process
from senod_workers.reasons import Reason

MOST_FILES = 8
"""Photographs in one upload: a visit usually has three to five views."""
MOST_FILE_MB = 50
"""The size of one file: a 50-megapixel camera writes JPEG files of about 30 MB."""
PATIENCE_SECONDS = 120
"""How long one conversion may take, which is a few seconds on an idle machine."""

_CAUSES = {
    Reason.MIRRORED: "it is tagged as mirrored, so its sides are uncertain",
    Reason.NOT_IN_COLOUR: "it is not in colour",
    Reason.TOO_LARGE: Reason.TOO_LARGE.sentence,
}
_decoding, _entering = threading.Lock(), threading.Lock()


class UploadError(Exception):
    """An upload cannot be used. The message is for the clinician."""


@dataclass(frozen=True)
class ConvertedFile:
    """A camera's file as a DICOM photograph, with a small picture to confirm it by."""

    upload: Upload
    digest: str
    """Of the camera's file."""
    dicom: Path
    preview: Path


@dataclass
class PendingUpload:
    """Photographs of one visit that wait for confirmation. Housekeeping deletes their files after an hour."""

    typed: Upload
    header: Upload
    """What was typed, completed from an earlier upload of the same visit."""
    photographs: list[ConvertedFile] = field(default_factory=list)
    earlier_cases: list[str] = field(default_factory=list)
    """Of the files that have been uploaded before."""
    form_address: str = "/upload"
    """Of the form as it was filled in, to go back to."""
    key: str = field(default_factory=lambda: secrets.token_hex(8))

    @property
    def joins_visit(self) -> bool:
        """Whether the photographs go into the study of an earlier upload."""
        return self.header.study_instance_uid != self.typed.study_instance_uid

    def discard(self) -> None:
        """Delete the files that wait for confirmation."""
        for photograph in self.photographs:
            photograph.dicom.unlink(missing_ok=True)
            photograph.preview.unlink(missing_ok=True)


def convert_files(
    context: Context, typed: Upload, files: Sequence[BinaryIO], unconfirmed: Sequence[PendingUpload]
) -> PendingUpload:
    """Convert the files for confirmation. Raise `UploadError`, and keep nothing, unless every one is a photograph.

    They join the study of an earlier upload of the same visit, even one that is still `unconfirmed` in another tab.
    An order names its own study.
    """
    if not context.has_room():
        raise UploadError(f"Nothing can be uploaded now: {Refusal.DISK_FULL.sentence}.")
    with context.ledger.transaction() as db:
        uploads.complete_cases(db, typed.patient_id, context.clock())
        earlier, known = uploads.headers(db, typed.patient_id), uploads.known_patients(db, typed.patient_id)
    born = birth_date(typed, known)
    if born and typed.study_date < born:
        raise UploadError(f"The date of the photographs, {typed.study_date}, is before her date of birth, {born}.")
    joined = None if typed.is_ordered else same_visit(typed, [*earlier, *(each.header for each in unconfirmed)])
    pending = PendingUpload(typed, joined or typed)
    try:
        for number, file in enumerate(files, start=1):
            _add(context, pending, file, f"Photograph {number}" if len(files) > 1 else "The photograph")
    except UploadError:
        pending.discard()
        raise
    return pending


def enter_files(context: Context, pending: PendingUpload) -> str:
    """Enter the photographs, and return their case once every one is safe on disk."""
    try:
        with _entering:
            _check_owners(context, pending)
            return [_enter(context, photograph) for photograph in pending.photographs][-1]
    except FileNotFoundError as error:
        raise UploadError("The upload has waited too long for confirmation. Choose the files again.") from error
    finally:
        pending.discard()


def other_owner(db: Db, typed: Upload, case_id: str) -> str | None:
    """Return the name and ID of the patient of a file's earlier case, unless she is the one that was typed."""
    known = uploads.patient_of(db, case_id)
    born = f", born {known.birth_date}" if known.birth_date else ""
    return None if is_same_patient(typed, known) else f"{person(known.name)}, ID {known.patient_id}{born}"


def _check_owners(context: Context, pending: PendingUpload) -> None:
    """Refuse the upload if, while it waited, another tab has given one of its files to another patient."""
    with context.ledger.transaction() as db:
        for case_id in filter(None, (uploads.case_of_file(db, each.digest) for each in pending.photographs)):
            if owner := other_owner(db, pending.header, case_id):
                raise UploadError(f"Nothing was sent: a file has just been uploaded for another patient, {owner}.")


def _earlier_case(context: Context, digest: str) -> str | None:
    with context.ledger.transaction() as db:
        return uploads.case_of_file(db, digest)


def _add(context: Context, pending: PendingUpload, file: BinaryIO, name: str) -> None:
    """Convert one file and add it to the upload, unless it has come before. Errors call it `name`."""
    original, dicom, preview = (context.spool.incoming / secrets.token_hex(16) for _ in range(3))
    try:
        with original.open("wb") as copy:
            shutil.copyfileobj(file, copy)
        if original.stat().st_size > MOST_FILE_MB * 10**6:
            raise UploadError(f"{name} is larger than {MOST_FILE_MB} MB.")
        digest = file_digest(original)
        if earlier := _earlier_case(context, digest):
            pending.earlier_cases.append(earlier)
        elif all(digest != each.digest for each in pending.photographs):
            upload = pending.header.model_copy(update={"sop_instance_uid": generate_uid(None)})
            pending.photographs.append(ConvertedFile(upload, digest, dicom, preview))
            _convert(original, pending.photographs[-1], name)
    finally:
        original.unlink(missing_ok=True)


def _convert(original: Path, converted: ConvertedFile, name: str) -> None:
    """Write the DICOM file and its preview in a child process, so that no picture can crash or swell the daemon."""
    converter = "senod_workers.images.photographs.upload:write_as_dicom"
    convert = by_name(converter, original, converted.upload, converted.dicom, converted.preview)
    try:
        with _decoding:
            reason, _ = in_new_process(convert, seconds=PATIENCE_SECONDS)
    except (CallFailedError, HelperLostError) as error:
        raise UploadError(f"{name} could not be converted.") from error
    if reason:
        cause = _CAUSES.get(reason, "it is not a whole JPEG or PNG picture")
        raise UploadError(f"{name} cannot be used: {cause}.")


def _enter(context: Context, photograph: ConvertedFile) -> str:
    if earlier := _earlier_case(context, photograph.digest):
        return earlier
    upload = photograph.upload.model_dump_json()
    origin = Origin(UPLOAD_SENDER, is_asked_for=True, upload=upload, upload_digest=photograph.digest)
    receipt = accept(context, Received.of_file(photograph.dicom), origin)
    if receipt.reason or receipt.case_id is None:
        raise UploadError(f"The photograph was not kept: {(receipt.reason or Refusal.NOT_STORED).sentence}.")
    return receipt.case_id
