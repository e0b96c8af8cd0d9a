"""Other bytes under a known SOP Instance UID.

Such an image is a `copy` until a worker has taken its fingerprint. It then proves to be a `repeat` (the same image,
encoded anew), the stand-in for an image that failed, or a `conflict`, which waits for an operator. The loser is
`replaced`.
"""

import structlog

from senod.ledger import images, retention, trash
from senod.ledger.database import Db, Row
from senod_workers.reasons import Reason

log = structlog.get_logger()


def judge(db: Db, sop_instance_uid: str, now: float) -> None:
    """Decide what can be decided about the copies of one image, which may be gone or still waiting itself."""
    waiting = db.execute(
        """SELECT * FROM images WHERE sop_instance_uid = ? AND +state IN ('copy', 'conflict') AND +file IS NOT NULL
           AND NOT EXISTS (SELECT 1 FROM jobs WHERE image_id = images.id) ORDER BY id""",
        (sop_instance_uid,),
    ).fetchall()
    for copy in waiting:
        original, fields = _original(db, sop_instance_uid), {"case_id": copy["case_id"], "image_id": copy["id"]}
        if original is not None and original["state"] == "pending":
            return
        if original is not None and copy["fingerprint"] and copy["fingerprint"] == original["fingerprint"]:
            trash.add(db, copy["file"])
            db.execute("UPDATE images SET state = 'repeat', reason = NULL, file = NULL WHERE id = ?", (copy["id"],))
            log.info("copy_recognised", **fields)
        elif original is None or original["state"] == "failed":
            prefer(db, copy, now)
        elif copy["state"] == "copy":
            db.execute("UPDATE images SET state = 'conflict', reason = ? WHERE id = ?", (Reason.CONFLICT, copy["id"]))
            log.error("image_conflict", **fields, earlier_case_id=original["case_id"])
        retention.update_hold(db, copy["case_id"], now)


def prefer(db: Db, copy: Row, now: float) -> None:
    """Let the copy take the place of the image that has its UID."""
    if original := _original(db, copy["sop_instance_uid"]):
        set_aside(db, original)
        images.reopen(db, original["case_id"], now)
    images.admit(db, copy, now)
    log.info("image_replaced", case_id=copy["case_id"], image_id=copy["id"])


def set_aside(db: Db, image: Row) -> None:
    """Its file stays until its case expires, and its digest recognises it if it comes again."""
    db.execute("UPDATE images SET state = 'replaced', reason = NULL, needs_review = 0 WHERE id = ?", (image["id"],))
    db.execute("DELETE FROM jobs WHERE image_id = ?", (image["id"],))


def _original(db: Db, sop_instance_uid: str) -> Row | None:
    query = f"SELECT * FROM images WHERE sop_instance_uid = ? AND {images.IN_STUDY}"
    original: Row | None = db.execute(query, (sop_instance_uid,)).fetchone()
    return original
