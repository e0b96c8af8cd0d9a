"""What goes into a study's results, and what comes out."""

from dataclasses import dataclass
from pathlib import Path

from pydicom import Dataset

from senod_workers.analysis import Analysis
from senod_workers.contract import Kind, Topic


@dataclass(frozen=True)
class Member:
    """One image of a study."""

    analysis: Analysis
    file: Path
    """The analysis file, which holds the picture of an image that was searched."""
    is_new: bool = True
    was_set_aside: bool = False
    """An earlier revision graded another view in its place."""


@dataclass(frozen=True)
class Result:
    kind: Kind
    dataset: Dataset
    member: Member | None
    """The image that an overlay or presentation state shows."""
    topic: Topic = Topic.CALCIFICATIONS
