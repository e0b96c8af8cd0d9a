"""Search an archive by QIDO-RS, and retrieve from it by WADO-RS (PS3.18 10.6 and 10.4)."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from http import HTTPStatus
from itertools import islice
from typing import Any
from urllib.parse import quote

import httpx
from pydicom import Dataset
from pydicom.datadict import tag_for_keyword

from senod.archives.archive import Archive, ImageRecord, Intake, Keys, Level, TooManyMatchesError, bring_each
from senod.context import Context
from senod.delivery.transport import PeerError
from senod.dicomweb.parts import BadBodyError, Part, PartReader, boundary_of
from senod.dicomweb.transport import DICOM_JSON
from senod.http_client.link import WebLink, failure, read_body
from senod.reasons import DeliveryFailure

PAGE = 200
"""Matches asked for at a time. It is the most that Azure's DICOM service allows."""

_AS_STORED = 'multipart/related; type="application/dicom"; transfer-syntax=*'
_AS_EXPLICIT = 'multipart/related; type="application/dicom"'
_DISLIKES_THE_WILDCARD = (HTTPStatus.BAD_REQUEST, HTTPStatus.NOT_ACCEPTABLE, HTTPStatus.UNSUPPORTED_MEDIA_TYPE)


class WebArchive(Archive):
    """The `Archive` of a peer with a `url`."""

    def __init__(self, link: WebLink, modalities: Sequence[str]) -> None:
        super().__init__(modalities)
        self._link = link

    def search(self, level: Level, keys: Keys) -> Iterator[Dataset]:
        """Yield the matches page by page, until a page is empty: a short one may be the server's own limit."""
        path, filters = _path(level, keys)
        wanted = [f"{tag_for_keyword(keyword):08X}" for keyword in keys]
        offset, previous = 0, None
        with self._link.connect() as http:
            while True:
                params = filters | {"includefield": ",".join(wanted), "limit": str(PAGE), "offset": str(offset)}
                page, has_more = self._page(http, path, params)
                if page == previous and (has_more or len(page) == PAGE):  # the server ignores the offset
                    raise TooManyMatchesError
                if not page or page == previous:
                    return
                yield from (_dataset(match, wanted) for match in page)
                offset, previous = offset + len(page), page

    def download(self, images: Sequence[ImageRecord], into: Intake) -> None:
        """Bring each image in the syntax in which it is stored, or else uncompressed."""
        with self._link.connect() as http:
            forms = _AS_STORED, _AS_EXPLICIT
            bring_each(images, into, lambda image: any(self._download(http, image, into, form) for form in forms))

    def check(self) -> str:
        """Say that the archive answers a search."""
        list(islice(self.search("STUDY", {"StudyInstanceUID": "2.25.1"}), 1))
        return "answers a DICOMweb search"

    def _page(self, http: httpx.Client, path: str, params: dict[str, str]) -> tuple[list[object], bool]:
        with self._link.request(http, "GET", path, params=params, headers={"Accept": DICOM_JSON}) as response:
            body = read_body(response)
        if not response.is_success:
            raise failure(response.status_code, body)
        try:
            page = json.loads(body or "[]")
        except (ValueError, RecursionError):
            page = None
        if not isinstance(page, list):
            raise PeerError(DeliveryFailure.BAD_ANSWER)
        return page, "additional results" in response.headers.get("Warning", "")

    def _download(self, http: httpx.Client, image: ImageRecord, into: Intake, accept: str) -> bool:
        """Return whether the image has been taken, or False if it could not be had in this form."""
        taken: list[bool] = []

        def on_part(part: Part | None) -> None:
            if part and part.is_usable and part.incoming.sop_instance_uid == image.uid:
                taken.append(into.take(part.incoming))

        path = f"/studies/{_quoted(image.study_uid)}/series/{_quoted(image.series_uid)}/instances/{_quoted(image.uid)}"
        with self._link.request(http, "GET", path, headers={"Accept": accept}) as response:
            if accept == _AS_STORED and response.status_code in _DISLIKES_THE_WILDCARD:
                return False
            if not response.is_success:
                raise failure(response.status_code, read_body(response))
            _read_parts(into.context, response, on_part)
        return any(taken)


def _read_parts(context: Context, response: httpx.Response, on_part: Callable[[Part | None], None]) -> None:
    try:
        with closing(
            PartReader(context, boundary_of(response.headers.get("Content-Type", "")) or "", on_part)
        ) as parts:
            for chunk in response.iter_bytes():
                parts.write(chunk)
            parts.check_whole()
    except BadBodyError:
        raise PeerError(DeliveryFailure.BAD_ANSWER) from None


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


def _dataset(match: Any, wanted: Sequence[str]) -> Dataset:
    try:
        return Dataset.from_json({tag: match[tag] for tag in wanted if tag in match})
    except (ValueError, LookupError, TypeError, AttributeError):
        raise PeerError(DeliveryFailure.BAD_ANSWER) from None
