"""The error for a setting that cannot be used."""

from senod.errors import SetupError


def bad_setting(key: str, problem: str) -> SetupError:
    """Return the error that names a key and its problem, on one line even if the key holds a line break."""
    return SetupError(f"bad setting {repr(key)[1:-1]}: {problem}")
