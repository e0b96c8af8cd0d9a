"""What goes into a study's results, and what comes out."""

from collections.abc import Sequence, Set
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

from pydicom import Dataset

from senod_workers.contract import Kind, Reference, Unsearched, WorklistFlag
from senod_workers.topics.answer import Answer, AnyAnswer, ImageFacts

Analysed = TypeVar("Analysed", bound=ImageFacts, covariant=True)


@dataclass(frozen=True)
class Member(Generic[Analysed]):
    """One image of a study. The pipeline holds its whole `Analysis`, and gives each topic that topic's answer."""

    analysis: Analysed
    file: Path
    """The analysis file, which holds the pictures of an image that was analysed."""
    is_new: bool = True
    """False if an earlier revision already dealt with it."""
    was_set_aside: bool = False
    """An earlier revision reported another view in its place."""


@dataclass(frozen=True)
class Study(Generic[AnyAnswer]):
    """A study as one topic sees it."""

    members: Sequence[Member[AnyAnswer]]
    """The images that the topic wants. One whose header cannot be read is among them, since it could be any topic's."""
    revision: int
    predecessor: Reference | None
    """The topic's last report."""
    kinds: Set[Kind]
    """The kinds of result to make."""
    is_stale: bool = False
    """The last report no longer holds, even if no member is new."""
    unsearched: Sequence[Unsearched] = ()
    """The breast images that were received and have no analysis."""


@dataclass(frozen=True)
class Result:
    """One DICOM object that a topic made."""

    topic: str
    kind: Kind
    dataset: Dataset
    member: Member[Answer] | None = None
    """The image that it shows. None for a report on all of them."""
    flag: WorklistFlag | None = None
    """What a report means for a reading worklist."""
