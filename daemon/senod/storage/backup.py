"""`senod backup`: a consistent copy of a data directory that is in use."""

import os
import shutil
import sqlite3
from contextlib import closing
from math import inf
from pathlib import Path

import structlog

from senod.errors import SetupError
from senod.ledger import backups, trash
from senod.ledger.database import Ledger, read_only
from senod.ledger.results import destinations
from senod.settings.loading import Settings
from senod.storage.lock import locked
from senod.storage.spool import BACKUP_MARK, JOB_TOKEN, Spool
from senod_workers.words import counted

log = structlog.get_logger()


def back_up(data_dir: Path, folder: Path) -> str:
    """Make or update a backup in `folder`, and return a line that says what was copied.

    The ledger is read first and put in place last, so a backup that is cut short leaves the earlier one whole.
    """
    source, target, fresh = Spool(data_dir), Spool(folder), folder / "ledger.partial"
    if folder.exists() and any(folder.iterdir()) and not (folder / BACKUP_MARK).exists():
        raise SetupError(f"{folder} is neither empty nor an earlier backup")
    if folder.resolve().is_relative_to(data_dir.resolve()):
        raise SetupError(f"{folder} is inside data_dir")
    os.umask(0o077)
    with read_only(source.ledger, as_stored=True):  # says so if there is none
        target.make_private()
    with locked(folder, patience_seconds=0):
        if target.ledger.exists() and not _descends_from(source, target):
            raise SetupError(f"{folder} has cases that data_dir lacks: restore it, or back up to another folder")
        (folder / BACKUP_MARK).touch()
        fresh.unlink(missing_ok=True)
        with closing(sqlite3.connect(fresh)) as snapshot:
            with read_only(source.ledger, as_stored=True) as db:
                db.backup(snapshot)
            backups.mark_as_backup(snapshot)
            copied, missing = _copy_files(snapshot, source, target)
            shutil.copy2(data_dir / JOB_TOKEN, folder)
            os.sync()
        for stale in folder.glob(f"{target.ledger.name}-*"):  # from `senod status` on the backup
            stale.unlink()
        fresh.rename(target.ledger)
        with read_only(target.ledger, as_stored=True) as db:
            for name in target.kept_before(inf):
                if not trash.is_known(db, name):
                    target.discard(name)
        os.sync()
    gone = f"; {missing} deleted meanwhile or missing" if missing else ""
    return f"Backed up to {folder}: {counted(copied, 'file')} copied{gone}"


def hold_if_restored(ledger: Ledger, settings: Settings, now: float) -> None:
    """Pause every destination if the data directory, or its ledger alone, has been restored from a backup."""
    mark = settings.data_dir / BACKUP_MARK
    with ledger.transaction() as db:
        destinations.register(db, settings.destinations, now)
        if backups.pause_if_restored(db, is_in_backup_folder=mark.exists()):
            log.warning("backup_restored")
    mark.unlink(missing_ok=True)


def _descends_from(source: Spool, backup: Spool) -> bool:
    """Return whether the data directory is a later state of the backup. After a lost disk, the new one is not."""
    with read_only(source.ledger, as_stored=True) as db, read_only(backup.ledger, as_stored=True) as earlier:
        return backups.descends_from(db, earlier)


def _copy_files(snapshot: sqlite3.Connection, source: Spool, target: Spool) -> tuple[int, int]:
    """Copy the files that the backup lacks, and return how many were copied and how many were missing.

    A kept file changes only by losing its pictures, so its size tells whether the copy is up to date.
    """
    copied = missing = 0
    for name in backups.named_files(snapshot):
        original, copy = source.root / name, target.root / name
        try:
            if not copy.exists() or copy.stat().st_size != original.stat().st_size:
                copy.parent.mkdir(parents=True, exist_ok=True)
                Path(shutil.copy2(original, copy.with_suffix(".partial"))).rename(copy)
                copied += 1
        except FileNotFoundError:
            missing += 1
    return copied, missing
