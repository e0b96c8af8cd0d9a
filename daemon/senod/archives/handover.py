"""The folder through which the daemon hands a fetch's images to `senod fetch --save-images`.

The daemon may be unable to write where the user wants them, and keeps few of them itself. So it puts each here as it
arrives, for as long as the command holds the folder's lock. Files are named by the hash of the image's UID.
"""

import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from senod.errors import SetupError
from senod.storage.lock import InUseError, is_locked, locked
from senod.storage.spool import Spool

_SAVED = "saved"
"""Holds an empty file for each image that the command has from an earlier run."""


def link_or_copy(file: Path, target: Path) -> None:
    """Give a file a second name, or copy it on a file system that has no hard links."""
    try:
        target.hardlink_to(file)
    except OSError:
        shutil.copyfile(file, target)


@dataclass(frozen=True)
class Handover:
    """The folder of one fetch."""

    folder: Path

    @classmethod
    def of(cls, spool: Spool, fetch_key: str) -> "Handover":
        """Return the folder of the fetch with this key. It exists only while a command saves the images."""
        return cls(spool.scratch / f"fetch-{fetch_key}")

    def wants(self, key: str) -> bool:
        """Return whether a command waits for an image that it does not have."""
        return is_locked(self.folder) and not (self.folder / _SAVED / key).exists()

    def give(self, file: Path, key: str) -> None:
        """Hand over a whole file, if a command is there to take it. The file itself stays."""
        if is_locked(self.folder):
            with suppress(FileNotFoundError):  # the command has just ended
                link_or_copy(file, self.folder / key)
                (self.folder / key).rename(self.folder / f"{key}.dcm")

    @contextmanager
    def opened(self, saved: Callable[[], Iterable[str]]) -> Iterator[None]:
        """Ask for all images but those whose keys `saved` gives, while the block runs."""
        _make_for_daemon(self.folder)
        try:
            with locked(self.folder, patience_seconds=1):
                try:
                    shutil.rmtree(self.folder / _SAVED, ignore_errors=True)  # of a command that was killed
                    _make_for_daemon(self.folder / _SAVED)
                    for key in saved():
                        (self.folder / _SAVED / key).touch()
                    yield
                finally:
                    shutil.rmtree(self.folder, ignore_errors=True)
        except InUseError:
            raise SetupError("another command is saving the images of this fetch") from None

    def files(self) -> list[Path]:
        """Return the images that wait, for the command to copy and delete."""
        os.utime(self.folder)  # or a long wait would make it look abandoned
        return list(self.folder.glob("*.dcm"))


def _make_for_daemon(folder: Path) -> None:
    """Make a private folder in the data directory. If root makes it, it goes to the daemon's user."""
    owner = folder.parent.stat()
    folder.mkdir(mode=0o700, exist_ok=True)
    if os.geteuid() == 0:
        os.chown(folder, owner.st_uid, owner.st_gid)
