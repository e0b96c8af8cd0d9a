"""What `senod status`, the tables and the console read about cases."""

from collections.abc import Iterator
from datetime import date

from senod.ledger.database import Db
from senod.ledger.entries import Acknowledgement, CaseEntry, FailureEntry, ImageEntry, ResultState
from senod_workers.reasons import Reason

_FAILURES = f"""
SELECT case_id, accession, coalesce(view, 'image') AS subject, images.reason, NULL AS comment, received_at AS time
FROM images INDEXED BY images_in_trouble CROSS JOIN cases ON cases.id = case_id
WHERE images.state IN ('failed', 'conflict') AND NOT images.is_dismissed
UNION ALL
SELECT id, accession, 'report', reason, NULL, last_received_at FROM cases
WHERE state = 'failed' AND NOT is_dismissed
UNION ALL
SELECT id, accession, 'study', iif(open_doubt = 'conflict', '{Reason.CONFLICT}', '{Reason.TWO_PATIENTS}'), NULL,
    max(last_received_at)
FROM cases INDEXED BY cases_in_doubt WHERE open_doubt IS NOT NULL AND NOT is_dismissed GROUP BY doubt_id
UNION ALL
SELECT case_id, accession, count(*) || iif(count(*) = 1, ' result to ', ' results to ') || destination,
    deliveries.reason, max(comment), min(queued_at)
FROM deliveries INDEXED BY deliveries_waiting
CROSS JOIN results ON results.id = result_id CROSS JOIN cases ON cases.id = case_id
WHERE deliveries.state = 'waiting' AND deliveries.reason != 'awaiting_commitment'
GROUP BY destination, case_id, deliveries.reason"""


def latest_cases(db: Db, limit: int) -> list[CaseEntry]:
    """Return the cases that last received something, the latest first."""
    return db.all(CaseEntry, "SELECT * FROM cases ORDER BY last_received_at DESC LIMIT ?", (limit,))


def named_cases(db: Db, asked: str) -> list[CaseEntry]:
    """Return the case with this ID, or each with this accession number."""
    query = "SELECT * FROM cases WHERE id = :asked OR accession = :asked ORDER BY created_at"
    return db.all(CaseEntry, query, {"asked": asked})


def latest_failures(db: Db, limit: int) -> list[FailureEntry]:
    """Return what has failed or is in conflict and has not been dismissed, the latest first."""
    return db.all(FailureEntry, f"{_FAILURES} ORDER BY time DESC LIMIT ?", (limit,))


def count_failures(db: Db) -> int:
    """Return how many rows `latest_failures` has without a limit."""
    return int(db.execute(f"SELECT count(*) FROM ({_FAILURES})").fetchone()[0])


def all_images(db: Db, case_id: str) -> list[ImageEntry]:
    """Return a case's images, in its study or dropped, and the claims that do not hold. Those have no `id`."""
    return db.all(
        ImageEntry,
        """SELECT id, topic, view, state, reason, findings, is_kept, claim_id, received_at
           FROM images WHERE case_id = ?1 AND +state != 'replaced'
           UNION ALL SELECT NULL, NULL, view, state, reason, NULL, 0, id, received_at
           FROM claims WHERE case_id = ?1 AND +state IS NOT NULL ORDER BY claim_id NULLS LAST, id""",
        (case_id,),
    )


def count_results(db: Db, case_id: str) -> tuple[int, int, int]:
    """Return how many results a case has, how many of them have a file, and how many deliveries wait."""
    made, on_disk, waiting = db.execute(
        """SELECT count(*), count(file),
               total((SELECT count(*) FROM deliveries WHERE result_id = results.id AND +state = 'waiting'))
           FROM results WHERE case_id = ?""",
        (case_id,),
    ).fetchone()
    return made, on_disk, int(waiting)


def results_and_deliveries(db: Db, case_id: str) -> list[ResultState]:
    """Return a row for each result and destination. A result that no destination takes has one row."""
    return db.all(
        ResultState,
        """SELECT results.id, revision, kind, topic, is_signed, sop_instance_uid, created_at, wrong_because,
               destination, state, attempts, reason, comment, delivered_at
           FROM results LEFT JOIN deliveries ON result_id = results.id WHERE case_id = ? ORDER BY results.id""",
        (case_id,),
    )


def acknowledgements(db: Db, result_id: int, destination: str | None) -> list[Acknowledgement]:
    """Return each time that a destination took a result, oldest first."""
    query = "SELECT * FROM acknowledgements WHERE result_id = ? AND +destination = ? ORDER BY rowid"
    return db.all(Acknowledgement, query, (result_id, destination))


def exams_between(db: Db, first: date, last: date) -> Iterator[CaseEntry]:
    """Yield the cases of the exams of these days, the earliest first."""
    query = """SELECT cases.* FROM exams CROSS JOIN cases ON id = case_id WHERE day BETWEEN ? AND ?
               ORDER BY day, cases.rowid"""
    yield from db.stream(CaseEntry, query, (str(first), str(last)))
