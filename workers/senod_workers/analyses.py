"""The analyses that senod runs. Importing this, and reading the specs, loads no image code."""

from collections import Counter
from importlib import import_module
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from senod_workers.contract import ImageJob
from senod_workers.topics.spec import Configuration, Output, Spec

if TYPE_CHECKING:
    from senod_workers.topics.analyser import Analyser

PACKAGES = [
    "senod_workers.mammography.calcifications",
    "senod_workers.aesthetics",
]
"""One line for each analysis. Of several that want an image, the first gives its topic, state and preview."""


def specs() -> dict[str, Spec]:
    """Return the spec of each topic. Raise `ValueError` if one's results could take the place of another's."""
    found: list[Spec] = [import_module(f"{package}.spec").SPEC for package in PACKAGES]
    claims = Counter(f"the topic {spec.topic}" for spec in found)
    claims.update(f"series {number}" for spec in found for output in spec.outputs for number in output.series)
    if shared := [claim for claim, count in claims.items() if count > 1]:
        raise ValueError(f"two analyses or outputs claim {' and '.join(shared)}")
    return {spec.topic: spec for spec in found}


def input_classes() -> list[str]:
    """Return the storage classes that some analysis wants."""
    return list(dict.fromkeys(sop_class for spec in specs().values() for sop_class in spec.input_classes))


def outputs() -> list[tuple[str, Output]]:
    """Return every kind of result, each with its topic."""
    return [(topic, output) for topic, spec in specs().items() for output in spec.outputs]


def analyser_type(topic: str) -> "type[Analyser[Any]]":
    """Import a topic's analyser, and with it the image code."""
    found: type[Analyser[Any]] = resolve_name(specs()[topic].analyser)
    return found


def analyser(configuration: Configuration, arrival: ImageJob | None = None) -> "Analyser[Any]":
    """Return a topic's analyser, configured for an image that arrived in this way."""
    return analyser_type(configuration.spec.topic).configured(configuration.settings, configuration.model, arrival)


def default_analysers() -> "list[Analyser[Any]]":
    """Return every analyser with its default settings and its shipped model."""
    defaults = ((spec, spec.settings()) for spec in specs().values())
    return [analyser(Configuration(spec, settings, settings.load_model())) for spec, settings in defaults]
