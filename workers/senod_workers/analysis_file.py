"""The analysis of one image, and the file that carries it from the image's own job to its study's."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, Literal, Self
from zipfile import ZipFile

import cv2
from imagecodecs import PNG, png_decode, png_encode
from pydantic import BaseModel, ConfigDict, TypeAdapter

from senod_workers import analyses
from senod_workers.arrays import Image
from senod_workers.contract import Likeness
from senod_workers.images.headers import Header
from senod_workers.reasons import Reason
from senod_workers.topics.answer import Answer, AnyAnswer, ImageFacts

_JSON = "analysis.json"
_FORMAT_1_PICTURE = "picture.png"


@dataclass(frozen=True, kw_only=True)
class Analysis(ImageFacts):
    """One image, with an answer for each topic that wants it."""

    answers: Mapping[str, Answer]
    """By topic, in the order of the registry."""
    unwanted: Reason | None = None
    """Why no topic wants the image, if none does."""

    @property
    def topic(self) -> str | None:
        """The first topic that wants the image. None if there is none, or if the header cannot be read."""
        return next(iter(self.answers), None) if self.header else None

    @property
    def reason(self) -> Reason | None:
        """Why any topic failed, or else why the first did not analyse the image. None if it did."""
        answers = list(self.answers.values())
        if not answers:
            return self.unwanted
        return next((answer for answer in answers if answer.failed), answers[0]).reason

    def answer(self, kind: type[AnyAnswer]) -> AnyAnswer | None:
        """Return the answer of this class, if its topic wants the image."""
        return next((answer for answer in self.answers.values() if isinstance(answer, kind)), None)

    def with_answer(self, answer: Answer) -> Self:
        """Return the analysis with `answer` in place of its topic's."""
        return replace(self, answers={**self.answers, answer.topic: answer})

    def with_header(self, header: Header) -> Self:
        """Return the analysis with another header, which every answer shares."""
        answers = {topic: replace(answer, header=header) for topic, answer in self.answers.items()}
        return replace(self, header=header, answers=answers)


class StoredAnalysis(BaseModel):
    """`analysis.json`, format 2. A test pins every key, those inside the header and the answers too."""

    model_config = ConfigDict(extra="forbid")

    format: Literal[2]
    digest: str
    header: Header | None
    likeness: Likeness | None
    unwanted: Reason | None
    answers: dict[str, dict[str, Any]]
    """By topic: the fields of its answer, without the topic and without those above."""


def save_analysis(path: Path, analysis: Analysis, pictures: Mapping[str, Image]) -> None:
    """Write the analysis file: a zip of `analysis.json` and of the grey or RGB picture of each topic that has one."""
    shared = {"digest", "header", "likeness", "topic"}
    stored = StoredAnalysis(
        format=2,
        digest=analysis.digest,
        header=analysis.header,
        likeness=analysis.likeness,
        unwanted=analysis.unwanted,
        answers={
            topic: _adapter(topic).dump_python(answer, mode="json", exclude=shared)
            for topic, answer in analysis.answers.items()
        },
    )
    with ZipFile(path, "w") as bundle:
        bundle.writestr(_JSON, stored.model_dump_json())
        for topic, picture in pictures.items():
            png = png_encode(picture, level=1, filter=PNG.FILTER.UP, strategy=PNG.STRATEGY.RLE)
            bundle.writestr(f"{topic}.png", png)


def load_analysis(path: Path) -> Analysis:
    """Read an analysis file of format 1 or 2. The answer of a topic that is no longer registered is left out."""
    with ZipFile(path) as bundle:
        written = json.loads(bundle.read(_JSON))
    stored = StoredAnalysis.model_validate(_from_format_1(written) if written["format"] == 1 else written)
    facts: dict[str, Any] = {"digest": stored.digest, "header": stored.header, "likeness": stored.likeness}
    answers = {
        topic: _adapter(topic).validate_python(stored.answers[topic] | facts | {"topic": topic})
        for topic in analyses.specs()
        if topic in stored.answers
    }
    return Analysis(**facts, answers=answers, unwanted=None if answers else stored.unwanted or Reason.NOT_A_MAMMOGRAM)


def has_picture(path: Path, topic: str) -> bool:
    """Return whether an analysis file has the topic's picture. Retention takes it out, and leaves the answer."""
    with ZipFile(path) as bundle:
        return _picture_name(bundle, topic) in bundle.namelist()


def load_picture(path: Path, topic: str) -> Image:
    """Return the topic's picture from an analysis file, as RGB."""
    with ZipFile(path) as bundle:
        picture: Image = png_decode(bundle.read(_picture_name(bundle, topic)))
    return picture if picture.ndim == 3 else cv2.cvtColor(picture, cv2.COLOR_GRAY2RGB)


def _picture_name(bundle: ZipFile, topic: str) -> str:
    return _FORMAT_1_PICTURE if _FORMAT_1_PICTURE in bundle.namelist() else f"{topic}.png"


@cache
def _adapter(topic: str) -> TypeAdapter[Answer]:
    return TypeAdapter(analyses.analyser_type(topic).answer_type)


def _from_format_1(old: dict[str, Any]) -> dict[str, Any]:
    """Return format 1 as format 2. It had one answer, of one of two topics, among the keys of the image."""
    topic = "aesthetics" if old["is_photograph"] else "calcifications"
    keys = ("graded", "review") if old["is_photograph"] else ("findings", "display")
    is_unwanted = old["reason"] in ("not_a_mammogram", "own_result")
    return {
        "format": 2,
        "digest": old["digest"],
        "header": old["header"],
        "likeness": old.get("likeness"),
        "unwanted": old["reason"] if is_unwanted else None,
        "answers": {} if is_unwanted else {topic: {key: old[key] for key in ("algorithm", "reason", *keys)}},
    }
