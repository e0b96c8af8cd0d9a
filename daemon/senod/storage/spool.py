"""The data directory. No received value is ever part of a path."""

import errno
import os
import secrets
import shutil
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

from senod.errors import SetupError
from senod_workers.contract import attempt_prefix

JOB_TOKEN, OPERATOR_TOKEN = "job-token", "operator-token"
BACKUP_MARK = "is-a-backup"
"""Only a folder with this file is ever updated as a backup. A daemon that starts on the folder removes it."""
INPUTS, ANALYSES, RESULTS = "inputs", "analyses", "results"
PREVIEWS, ORPHANS = "previews", "orphans"

BYTES_AN_IMAGE = 8_000_000
"""The room that an image's analysis file and results will take. They measure under 2 MB, and more for a photograph."""

_unentered: set[object] = set()
"""A token for each `Spool.unentered` block that is running in this process."""


@dataclass(frozen=True)
class Spool:
    """The files of a data directory. The ledger names each kept one by its path below `root`."""

    root: Path

    @staticmethod
    @contextmanager
    def unentered() -> Iterator[None]:
        """Wrap a block that keeps a file and then enters it in the ledger.

        In between, the file looks like an orphan, and an erasure would miss it. So both call `await_entries`.
        """
        token = object()
        _unentered.add(token)
        try:
            yield
        finally:
            _unentered.discard(token)

    @staticmethod
    def await_entries(seconds: float) -> bool:
        """Wait for the `unentered` blocks that are running now, and return whether they have ended."""
        running, deadline = set(_unentered), time.monotonic() + seconds
        while running & _unentered and time.monotonic() < deadline:
            time.sleep(0.01)
        return not running & _unentered

    @property
    def ledger(self) -> Path:
        """The SQLite file."""
        return self.root / "ledger.sqlite"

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
    def returned(self) -> Path:
        """Where a worker that stops puts the messages that it has not used. Nothing reads them."""
        return self.root / "broker" / "returned"

    def upload(self, job_id: int, attempt: int, index: int) -> Path:
        """Where a worker's output waits for its commit."""
        return self.incoming / f"{attempt_prefix(job_id, attempt)}{index}"

    def make_private(self) -> None:
        """Create the folder, or close it to other users. Refuse a shared folder that has other files, such as /tmp."""
        self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
        if self.root.stat().st_mode & 0o077:
            if not self.ledger.exists() and any(not e.name.endswith((".toml", "+found")) for e in self.root.iterdir()):
                raise SetupError(f"{self.root} holds other files and is open to other users: give senod its own folder")
            self.root.chmod(0o700)

    def prepare(self) -> None:
        """Create what is missing and clear what was temporary. Call this with the lock held."""
        self.scratch.mkdir(parents=True, exist_ok=True)
        for folder in (self.incoming, self.queue, self.outbox, self.returned, self.root / PREVIEWS):
            folder.mkdir(parents=True, exist_ok=True)
            remove_older(folder, than=float("inf"))
        for name in (INPUTS, ANALYSES, RESULTS):
            (self.root / name).mkdir(exist_ok=True)
        for name in (JOB_TOKEN, OPERATOR_TOKEN):
            if not (self.root / name).exists():
                (self.incoming / name).write_text(secrets.token_urlsafe(32))
                self.keep(self.incoming / name, name)
        _sync(self.root)

    def token(self, name: str) -> str:
        """Return the secret in the file of this name, or raise `SetupError`."""
        try:
            token = (self.root / name).read_text().strip()
        except OSError as error:
            raise SetupError(f"{self.root / name} cannot be read") from error
        if not token:
            raise SetupError(f"{self.root / name} is empty: delete it to get a new token")
        return token

    def reserve_bytes(self, reserve_mb: float | None) -> float:
        """Return the reserve: as set, or else 2 GB or a tenth of the disk, whichever is less."""
        return min(2e9, shutil.disk_usage(self.root).total / 10) if reserve_mb is None else reserve_mb * 1e6

    def has_room(self, reserve_mb: float | None, *, share: float = 1.0, backlog: int = 0) -> bool:
        """Return whether this share of the reserve will still be free once a backlog of images has its results."""
        return self.room_bytes(reserve_mb, share=share, backlog=backlog) > 0

    def room_bytes(self, reserve_mb: float | None, *, share: float = 1.0, backlog: int = 0) -> float:
        """Return the free space beyond what `has_room` asks for."""
        return shutil.disk_usage(self.root).free - share * self.reserve_bytes(reserve_mb) - backlog * BYTES_AN_IMAGE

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
        """Delete a kept file."""
        (self.root / name).unlink(missing_ok=True)
        if name.startswith(RESULTS):
            with suppress(OSError):  # it goes with the last file of its case
                (self.root / name).parent.rmdir()

    def discard_uploads(self, job_id: int) -> None:
        """Delete what every attempt at a job has uploaded."""
        for upload in self.incoming.glob(f"job-{job_id}-*"):
            upload.unlink(missing_ok=True)

    def strip_pictures(self, name: str) -> None:
        """Leave an analysis file with only its JSON members."""
        fresh = self.incoming / secrets.token_hex(16)
        try:
            with ZipFile(self.root / name) as whole, ZipFile(fresh, "w", ZIP_DEFLATED) as stripped:
                for member in whole.namelist():
                    if member.endswith(".json"):
                        stripped.writestr(member, whole.read(member))
            self.keep(fresh, name)
        except (FileNotFoundError, BadZipFile):  # no findings are left to keep
            self.discard(name)
        finally:
            fresh.unlink(missing_ok=True)

    def kept_before(self, moment: float) -> Iterator[str]:
        """Yield the name of each kept file that was last written before this time."""
        for top in (INPUTS, ANALYSES, RESULTS):
            for folder, _, files in os.walk(self.root / top):
                for path in (Path(folder, file) for file in files):
                    with suppress(FileNotFoundError):
                        if path.stat().st_mtime < moment:
                            yield path.relative_to(self.root).as_posix()

    def set_aside(self, name: str) -> bool:
        """Move a file to `orphans`, and return whether it was still there."""
        if not (self.root / name).exists():
            return False
        target = self.root / ORPHANS / name
        target.parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).rename(target)
        return True


def is_disk_full(error: BaseException) -> bool:
    """Return whether an error of the file system or of SQLite means that the disk is full."""
    if isinstance(error, sqlite3.Error):
        return getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)


def random_name(folder: str, suffix: str) -> str:
    """Return a new name for a kept file, in one of 256 subfolders."""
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
