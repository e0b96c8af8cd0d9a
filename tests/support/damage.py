"""Seeded harm to the bytes of a file."""

import re
import struct

_PIXEL_DATA = re.compile(rb"\xe0\x7f\x10\x00|\x7f\xe0\x00\x10")
_ITEM = b"\xfe\xff\x00\xe0"
_BEFORE_LENGTH = re.compile(rb"(?:UI|CS|DS|US|LO|PN|SH|DA|TM|IS)|(?:OW|OB|SQ)\0\0|" + _ITEM)


def _pixels_at(data):
    """A deflated file shows no Pixel Data, and is harmed anywhere."""
    found = _PIXEL_DATA.search(data, 0, 4000)
    return found.start() if found else 400


def _flipped(data, rng, start, stop):
    changed = bytearray(data)
    for at in rng.integers(start, min(stop, len(data)), rng.integers(1, 4)):
        changed[at] ^= 1 << rng.integers(8)
    return bytes(changed)


def cut(data, rng):
    return data[: int(len(data) ** rng.uniform(0.3, 1))]


def header_flips(data, rng):
    return _flipped(data, rng, 128, _pixels_at(data))


def stream_header_flips(data, rng):
    return _flipped(data, rng, _pixels_at(data), _pixels_at(data) + 120)


def pixel_flips(data, rng):
    return _flipped(data, rng, _pixels_at(data) + 120, len(data))


def wrong_length(data, rng):
    places = [found.end() for found in _BEFORE_LENGTH.finditer(data, 132, _pixels_at(data) + 40)]
    at = rng.choice([*places, _pixels_at(data) + 4, _pixels_at(data) + 8])
    length = struct.pack("<I", rng.choice([0, 1, 7, 300, 65_535, 2**31, 2**32 - 2, 2**32 - 1]))
    length = length[:2] if data[at - 2 : at].isupper() else length
    return data[:at] + length + data[at + len(length) :]


def _block(data, rng):
    size = int(len(data) * 10 ** rng.uniform(-2, -0.5))
    start = rng.integers(_pixels_at(data) + 120, len(data) - size)
    return start, start + size


def zeroed_block(data, rng):
    start, stop = _block(data, rng)
    return data[:start] + bytes(stop - start) + data[stop:]


def foreign_block(data, rng):
    start, stop = _block(data, rng)
    return data[:start] + rng.bytes(stop - start) + data[stop:]


def lost_block(data, rng):
    start, stop = _block(data, rng)
    return data[:start] + data[stop:]
