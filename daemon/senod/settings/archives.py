"""`[[archives]]` and `[[modality_worklists]]`: where senod fetches studies, and looks up patients."""

import re
from datetime import time
from typing import Annotated, ClassVar, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints, model_validator

from senod.settings.fields import AnyCase
from senod.settings.peers import Peer

_CLOCK = r"\s*([01]?\d|2[0-4])(?::([0-5]\d))?\s*"


def parse_hours(hours: str) -> tuple[time, time]:
    """Return the start and end of a span such as `20:00-06:00` or `20-6`, or raise `ValueError`."""
    if not (match := re.fullmatch(f"{_CLOCK}[-\N{EN DASH}]{_CLOCK}", hours)):
        raise ValueError("must look like 20:00-06:00")
    start_hour, start_minute, end_hour, end_minute = (int(group or 0) for group in match.groups())
    return time(start_hour % 24, start_minute), time(end_hour % 24, end_minute)


def is_within(hours: str | None, now: time) -> bool:
    """Return whether a time of day lies in the span, which may cross midnight. With no span, every time does."""
    start, end = parse_hours(hours or "0-0")
    if start < end:
        return start <= now < end
    return now >= start or now < end


def _hours(hours: str) -> str:
    return "{:%H:%M}-{:%H:%M}".format(*parse_hours(hours))


Hours = Annotated[str, AfterValidator(_hours)]
Modality = Annotated[str, BeforeValidator(lambda word: str(word).strip().upper()), StringConstraints(pattern=r"^\w+$")]


class Archive(Peer):
    """A PACS that senod may query."""

    section: ClassVar[str] = "archives"

    retrieve: Annotated[Literal["get", "move"], AnyCase] | None = None
    modalities: list[Modality] = Field(["MG"], min_length=1)
    hours: Hours | None = None
    poll_seconds: float | None = Field(None, ge=1)
    poll_days: int = Field(2, ge=1, le=31)
    patient_lookup: bool = True

    @model_validator(mode="after")
    def _retrieves_by_its_protocol(self) -> Self:
        if self.url and self.retrieve:
            raise ValueError("retrieve is only for an archive with an ae_title")
        return self


class ModalityWorklist(Peer):
    """A server of scheduled orders, in which the console looks up patients."""

    section: ClassVar[str] = "modality_worklists"

    @model_validator(mode="after")
    def _is_dimse(self) -> Self:
        if self.url:
            raise ValueError("a modality worklist has an ae_title, a host and a port, and no url")
        return self
