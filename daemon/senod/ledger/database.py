"""Open the ledger, and run transactions on it."""

import sqlite3
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, TypeVar

from senod.errors import SetupError
from senod.ledger.entries import Entry
from senod.ledger.migrations import FORMAT, migrate
from senod.ledger.migrations import key_of as key_of

OLDEST_SQLITE = (3, 35)
"""The first with RETURNING."""

_PRAGMAS = """PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA fullfsync=ON; PRAGMA foreign_keys=ON;
              PRAGMA secure_delete=ON; PRAGMA temp_store=MEMORY;"""
_PATIENCE_MS = 30_000
_CHECKPOINT_PATIENCE_MS = 50
"""Enough for a page of the console to finish reading. The receiver waits for as long."""

_Entry = TypeVar("_Entry", bound=Entry)
_Values = Sequence[Any] | Mapping[str, Any]


class Db(sqlite3.Connection):
    """A connection to a ledger."""

    folder: Path
    """The data directory, below which the ledger's files lie."""

    def stream(self, kind: type[_Entry], query: str, values: _Values = ()) -> Iterator[_Entry]:
        """Run a query, and return its rows one at a time as entries of this kind. No two columns may share a name."""
        return map(kind, self.execute(query, values))

    def all(self, kind: type[_Entry], query: str, values: _Values = ()) -> list[_Entry]:
        """Return all the rows of a query."""
        return list(self.stream(kind, query, values))

    def first(self, kind: type[_Entry], query: str, values: _Values = ()) -> _Entry | None:
        """Return the first row of a query, if it has one."""
        return next(self.stream(kind, query, values), None)

    def one(self, kind: type[_Entry], query: str, values: _Values = ()) -> _Entry:
        """Return the row of a query that has exactly one."""
        (entry,) = self.stream(kind, query, values)
        return entry

    def get(self, kind: type[_Entry], entry_id: int | str) -> _Entry:
        """Return the case, image or result with an ID that the ledger itself has named."""
        return self.one(kind, f"SELECT * FROM {kind.TABLE} WHERE id = ?", (entry_id,))

    def exists(self, query: str, values: _Values = ()) -> bool:
        """Return whether a query finds a row."""
        return self.execute(query, values).fetchone() is not None


class Ledger:
    """The daemon's one writing connection. A transaction that ends has reached the disk."""

    def __init__(self, path: Path) -> None:
        self._lock = threading.Lock()
        self.watchers: list[threading.Event] = []
        """Each is set by a transaction that changes anything."""
        try:
            self._db = _connect(path.absolute().as_uri(), path.parent)
            stored_format = _format(self._db, path)
            self._db.executescript(_PRAGMAS)
            if stored_format < FORMAT:
                migrate(self._db, stored_format)
        except sqlite3.Error as error:
            raise SetupError(f"cannot open the ledger {path}: {error}") from error

    @contextmanager
    def transaction(self) -> Iterator[Db]:
        """Yield the connection. All that the block changes is committed together, or not at all if it raises."""
        with self._lock, self._db:
            self._db.execute("BEGIN")
            changes = self._db.total_changes
            yield self._db
            if self._db.total_changes != changes:
                for watcher in self.watchers:
                    watcher.set()

    def compact(self) -> None:
        """Rewrite the whole file, as an erasure needs.

        SQLite zeroes a deleted row, but not the copies of it that it left behind when it split a page.
        """
        with self._lock:
            self._db.execute("VACUUM")

    def erase_history(self) -> bool:
        """Empty the write-ahead log, which still holds what was deleted. Return False if a reader still needs it."""
        with self._lock:
            self._db.execute(f"PRAGMA busy_timeout={_CHECKPOINT_PATIENCE_MS}")
            try:
                return not self._db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()[0][0]
            finally:
                self._db.execute(f"PRAGMA busy_timeout={_PATIENCE_MS}")

    def close(self) -> None:
        """Close the connection, once the transaction in progress has ended."""
        with self._lock:
            self._db.close()


@contextmanager
def read_only(path: Path, *, as_stored: bool = False) -> Iterator[Db]:
    """Yield one consistent view of the ledger, whether or not the daemon is running.

    A ledger of an earlier format is migrated in memory, unless it is wanted `as_stored`.
    """
    try:
        if not path.exists():
            raise SetupError(f"no ledger in {path.parent}: check data_dir, or start `senod serve` first")
        with closing(_connect(f"{path.as_uri()}?mode=ro", path.parent)) as db:
            db.execute("BEGIN")
            if (stored_format := _format(db, path)) == FORMAT or as_stored:
                yield db
                return
            with closing(_connect(":memory:", path.parent)) as copy:
                db.backup(copy)
                migrate(copy, stored_format)
                yield copy
    except (sqlite3.Error, PermissionError) as error:
        raise SetupError(f"cannot read the ledger {path}: {error}") from error


def is_sound(db: Db) -> bool:
    """Return whether SQLite's quick check finds the file undamaged."""
    return bool(db.execute("PRAGMA quick_check(1)").fetchone()[0] == "ok")


def check_sqlite() -> None:
    """Raise `SetupError` if Python's SQLite library is too old for the ledger."""
    if sqlite3.sqlite_version_info < OLDEST_SQLITE:
        needed = ".".join(map(str, OLDEST_SQLITE))
        raise SetupError(f"senod needs SQLite {needed} or later, and this Python has {sqlite3.sqlite_version}")


def _connect(uri: str, folder: Path) -> Db:
    check_sqlite()
    db = sqlite3.connect(
        uri, uri=True, factory=Db, isolation_level=None, check_same_thread=False, timeout=_PATIENCE_MS / 1000
    )
    db.row_factory, db.folder = sqlite3.Row, folder
    return db


def _format(db: Db, path: Path) -> int:
    found: int = db.execute("PRAGMA user_version").fetchone()[0]
    if found > FORMAT:
        raise SetupError(f"the ledger {path} has format {found}, and this senod reads up to {FORMAT}")
    return found
