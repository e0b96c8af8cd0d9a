"""Take images by STOW-RS (PS3.18 10.5), from the senders in `receiver.web_senders`."""

import base64
import secrets
import zlib
from contextlib import suppress
from http import HTTPStatus

import anyio
import structlog
from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse
from pydicom import Dataset
from starlette.requests import ClientDisconnect

from senod.context import Context
from senod.dicomweb.parts import ArrivedFile, BadBodyError, PartReader, is_dicom_body
from senod.dicomweb.transport import DICOM_JSON
from senod.dimse import OUT_OF_RESOURCES, status_of
from senod.intake.accept import Origin, accept
from senod.intake.receipts import Receipt, log_rejection, refused
from senod.reasons import Refusal
from senod.settings.receiver import WebSender
from senod_workers.images.headers import read_identifying
from senod_workers.reasons import NotSearchedError

log = structlog.get_logger()

ROOT = "dicom-web"
RETRY_AFTER = {"Retry-After": "10"}

_CODINGS = ("", "identity", "gzip", "x-gzip")
_UNZIPPED_BYTES = 1 << 20
"""A body is expanded this much at a time, so that the limits apply to its true size."""


def stow_routes(context: Context) -> APIRouter:
    """Return the routes of STOW-RS. They check the sender's token themselves, before they read any of the body."""
    router, most = APIRouter(prefix=f"/{ROOT}"), context.settings.limits.associations
    slots, threads = anyio.Semaphore(most), anyio.CapacityLimiter(most)  # threads of their own, not the job API's

    @router.post("/studies")
    @router.post("/studies/")
    @router.post("/studies/{study_uid}")
    @router.post("/studies/{study_uid}/")
    async def store(request: Request) -> Response:
        address = request.client.host if request.client else ""
        if (sender := _sender(request, context.settings.receiver.web_senders)) is None:
            return _turn_away(
                "not_allowed", address, HTTPStatus.UNAUTHORIZED, {"WWW-Authenticate": 'Basic realm="senod"'}
            )
        if not is_dicom_body(request.headers.get("Content-Type", "")) or _coding(request) not in _CODINGS:
            return _turn_away("bad_request", address, HTTPStatus.UNSUPPORTED_MEDIA_TYPE, {})
        if not slots.value:
            return _turn_away("too_many_associations", address, HTTPStatus.SERVICE_UNAVAILABLE, RETRY_AFTER)
        origin = Origin.of_peer(context.settings.receiver, sender.ae_title, address, "", object())
        async with slots:
            return await _Upload(context, origin, request.path_params.get("study_uid")).read(request, threads)

    return router


class _Upload:
    """One request, whose parts are entered as each one ends."""

    def __init__(self, context: Context, origin: Origin, study_uid: str | None) -> None:
        self._context, self._origin, self._study_uid = context, origin, study_uid
        self._stored: list[dict[str, object]] = []
        self._failed: list[dict[str, object]] = []
        self._statuses: set[int] = set()
        self._refusals: set[Refusal | None] = set()

    async def read(self, request: Request, threads: anyio.CapacityLimiter) -> Response:
        """Take the whole body, and return the answer."""
        context, parts = self._context, None
        context.activity.transfer_began(self._origin.connection, context.clock())
        try:
            parts = PartReader(context, request.headers["Content-Type"], self._take)
            body = _Unzipping(parts) if "gzip" in _coding(request) else parts
            async for chunk in request.stream():
                await anyio.to_thread.run_sync(body.write, chunk, limiter=threads)
            await anyio.to_thread.run_sync(body.check_whole, limiter=threads)
        except (BadBodyError, ClientDisconnect):
            log.warning("transfer_broken", sender=self._origin.sender)
            return self._answer(HTTPStatus.BAD_REQUEST)
        finally:
            context.activity.closed(self._origin.connection)
            if parts:
                parts.close()
        if self._stored:
            return self._answer(HTTPStatus.ACCEPTED if self._failed else HTTPStatus.OK)
        if parts.is_one_file and self._refusals == {Refusal.NOT_A_DICOM_FILE}:
            return self._answer(HTTPStatus.UNSUPPORTED_MEDIA_TYPE)
        if self._statuses == {OUT_OF_RESOURCES}:
            return self._answer(HTTPStatus.SERVICE_UNAVAILABLE)
        return self._answer(HTTPStatus.CONFLICT if self._failed else HTTPStatus.BAD_REQUEST)

    def _take(self, part: ArrivedFile | None) -> None:
        """Enter one part, and list it in the answer as stored or failed."""
        context, receipt = self._context, self._receipt(part)
        receipt.record(self._origin.sender, context.clock() - part.incoming.started_at if part else 0)
        item = Dataset()
        item.ReferencedSOPClassUID = part and part.incoming.sop_class_uid
        item.ReferencedSOPInstanceUID = part and part.incoming.sop_instance_uid
        if status := status_of(receipt):
            item.FailureReason = status
        else:
            item.RetrieveURL = None  # senod is no archive
        self._statuses.add(status)
        self._refusals.add(receipt.refusal)
        (self._failed if status else self._stored).append(item.to_json_dict())
        context.activity.transfer_began(self._origin.connection, context.clock())

    def _receipt(self, part: ArrivedFile | None) -> Receipt:
        if part is None:
            return refused(Refusal.NOT_A_DICOM_FILE)
        if refusal := part.incoming.refusal or (None if part.is_usable else Refusal.SYNTAX_REFUSED):
            return refused(refusal)
        with suppress(NotSearchedError, OSError):  # the intake deals with a file that cannot be read
            if self._study_uid and read_identifying(part.incoming.file).get("StudyInstanceUID") != self._study_uid:
                return refused(Refusal.OTHER_STUDY)
        return accept(self._context, part.incoming.received(), self._origin)

    def _answer(self, status: HTTPStatus) -> Response:
        """Return the Store Instances Response of PS3.18 Annex I."""
        lists = {"00081198": self._failed, "00081199": self._stored}
        body = {"00081190": {"vr": "UR"}} | {tag: {"vr": "SQ", "Value": items} for tag, items in lists.items() if items}
        return JSONResponse(body, status, RETRY_AFTER if status == HTTPStatus.SERVICE_UNAVAILABLE else None, DICOM_JSON)


class _Unzipping:
    """Expands a body that was sent with gzip, on its way to the reader of its parts."""

    def __init__(self, parts: PartReader) -> None:
        self._parts, self._inflater = parts, zlib.decompressobj(16 + zlib.MAX_WBITS)

    def write(self, data: bytes) -> None:
        try:
            while not self._inflater.eof and (plain := self._inflater.decompress(data, _UNZIPPED_BYTES)):
                self._parts.write(plain)
                data = self._inflater.unconsumed_tail
        except zlib.error as error:
            raise BadBodyError("the body is not valid gzip") from error

    def check_whole(self) -> None:
        if not self._inflater.eof:
            raise BadBodyError("the gzip stream is cut short")
        self._parts.check_whole()


def _coding(request: Request) -> str:
    return request.headers.get("Content-Encoding", "").strip().lower()


def _sender(request: Request, senders: list[WebSender]) -> WebSender | None:
    """Return the sender whose token the request has, as a bearer token or as a password."""
    scheme, _, given = request.headers.get("Authorization", "").partition(" ")
    token = given.strip().encode() if scheme.lower() == "bearer" else b""
    if scheme.lower() == "basic":
        with suppress(ValueError):
            token = base64.b64decode(given).partition(b":")[2]
    return next((sender for sender in senders if secrets.compare_digest(token, sender.token.encode())), None)


def _turn_away(reason: str, address: str, status: HTTPStatus, headers: dict[str, str]) -> Response:
    log_rejection(reason, address=address)
    return Response(status_code=status, headers=headers)
