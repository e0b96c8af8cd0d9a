"""The names of topics in the settings. Each topic's own section is declared in its spec."""

from typing import Annotated

from pydantic import AfterValidator

from senod.settings.fields import AnyCase
from senod_workers import analyses


def _registered(topic: str) -> str:
    if topic not in analyses.specs():
        raise ValueError(f"Input should be {' or '.join(map(repr, analyses.specs()))}")
    return topic


TopicName = Annotated[str, AnyCase, AfterValidator(_registered)]


def default_topics() -> list[str]:
    """Return the topics that a destination gets if it names none."""
    return [topic for topic, spec in analyses.specs().items() if spec.is_sent_by_default]
