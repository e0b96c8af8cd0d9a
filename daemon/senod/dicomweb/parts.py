"""Write the DICOM files of a `multipart/related` body to the spool as they arrive, for STOW-RS and WADO-RS alike."""

from collections.abc import Callable
from dataclasses import dataclass
from email.message import Message
from io import BytesIO

from pydicom.filereader import read_dataset, read_preamble
from pydicom.uid import UID
from python_multipart import MultipartParser
from python_multipart.exceptions import FormParserError

from senod.context import Context
from senod.intake.incoming import Incoming
from senod_workers.contract import DECODABLE_SYNTAXES

MOST_PARTS = 10_000
"""In one body. A PACS may forward a whole study at once, and an MRI has a few thousand images."""

_MOST_META_BYTES = 1 << 16
"""A file's meta information (PS3.10 7.1) is a few hundred bytes long."""


@dataclass(frozen=True)
class Part:
    """One DICOM file of a body. It is deleted after `on_part`, unless that has kept it."""

    incoming: Incoming
    syntax: UID

    @property
    def is_usable(self) -> bool:
        """Whether it is in a syntax that senod decodes, or of a class that is dropped anyway."""
        return self.syntax in DECODABLE_SYNTAXES or not self.incoming.is_wanted


class BadBodyError(ValueError):
    """The body is not whole, or is no `multipart/related`. The message is fixed text."""


def boundary_of(content_type: str) -> str | None:
    """Return the boundary of a body of DICOM files, or None if it has another media type."""
    header = Message()
    header["Content-Type"] = content_type
    is_dicom = str(header.get_param("type", "application/dicom")).lower() == "application/dicom"
    return header.get_boundary() if is_dicom and header.get_content_type() == "multipart/related" else None


class PartReader:
    """Calls `on_part` with each whole part, or with None for a part that is no DICOM file."""

    def __init__(self, context: Context, boundary: str, on_part: Callable[[Part | None], None]) -> None:
        self._context, self._on_part = context, on_part
        self._head: bytearray | None = None
        self._part: Part | None = None
        self._parts, self._is_whole = 0, False
        try:
            self._parser = MultipartParser(
                boundary,
                {
                    "on_part_begin": self._begin,
                    "on_part_data": self._add,
                    "on_part_end": self._end,
                    "on_end": self._finish,
                },
            )
        except (FormParserError, UnicodeError) as error:
            raise BadBodyError("the boundary is not valid") from error

    def write(self, data: bytes) -> None:
        """Take the next bytes of the body, or raise `BadBodyError`."""
        try:
            self._parser.write(data)
        except FormParserError as error:
            raise BadBodyError("the body is not valid multipart") from error

    def check_whole(self) -> None:
        """Raise `BadBodyError` unless the closing boundary has come."""
        if not self._is_whole:
            raise BadBodyError("the body ends before its closing boundary")

    def close(self) -> bool:
        """Delete a part that is not whole, and return whether there was one."""
        part, self._part = self._part, None
        if part:
            part.incoming.discard()
        return part is not None

    def _begin(self) -> None:
        self._head, self._parts = bytearray(), self._parts + 1
        if self._parts > MOST_PARTS:
            raise BadBodyError(f"the body has more than {MOST_PARTS:,} parts")

    def _add(self, data: bytes, start: int, end: int) -> None:
        if self._part:
            self._part.incoming.write(memoryview(data)[start:end])
        elif self._head is not None:
            self._head += data[start:end]
            if len(self._head) >= _MOST_META_BYTES:
                self._open()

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
            self._part = Part(Incoming(self._context, *uids, syntax), syntax)
            self._part.incoming.write(memoryview(head)[stream.tell() :])

    def _end(self) -> None:
        if self._head is not None:
            self._open()
        try:
            if self._part:
                self._part.incoming.close()
            self._on_part(self._part)
        finally:
            self.close()

    def _finish(self) -> None:
        self._is_whole = True
