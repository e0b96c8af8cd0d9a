"""The data directory. No received value is ever part of a path."""

import os
import secrets
import shutil
from collections.abc import Set
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from senod.errors import SetupError

INPUTS, ANALYSES, RESULTS = "inputs", "analyses", "results"


@dataclass(frozen=True)
class Spool:
    """The ledger names each kept file by its path below `root`."""

    root: Path

    @property
    def ledger(self) -> Path:
        return self.root / "ledger.sqlite"

    @property
    def lock(self) -> Path:
        return self.root / "daemon.lock"

    @property
    def incoming(self) -> Path:
        """Files that are still arriving, from senders or from workers."""
        return self.root / "incoming"

    @property
    def scratch(self) -> Path:
        """The local workers' temporary files."""
        return self.root / "scratch"

    @property
    def queue(self) -> Path:
        """The embedded broker's messages."""
        return self.root / "broker" / "queue"

    @property
    def outbox(self) -> Path:
        """Where those messages are written, before they appear whole in `queue`."""
        return self.root / "broker" / "outbox"

    @property
    def _token_file(self) -> Path:
        return self.root / "job-token"

    def prepare(self) -> None:
        """Create what is missing and clear what was temporary. Call this with the lock held."""
        for folder in (self.incoming, self.scratch, self.queue, self.outbox):
            folder.mkdir(parents=True, exist_ok=True)
        for folder in (self.incoming, self.queue, self.outbox):
            remove_older(folder, than=float("inf"))
        for name in (INPUTS, ANALYSES, RESULTS):
            (self.root / name).mkdir(exist_ok=True)
        if not self._token_file.exists():
            fresh = self.incoming / "token"
            fresh.write_text(secrets.token_urlsafe(32))
            self.keep(fresh, self._token_file.name)
        _sync(self.root)

    def token(self) -> str:
        try:
            token = self._token_file.read_text().strip()
        except OSError as error:
            raise SetupError(f"http.token is not set, and {self._token_file} cannot be read") from error
        if not token:
            raise SetupError(f"{self._token_file} is empty: delete it to get a new token")
        return token

    def keep(self, temporary: Path, name: str) -> str:
        """Move a file from `incoming` to `name`, and return only when it would survive a power cut."""
        target = self.root / name
        _sync(temporary)
        target.parent.mkdir(exist_ok=True)
        temporary.rename(target)
        _sync(target.parent)
        if target.parent != self.root:
            _sync(target.parent.parent)
        return name

    def discard(self, name: str) -> None:
        (self.root / name).unlink(missing_ok=True)

    def set_aside_unknown(self, known: Set[str]) -> int:
        """Move files that the ledger does not name to `orphans`, and return how many there were.

        A crash leaves only files that were never acknowledged. An older ledger, restored from a
        backup, leaves real ones, so none is deleted.
        """
        count = 0
        for path in (path for name in (INPUTS, ANALYSES, RESULTS) for path in (self.root / name).rglob("*.*")):
            name = path.relative_to(self.root).as_posix()
            if name not in known:
                target = self.root / "orphans" / name
                target.parent.mkdir(parents=True, exist_ok=True)
                path.rename(target)
                count += 1
        return count


def random_name(folder: str, suffix: str) -> str:
    name = secrets.token_hex(16)
    return f"{folder}/{name[:2]}/{name}{suffix}"


def remove_older(folder: Path, *, than: float) -> None:
    """Delete what was last written before the time `than`."""
    for entry in folder.iterdir():
        with suppress(FileNotFoundError):  # its owner finished with it meanwhile
            if entry.stat().st_mtime >= than:
                continue
            if entry.is_dir():
                shutil.rmtree(entry)
            else:
                entry.unlink()


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
