"""The error for a setting that cannot be used."""

from senod.errors import SetupError


def bad_setting(key: str, problem: str) -> SetupError:
    """A quoted key can hold a line break, and the message must stay one line."""
    return SetupError(f"bad setting {repr(key)[1:-1]}: {problem}")
