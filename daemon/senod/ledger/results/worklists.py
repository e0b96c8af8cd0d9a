"""What each report means for a reading worklist, and which report each worklist has been told of."""

import json
from collections.abc import Iterable, Sequence

from senod.ledger.database import Db
from senod.ledger.entries import FlagEntry, WorklistEntry
from senod_workers.contract import WorklistFlag

_FLAGS = """SELECT worklist_flags.*, sop_instance_uid, created_at, wrong_because
            FROM results JOIN worklist_flags ON result_id = results.id"""


def keep_flags(db: Db, flags: Iterable[WorklistFlag]) -> None:
    """Store the flags of reports that have just been entered, and the numbers that they give to each image's marks."""
    for flag in flags:
        db.execute(
            """INSERT INTO worklist_flags (result_id, state, score, has_strong_mark)
               SELECT id, ?, ?, ? FROM results WHERE sop_instance_uid = ? ON CONFLICT DO NOTHING""",
            (flag.state, flag.score, flag.has_strong_mark, flag.report_uid),
        )
        db.executemany(
            """INSERT OR REPLACE INTO finding_numbers SELECT image_id, ?
               FROM results CROSS JOIN sources ON result_id = results.id CROSS JOIN images ON images.id = image_id
               WHERE results.sop_instance_uid = ? AND images.sop_instance_uid = ?""",
            [(json.dumps(numbers), flag.report_uid, image_uid) for image_uid, numbers in flag.numbers.items()],
        )


def flag_of(db: Db, report_uid: str) -> FlagEntry | None:
    """Return the flag of the report with this UID, or None if it has none."""
    return db.first(FlagEntry, f"{_FLAGS} WHERE sop_instance_uid = ?", (report_uid,))


def as_flag(row: FlagEntry) -> WorklistFlag:
    """Return a stored flag in the form in which the worker gave it, without the marks' numbers."""
    return WorklistFlag(
        state=row.state, score=row.score, has_strong_mark=row.has_strong_mark, report_uid=row.sop_instance_uid
    )


def latest_flag(db: Db, case_id: str) -> WorklistFlag | None:
    """Return the state, score and strength of a case's exam, unless it has no report or that was taken back."""
    row = db.first(FlagEntry, f"{_FLAGS} WHERE case_id = ? ORDER BY results.id DESC LIMIT 1", (case_id,))
    return as_flag(row) if row and row.wrong_because is None else None


def finding_numbers(db: Db, image_id: int) -> list[int] | None:
    """Return the number that the latest report gives to each of an image's marks, or None if none has numbered them."""
    row = db.execute("SELECT numbers FROM finding_numbers WHERE image_id = ?", (image_id,)).fetchone()
    return list(json.loads(row["numbers"])) if row else None


def made_at(db: Db, result_uid: str) -> float:
    """Return when a result was made."""
    return float(db.execute("SELECT created_at FROM results WHERE sop_instance_uid = ?", (result_uid,)).fetchone()[0])


def show(db: Db, destination: str, entry_id: str, accession: str, result_id: int) -> WorklistEntry:
    """Record that a worklist's entry is about to show a report, unless it shows a later one. Return the entry."""
    key = {"destination": destination, "entry_id": entry_id}
    db.execute(
        """INSERT INTO worklist_entries (destination, entry_id, accession, result_id)
           VALUES (:destination, :entry_id, :accession, :result_id)
           ON CONFLICT DO UPDATE SET result_id = :result_id, is_correction = NOT is_retracted, is_retracted = 0
           WHERE result_id < :result_id""",
        key | {"accession": accession, "result_id": result_id},
    )
    query = "SELECT * FROM worklist_entries WHERE destination = :destination AND entry_id = :entry_id"
    return db.one(WorklistEntry, query, key)


def tick_off(db: Db, destination: str, note_uid: str) -> None:
    """Record that the results which this note takes back need not be deleted by hand at this worklist."""
    db.execute(
        """UPDATE deliveries SET needs_deleting = 0 FROM results AS note
           WHERE note.sop_instance_uid = ? AND result_id IN (SELECT id FROM results WHERE case_id = note.case_id)
           AND +destination = ? AND +note_id = note.id""",
        (note_uid, destination),
    )


def retract(db: Db, destination: str, result_uids: Sequence[str]) -> list[WorklistEntry]:
    """Mark the entries that show one of these results as retracted, and return them."""
    query = """UPDATE worklist_entries SET is_retracted = 1
               WHERE result_id = (SELECT id FROM results WHERE sop_instance_uid = ?) AND +destination = ?
               RETURNING *"""
    return [row for uid in dict.fromkeys(result_uids) for row in db.all(WorklistEntry, query, (uid, destination))]


def forget(db: Db, case_id: str, *, up_to_revision: int) -> None:
    """Delete the entries that show a withdrawn case's reports, since they hold its accession number."""
    query = """DELETE FROM worklist_entries
               WHERE result_id IN (SELECT id FROM results WHERE case_id = ? AND revision <= ?)"""
    db.execute(query, (case_id, up_to_revision))
