"""The errors of the Python API."""

from senod_workers.reasons import NotSearchedError, Reason


class SenodError(Exception):
    """The base of the errors that the Python API raises."""


class InputError(SenodError, ValueError):
    """An argument cannot be used. The message names it and the cause."""


class NotAnalysedError(SenodError, NotSearchedError):
    """The image was neither searched nor graded. `reason` is the code that the daemon would give."""

    def __str__(self) -> str:
        hint = ". Give spacing_mm" if self.reason is Reason.NO_SPACING else ""
        return f"{self.reason}: {self.reason.sentence}{hint}"
