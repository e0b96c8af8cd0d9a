"""Accept AE titles and version names that are padded with NULs, as DCMTK does. pynetdicom aborts on them."""

import struct
from collections.abc import Iterator

from pynetdicom.association import Association

_REQUEST, _ACCEPT, _USER_INFORMATION, _VERSION_NAME = 0x01, 0x02, 0x50, 0x55
_TITLES = (10, 26), (26, 42)
_ITEMS_START = 74
"""These are the types and byte offsets of PS3.8 Tables 9-11 and 9-17, and of PS3.7 Table D.3-3."""


def pad_with_spaces(pdu: bytearray) -> bytearray:
    """Blank the titles and the version name of an A-ASSOCIATE PDU from their first NUL on, and return the PDU."""
    if len(pdu) >= _ITEMS_START and pdu[0] in (_REQUEST, _ACCEPT):
        users = _items(pdu, _USER_INFORMATION, _ITEMS_START, len(pdu))
        for start, end in [*_TITLES, *(name for user in users for name in _items(pdu, _VERSION_NAME, *user))]:
            pdu[start:end] = pdu[start:end].partition(b"\0")[0].ljust(end - start)
    return pdu


def tolerate_padding(association: Association) -> None:
    """Make an association that senod requests accept such an answer."""
    decode = association.dul._decode_pdu
    association.dul._decode_pdu = lambda bytestream: decode(pad_with_spaces(bytestream))  # type: ignore[method-assign]


def _items(pdu: bytearray, wanted: int, start: int, end: int) -> Iterator[tuple[int, int]]:
    """Yield where the value of each item of the wanted type starts and ends."""
    while start + 4 <= end:
        kind, length = struct.unpack_from(">BxH", pdu, start)
        start += 4 + length
        if kind == wanted and start <= end:
            yield start - length, start
