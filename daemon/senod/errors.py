"""The error that a person can mend."""


class SetupError(Exception):
    """Stops a command with one line that names the cause, and no traceback."""
