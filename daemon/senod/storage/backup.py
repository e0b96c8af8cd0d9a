"""`senod backup`: a consistent copy of a data directory that is in use."""

import os
import shutil
import sqlite3
from contextlib import closing
from math import inf
from pathlib import Path

from senod.errors import SetupError
from senod.ledger import trash
from senod.ledger.database import Db, read_only
from senod.storage.lock import locked
from senod.storage.spool import BACKUP_MARK, JOB_TOKEN, Spool

_NAMED = """SELECT file FROM images WHERE file IS NOT NULL UNION ALL SELECT file FROM results WHERE file IS NOT NULL
            UNION ALL SELECT analysis_file FROM images WHERE analysis_file IS NOT NULL"""


def back_up(data_dir: Path, folder: Path) -> str:
    """The ledger is read first and put in place last, so a backup that is cut short leaves the earlier one whole."""
    source, target, fresh = Spool(data_dir), Spool(folder), folder / "ledger.partial"
    if folder.exists() and any(folder.iterdir()) and not (folder / BACKUP_MARK).exists():
        raise SetupError(f"{folder} is neither empty nor an earlier backup")
    if folder.resolve().is_relative_to(data_dir.resolve()):
        raise SetupError(f"{folder} is inside data_dir")
    os.umask(0o077)
    with read_only(source.ledger):  # says so if there is none
        target.make_private()
    with locked(folder, patience_seconds=0):
        if target.ledger.exists() and not _descends_from(source, target):
            raise SetupError(f"{folder} has cases that data_dir lacks: restore it, or back up to another folder")
        (folder / BACKUP_MARK).touch()
        fresh.unlink(missing_ok=True)
        with closing(sqlite3.connect(fresh)) as snapshot:
            with read_only(source.ledger) as db:
                db.backup(snapshot)
            copied, missing = _copy_files(snapshot, source, target)
            shutil.copy2(data_dir / JOB_TOKEN, folder)
            os.sync()
        for stale in folder.glob(f"{target.ledger.name}-*"):  # from `senod status` on the backup
            stale.unlink()
        fresh.rename(target.ledger)
        with read_only(target.ledger) as db:
            for name in target.kept_before(inf):
                if not trash.is_known(db, name):
                    target.discard(name)
        os.sync()
    gone = f"; {missing} deleted meanwhile or missing" if missing else ""
    return f"Backed up to {folder}: {copied} file(s) copied{gone}"


def _descends_from(source: Spool, backup: Spool) -> bool:
    """A ledger never forgets a case. After a lost disk, the new and empty data_dir must not replace its backup."""
    with read_only(backup.ledger) as db:
        latest = db.execute("SELECT id FROM cases ORDER BY rowid DESC LIMIT 1").fetchone()
    with read_only(source.ledger) as db:
        return latest is None or db.execute("SELECT 1 FROM cases WHERE id = ?", tuple(latest)).fetchone() is not None


def _copy_files(snapshot: Db, source: Spool, target: Spool) -> tuple[int, int]:
    """A kept file changes only by losing its pictures, so its size tells whether the copy is current."""
    copied = missing = 0
    for (name,) in snapshot.execute(_NAMED):
        original, copy = source.root / name, target.root / name
        try:
            if not copy.exists() or copy.stat().st_size != original.stat().st_size:
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(original, copy.with_suffix(".partial")).rename(copy)
                copied += 1
        except FileNotFoundError:
            missing += 1
    return copied, missing
