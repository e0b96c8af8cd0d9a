"""All that decides a result, besides the files."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from pydantic import TypeAdapter

from senod_workers import __version__
from senod_workers.aesthetics.analyser import AestheticAnalyser
from senod_workers.aesthetics.graded import Grader
from senod_workers.mammography.calcifications.analyser import CalcificationAnalyser
from senod_workers.mammography.calcifications.model import Detector
from senod_workers.topics.analyser import Analyser


@dataclass(frozen=True)
class Options:
    detector: Detector
    grader: Grader
    spacing_mm: float | None = None
    """For mammograms whose header gives none."""

    @property
    def analysers(self) -> list[Analyser[Any]]:
        """The analysers that run."""
        return [CalcificationAnalyser(self.detector), AestheticAnalyser(self.grader)]

    @cached_property
    def key(self) -> str:
        """A hash of senod's version and of every field, down to the coefficients. A new field is part of it."""
        return hashlib.sha256(__version__.encode() + TypeAdapter(Options).dump_json(self)).hexdigest()
