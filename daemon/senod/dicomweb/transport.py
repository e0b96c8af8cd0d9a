"""Deliver results by STOW-RS (PS3.18 10.5)."""

import json
import secrets
from collections.abc import Iterator, Sequence
from functools import partial
from http import HTTPStatus
from io import BytesIO
from pathlib import Path
from typing import Any, Literal
from urllib.parse import quote

import httpx
from pydicom import Dataset, dcmread
from pydicom.datadict import tag_for_keyword

from senod.archives import NO_STUDY
from senod.delivery import (
    AskableTransport,
    Compression,
    PeerError,
    ResultFile,
    Setback,
    Stored,
    Undelivered,
    failure_of,
    one_at_a_time,
    outcome_of,
)
from senod.http_client import WebLink, failure, read_body
from senod.reasons import DeliveryFailure
from senod_workers.reports.compression import expand

DICOM_JSON = "application/dicom+json"

_STORED, _FAILED, _INSTANCE, _WARNING, _FAILURE = "00081199", "00081198", "00081155", "00081196", "00081197"
"""The tags of the answer, PS3.18 Annex I."""
_PROCESSING_FAILURE = 0x0110
_ALREADY_STORED, _BEING_STORED = 45070, 45071
"""Azure's reasons for a known instance. With the second, an earlier request has not ended, and may yet fail."""
_LOST_ON_THE_WAY = (HTTPStatus.BAD_GATEWAY, HTTPStatus.GATEWAY_TIMEOUT)
_CHUNK_BYTES = 1 << 18


class StowTransport(AskableTransport):
    """The `Transport` for a destination with a `url`. Each result is a request of its own, read from its file."""

    def __init__(self, link: WebLink, *, compresses: bool) -> None:
        self._link, self._compression = link, Compression(is_allowed=compresses, repeats_unanswered=True)

    def store(self, files: Sequence[ResultFile]) -> Iterator[Stored | Undelivered]:
        """Send the files over one connection, and yield what became of each."""
        with self._link.connect() as http:
            yield from one_at_a_time(files, lambda file: self._compression.send(file, partial(self._store, http, file)))

    def check(self, classes: Sequence[str]) -> str:
        """Say whether it answers a search, or else a request that stores nothing. DICOMweb cannot ask about classes."""
        with self._link.connect() as http:
            nothing = {"StudyInstanceUID": NO_STUDY.study_uid, "limit": 1}
            with self._link.request(http, "GET", "/studies", params=nothing, headers={"Accept": DICOM_JSON}) as answer:
                if answer.is_success and "html" not in answer.headers.get("Content-Type", ""):
                    return "answers a DICOMweb search"
            status, _ = self._post(http, _Multipart())
        if status not in (HTTPStatus.NO_CONTENT, HTTPStatus.BAD_REQUEST, HTTPStatus.CONFLICT):
            raise failure(status)
        return "answers STOW-RS"

    def search(self, level: Literal["STUDY", "IMAGE"], keys: dict[str, str]) -> list[Dataset]:
        """Return the matches of a QIDO-RS search. One study, or one series of results, fits on one page."""
        study, series = (quote(keys.get(name, ""), safe="") for name in ("StudyInstanceUID", "SeriesInstanceUID"))
        if level == "STUDY":  # the other details come unasked
            path, params = "/studies", {"StudyInstanceUID": keys["StudyInstanceUID"], "includefield": "00100021"}
        else:
            path, params = f"/studies/{study}/series/{series}/instances", {}
        headers = {"Accept": DICOM_JSON}
        with (
            self._link.connect() as http,
            self._link.request(http, "GET", path, params=params, headers=headers) as answer,
        ):
            body = read_body(answer)
        if answer.status_code == HTTPStatus.NOT_FOUND and level == "IMAGE":
            return []
        if not answer.is_success:
            raise failure(answer.status_code, body)
        tags = [f"{tag_for_keyword(keyword):08X}" for keyword in keys]
        try:
            matches = json.loads(body or "[]")
            return [Dataset.from_json({tag: match[tag] for tag in match.keys() & tags}) for match in matches]
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            raise PeerError(DeliveryFailure.BAD_ANSWER, Setback.REFUSED) from None

    def _store(self, http: httpx.Client, file: ResultFile, expands: bool) -> Stored | Undelivered:
        status, body = self._post(http, _Multipart(_expanded(file.path) if expands else file.path))
        return _outcome(file, status, body)

    def _post(self, http: httpx.Client, content: "_Multipart") -> tuple[int, bytes]:
        headers = content.headers | {"Accept": DICOM_JSON}
        with self._link.request(http, "POST", "/studies", content=content, headers=headers) as response:
            return response.status_code, read_body(response)


def _outcome(file: ResultFile, status: int, body: bytes) -> Stored | Undelivered:
    """Return what the server has done with the file. Raise `PeerError` if its answer does not tell."""
    if status in (HTTPStatus.OK, HTTPStatus.ACCEPTED, HTTPStatus.CONFLICT):
        if (code := _code(body, _FAILED, file, _FAILURE)) is not None:
            return _listed_as_failed(file, code or _PROCESSING_FAILURE)
        if (code := _code(body, _STORED, file, _WARNING)) is not None and status != HTTPStatus.CONFLICT:
            return Stored(file, f"warning_{code:04X}" if code else None)
    if httpx.codes.is_success(status):
        raise PeerError(DeliveryFailure.NOT_CONFIRMED)
    if status in _LOST_ON_THE_WAY:
        raise failure(status, body)
    return failure(status, body).outcome(file)


def _listed_as_failed(file: ResultFile, reason: int) -> Stored | Undelivered:
    """Return what a Failure Reason means. Here a code from B000 is no warning, as it would be for a C-STORE."""
    if reason == _BEING_STORED:
        raise PeerError(DeliveryFailure.NOT_CONFIRMED, comment=f"Failure Reason {reason}")
    outcome = outcome_of(file, reason)
    is_mere_warning = isinstance(outcome, Stored) and outcome.can_be_committed and reason != _ALREADY_STORED
    return failure_of(file, reason) if is_mere_warning else outcome


def _expanded(file: Path) -> bytes:
    dataset, plain = dcmread(file), BytesIO()
    expand(dataset)
    dataset.save_as(plain)
    return plain.getvalue()


class _Multipart:
    """A `multipart/related` body with these files, or their bytes, as its parts."""

    def __init__(self, *files: Path | bytes) -> None:
        boundary = secrets.token_hex(16)
        self._files = files
        self._head = f"--{boundary}\r\nContent-Type: application/dicom\r\n\r\n".encode()
        self._tail = f"--{boundary}--\r\n".encode()
        sizes = [len(file) if isinstance(file, bytes) else file.stat().st_size for file in files]
        self.headers = {
            "Content-Type": f'multipart/related; type="application/dicom"; boundary={boundary}',
            "Content-Length": str(sum(len(self._head) + size + 2 for size in sizes) + len(self._tail)),
        }

    def __iter__(self) -> Iterator[bytes]:
        for file in self._files:
            with BytesIO(file) if isinstance(file, bytes) else file.open("rb") as stream:
                yield self._head
                yield from iter(partial(stream.read, _CHUNK_BYTES), b"")
            yield b"\r\n"
        yield self._tail


def _code(body: bytes, sequence: str, file: ResultFile, tag: str) -> int | None:
    """Return the code that a sequence of the answer gives the file, 0 if it gives none, or None if it is not listed."""
    try:
        answer: Any = json.loads(body)
        for item in (answer[0] if isinstance(answer, list) else answer)[sequence]["Value"]:
            if item.get(_INSTANCE, {}).get("Value") == [file.sop_instance_uid]:
                return int((item.get(tag, {}).get("Value") or [0])[0])
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        pass  # an answer that cannot be read lists nothing
    return None
