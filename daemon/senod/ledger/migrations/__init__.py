"""The ledger's schema, as the ordered steps that build it. `PRAGMA user_version` counts those that a ledger has had.

A step is `NNN_name.sql`. Beside it, `NNN_name.py` may have an `upgrade(db)` for what SQL cannot do. A step that
has been released is never changed.
"""

import sqlite3
from importlib import import_module
from importlib.resources import files

STEPS = sorted(file.name.removesuffix(".sql") for file in files(__name__).iterdir() if file.name.endswith(".sql"))
FORMAT = len(STEPS)


def migrate(db: sqlite3.Connection, stored_format: int) -> None:
    """Bring a ledger to `FORMAT` in one transaction, so that a kill leaves it whole in the format that it had.

    All the SQL runs first. Each `upgrade` therefore sees the latest schema, and may use the ledger's own functions.
    """
    steps, folder = STEPS[stored_format:], files(__name__)
    script = "\n".join((folder / f"{step}.sql").read_text(encoding="utf-8") for step in steps)
    with db:
        db.executescript(f"BEGIN IMMEDIATE; {script}")
        for step in steps:
            if (folder / f"{step}.py").is_file():
                import_module(f"{__name__}.{step}").upgrade(db)
        db.execute(f"PRAGMA user_version={FORMAT}")
