"""senod's own rejection notes, which tell a destination that results it was sent are wrong.

A note is a row of `results` with one delivery. It has no file until a worker has written it, and is written again if it
must name other results or be filed under other details. `delivery.note_check` checks it just before it leaves.
"""

import json
from collections.abc import Iterable
from typing import Any
from uuid import uuid4

from senod.ledger import trash
from senod.ledger.database import Db
from senod.ledger.entries import CaseEntry, DeliveryEntry, ResultDelivery, StoredResult, filled
from senod.ledger.studies import histories, images
from senod_workers.constants.uids import KeyObjectSelectionDocumentStorage
from senod_workers.contract import NoteJob, Rejected, Retraction

NOTE = "rejection_note"
"""The kind of a result that takes others back. No destination chooses it among its `results`."""

DELAYS_NOTES = "is_in_doubt AND open_doubt IS NOT 'left_behind'"
"""The condition that a case's notes wait, which they do while it is in doubt.

`left_behind` is the exception. An operator has already given some of its images to another patient, so their results
are wrong whatever is decided about the rest.
"""

_WAITING = f"""SELECT * FROM results JOIN deliveries ON result_id = results.id
               WHERE case_id = ?1 AND kind = '{NOTE}' AND +state = 'waiting'"""
_NAMED = """+note_id = ?1
            AND result_id IN (SELECT id FROM results WHERE case_id = (SELECT case_id FROM results WHERE id = ?1))"""
"""The condition that a delivery is one that the note with this ID takes back."""


def reject(
    db: Db, result: StoredResult, delivery: DeliveryEntry, cause: Retraction, replaced_in: str | None, now: float
) -> None:
    """Add a wrong result to a rejection note for the destination that was offered it, if that one takes notes."""
    query = "SELECT 1 FROM destinations, cases WHERE name = ? AND takes_notes AND id = ? AND filed_under IS NOT NULL"
    if db.exists(query, (delivery.destination, result.case_id)):
        note_id = _open_note(db, result, delivery, cause) or _new_note(db, result, delivery, cause, replaced_in, now)
        query = "UPDATE deliveries SET note_id = ? WHERE result_id = ? AND destination = ?"
        db.execute(query, (note_id, result.id, delivery.destination))


def catch_up(db: Db, destination: str, now: float) -> set[str]:
    """Make the notes for wrong results that went to a destination before the ledger listed it. Return their cases."""
    owed = db.all(
        ResultDelivery,
        """SELECT * FROM deliveries INDEXED BY deliveries_to_delete CROSS JOIN results ON results.id = result_id
           WHERE needs_deleting AND +destination = ? AND note_id IS NULL""",
        (destination,),
    )
    for row in owed:
        reject(db, row, row, Retraction(filled(row.wrong_because)), None, now)
    return {row.case_id for row in owed}


def waiting(db: Db, case_id: str) -> list[ResultDelivery]:
    """Return the case's notes that a destination has yet to acknowledge."""
    return db.all(ResultDelivery, _WAITING, (case_id,))


def order_jobs(db: Db, case_id: str, now: float) -> None:
    """Give each unwritten note its job, once the case has settled, so that it carries the patient's final details."""
    db.execute(
        f"""INSERT INTO jobs (kind, case_id, note_id, is_bulk, created_at, due_at)
            SELECT 'note', ?1, notes.id, 0, ?2, ?2 FROM ({_WAITING}) AS notes
            WHERE notes.file IS NULL AND NOT EXISTS (SELECT 1 FROM jobs WHERE case_id = ?1 AND note_id = notes.id)
            AND EXISTS (SELECT 1 FROM cases WHERE id = ?1 AND NOT ({DELAYS_NOTES})
                        AND state IN ('closed', 'failed', 'withdrawn'))""",
        (case_id, now),
    )


def note_job(db: Db, note_id: int) -> NoteJob:
    """Return the order for a note, as it is to be written now."""
    note = db.get(StoredResult, note_id)
    filed_under = note.filed_as or filled(db.get(CaseEntry, note.case_id).filed_under)
    rejected = db.execute(
        f"""SELECT sop_class_uid, series_instance_uid, sop_instance_uid
            FROM deliveries CROSS JOIN results ON results.id = result_id WHERE {_NAMED} ORDER BY id""",
        (note_id,),
    )
    return NoteJob(
        series_instance_uid=note.series_instance_uid,
        sop_instance_uid=note.sop_instance_uid,
        cause=Retraction(filled(note.note_cause)),
        rejected=[Rejected(**row) for row in rejected],
        filed_under=json.loads(filed_under),
    )


def freeze(db: Db, note_id: int, file: str, digest: str) -> None:
    """Enter the file of a note, which can then be sent."""
    db.execute("UPDATE results SET file = ?, digest = ?, is_damaged = 0 WHERE id = ?", (file, digest, note_id))


def rewrite(db: Db, note_id: int, filed_as: dict[str, Any] | None = None) -> None:
    """Give up a note's file, so that it is written again: under these attributes, or else under its case's."""
    case_id, file = db.execute("SELECT case_id, file FROM results WHERE id = ?", (note_id,)).fetchone()
    trash.add(db, file)
    db.execute(
        "UPDATE results SET file = NULL, filed_as = ? WHERE id = ?", (filed_as and json.dumps(filed_as), note_id)
    )
    db.execute("DELETE FROM jobs WHERE case_id = ? AND note_id = ?", (case_id, note_id))


def leave_out(db: Db, note_id: int, missing_uids: Iterable[str]) -> None:
    """Have a note no longer name results that its destination cannot find."""
    db.executemany(
        """UPDATE deliveries SET note_id = NULL, is_missing = 1
           WHERE result_id = (SELECT id FROM results WHERE sop_instance_uid = ?) AND note_id = ?""",
        [(uid, note_id) for uid in missing_uids],
    )


def give_up(db: Db, note_id: int) -> None:
    """Send no note after all. What it would have named stays on the list to delete by hand."""
    rewrite(db, note_id)
    db.execute(f"UPDATE deliveries SET note_id = NULL WHERE {_NAMED}", (note_id,))
    db.execute("UPDATE deliveries SET state = 'stopped' WHERE result_id = ? AND +state = 'waiting'", (note_id,))


def present_filing(db: Db, note_id: int) -> dict[str, Any] | None:
    """Return the patient and study to file a note under, for a destination that cannot be asked. None if unknown.

    senod knows them while the study has images here, in the note's case or in the one that they have moved to. It also
    knows them after a rejection note from the PACS, which has just filed that note in the study.
    """
    note = db.get(StoredResult, note_id)
    own, *others = (db.get(CaseEntry, each) for each in histories.cases_of(db, note.case_id))
    for case in (own, *others):
        is_reported = case.filed_under and case.sends_results and case.revision > case.withdrawn_revision
        if is_reported and not case.open_doubt and case.study_key == own.study_key and _has_images(db, case.id):
            return dict(json.loads(filled(case.filed_under)))
    is_known = note.note_cause == Retraction.REJECTED and note.revision > own.withdrawn_revision
    return json.loads(filled(own.filed_under)) if is_known or _has_images(db, own.id) else None


def _has_images(db: Db, case_id: str) -> bool:
    """Return whether a case has an image in its study, or has only ever had breast images that were dropped."""
    query = f"""SELECT 1 WHERE EXISTS (SELECT 1 FROM images WHERE case_id = ?1 AND +{images.IN_STUDY})
                OR (EXISTS (SELECT 1 FROM images WHERE case_id = ?1 AND unsearched IS NOT NULL)
                    AND NOT EXISTS (SELECT 1 FROM claims WHERE case_id = ?1))"""
    return db.exists(query, (case_id,))


def _open_note(db: Db, result: StoredResult, delivery: DeliveryEntry, cause: Retraction) -> int | None:
    """Return the ID of a note that has not left yet and can name this result too, and have it written again."""
    # An archive may refuse a whole note for one object that it lacks, so one that it never acknowledged goes alone.
    unacknowledged = f"SELECT 1 FROM deliveries WHERE {_NAMED} AND delivered_at IS NULL"
    for note in waiting(db, result.case_id) if delivery.delivered_at else ():
        is_open = (note.destination, note.note_cause, note.was_offered) == (delivery.destination, cause, 0)
        if is_open and not db.exists(unacknowledged, (note.id,)):
            rewrite(db, note.id)
            return note.id
    return None


def _new_note(
    db: Db, result: StoredResult, delivery: DeliveryEntry, cause: Retraction, replaced_in: str | None, now: float
) -> int:
    """Enter a note with its delivery, and return its ID. It waits for the results of the case `replaced_in`."""
    series_uid, instance_uid = (f"2.25.{uuid4().int}" for _ in range(2))  # as PS3.5 B.2 describes
    (note_id,) = db.execute(
        """INSERT INTO results (case_id, revision, kind, topic, is_signed, sop_class_uid, series_instance_uid,
                                sop_instance_uid, note_cause, replaced_in, created_at)
           SELECT id, revision, ?, '', 0, ?, ?, ?, ?, ?, ? FROM cases WHERE id = ? RETURNING id""",
        (NOTE, KeyObjectSelectionDocumentStorage, series_uid, instance_uid, cause, replaced_in, now, result.case_id),
    ).fetchone()
    query = "INSERT INTO deliveries (result_id, destination, is_bulk, queued_at, due_at) VALUES (?1, ?2, 0, ?3, ?3)"
    db.execute(query, (note_id, delivery.destination, now))
    return int(note_id)
