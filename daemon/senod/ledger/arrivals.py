"""Enter what senders have sent."""

import secrets
from dataclasses import dataclass, field
from enum import Enum, auto

from senod.ledger import images, patients, retention
from senod.ledger.database import Db, Row
from senod.ledger.patients import Patient
from senod.reasons import Dropped


class Intake(Enum):
    NEW = auto()
    COPY = auto()
    """Other bytes under a known UID."""
    DUPLICATE = auto()
    TOO_OLD = auto()
    WITHDRAWN = auto()
    STUDY_FULL = auto()


@dataclass(frozen=True)
class Arrival:
    case_key: str
    accession: str
    sender: str
    sop_instance_uid: str
    digest: str
    file: str
    is_bulk: bool = False
    is_too_old: bool = False
    called_title: str = ""
    patient: Patient = field(default_factory=Patient)
    upload: str | None = None
    upload_digest: str | None = None


def enter(db: Db, arrival: Arrival, now: float, *, most_images: int) -> tuple[str, Intake]:
    """Return the image's case and how it was taken. The ledger names the file only if it is new or a copy."""
    case = db.execute(
        """INSERT INTO cases (id, key, accession, sender, state, created_at, last_received_at, hold_since)
           VALUES (:id, :case_key, '', :sender, 'closed', :now, :now, :now)
           ON CONFLICT (key) DO UPDATE SET last_received_at = :now RETURNING *""",
        vars(arrival) | {"id": secrets.token_hex(6), "now": now},
    ).fetchone()
    if case["state"] == "withdrawn":
        count_dropped(db, Dropped.WITHDRAWN)
        return case["id"], Intake.WITHDRAWN
    patients.describe(db, case, arrival.accession, arrival.patient)
    return case["id"], _add(db, case["id"], arrival, now, most_images)


def _add(db: Db, case_id: str, arrival: Arrival, now: float, most_images: int) -> Intake:
    same_uid = db.execute(
        "SELECT * FROM images WHERE sop_instance_uid = ? AND state != 'dropped'", (arrival.sop_instance_uid,)
    ).fetchall()
    if earlier := next((image for image in same_uid if image["digest"] == arrival.digest), None):
        if earlier["is_bulk"] and not arrival.is_bulk:  # someone needs it now
            for table in ("images", "jobs"):
                db.execute(f"UPDATE {table} SET is_bulk = 0 WHERE case_id = ?", (case_id,))
        return Intake.DUPLICATE
    db.execute(
        "DELETE FROM images WHERE sop_instance_uid = ? AND state = 'dropped' AND +case_id = ?",
        (arrival.sop_instance_uid, case_id),
    )
    if arrival.is_too_old:
        count_dropped(db, Dropped.TOO_OLD)
        if not same_uid:
            _insert(db, case_id, arrival, now, state="dropped", reason=Dropped.TOO_OLD, file=None)
        retention.update_hold(db, case_id, now)
        return Intake.TOO_OLD
    # Copies have an allowance of their own, so that a full study can still be sent again.
    peers = "state IN ('copy', 'conflict')" if same_uid else images.IN_STUDY
    if (
        db.execute(f"SELECT count(*) FROM images WHERE case_id = ? AND {peers}", (case_id,)).fetchone()[0]
        >= most_images
    ):
        return Intake.STUDY_FULL
    image = _insert(db, case_id, arrival, now, state="copy", reason=None, file=arrival.file)
    if not same_uid:
        images.admit(db, image, now)
        return Intake.NEW
    images.add_job(db, "copy", image, now)
    retention.update_hold(db, case_id, now)
    return Intake.COPY


def _insert(db: Db, case_id: str, arrival: Arrival, now: float, **columns: str | None) -> Row:
    image: Row = db.execute(
        """INSERT INTO images (case_id, sop_instance_uid, digest, sender, called_title, upload, upload_digest,
                               is_bulk, file, state, reason, received_at)
           VALUES (:case_id, :sop_instance_uid, :digest, :sender, :called_title, :upload, :upload_digest,
                   :is_bulk, :file, :state, :reason, :now)
           RETURNING *""",
        vars(arrival) | columns | {"case_id": case_id, "now": now},
    ).fetchone()
    return image


def note_activity(db: Db, case_key: str, now: float) -> str | None:
    """Restart the quiet period of a study that is still being sent. Return its case, if it has one."""
    row = db.execute("UPDATE cases SET last_received_at = ? WHERE key = ? RETURNING id", (now, case_key)).fetchone()
    return row["id"] if row else None


def is_own_result(db: Db, sop_instance_uid: str) -> bool:
    return bool(db.execute("SELECT 1 FROM results WHERE sop_instance_uid = ?", (sop_instance_uid,)).fetchone())


def count_dropped(db: Db, reason: Dropped) -> None:
    db.execute("INSERT INTO tally VALUES ('ignored', ?, 1)", (reason,))
