"""The faults that a person can mend, which senod reports in one line."""


class SetupError(Exception):
    """A fault in the settings, the arguments or the machine. It ends a command with one line, and no traceback."""


class CheckWarning(str):
    """What a check of `senod check` returns for a finding that needs attention, and does not fail it."""
