"""Search an archive by QIDO-RS, and retrieve from it by WADO-RS (PS3.18 10.6 and 10.4)."""

import json
import re
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from http import HTTPStatus
from typing import Any
from urllib.parse import quote

import httpx
from pydicom import Dataset
from pydicom.datadict import dictionary_VR, tag_for_keyword

from senod.archives import (
    NO_STUDY,
    ArchiveClient,
    FetchIntake,
    ImageRecord,
    Keys,
    Level,
    TooManyMatchesError,
    bring_each,
    is_refusal,
    is_refused,
)
from senod.context import Context
from senod.delivery import PeerError
from senod.dicomweb.parts import ArrivedFile, BadBodyError, PartReader
from senod.dicomweb.transport import DICOM_JSON
from senod.http_client import PLAIN_IN_A_QUERY, WebLink, failure, read_body
from senod.reasons import DeliveryFailure

PAGE = 200
"""Matches asked for at a time. It is the most that Azure's DICOM service allows."""

_FORMS = (
    'multipart/related; type="application/dicom"; transfer-syntax=*',
    'multipart/related; type="application/dicom"',
    "application/dicom; transfer-syntax=*",
)
"""An image as it is stored, uncompressed, and with no multipart around it, as AWS HealthImaging gives it."""
_DISLIKES_THE_FORM = (HTTPStatus.BAD_REQUEST, HTTPStatus.NOT_ACCEPTABLE, HTTPStatus.UNSUPPORTED_MEDIA_TYPE)
_ESCAPED = re.compile(rf"[^\w.~{re.escape(PLAIN_IN_A_QUERY)}-]|,", re.ASCII)
"""A comma is not escaped, but some archives take it for the start of a second value."""


class WebArchive(ArchiveClient):
    """The `ArchiveClient` of a peer with a `url`."""

    def __init__(self, link: WebLink, modalities: Sequence[str]) -> None:
        super().__init__(modalities)
        self._link, self._http = link, link.connect()
        weakref.finalize(self, self._http.close)  # one connection serves the many small requests of a fetch
        self._takes_offset = True

    def search(self, level: Level, keys: Keys) -> Iterator[Dataset]:
        """Yield the matches. If a value that needs escapes finds none, wildcards stand in for those characters."""
        path, filters = _path(level, keys)
        tags = [f"{tag_for_keyword(keyword):08X}" for keyword in keys]
        fields = {"includefield": ",".join(tags), "limit": str(PAGE)}
        has_matches = False
        for match in self._matches(path, filters | fields):
            has_matches = True
            yield _dataset(match, tags)
        plain = {keyword: _without_escapes(value) for keyword, value in filters.items()}
        if not has_matches and plain != filters and not self._refuses(path, plain | fields):
            yield from (_dataset(match, tags) for match in self._matches(path, plain | fields))

    def download(self, images: Sequence[ImageRecord], into: FetchIntake) -> None:
        """Bring each image in the first form in which the archive has it."""
        bring_each(images, into, lambda image: any(self._download(image, into, form) for form in _FORMS))

    def _matches(self, path: str, params: dict[str, str]) -> Iterator[object]:
        """Yield the matches page by page, until a page is empty: a short one may be the archive's own limit."""
        given: set[int] = set()
        offset = 0
        while True:
            page, says_more = self._page_at(path, params, offset)
            keys = [hash(json.dumps(match)) for match in page]
            if given.issuperset(keys):  # none are left, or the archive knows no offset
                if says_more or (page and offset > len(page)):
                    raise TooManyMatchesError
                return
            if given.intersection(keys):  # the order has changed between two pages, so others were passed over
                raise TooManyMatchesError
            yield from page
            given.update(keys)
            offset += len(page)

    def _page_at(self, path: str, params: dict[str, str], offset: int) -> tuple[list[object], bool]:
        """Return a page and whether the archive says that it has more. If it refuses every offset, return the first."""
        if self._takes_offset:
            try:
                return self._page(path, params | {"offset": str(offset)})
            except PeerError as error:
                if not (is_refusal(error) and self._refuses_offsets()):
                    raise
                self._takes_offset = False
        return self._page(path, params)

    def _refuses_offsets(self) -> bool:
        """Return whether the archive refuses a search with an offset, and answers the same search without."""
        nothing = {"StudyInstanceUID": NO_STUDY.study_uid}
        return self._refuses("/studies", nothing | {"offset": "1"}) and not self._refuses("/studies", nothing)

    def _refuses(self, path: str, params: dict[str, str]) -> bool:
        return is_refused(lambda: self._page(path, params))

    def _page(self, path: str, params: dict[str, str]) -> tuple[list[object], bool]:
        with self._link.request(self._http, "GET", path, params=params, headers={"Accept": DICOM_JSON}) as response:
            body = read_body(response)
        if not response.is_success:
            raise failure(response.status_code, body)
        try:
            page = json.loads(body.decode(errors="replace").removeprefix("\N{BOM}") or "[]", strict=False)
        except (ValueError, RecursionError):
            page = None
        if not isinstance(page, list):
            raise PeerError(DeliveryFailure.BAD_ANSWER)
        return page, "additional results" in response.headers.get("Warning", "")

    def _download(self, image: ImageRecord, into: FetchIntake, form: str) -> bool:
        """Return whether the image has been taken, or False if it could not be had in this form."""
        taken: list[bool] = []

        def on_part(part: ArrivedFile | None) -> None:
            if part and part.is_usable and part.incoming.sop_instance_uid == image.uid:
                taken.append(into.take(part.incoming))

        path = f"/studies/{_quoted(image.study_uid)}/series/{_quoted(image.series_uid)}/instances/{_quoted(image.uid)}"
        with self._link.request(self._http, "GET", path, headers={"Accept": form}) as response:
            if form != _FORMS[-1] and response.status_code in _DISLIKES_THE_FORM:
                return False
            if not response.is_success:
                raise failure(response.status_code, read_body(response))
            _read_parts(into.context, response, on_part)
        return any(taken)


def _read_parts(context: Context, response: httpx.Response, on_part: Callable[[ArrivedFile | None], None]) -> None:
    try:
        with closing(PartReader(context, response.headers.get("Content-Type", ""), on_part)) as parts:
            for chunk in response.iter_bytes():
                parts.write(chunk)
            parts.check_whole()
    except BadBodyError:
        raise PeerError(DeliveryFailure.BAD_ANSWER) from None


def _without_escapes(value: str) -> str:
    """Return a pattern that matches a literal value, and that an archive understands if it decodes no escape."""
    return value if "*" in value else _ESCAPED.sub(lambda found: "?" if found[0].isascii() else "*", value)


def _path(level: Level, keys: Keys) -> tuple[str, dict[str, str]]:
    """Return the resource to search, and the keys that it does not hold."""
    filters = {keyword: value for keyword, value in keys.items() if value}
    if level == "STUDY":
        return "/studies", filters
    path = f"/studies/{_quoted(filters.pop('StudyInstanceUID'))}/series"
    return (path if level == "SERIES" else f"{path}/{_quoted(filters.pop('SeriesInstanceUID'))}/instances"), filters


def _quoted(uid: str) -> str:
    """Return a UID as one segment of a path, whatever the archive has put in it."""
    if not uid.strip("."):
        raise PeerError(DeliveryFailure.BAD_ANSWER)
    return quote(uid, safe="")


def _dataset(match: Any, tags: Sequence[str]) -> Dataset:
    """Return those of the elements that the match has, and that can be read."""
    dataset = Dataset()
    for tag in tags:
        with suppress(ValueError, LookupError, TypeError, AttributeError, OverflowError):
            dataset.update(Dataset.from_json({tag: {"vr": dictionary_VR(int(tag, 16))} | match[tag]}))
    return dataset
