"""Content items, each encoded as soon as it is made.

highdicom's containers refuse by-reference children, and pydicom takes 10 ms to write the tree of one finding.
An encoded item is written once, however often the report repeats it and however deep it lies.
"""

from collections.abc import Sequence
from functools import cache, lru_cache
from struct import pack

import highdicom as hd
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
    buffer = DicomBytesIO()
    buffer.is_implicit_VR, buffer.is_little_endian = False, True
    length = write_dataset(buffer, adopt(dataset, children))
    return pack("<HHI", ItemTag.group, ItemTag.element, length) + bytes(buffer.getvalue())


def container(relationship: str, name: Code, children: Sequence[Item]) -> Item:
    """Return a CONTAINER item whose children are separate."""
    return item(hd.sr.ContainerContentItem(_concept(name), False, relationship_type=relationship), children)


def code(relationship: str, name: Code, value: Code, children: Sequence[Item] = ()) -> Item:
    """Return a CODE item."""
    return item(hd.sr.CodeContentItem(_concept(name), _concept(value), relationship), children)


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
    shape = "POINT" if len(data) == 1 else "POLYLINE"
    located = hd.sr.ScoordContentItem(_concept(name), shape, data, relationship_type=PROPERTIES)
    return item(located, [by_reference(SELECTED_FROM, image)])
