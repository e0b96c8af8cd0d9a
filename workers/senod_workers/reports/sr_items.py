"""Content items that may hold by-reference children, which highdicom's own containers refuse."""

from collections.abc import Sequence
from functools import cache

import highdicom as hd
from pydicom import Dataset
from pydicom.sr.coding import Code

from senod_workers.arrays import Values

CONTAINS = "CONTAINS"
CONCEPT_MOD = "HAS CONCEPT MOD"
ACQ_CONTEXT = "HAS ACQ CONTEXT"
PROPERTIES = "HAS PROPERTIES"
INFERRED_FROM = "INFERRED FROM"
SELECTED_FROM = "SELECTED FROM"


@cache
def _concept(code: Code) -> hd.sr.CodedConcept:
    """A report repeats a few codes thousands of times."""
    return hd.sr.CodedConcept.from_code(code)


def with_children(item: Dataset, children: Sequence[Dataset]) -> Dataset:
    if children:
        item.add_new("ContentSequence", "SQ", list(children))
    return item


def container(relationship: str | None, name: Code, children: Sequence[Dataset]) -> Dataset:
    item = hd.sr.ContainerContentItem(name, is_content_continuous=False, relationship_type=relationship)
    return with_children(item, children)


def code(relationship: str, name: Code, value: Code, children: Sequence[Dataset] = ()) -> Dataset:
    return with_children(hd.sr.CodeContentItem(_concept(name), _concept(value), relationship), children)


def text(relationship: str, name: Code, value: str) -> Dataset:
    return hd.sr.TextContentItem(name, value, relationship)


def number(relationship: str, name: Code, value: float, unit: Code) -> Dataset:
    return hd.sr.NumContentItem(_concept(name), value, _concept(unit), relationship_type=relationship)


def by_reference(relationship: str, path: Sequence[int]) -> Dataset:
    """`path` counts children from 1, starting at the root."""
    item = Dataset()
    item.RelationshipType = relationship
    item.ReferencedContentItemIdentifier = list(path)
    return item


def coordinates(name: Code, data: Values, image: Sequence[int]) -> Dataset:
    """A point or a polyline on the library image at the path `image`."""
    shape = "POINT" if len(data) == 1 else "POLYLINE"
    item = hd.sr.ScoordContentItem(_concept(name), shape, data, relationship_type=PROPERTIES)
    return with_children(item, [by_reference(SELECTED_FROM, image)])
