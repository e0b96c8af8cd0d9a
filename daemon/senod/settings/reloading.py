"""Which settings a running daemon can change."""

from typing import Any

from pydantic import ValidationError

from senod.errors import SetupError
from senod.settings.loading import PEER_SECTIONS, Settings
from senod.settings.operating import Alerts

_RELOADED_KEYS = {
    "receiver": ("allowed_senders", "bulk_senders", "bulk_called_titles", "web_senders", "tls"),
    "http": ("tls",),
    "alerts": tuple(Alerts.model_fields),
}


def merge(running: Settings, written: Settings) -> tuple[Settings, list[str]]:
    """Return the running settings with all that can change as now written, and the keys that need a restart.

    Raise `SetupError` if the mixture would not be valid. Turning `http.tls` on or off changes the address at which
    workers and commands find the daemon, so that too is left to a restart.
    """
    if running.destinations and not written.destinations:  # as in a file that is empty, or only half written
        raise SetupError("the file names no destination, so no result would be sent: if that is meant, restart senod")
    old, new = running.model_dump(), written.model_dump()
    merged = old | {section: new[section] for section in PEER_SECTIONS}
    for section, keys in _RELOADED_KEYS.items():
        merged[section] = old[section] | {key: new[section][key] for key in keys}
    if bool(running.http.tls) != bool(written.http.tls):
        merged["http"] = old["http"]
    try:
        sections = {name: type(getattr(running, name)).model_validate(merged[name]) for name in _RELOADED_KEYS}
    except ValidationError as error:
        problem = error.errors()[0]["msg"].removeprefix("Value error, ")
        raise SetupError(f"this change needs a restart: {problem}") from None
    peers = {section: getattr(written, section) for section in PEER_SECTIONS}
    return running.model_copy(update=sections | peers), _differences(merged, new)


def _differences(first: dict[str, Any], second: dict[str, Any]) -> list[str]:
    keys = []
    for section in first:
        if isinstance(first[section], dict):
            keys += [f"{section}.{key}" for key in first[section] if first[section][key] != second[section][key]]
        elif first[section] != second[section]:
            keys.append(section)
    return keys
