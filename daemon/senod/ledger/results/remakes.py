"""Make a result again whose file was damaged on the disk.

Its revision's job is run once more, which gives the same UIDs. If the study has changed since, a new revision takes the
result's place.
"""

from collections.abc import Sequence

import structlog

from senod.ledger import trash
from senod.ledger.database import Db
from senod.ledger.entries import JobEntry, StoredResult
from senod.ledger.results import deliveries, notes, retractions
from senod.ledger.studies import images
from senod_workers.contract import Kind, ResultEntry, Retraction

log = structlog.get_logger()


def order(db: Db, result_id: int, file: str, now: float) -> bool:
    """Have a damaged result made again. Return False for an uploaded photograph, which cannot be."""
    result = db.first(StoredResult, "SELECT * FROM results WHERE id = ? AND +file = ?", (result_id, file))
    if result is None:  # taken back or remade meanwhile
        return True
    if result.kind == Kind.PHOTOGRAPH:
        return False
    case_id = result.case_id
    log.error("result_damaged", case_id=case_id, result_id=result_id, kind=result.kind)
    if result.kind == notes.NOTE:
        notes.rewrite(db, result_id)
        notes.order_jobs(db, case_id, now)
        return True
    db.execute("UPDATE results SET is_damaged = 1 WHERE id = ?", (result_id,))
    order_jobs(db, case_id, now)
    return True


def order_jobs(db: Db, case_id: str, now: float) -> None:
    """Give each revision with a damaged result its job, unless the study is changing, which would cancel that."""
    db.execute(
        """INSERT INTO jobs (kind, case_id, remakes_revision, is_bulk, created_at, due_at)
           SELECT DISTINCT 'study', ?1, revision, 0, ?2, ?2 FROM results
           WHERE case_id = ?1 AND is_damaged AND wrong_because IS NULL AND +file IS NOT NULL
           AND EXISTS (SELECT 1 FROM cases WHERE id = ?1 AND state IN ('closed', 'failed'))
           AND NOT EXISTS (SELECT 1 FROM jobs WHERE case_id = ?1 AND remakes_revision = results.revision)""",
        (case_id, now),
    )


def finish(db: Db, job: JobEntry, made: Sequence[tuple[ResultEntry, str, str]], now: float) -> None:
    """Replace each damaged file with the new one of its UID. `made` has each new result's entry, file and digest.

    New files that are not needed are given up. A damaged result that was not made again is taken back.
    """
    query = "SELECT * FROM results WHERE case_id = ? AND revision = ? AND is_damaged AND wrong_because IS NULL"
    damaged = {row.sop_instance_uid: row for row in db.all(StoredResult, query, (job.case_id, job.remakes_revision))}
    for entry, file, digest in made:
        if result := damaged.pop(entry.sop_instance_uid, None):
            db.execute(
                "UPDATE results SET file = ?, digest = ?, is_damaged = 0 WHERE id = ?", (file, digest, result.id)
            )
            log.info("result_remade", case_id=job.case_id, result_id=result.id, kind=result.kind)
        trash.add(db, result.file if result else file)
    deliveries.hurry(db, job.case_id, now)
    if damaged:
        retractions.take_back(db, list(damaged.values()), Retraction.SUPERSEDED, now)
        images.reopen(db, job.case_id, now)
