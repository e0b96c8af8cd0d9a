"""What the ledger knows of earlier uploads, against which a new one is checked."""

import sqlite3
from dataclasses import dataclass
from datetime import date

from senod.ledger.database import Db
from senod.ledger.studies.reconcile import finish_migration
from senod_workers.contract import Upload

_PATIENTS = "SELECT DISTINCT patient_id, issuer, patient_name, birth_date FROM cases"


@dataclass(frozen=True)
class KnownPatient:
    """A patient, as one case describes her."""

    patient_id: str
    issuer: str
    name: str
    birth_date: date | None


def headers(db: Db, patient_id: str) -> list[Upload]:
    """Return the details that were typed for each photograph uploaded under a patient ID."""
    query = "SELECT upload FROM cases JOIN images ON case_id = cases.id WHERE patient_id = ? AND upload IS NOT NULL"
    return [Upload.model_validate_json(written) for (written,) in db.execute(query, (patient_id,))]


def case_of_file(db: Db, digest: str) -> str | None:
    """Return the case that a camera's file was uploaded to. A file that expired without being sent has none."""
    row = db.execute(
        """SELECT case_id FROM images WHERE upload_digest = ? AND (file IS NOT NULL
           OR EXISTS (SELECT 1 FROM results WHERE sop_instance_uid = images.sop_instance_uid))""",
        (digest,),
    ).fetchone()
    return row["case_id"] if row else None


def complete_cases(db: Db, patient_id: str, now: float) -> None:
    """Read the birth date, which format 1 did not store, into the cases under a patient ID."""
    for (case_id,) in db.execute("SELECT id FROM cases WHERE patient_id = ?", (patient_id,)).fetchall():
        finish_migration(db, case_id, now)


def patient_of(db: Db, case_id: str) -> KnownPatient:
    """Return the patient of a case."""
    return _patient(db.execute(f"{_PATIENTS} WHERE id = ?", (case_id,)).fetchone())


def known_patients(db: Db, patient_id: str) -> list[KnownPatient]:
    """Return each different description that the cases under a patient ID give."""
    return [_patient(row) for row in db.execute(f"{_PATIENTS} WHERE patient_id = ?", (patient_id,))]


def _patient(row: sqlite3.Row) -> KnownPatient:
    born = date.fromisoformat(row["birth_date"]) if row["birth_date"] else None
    return KnownPatient(row["patient_id"], row["issuer"], row["patient_name"], born)
