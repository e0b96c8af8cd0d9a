"""Only one process at a time may change a data directory.

The lock is on the folder itself, so taking it writes nothing: it works on a full disk, and a look by root leaves no
file that the daemon could not open.
"""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from senod.errors import SetupError


class InUseError(SetupError):
    """Another process has the lock."""


@contextmanager
def locked(folder: Path, *, patience_seconds: float, mode: int = fcntl.LOCK_EX) -> Iterator[None]:
    """Hold the folder's lock for the block, or raise `InUseError`."""
    descriptor, deadline = os.open(folder, os.O_RDONLY), time.monotonic() + patience_seconds
    try:
        while True:
            try:
                fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
                break
            except BlockingIOError as error:
                if time.monotonic() >= deadline:
                    raise InUseError(f"data_dir {folder} is in use by another senod") from error
                time.sleep(0.05)
        yield
    finally:
        os.close(descriptor)


def is_locked(folder: Path) -> bool:
    """Return whether a process holds the folder's lock."""
    try:
        with locked(folder, patience_seconds=0, mode=fcntl.LOCK_SH):
            return False
    except InUseError:
        return True
    except FileNotFoundError:
        return False
