"""What became of one image, and the file that carries it from its own job to its study's."""

import hashlib
import json
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import Literal
from zipfile import ZipFile

import cv2
import numpy as np
import PIL.Image
from pydantic import TypeAdapter

from senod_workers.aesthetics.graded import Graded
from senod_workers.aesthetics.measures import EXTRACTOR
from senod_workers.aesthetics.review import Review
from senod_workers.arrays import Image
from senod_workers.contract import ImageOutcome, Likeness, Measured, Topic
from senod_workers.images.display import Display
from senod_workers.images.header import Header
from senod_workers.mammography.calcifications.findings import Findings
from senod_workers.reasons import Reason


@dataclass(frozen=True)
class Analysis:
    """One of `findings`, `graded` and `reason` is set. Without a header, no result can refer to the image."""

    digest: str
    """Of the received file."""
    algorithm: str
    """The versions of senod and of its model."""
    header: Header | None
    reason: Reason | None
    findings: Findings | None = None
    display: Display | None = None
    is_photograph: bool = False
    graded: Graded | None = None
    review: Review | None = None
    likeness: Likeness | None = None
    format: Literal[1] = 1

    @property
    def content_key(self) -> str:
        """A hash that is the same for every lossless encoding of the image. Result UIDs derive from it."""
        if self.header is None or self.likeness is None or self.likeness.pixels is None:
            return self.digest
        # The name, birth date and accession number.
        filing = [self.header.patient_and_study[tag] for tag in ("00100010", "00100030", "00080050")]
        facts = [self.header.sop_instance_uid, self.likeness.pixels, self.likeness.shown, filing]
        return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()

    @property
    def failed(self) -> bool:
        return self.reason is not None and self.reason.is_failure

    @property
    def outcome(self) -> ImageOutcome:
        clusters = self.findings.clusters if self.findings else ()
        return ImageOutcome(
            reason=self.reason,
            view=self.header.side_and_view if self.header else None,
            clusters=len(clusters),
            calcifications=len(self.findings.calcifications) if self.findings else 0,
            topic=self.topic,
            measured=self.measured,
            likeness=self.likeness,
        )

    @property
    def topic(self) -> Topic | None:
        if self.header is None or self.reason in (Reason.NOT_A_MAMMOGRAM, Reason.OWN_RESULT):
            return None
        return Topic.AESTHETICS if self.is_photograph else Topic.CALCIFICATIONS

    @property
    def measured(self) -> Measured | None:
        if self.graded is None:
            return None
        assessment = self.graded.assessment
        return Measured(
            grade=assessment.grade,
            probabilities=assessment.probabilities,
            model=assessment.model_version,
            measures={measure.name: measure.value for measure in assessment.measures},
            extractor=EXTRACTOR,
        )


_JSON = TypeAdapter(Analysis)


def save_analysis(path: Path, analysis: Analysis, picture: Image | None) -> None:
    """`picture` is the marked RGB image that the overlay frames."""
    with ZipFile(path, "w") as bundle:
        bundle.writestr("analysis.json", _JSON.dump_json(analysis))
        if picture is not None:
            bundle.writestr("picture.png", cv2.imencode(".png", picture[..., ::-1])[1].tobytes())


def load_analysis(path: Path) -> Analysis:
    with ZipFile(path) as bundle:
        return _JSON.validate_json(bundle.read("analysis.json"))


def has_picture(path: Path) -> bool:
    """Retention takes the picture out, and leaves the findings."""
    with ZipFile(path) as bundle:
        return "picture.png" in bundle.namelist()


def load_picture(path: Path) -> Image:
    with ZipFile(path) as bundle:
        return np.asarray(PIL.Image.open(BytesIO(bundle.read("picture.png"))))
