"""The error that a person can mend."""


class SetupError(Exception):
    """A fault in the settings, the arguments or the machine. It ends a command with one line, and no traceback."""
