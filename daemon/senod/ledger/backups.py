"""What a backup asks of a ledger. These queries work in every format, since a backup copies the ledger as it is."""

import sqlite3
from collections.abc import Iterator

from senod.ledger.database import Db


def named_files(db: sqlite3.Connection) -> Iterator[str]:
    """Yield every file that the ledger keeps."""
    query = """SELECT file FROM images WHERE file IS NOT NULL UNION ALL SELECT file FROM results WHERE file IS NOT NULL
               UNION ALL SELECT analysis_file FROM images WHERE analysis_file IS NOT NULL"""
    return (name for (name,) in db.execute(query))


def descends_from(ledger: Db, earlier: Db) -> bool:
    """Return whether `ledger` has the last case of `earlier`. A ledger never forgets a case."""
    latest = earlier.execute("SELECT id FROM cases ORDER BY rowid DESC LIMIT 1").fetchone()
    return latest is None or ledger.execute("SELECT 1 FROM cases WHERE id = ?", tuple(latest)).fetchone() is not None
