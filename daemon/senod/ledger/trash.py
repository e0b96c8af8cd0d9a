"""Files that the ledger has given up. They are listed first and deleted afterwards, so a crash leaves none behind."""

from senod.ledger.database import Db, Row


def add(db: Db, *files: str | None) -> None:
    db.executemany("INSERT INTO trash (file, keeps_findings) VALUES (?, 0)", [(file,) for file in files if file])


def pixels_of(db: Db, case_id: str) -> None:
    """Give up a case's inputs and results, and the pictures in its analysis files."""
    for table in ("images", "results"):
        add(db, *(file for (file,) in db.execute(f"SELECT file FROM {table} WHERE case_id = ?", (case_id,))))
        db.execute(f"UPDATE {table} SET file = NULL WHERE case_id = ?", (case_id,))
    db.execute(
        """INSERT INTO trash (file, keeps_findings)
           SELECT analysis_file, 1 FROM images WHERE case_id = ? AND +analysis_file IS NOT NULL""",
        (case_id,),
    )


def contents(db: Db) -> list[Row]:
    """Deletions come first: on a full disk they make room for the rewrites."""
    return db.execute("SELECT * FROM trash ORDER BY keeps_findings, id").fetchall()


def forget(db: Db, rows: list[Row]) -> None:
    db.executemany("DELETE FROM trash WHERE id = ?", [(row["id"],) for row in rows])


def is_known(db: Db, file: str) -> bool:
    query = """SELECT 1 FROM images WHERE file = :file UNION ALL SELECT 1 FROM images WHERE analysis_file = :file
               UNION ALL SELECT 1 FROM results WHERE file = :file UNION ALL SELECT 1 FROM trash WHERE file = :file"""
    return db.execute(query, {"file": file}).fetchone() is not None
