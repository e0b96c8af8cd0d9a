"""Finish migrating a case of format 1, from its files, when it is first needed.

That format did not record how each image was filed, or which images a result shows. Reading the files of every case at
the upgrade would keep a large site down for hours.
"""

from senod.ledger.database import Db


def complete(db: Db, case_id: str) -> None:
    """Fill in what format 1 lacked. A case that lacks nothing is left alone."""
    if db.execute("UPDATE cases SET is_format_1 = 0 WHERE id = ? AND is_format_1", (case_id,)).rowcount:
        from senod.ledger.format_1_files import fill_in  # it loads pydicom, which few commands need

        fill_in(db, case_id)
