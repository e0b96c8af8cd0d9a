"""The list of files that the ledger has given up.

A transaction only lists a file here. `storage.erasure` deletes it afterwards, so a crash leaves no file behind and no
row that names a deleted one.
"""

import sqlite3

from senod.ledger.database import Db
from senod.ledger.entries import ClaimEntry, TrashEntry

NOT_JUDGED = "NOT EXISTS (SELECT 1 FROM kept_images WHERE image_id = images.id)"
"""The condition that an image is not kept for a reader's verdicts."""
CLAIM_MAY_GO = f"""NOT EXISTS (SELECT 1 FROM images WHERE case_id = claims.case_id AND claim_id = claims.id
                               AND (is_kept OR (state != 'replaced' AND NOT ({NOT_JUDGED}))))"""
"""The condition that a claim's file is not that of a signed or a judged image."""


def add(db: Db, *files: str | None) -> None:
    """Give up these files."""
    db.executemany("INSERT INTO trash (file, keeps_findings) VALUES (?, 0)", [(file,) for file in files if file])


def preview_of(db: Db, image_id: int) -> None:
    """Give up the console's picture of an image, and any job to draw it."""
    db.execute("DELETE FROM jobs WHERE image_id = ? AND kind = 'preview'", (image_id,))
    query = "DELETE FROM previews WHERE image_id = ? RETURNING file, levels_file"
    for files in db.execute(query, (image_id,)).fetchall():
        add(db, *files)


def claim(db: Db, claim: ClaimEntry) -> None:
    """Give up a claim's file, unless an image shows it."""
    query = "SELECT 1 FROM images WHERE file = ?"
    if not db.exists(query, (claim.file,)):
        add(db, claim.file)
        db.execute("UPDATE claims SET file = NULL WHERE id = ?", (claim.id,))


def pixels_of(db: Db, case_id: str) -> None:
    """Give up all the pixels of a case that expires: its inputs, results, previews, and the pictures in analysis files.

    Signed photographs with their results stay, and so do mammograms that are kept for a reader's verdicts.
    """
    for (image_id,) in db.execute("SELECT id FROM images WHERE case_id = ?", (case_id,)).fetchall():
        preview_of(db, image_id)
    query = (
        "DELETE FROM kept_images WHERE image_id IN (SELECT id FROM images WHERE case_id = ? AND +state = 'replaced')"
    )
    db.execute(query, (case_id,))
    for table, is_free in (("claims", CLAIM_MAY_GO), ("results", "NOT is_kept")):
        expiring = f"case_id = ? AND {is_free}"
        add(db, *(file for (file,) in db.execute(f"SELECT file FROM {table} WHERE {expiring}", (case_id,))))
        db.execute(f"UPDATE {table} SET file = NULL WHERE {expiring}", (case_id,))
    db.execute("UPDATE images SET file = (SELECT file FROM claims WHERE id = claim_id) WHERE case_id = ?", (case_id,))
    db.execute(
        f"""INSERT INTO trash (file, keeps_findings)
            SELECT analysis_file, 1 FROM images WHERE case_id = ? AND +analysis_file IS NOT NULL AND {NOT_JUDGED}""",
        (case_id,),
    )


def contents(db: Db) -> list[TrashEntry]:
    """Return what is to be deleted or rewritten. Deletions come first, to make room for the rewrites."""
    return db.all(TrashEntry, "SELECT * FROM trash ORDER BY keeps_findings, id")


def forget(db: Db, rows: list[TrashEntry]) -> None:
    """Take files off the list, once they are dealt with."""
    db.executemany("DELETE FROM trash WHERE id = ?", [(row.id,) for row in rows])


def is_known(db: Db, file: str) -> bool:
    """Return whether the ledger names this file, to keep or to delete."""
    places = [*places_of_files(db), ("trash", "file")]
    query = " UNION ALL ".join(f"SELECT 1 FROM {table} WHERE {column} = :file" for table, column in places)
    return db.exists(query, {"file": file})


def places_of_files(db: sqlite3.Connection) -> list[tuple[str, str]]:
    """Return each table and column that names kept files, in a ledger of any format."""
    has_claims = db.execute("SELECT 1 FROM sqlite_master WHERE name = 'claims'").fetchone()
    return [("claims" if has_claims else "images", "file"), ("images", "analysis_file"), ("results", "file")]
