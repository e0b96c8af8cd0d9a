"""The ledger's schema, as the ordered steps that build it. `PRAGMA user_version` counts those that a ledger has had.

A step is `NNN_name.sql`. Beside it, `NNN_name.py` may have an `upgrade(db)` for what SQL cannot do. A step that
has been released is never changed, and none calls the ledger's own functions, which change.
"""

import hashlib
import sqlite3
from importlib import import_module
from importlib.resources import files

__all__ = ["FORMAT", "key_of", "migrate"]

STEPS = sorted(file.name.removesuffix(".sql") for file in files(__name__).iterdir() if file.name.endswith(".sql"))
FORMAT = len(STEPS)


def key_of(text: str) -> str:
    """Return the hash that stands for a UID or an order. It is part of the format, and a step's SQL may call it."""
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:24]


def migrate(db: sqlite3.Connection, stored_format: int) -> None:
    """Bring a ledger to `FORMAT` in one transaction, so that a kill leaves it whole in the format that it had.

    All the SQL runs first. Each `upgrade` therefore sees the latest schema.
    """
    steps, folder = STEPS[stored_format:], files(__name__)
    script = "\n".join((folder / f"{step}.sql").read_text(encoding="utf-8") for step in steps)
    db.create_function("key_of", 1, key_of, deterministic=True)
    with db:
        db.executescript(f"BEGIN IMMEDIATE; {script}")
        for step in steps:
            if (folder / f"{step}.py").is_file():
                import_module(f"{__name__}.{step}").upgrade(db)
        db.execute(f"PRAGMA user_version={FORMAT}")
