"""The content items of a large structured report, each encoded as soon as it is made.

highdicom's containers refuse by-reference children, and pydicom takes 10 ms to write the tree of one finding.
An encoded item is written once, however often the report repeats it and however deep it lies.
"""

from collections.abc import Sequence
from functools import cache, lru_cache
from struct import pack
from typing import Any

import highdicom as hd
import numpy as np
from pydicom import Dataset
from pydicom.charset import convert_encodings
from pydicom.dataelem import RawDataElement
from pydicom.filebase import DicomBytesIO
from pydicom.filewriter import write_dataset
from pydicom.sr.coding import Code
from pydicom.tag import ItemTag, Tag

from senod_workers.arrays import Values

CONTAINS = "CONTAINS"
CONCEPT_MOD = "HAS CONCEPT MOD"
ACQ_CONTEXT = "HAS ACQ CONTEXT"
OBS_CONTEXT = "HAS OBS CONTEXT"
PROPERTIES = "HAS PROPERTIES"
INFERRED_FROM = "INFERRED FROM"
SELECTED_FROM = "SELECTED FROM"

Item = bytes
"""A sequence item in explicit VR little endian. Its text is ASCII."""

_CONTENT_SEQUENCE = Tag("ContentSequence")
_GRAPHIC_DATA = 0x0070, 0x0022


@cache
def _concept(code: Code) -> hd.sr.CodedConcept:
    return hd.sr.CodedConcept.from_code(code)


def adopt(parent: Dataset, children: Sequence[Item]) -> Dataset:
    """Set the children of `parent`, whose character set must be final. pydicom then writes them as they are."""
    if children:
        value = b"".join(children)
        parent[_CONTENT_SEQUENCE] = RawDataElement(_CONTENT_SEQUENCE, "SQ", len(value), value, 0, False, True)
    character_set = parent.get("SpecificCharacterSet")
    parent.set_original_encoding(False, True, convert_encodings(character_set) if character_set else "iso8859")
    return parent


def item(dataset: Dataset, children: Sequence[Item] = ()) -> Item:
    """Encode a content item with its children."""
    return _item(_encoded(dataset), _sequence(children))


def container(relationship: str, name: Code, children: Sequence[Item]) -> Item:
    """Return a CONTAINER item whose children are separate."""
    return _item(_container(relationship, name), _sequence(children))


def code(relationship: str, name: Code, value: Code, children: Sequence[Item] = ()) -> Item:
    """Return a CODE item."""
    return _item(_code(relationship, tuple(name), tuple(value)), _sequence(children))


def text(relationship: str, name: Code, value: str) -> Item:
    """Return a TEXT item."""
    return item(hd.sr.TextContentItem(name, value, relationship))


@lru_cache(4096, typed=True)
def number(relationship: str, name: Code, value: float, unit: Code) -> Item:
    """Return a NUM item."""
    return item(hd.sr.NumContentItem(_concept(name), value, _concept(unit), relationship_type=relationship))


@lru_cache(256)
def by_reference(relationship: str, path: tuple[int, ...]) -> Item:
    """Return a reference to the item at `path`, which counts children from 1, starting at the root."""
    reference = Dataset()
    reference.RelationshipType = relationship
    reference.ReferencedContentItemIdentifier = list(path)
    return item(reference)


def coordinates(name: Code, data: Values, image: tuple[int, ...]) -> Item:
    """Return a point or a polyline on the library image at the path `image`."""
    points = data.astype("<f4").tobytes()
    has_room = len(points) < 2**16  # else the element must be UN, whose length has four bytes (PS3.5 6.2.2)
    head = pack("<HH2sH", *_GRAPHIC_DATA, b"FL", len(points)) if has_room else _long_head(_GRAPHIC_DATA, b"UN", points)
    before, after = _coordinates(name, "POINT" if len(data) == 1 else "POLYLINE")
    return _item(before, _sequence([by_reference(SELECTED_FROM, image)]), head, points, after)


@cache
def _container(relationship: str, name: Code) -> bytes:
    return _encoded(hd.sr.ContainerContentItem(_concept(name), False, relationship_type=relationship))


@lru_cache(1024)
def _code(relationship: str, name: tuple[Any, ...], value: tuple[Any, ...]) -> bytes:
    """Encode a CODE item. Its codes are plain tuples, since the cache would take two `Code`s of one value for equal."""
    return _encoded(hd.sr.CodeContentItem(Code(*name), Code(*value), relationship))


@cache
def _coordinates(name: Code, shape: str) -> tuple[bytes, bytes]:
    """Return the elements of a SCOORD item that come before its children and its points, and those after."""
    example = np.zeros((1 if shape == "POINT" else 2, 2))
    located = hd.sr.ScoordContentItem(_concept(name), shape, example, relationship_type=PROPERTIES)
    before, after = Dataset(), Dataset()
    for element in located:
        if element.tag != Tag(_GRAPHIC_DATA):
            (before if element.tag < _CONTENT_SEQUENCE else after).add(element)
    return _encoded(before), _encoded(after)


def _encoded(dataset: Dataset) -> bytes:
    buffer = DicomBytesIO()
    buffer.is_implicit_VR, buffer.is_little_endian = False, True
    write_dataset(buffer, dataset)
    return bytes(buffer.getvalue())


def _item(*elements: bytes) -> Item:
    value = b"".join(elements)
    return pack("<HHI", ItemTag.group, ItemTag.element, len(value)) + value


def _sequence(children: Sequence[Item]) -> bytes:
    """Return the Content Sequence. Of the elements that items have here, only those of coordinates come after it."""
    value = b"".join(children)
    return value and _long_head((_CONTENT_SEQUENCE.group, _CONTENT_SEQUENCE.element), b"SQ", value) + value


def _long_head(tag: tuple[int, int], representation: bytes, value: bytes) -> bytes:
    """Return what comes before the value in an element whose length has four bytes."""
    return pack("<HH2s2xI", *tag, representation, len(value))
