"""Upload a camera's photographs with the patient's details, and confirm them before anything is sent."""

from collections.abc import Mapping
from datetime import UTC, date, datetime
from http import HTTPStatus
from typing import Annotated

import structlog
from fastapi import APIRouter, Depends, HTTPException, Request, Response
from fastapi.responses import FileResponse
from pydicom.uid import generate_uid
from starlette.datastructures import FormData, UploadFile

from senod.console import uploads
from senod.console.rendering import person
from senod.console.upload_details import remarks
from senod.console.uploads import MOST_FILE_MB, MOST_FILES, Batch, UploadError
from senod.console.user_request import Clinician, UserRequest
from senod.ledger.uploads import known_patients
from senod_workers.contract import Upload

log = structlog.get_logger()
router = APIRouter(prefix="/upload")

_TEXTS = {
    "patient_id": ("The patient ID", 64),
    "issuer": ("The issuer", 64),
    "family_name": ("The family name", 64),
    "given_names": ("The given names", 64),
    "accession": ("The accession number", 16),
}
_FIELDS = (*_TEXTS, "birth_date", "study_date", "sex")
_MOST_UNCONFIRMED = 10
"""Uploads that one session may leave waiting, in as many tabs. A further one discards the oldest."""


async def _form(request: Request) -> FormData:
    return await request.form()


@router.get("")
def upload_form(user: Clinician) -> Response:
    """Show the empty upload form."""
    return _form_page(user, dict.fromkeys(_FIELDS, ""))


@router.post("")
def prepare(user: Clinician, form: Annotated[FormData, Depends(_form)]) -> Response:
    """Check the form and convert its files, then lead to the confirmation."""
    typed = {name: " ".join(str(form.get(name, "")).split()) for name in _FIELDS}
    files = [each.file for each in form.getlist("files") if isinstance(each, UploadFile) and each.filename]
    batches = user.session.batches
    try:
        if not 1 <= len(files) <= MOST_FILES:
            raise UploadError(f"Choose from 1 to {MOST_FILES} photographs.")
        batch = uploads.prepare(user.context, _header(typed, _today(user)), files, list(batches.values()))
    except UploadError as error:
        user.session.notice = "bad", str(error)
        return _form_page(user, typed, HTTPStatus.UNPROCESSABLE_ENTITY)
    if not batch.photographs:
        return _to_earlier_case(user, batch)
    batches[batch.key] = batch
    for key in list(batches)[:-_MOST_UNCONFIRMED]:
        batches.pop(key).discard()
    return user.redirect(f"/upload/{batch.key}")


@router.get("/{key}")
def confirmation(user: Clinician, key: str) -> Response:
    """Show the photographs with the patient's details, and how these compare with earlier cases."""
    batch = _batch(user, key)
    with user.read() as db:
        found = remarks(batch.header, known_patients(db, batch.header.patient_id))
    return user.page("upload_confirmation", batch=batch, remarks=found, left_out=_left_out(user, batch))


@router.post("/{key}/cancel")
def cancel(user: Clinician, key: str) -> Response:
    """Delete the photographs, and show the form again with what was typed."""
    batch = _batch(user, key)
    user.session.batches.pop(key, None)
    batch.discard()
    family, _, given = batch.typed.patient_name.partition("^")
    typed = {name: value or "" for name, value in batch.typed.model_dump(mode="json").items()}
    return _form_page(user, typed | {"family_name": family, "given_names": given})


@router.get("/{key}/{number}")
def preview(user: Clinician, key: str, number: int) -> Response:
    """Return the small picture of a photograph that waits for confirmation."""
    files = {index: each.preview for index, each in enumerate(_batch(user, key).photographs) if each.preview.exists()}
    if number not in files:
        raise HTTPException(HTTPStatus.NOT_FOUND, "The upload has no such photograph.")
    return FileResponse(files[number], media_type="image/jpeg")


@router.post("/{key}")
def confirm(user: Clinician, key: str) -> Response:
    """Enter the confirmed photographs, to be graded and sent."""
    batch = _batch(user, key)
    user.session.batches.pop(key, None)
    try:
        case_id = uploads.confirm(user.context, batch)
    except UploadError as error:
        return user.redirect("/upload", str(error), tone="bad")
    user.record("uploaded", case_id)
    log.info("photographs_uploaded", case_id=case_id, count=len(batch.photographs))
    return user.redirect("/review", "Uploaded. The visit appears here as soon as its photographs are analysed.")


def _today(user: UserRequest) -> date:
    return datetime.fromtimestamp(user.context.clock(), UTC).astimezone().date()


def _form_page(user: UserRequest, typed: Mapping[str, str], status: int = HTTPStatus.OK) -> Response:
    return user.page("upload", status, typed=typed, today=_today(user), most_files=MOST_FILES, most_mb=MOST_FILE_MB)


def _batch(user: UserRequest, key: str) -> Batch:
    if (batch := user.session.batches.get(key)) is None:
        raise HTTPException(HTTPStatus.NOT_FOUND, "This upload was sent already, cancelled, or left for too long.")
    return batch


def _left_out(user: UserRequest, batch: Batch) -> list[tuple[str, str | None]]:
    """Return the case of each file that was uploaded before, and its patient if she is another."""
    with user.read() as db:
        return [(case_id, uploads.other_owner(db, batch.header, case_id)) for case_id in batch.earlier_cases]


def _to_earlier_case(user: UserRequest, batch: Batch) -> Response:
    case_id, owner = max(_left_out(user, batch), key=lambda each: each[1] is not None)
    if owner is None:
        words, tone = "This file was uploaded before, as this case, so nothing new was made.", "warn"
    else:
        typed = f"{person(batch.typed.patient_name)}, ID {batch.typed.patient_id}"
        words, tone = (
            f"This file was uploaded before for another patient: {owner}. Nothing was made for {typed}. "
            "If this case has the wrong patient, have an operator withdraw it, and upload the file again.",
            "bad",
        )
    return user.redirect(f"/cases/{case_id}", words, tone=tone)


def _header(typed: Mapping[str, str], today: date) -> Upload:
    for name, (title, longest) in _TEXTS.items():
        banned = "\\^=" if "name" in name else "\\"
        if len(typed[name]) > longest or not typed[name].isprintable() or set(typed[name]) & set(banned):
            raise UploadError(f"{title} may have up to {longest} characters, and none of {' '.join(banned)}")
    if not (typed["patient_id"] and typed["family_name"] and typed["study_date"]):
        raise UploadError("The patient ID, the family name and the date of the photographs are needed.")
    if len(name := f"{typed['family_name']}^{typed['given_names']}") > 64:
        raise UploadError("The whole name may have up to 63 characters.")
    taken = _date(typed["study_date"], "The date of the photographs", today)
    return Upload.model_validate(
        {key: typed[key] for key in ("patient_id", "issuer", "accession")}
        | {key: generate_uid(None) for key in ("study_instance_uid", "series_instance_uid", "sop_instance_uid")}
        | {"patient_name": name, "study_date": taken, "sex": typed["sex"] if typed["sex"] in ("F", "M", "O") else ""}
        | {"birth_date": _date(typed["birth_date"], "The date of birth", taken) if typed["birth_date"] else None}
    )


def _date(written: str, title: str, latest: date) -> date:
    try:
        day = date.fromisoformat(written)
    except ValueError as error:
        raise UploadError(f"{title} must be written as YYYY-MM-DD.") from error
    if not date(1900, 1, 1) <= day <= latest:
        raise UploadError(f"{title} must lie between 1900 and {latest}.")
    return day
