"""The one gate for cases that an earlier release stored: finish migrating a case when it is first needed.

Some of what the ledger now records is only in a case's files. Reading those of every case at the upgrade would keep a
large site down for hours.
"""

from senod.ledger.database import Db
from senod.ledger.entries import ImageEntry
from senod.ledger.results import retractions
from senod_workers.contract import Retraction


def complete(db: Db, case_id: str, now: float) -> None:
    """Fill in what a case lacks. One that lacks nothing is left alone."""
    query = "SELECT is_format_1 FROM cases WHERE id = ? AND (is_format_1 OR study_key IS NULL)"
    if (row := db.execute(query, (case_id,)).fetchone()) is None:
        return
    from senod.ledger.studies import old_files  # it loads pydicom, which few commands need

    old_files.read_study_key(db, case_id)
    if row["is_format_1"]:
        old_files.read_filings_and_sources(db, case_id)
        db.execute("UPDATE cases SET is_format_1 = 0 WHERE id = ?", (case_id,))
        # Format 1 left standing the results of an image that had lost a conflict.
        query = "SELECT * FROM images WHERE case_id = ? AND +state = 'replaced' AND findings != '{}' AND +file NOT NULL"
        for loser in db.all(ImageEntry, query, (case_id,)):
            retractions.of_image(db, loser, Retraction.LOST_CONFLICT, now)
