"""What a run needs from the program that starts it, and the error that it gives back."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path


class BatchError(Exception):
    """The run cannot start or go on, for a cause that the user can mend. The message names it."""


@dataclass(frozen=True)
class Host:
    """The plumbing that a run shares with the daemon, which this package may not import."""

    processes: int
    set_up_logging: Callable[[], None]
    """Runs first in each new process."""
    is_disk_full: Callable[[BaseException], bool]
    lock: Callable[[Path], AbstractContextManager[object]]
    """Holds the output folder for one run, or raises if another has it."""
