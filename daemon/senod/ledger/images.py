"""Enter received images, and record what became of each."""

import secrets
from dataclasses import dataclass
from enum import StrEnum

from senod.ledger.database import Db, Row
from senod_workers.contract import MAX_IMAGES_A_STUDY
from senod_workers.reasons import Reason

IN_STUDY = "state NOT IN ('conflict', 'replaced')"


class Intake(StrEnum):
    NEW = "new"
    DUPLICATE = "duplicate"
    CONFLICT = "conflict"
    STUDY_FULL = "study_full"


@dataclass(frozen=True)
class Arrival:
    case_key: str
    accession: str
    sender: str
    sop_instance_uid: str
    digest: str
    file: str


def enter(db: Db, arrival: Arrival, now: float) -> tuple[str, Intake]:
    """Return the image's case and how it was taken. The ledger names the file only if it is new or in conflict."""
    same_uid = db.execute(
        "SELECT case_id, digest FROM images WHERE sop_instance_uid = ?", (arrival.sop_instance_uid,)
    ).fetchall()
    for earlier in same_uid:
        if earlier["digest"] == arrival.digest:
            note_activity(db, arrival.case_key, now)
            return earlier["case_id"], Intake.DUPLICATE
    case_id: str = db.execute(
        """INSERT INTO cases (id, key, accession, sender, state, created_at, last_received_at)
           VALUES (:id, :case_key, :accession, :sender, 'closed', :now, :now)
           ON CONFLICT (key) DO UPDATE SET last_received_at = :now RETURNING id""",
        vars(arrival) | {"id": secrets.token_hex(6), "now": now},
    ).fetchone()["id"]
    if db.execute("SELECT count(*) FROM images WHERE case_id = ?", (case_id,)).fetchone()[0] >= MAX_IMAGES_A_STUDY:
        return case_id, Intake.STUDY_FULL
    image = db.execute(
        """INSERT INTO images (case_id, sop_instance_uid, digest, file, state, reason, received_at)
           VALUES (:case_id, :sop_instance_uid, :digest, :file, 'conflict', :reason, :now) RETURNING *""",
        vars(arrival) | {"case_id": case_id, "reason": Reason.CONFLICT, "now": now},
    ).fetchone()
    if same_uid:
        return case_id, Intake.NEW if _replace_failed(db, arrival.sop_instance_uid, now) else Intake.CONFLICT
    _admit(db, image, now)
    return case_id, Intake.NEW


def note_activity(db: Db, case_key: str, now: float) -> str | None:
    """Restart the quiet period of a study that is still being sent. Return its case, if it has one."""
    row = db.execute("UPDATE cases SET last_received_at = ? WHERE key = ? RETURNING id", (now, case_key)).fetchone()
    return row["id"] if row else None


def is_own_result(db: Db, sop_instance_uid: str) -> bool:
    return bool(db.execute("SELECT 1 FROM results WHERE sop_instance_uid = ?", (sop_instance_uid,)).fetchone())


def count_ignored(db: Db, reason: str) -> None:
    db.execute("INSERT INTO ignored VALUES (?, 1) ON CONFLICT DO UPDATE SET count = count + 1", (reason,))


def settle(
    db: Db, image_id: int, now: float, *, reason: Reason | None, view: str | None = None, file: str | None = None
) -> str:
    """Record the end of an image's job, and return the image's new state."""
    state = "analysed" if reason is None else "failed" if reason.is_failure else "skipped"
    row = db.execute(
        "UPDATE images SET state = ?, reason = ?, view = ?, analysis_file = ? WHERE id = ? RETURNING *",
        (state, reason, view, file, image_id),
    ).fetchone()
    _replace_failed(db, row["sop_instance_uid"], now)
    return state


def of_study(db: Db, case_id: str) -> list[Row]:
    return db.execute(f"SELECT * FROM images WHERE case_id = ? AND {IN_STUDY} ORDER BY id", (case_id,)).fetchall()


def _replace_failed(db: Db, sop_instance_uid: str, now: float) -> bool:
    """Let another copy stand in for an image that failed: sending it again is how a bad file is mended."""
    rows = db.execute("SELECT * FROM images WHERE sop_instance_uid = ? ORDER BY id", (sop_instance_uid,)).fetchall()
    failed, copy = (next((row for row in rows if row["state"] == state), None) for state in ("failed", "conflict"))
    if failed is None or copy is None:
        return False
    db.execute("UPDATE images SET state = 'replaced' WHERE id = ?", (failed["id"],))
    _reopen(db, failed["case_id"])
    _admit(db, copy, now)
    return True


def _admit(db: Db, image: Row, now: float) -> None:
    db.execute("UPDATE images SET state = 'pending', reason = NULL WHERE id = ?", (image["id"],))
    db.execute(
        "INSERT INTO jobs (case_id, image_id, state, created_at, due_at) VALUES (?, ?, 'ready', ?, ?)",
        (image["case_id"], image["id"], now, now),
    )
    _reopen(db, image["case_id"])


def _reopen(db: Db, case_id: str) -> None:
    """A report that is still being made would miss the change, so its job is cancelled."""
    db.execute("UPDATE cases SET state = 'open', reason = NULL WHERE id = ?", (case_id,))
    db.execute(
        "UPDATE jobs SET state = 'cancelled' WHERE case_id = ? AND image_id IS NULL AND +state IN ('ready', 'running')",
        (case_id,),
    )
