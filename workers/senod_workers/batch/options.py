"""What a run is given besides its files, and the error that it gives back."""

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from pydantic import TypeAdapter

from senod_workers import __version__, analyses
from senod_workers.aesthetics.analyser import AestheticAnalyser, Grader
from senod_workers.batch.outcome import Versions
from senod_workers.mammography.calcifications.analyser import CalcificationAnalyser
from senod_workers.mammography.calcifications.model import Detector
from senod_workers.topics.analyser import Analyser
from senod_workers.topics.spec import Configuration


@dataclass(frozen=True)
class Options:
    """The models and settings with which a run analyses."""

    detector: Detector
    grader: Grader
    spacing_mm: float | None = None
    """For mammograms whose header gives none. With it, a grey PNG or TIFF is a mammogram."""
    other_topics: tuple[Configuration, ...] = ()
    """The analyses beside these two."""
    has_rings: bool = False

    @property
    def analysers(self) -> list[Analyser[Any]]:
        """The analysers that run."""
        others = map(analyses.analyser, self.other_topics)
        return [CalcificationAnalyser(self.detector, self.has_rings), AestheticAnalyser(self.grader), *others]

    @property
    def versions(self) -> Versions:
        """The versions of senod and of the calcification model, and the operating point."""
        return Versions(__version__, self.detector.model.version, self.detector.point)

    @cached_property
    def key(self) -> str:
        """A hash of senod's version and of every field, down to the coefficients. Stored records hold it."""
        detector = f"{self.detector.model.digest} {self.detector.version}"
        grader = TypeAdapter(Grader).dump_json(self.grader).decode()
        parts = [
            __version__,
            f'{{"detector":{detector},"grader":{grader},"spacing_mm":{json.dumps(self.spacing_mm)}}}',
            *(f"{each.spec.topic} {each.setup.model_dump_json()}" for each in self.other_topics),
            "rings" if self.has_rings else "",
        ]
        return hashlib.sha256("".join(parts).encode()).hexdigest()


class BatchError(Exception):
    """The run cannot start or go on, for a cause that the user can mend. The message names it."""
