"""What a backup asks of a ledger. A backup copies the ledger as it is, so it may have any format."""

import sqlite3
from collections.abc import Iterator

from senod.ledger import trash
from senod.ledger.database import Db


def named_files(db: sqlite3.Connection) -> Iterator[str]:
    """Yield every file that the ledger keeps."""
    places = trash.places_of_files(db)
    query = " UNION ALL ".join(f"SELECT {column} FROM {table} WHERE {column} IS NOT NULL" for table, column in places)
    return (name for (name,) in db.execute(query))


def descends_from(ledger: Db, earlier: Db) -> bool:
    """Return whether `ledger` is a later state of `earlier`. No case is ever deleted, so it must have the last one."""
    latest = earlier.execute("SELECT id FROM cases ORDER BY rowid DESC LIMIT 1").fetchone()
    return latest is None or ledger.execute("SELECT 1 FROM cases WHERE id = ?", tuple(latest)).fetchone() is not None


def mark_as_backup(db: sqlite3.Connection) -> None:
    """Leave a mark in the copy of a ledger, by which a daemon knows that it has been restored."""
    db.execute("CREATE TABLE IF NOT EXISTS is_a_backup (unused)")


def pause_if_restored(db: Db, *, is_in_backup_folder: bool) -> bool:
    """Pause every destination if the ledger comes from a backup, and return whether it does.

    A result that waits in it may have turned out wrong since the backup was made. Release 0.2.0 marked only the
    backup's folder, and not its ledger, which is what `is_in_backup_folder` is for.
    """
    if not (is_in_backup_folder or db.exists("SELECT 1 FROM sqlite_master WHERE name = 'is_a_backup'")):
        return False
    db.execute("DROP TABLE IF EXISTS is_a_backup")
    for table in ("paused", "restored"):
        db.execute(
            f"""INSERT OR IGNORE INTO {table}
                SELECT name FROM destinations UNION SELECT destination FROM deliveries WHERE state = 'waiting'"""
        )
    return True


def held_since_restore(db: Db) -> set[str]:
    """Return the destinations that no operator has resumed since the ledger was restored."""
    return {name for (name,) in db.execute("SELECT destination FROM restored")}
