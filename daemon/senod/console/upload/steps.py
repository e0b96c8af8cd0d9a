"""Upload photographs for a patient who is looked up or typed in, and confirm them before anything is sent.

Each step leads to a page with an address of its own, so that Back and a reload always work.
"""

import secrets
from dataclasses import replace
from http import HTTPStatus
from typing import Annotated
from urllib.parse import quote

import structlog
from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response
from fastapi.responses import FileResponse
from starlette.datastructures import FormData, UploadFile

from senod.archives import look_up
from senod.console.rendering import person
from senod.console.upload.details import remarks
from senod.console.upload.form import FIELDS, UploadForm
from senod.console.upload.pending import (
    MOST_FILE_MB,
    MOST_FILES,
    PendingUpload,
    UploadError,
    convert_files,
    enter_files,
    other_owner,
)
from senod.console.user_request import Clinician, UserRequest
from senod.errors import SetupError
from senod.ledger.studies.uploads import known_patients
from senod.operations.links import lookup_sources

log = structlog.get_logger()
router = APIRouter(prefix="/upload")

_MOST_UNCONFIRMED = 10
"""Uploads that one session may leave waiting, in as many tabs. A further one discards the oldest."""
_MOST_FORMS = 50
"""Filled-in forms that one session remembers."""


async def _form(request: Request) -> FormData:
    return await request.form()


@router.get("")
def upload_form(user: Clinician, by_hand: bool = False, key: Annotated[str, Query(alias="form")] = "") -> Response:
    """Ask for the ID to look up, or for all details if there is nowhere to look. A key names a filled-in form."""
    settings = user.context.settings
    can_look_up = settings.modality_worklists or any(archive.patient_lookup for archive in settings.archives)
    form = user.session.upload_forms.get(key) or UploadForm(is_by_hand=by_hand or not can_look_up)
    if form.problem:
        user.session.notice = "bad", form.problem
    return user.page(
        "upload/by_hand" if form.is_by_hand else "upload/lookup",
        HTTPStatus.UNPROCESSABLE_ENTITY if form.problem else HTTPStatus.OK,
        key=key,
        typed=form.typed,
        lookup=form.lookup,
        today=user.today,
        most_files=MOST_FILES,
        most_mb=MOST_FILE_MB,
    )


@router.post("/find")
def find(user: Clinician, sent: Annotated[FormData, Depends(_form)]) -> Response:
    """Look up a patient ID, and offer the patients and orders that have it."""
    form = UploadForm(is_by_hand=False, typed=_typed(sent))
    try:
        lookup = look_up(lookup_sources(user.context.settings), str(sent.get("patient_id", "")).strip())
    except (ValueError, SetupError) as error:
        return user.redirect(_remember_form(user, replace(form, problem=str(error))))
    user.record("looked_up")
    return user.redirect(_remember_form(user, replace(form, lookup=lookup)))


@router.post("")
def prepare(user: Clinician, sent: Annotated[FormData, Depends(_form)]) -> Response:
    """Check the form and convert its files, then lead to the confirmation."""
    earlier = user.session.upload_forms.get(str(sent.get("lookup")))
    form = UploadForm(is_by_hand="lookup" not in sent, typed=_typed(sent), lookup=earlier.lookup if earlier else None)
    files = [each.file for each in sent.getlist("files") if isinstance(each, UploadFile) and each.filename]
    pending_uploads = user.session.pending_uploads
    try:
        if not 1 <= len(files) <= MOST_FILES:
            raise UploadError(f"Choose from 1 to {MOST_FILES} photographs.")
        pending = convert_files(user.context, form.header(user.today), files, list(pending_uploads.values()))
    except UploadError as error:
        return user.redirect(_remember_form(user, replace(form, problem=str(error))))
    if not pending.photographs:
        return _to_earlier_case(user, pending)
    pending.form_address = _remember_form(user, form)
    pending_uploads[pending.key] = pending
    for oldest in list(pending_uploads)[:-_MOST_UNCONFIRMED]:
        pending_uploads.pop(oldest).discard()
    return user.redirect(f"/upload/{pending.key}")


@router.get("/{key}")
def confirmation(user: Clinician, key: str) -> Response:
    """Show the photographs with the patient's details, or say what has become of them."""
    pending = user.session.pending_uploads.get(key)
    if pending is None:
        return user.page("upload/finished", was_sent=key in user.session.confirmed_uploads)
    with user.read() as db:
        found = remarks(pending.header, known_patients(db, pending.header.patient_id))
    return user.page("upload/confirmation", pending=pending, remarks=found, left_out=_left_out(user, pending))


@router.post("/{key}/cancel")
def cancel(user: Clinician, key: str) -> Response:
    """Delete the photographs, and show the form again with what was typed."""
    pending = user.session.pending_uploads.pop(key, None)
    if pending is None:
        return user.redirect(f"/upload/{quote(key)}")
    pending.discard()
    return user.redirect(pending.form_address)


@router.get("/{key}/{number}")
def preview(user: Clinician, key: str, number: int) -> Response:
    """Return the small picture of a photograph that waits for confirmation."""
    photographs = pending.photographs if (pending := user.session.pending_uploads.get(key)) else []
    files = {index: each.preview for index, each in enumerate(photographs) if each.preview.exists()}
    if number not in files:
        raise HTTPException(HTTPStatus.NOT_FOUND, "The upload has no such photograph.")
    return FileResponse(files[number], media_type="image/jpeg")


@router.post("/{key}")
def confirm(user: Clinician, key: str) -> Response:
    """Enter the confirmed photographs, to be graded and sent."""
    pending = user.session.pending_uploads.pop(key, None)
    if pending is None:
        return user.redirect(f"/upload/{quote(key)}")
    try:
        case_id = enter_files(user.context, pending)
    except UploadError as error:
        return user.redirect(pending.form_address, str(error), tone="bad")
    user.session.confirmed_uploads.add(key)
    user.record("uploaded", case_id)
    log.info("photographs_uploaded", case_id=case_id, count=len(pending.photographs))
    return user.redirect("/review", "Uploaded. The visit appears here as soon as its photographs are analysed.")


def _typed(sent: FormData) -> dict[str, str]:
    return {name: " ".join(str(sent.get(name, "")).split()) for name in FIELDS}


def _remember_form(user: UserRequest, form: UploadForm) -> str:
    """Remember a filled-in form, and return the address of its page."""
    key = secrets.token_hex(8)
    user.session.upload_forms = dict([*user.session.upload_forms.items(), (key, form)][-_MOST_FORMS:])
    return f"/upload?form={key}"


def _left_out(user: UserRequest, pending: PendingUpload) -> list[tuple[str, str | None]]:
    """Return the case of each file that was uploaded before, and its patient if she is another."""
    with user.read() as db:
        return [(case_id, other_owner(db, pending.header, case_id)) for case_id in pending.earlier_cases]


def _to_earlier_case(user: UserRequest, pending: PendingUpload) -> Response:
    """Lead to the case of a file that was uploaded before: one of another patient, if there is such a file."""
    case_id, owner = max(_left_out(user, pending), key=lambda each: each[1] is not None)
    if owner is None:
        words = "This file was uploaded before, as this case, so nothing new was made."
        return user.redirect(f"/cases/{case_id}", words, tone="warn")
    typed = f"{person(pending.typed.patient_name)}, ID {pending.typed.patient_id}"
    words = (
        f"This file was uploaded before for another patient: {owner}. Nothing was made for {typed}. "
        "If this case has the wrong patient, have an operator withdraw it, and upload the file again."
    )
    return user.redirect(f"/cases/{case_id}", words, tone="bad")
