"""The record of a finished study, which lets a later run leave it be, and its formats."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from pydantic import TypeAdapter

from senod_workers.aesthetics.graded import Graded
from senod_workers.batch.describing import describe_grade
from senod_workers.batch.outcome import StudyFiles


@dataclass(frozen=True)
class Record:
    """What a run remembers of one study."""

    key: str | None
    """A hash of the options and of the study's files. None if the study is worth another try."""
    outcome: StudyFiles
    sizes: dict[str, int]
    """Of each result, in bytes."""
    format: Literal[2] = 2


_JSON = TypeAdapter(Record)


def write_record(path: Path, record: Record) -> None:
    """Write a record in the present format."""
    path.write_bytes(_JSON.dump_json(record))


def read_record(path: Path) -> Record | None:
    """Return a record of format 1 or 2, or None if there is none, it is cut short or it has another format."""
    try:
        stored = json.loads(path.read_bytes())
        return _JSON.validate_python(_from_format_1(stored) if stored["format"] == 1 else stored)
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return None


def _from_format_1(stored: dict[str, Any]) -> dict[str, Any]:
    """Format 1 held a photograph's grade as an analysis file does."""
    for image in stored["outcome"]["images"]:
        if graded := image.pop("graded"):
            image["aesthetics"] = describe_grade(TypeAdapter(Graded).validate_python(graded))
    return stored | {"format": 2}
