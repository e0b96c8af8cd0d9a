"""What the ledger knows of earlier uploads, against which a new one is checked."""

from senod.ledger.database import Db, Row
from senod_workers.contract import Upload

_MOST_NAMES = 5
"""How many spellings of one patient ID's name are returned: more would not fit on the confirmation page."""


def headers(db: Db, patient_id: str, issuer: str) -> list[Upload]:
    """Return the details that were typed for each of a patient's uploaded photographs."""
    query = """SELECT upload FROM cases JOIN images ON case_id = cases.id
               WHERE patient_id = ? AND issuer = ? AND upload IS NOT NULL"""
    return [Upload.model_validate_json(written) for (written,) in db.execute(query, (patient_id, issuer))]


def case_of_file(db: Db, digest: str) -> str | None:
    """Return the case that a camera's file was uploaded to. A file that expired without being sent has none."""
    row = db.execute(
        """SELECT case_id FROM images WHERE upload_digest = ? AND (file IS NOT NULL
           OR EXISTS (SELECT 1 FROM results WHERE sop_instance_uid = images.sop_instance_uid))""",
        (digest,),
    ).fetchone()
    return row["case_id"] if row else None


def known_names(db: Db, patient_id: str) -> list[Row]:
    """Return each `patient_name` and `issuer` under which a patient ID has a case."""
    query = "SELECT DISTINCT patient_name, issuer FROM cases WHERE patient_id = ? LIMIT ?"
    return db.execute(query, (patient_id, _MOST_NAMES)).fetchall()
