"""Write the DICOM files of an HTTP body to the spool as they arrive, for STOW-RS and WADO-RS alike."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from email.message import Message
from io import BytesIO

from pydicom.filereader import read_dataset, read_preamble
from pydicom.uid import UID

from senod.context import Context
from senod.intake.incoming import Incoming
from senod_workers.contract import DECODABLE_SYNTAXES

MOST_PARTS = 10_000
"""In one body. A PACS may forward a whole study at once, and an MRI has a few thousand images."""

_MOST_META_BYTES = 1 << 16
"""A file's meta information (PS3.10 7.1) is a few hundred bytes long."""
_LONGEST_BOUNDARY = 256
"""RFC 2046 allows 70 characters, and Orthanc writes 73."""
_DELIMITER_BYTES = _LONGEST_BOUNDARY + 80
"""This much of the body's end is held back, since it may be the start of a boundary's line."""


@dataclass(frozen=True)
class ArrivedFile:
    """One DICOM file of a body. It is deleted after `on_part`, unless that has kept it."""

    incoming: Incoming
    syntax: UID

    @property
    def is_usable(self) -> bool:
        """Whether it is in a syntax that senod decodes, or of a class that is dropped anyway."""
        return self.syntax in DECODABLE_SYNTAXES or not self.incoming.is_wanted


class BadBodyError(ValueError):
    """The body is not whole, or is no `multipart/related`. The message is fixed text."""


def is_dicom_body(content_type: str) -> bool:
    """Return whether a body of this media type is one DICOM file, or has such files as its parts."""
    return _is_one_file(content_type) or _boundary_of(content_type) is not None


def _is_one_file(content_type: str) -> bool:
    return content_type.partition(";")[0].strip().lower() == "application/dicom"


def _boundary_of(content_type: str) -> str | None:
    header = Message()
    header["Content-Type"] = content_type
    is_dicom = str(header.get_param("type", "application/dicom")).lower() == "application/dicom"
    return header.get_boundary() if is_dicom and header.get_content_type() == "multipart/related" else None


class PartReader:
    """Calls `on_part` with each whole file of a body, or with None for one that is no DICOM file.

    A part's own headers say nothing that its file does not, so they are skipped, however they are written.
    """

    def __init__(self, context: Context, content_type: str, on_part: Callable[[ArrivedFile | None], None]) -> None:
        """Raise `BadBodyError` unless the media type `is_dicom_body`."""
        self._context, self._on_part = context, on_part
        self._file: _File | None = None
        self._unread = b"\r\n"  # so that a boundary at the very start looks like every other
        self._parts = 0
        self._is_in_headers = self._has_ended = False
        self.is_one_file = _is_one_file(content_type)
        boundary = _boundary_of(content_type) or ""
        if self.is_one_file:
            self._file = _File(context)
        elif not (0 < len(boundary) <= _LONGEST_BOUNDARY and boundary.isascii()):
            raise BadBodyError("the boundary is not valid")
        self._delimiter_start = b"\r\n--" + boundary.encode()
        self._delimiter = re.compile(re.escape(self._delimiter_start) + rb"(--|[ \t]{0,64}(?=\r\n))")

    def write(self, data: bytes) -> None:
        """Take the next bytes of the body, or raise `BadBodyError`."""
        if self.is_one_file:
            self._add(memoryview(data))
        elif not self._has_ended:
            unread, position = self._unread + data, 0
            while not self._has_ended and (further := self._read(unread, position)) > position:
                position = further
            self._unread = unread[position:]

    def check_whole(self) -> None:
        """Note that the body has ended, and raise `BadBodyError` if that is before its closing boundary."""
        if self.is_one_file:
            self._end_file()
        elif not self._has_ended:
            raise BadBodyError("the body ends before its closing boundary")

    def close(self) -> None:
        """Delete a file that is not whole."""
        file, self._file = self._file, None
        if file and file.part:
            file.part.incoming.discard()

    def _read(self, body: bytes, start: int) -> int:
        """Read a part's headers, or its data up to the next boundary. Return where that has got to."""
        if self._is_in_headers:
            end = body.find(b"\r\n\r\n", start)
            if end < 0:
                if len(body) - start > _MOST_META_BYTES:
                    raise BadBodyError("the headers of a part do not end")
                return start
            self._is_in_headers, self._file = False, _File(self._context)
            return end + 4
        first = body.find(self._delimiter_start, start)  # which passes over pixels far faster than the pattern does
        delimiter = self._delimiter.search(body, first) if first >= 0 else None
        end = delimiter.start() if delimiter else max(start, len(body) - _DELIMITER_BYTES)
        self._add(memoryview(body)[start:end])
        if not delimiter:
            return end
        self._end_file()
        self._has_ended = delimiter[1] == b"--"
        self._is_in_headers = not self._has_ended
        self._parts += self._is_in_headers
        if self._parts > MOST_PARTS:
            raise BadBodyError(f"the body has more than {MOST_PARTS:,} parts")
        return delimiter.end()

    def _add(self, data: memoryview) -> None:
        if self._file:  # what stands before the first boundary belongs to no part
            self._file.write(data)

    def _end_file(self) -> None:
        try:
            if self._file:
                self._on_part(self._file.finish())
        finally:
            self.close()


class _File:
    """One file as it arrives. Its start is held back until its meta information says what it is."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._head: bytearray | None = bytearray()
        self.part: ArrivedFile | None = None

    def write(self, data: memoryview) -> None:
        if self.part:
            self.part.incoming.write(data)
        elif self._head is not None:
            self._head += data
            if len(self._head) >= _MOST_META_BYTES:
                self._open()

    def finish(self) -> ArrivedFile | None:
        if self._head is not None:
            self._open()
        if self.part:
            self.part.incoming.close()
        return self.part

    def _open(self) -> None:
        head, self._head = bytes(self._head or b""), None
        stream = BytesIO(head)
        try:
            read_preamble(stream, force=True)  # dicomweb-client writes none for a data set that was made in memory
            meta = read_dataset(stream, False, True, stop_when=lambda tag, _vr, _length: tag.group != 2)
            uids = str(meta.MediaStorageSOPClassUID), str(meta.MediaStorageSOPInstanceUID)
            syntax = UID(meta.TransferSyntaxUID)
        except Exception:  # noqa: BLE001 - damaged bytes raise anything
            return
        if all(0 < len(uid) <= 64 for uid in (*uids, syntax)) and stream.tell() < len(head):
            self.part = ArrivedFile(Incoming(self._context, *uids, syntax), syntax)
            self.part.incoming.write(memoryview(head)[stream.tell() :])
