"""The images that make up a study, and what became of each."""

import json

from senod.ledger import retention, trash
from senod.ledger.database import Db, Row
from senod_workers.contract import ImageOutcome, Topic
from senod_workers.reasons import AWAITS_LANDMARKS

IN_STUDY = "state IN ('pending', 'analysed', 'skipped', 'failed')"


def of_study(db: Db, case_id: str) -> list[Row]:
    """An image of which retention has left neither file nor analysis can be in no later report."""
    return db.execute(
        f"""SELECT * FROM images WHERE case_id = ? AND {IN_STUDY} AND coalesce(file, analysis_file) IS NOT NULL
            ORDER BY id""",
        (case_id,),
    ).fetchall()


def admit(db: Db, image: Row, now: float) -> None:
    """Make the image part of its study, and have it analysed afresh."""
    trash.add(db, image["analysis_file"])
    trash.preview_of(db, image["id"])
    db.execute(
        """UPDATE images SET state = 'pending', reason = NULL, analysis_file = NULL, is_reported = 0, is_dismissed = 0
           WHERE id = ?""",
        (image["id"],),
    )
    add_job(db, "image", image, now)
    reopen(db, image["case_id"], now)


def add_job(db: Db, kind: str, image: Row, now: float) -> None:
    db.execute(
        "INSERT INTO jobs (kind, case_id, image_id, is_bulk, created_at, due_at) VALUES (?, ?, ?, ?, ?, ?)",
        (kind, image["case_id"], image["id"], image["is_bulk"], now, now),
    )


def settle(db: Db, image_id: int, outcome: ImageOutcome, file: str | None, now: float) -> Row:
    """Record the end of an image's job, and return the image as it now is. An upload is always reviewed."""
    reason = outcome.reason
    state = "analysed" if reason is None else "failed" if reason.is_failure else "skipped"
    image: Row = db.execute(
        """UPDATE images SET state = :state, reason = :reason, view = :view, fingerprint = :fingerprint,
               findings = :findings, topic = :topic, measured = :measured, analysis_file = :file,
               needs_review = :needs_review OR (upload IS NOT NULL AND :reason IS 'no_torso')
           WHERE id = :id RETURNING *""",
        outcome.model_dump()
        | {"id": image_id, "state": state, "file": file, "findings": json.dumps(outcome.findings)}
        | {"measured": outcome.measured and outcome.measured.model_dump_json()}
        | {"needs_review": outcome.measured is not None or reason in AWAITS_LANDMARKS},
    ).fetchone()
    if outcome.topic:
        column = "has_photographs" if outcome.topic is Topic.AESTHETICS else "has_mammograms"
        db.execute(f"UPDATE cases SET {column} = 1 WHERE id = ?", (image["case_id"],))
    reopen(db, image["case_id"], now)
    return image


def reopen(db: Db, case_id: str, now: float) -> None:
    """The study has changed. A report that is still being made would miss that, so its job is cancelled."""
    db.execute(
        """UPDATE cases SET reason = NULL, is_dismissed = 0, state = iif(
               EXISTS (SELECT 1 FROM images WHERE case_id = :id AND state = 'pending'), 'analysing', 'receiving')
           WHERE id = :id""",
        {"id": case_id},
    )
    db.execute("DELETE FROM jobs WHERE case_id = ? AND kind = 'study'", (case_id,))
    retention.update_hold(db, case_id, now)
