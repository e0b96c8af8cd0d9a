"""All that decides a result, besides the files."""

import hashlib
from dataclasses import dataclass
from functools import cached_property

from pydantic import TypeAdapter

from senod_workers import __version__
from senod_workers.aesthetics.graded import Grader
from senod_workers.mammography.calcifications.model import Detector


@dataclass(frozen=True)
class Options:
    detector: Detector
    grader: Grader
    spacing_mm: float | None = None
    """For mammograms whose header gives none."""

    @cached_property
    def key(self) -> str:
        """A hash of senod's version and of every field, down to the coefficients. A new field is part of it."""
        return hashlib.sha256(__version__.encode() + TypeAdapter(Options).dump_json(self)).hexdigest()
