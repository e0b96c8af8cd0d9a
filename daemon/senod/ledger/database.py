"""Open the ledger, and run transactions on it."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from importlib.resources import files
from pathlib import Path

from senod.errors import SetupError

FORMAT = 1

_PRAGMAS = """PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA fullfsync=ON; PRAGMA foreign_keys=ON;
              PRAGMA secure_delete=ON; PRAGMA temp_store=MEMORY;"""

Db = sqlite3.Connection
Row = sqlite3.Row


class Ledger:
    """The daemon's one writing connection. A transaction that ends has reached the disk."""

    def __init__(self, path: Path) -> None:
        self._lock = threading.Lock()
        self.watchers: list[threading.Event] = []
        """Each is set by a transaction that changes anything."""
        try:
            self._db = sqlite3.connect(path, isolation_level=None, check_same_thread=False, timeout=30)
            self._db.row_factory = Row
            self._db.executescript(_PRAGMAS)
            if _format(self._db, path) == 0:
                schema = (files("senod.ledger") / "schema.sql").read_text(encoding="utf-8")
                self._db.executescript(f"BEGIN; {schema} PRAGMA user_version={FORMAT}; COMMIT;")
        except sqlite3.Error as error:
            raise SetupError(f"cannot open the ledger {path}: {error}") from error

    @contextmanager
    def transaction(self) -> Iterator[Db]:
        with self._lock, self._db:
            self._db.execute("BEGIN")
            changes = self._db.total_changes
            yield self._db
            for watcher in self.watchers if self._db.total_changes != changes else ():
                watcher.set()

    def erase_history(self) -> None:
        """Empty the write-ahead log, which still holds what has been deleted."""
        with self._lock:
            self._db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()

    def close(self) -> None:
        with self._lock:
            self._db.close()


@contextmanager
def read_only(path: Path) -> Iterator[Db]:
    """Yield one consistent view of the ledger, whether or not the daemon is running."""
    try:
        if not path.exists():
            raise SetupError(f"no ledger in {path.parent}: check data_dir, or start `senod serve` first")
        with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True, isolation_level=None)) as db:
            db.row_factory = Row
            db.execute("BEGIN")
            _format(db, path)
            yield db
    except (sqlite3.Error, PermissionError) as error:
        raise SetupError(f"cannot read the ledger {path}: {error}") from error


def _format(db: Db, path: Path) -> int:
    found: int = db.execute("PRAGMA user_version").fetchone()[0]
    if found > FORMAT:
        raise SetupError(f"the ledger {path} has format {found}, and this senod reads up to {FORMAT}")
    return found
