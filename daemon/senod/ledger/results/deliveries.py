"""Each destination's queue of frozen results, and the rules for when one may leave.

A delivery is `waiting` until the destination acknowledges it, which makes it `delivered`, or an operator or a
retraction makes it `stopped`. No number of failures takes it out of the queue.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from senod.ledger.database import Db
from senod.ledger.entries import StoredResult
from senod.ledger.results.notes import DELAYS_NOTES, NOTE
from senod.ledger.studies import images
from senod.settings.destinations import Destination

LONGEST_WAIT_SECONDS = 60
REFUSAL_WAIT_SECONDS = 60
LONGEST_REFUSAL_WAIT_SECONDS = 3600

_ONE = "result_id = :result_id AND destination = :destination"
_OF_CASE = "result_id IN (SELECT id FROM results WHERE case_id = ?) AND +state = 'waiting'"
_OF_PATIENT = """result_id IN (SELECT results.id FROM results WHERE case_id IN (
    SELECT :case_id UNION SELECT other.id FROM cases AS own CROSS JOIN cases AS other USING (patient_id, issuer)
    WHERE own.id = :case_id AND own.patient_id != '')) AND +destination = :destination AND +state = 'waiting'"""

_FILE_IS_WHOLE = "results.file IS NOT NULL AND NOT results.is_damaged"
_CASE_IS_IN_DOUBT = f"""EXISTS (SELECT 1 FROM cases WHERE id = results.case_id
    AND iif(results.kind = '{NOTE}', {DELAYS_NOTES}, is_in_doubt OR reported_as IS NOT NULL))"""
"""It is unclear whose the images are, or a correction has come and the results have yet to be checked against it."""
_STUDY_IS_CHANGING = """EXISTS (SELECT 1 FROM cases WHERE id IN (results.case_id, results.replaced_in)
    AND +state IN ('analysing', 'receiving', 'reporting'))"""
"""A rejection note waits while the results that are to replace the rejected ones are still being made."""
_ANOTHER_GOES_FIRST = f"""EXISTS (SELECT 1 FROM results AS earlier CROSS JOIN deliveries AS ahead
        ON ahead.result_id = earlier.id AND ahead.destination = deliveries.destination
    WHERE earlier.case_id IN (results.case_id, results.replaced_in) AND +ahead.state = 'waiting'
    AND earlier.kind != '{NOTE}' AND (earlier.revision < results.revision OR results.kind = '{NOTE}')
    AND ahead.reason IS NOT 'awaiting_commitment'
    AND NOT EXISTS (SELECT 1 FROM cases WHERE id = earlier.case_id AND open_doubt = 'left_behind')
    AND (NOT ahead.is_refused OR (earlier.kind, results.kind, earlier.topic) = ('report', 'report', results.topic)))"""
"""A revision follows the earlier ones, and a rejection note follows the results that replace what it rejects.

A result holds up nothing if the destination has stored it and has yet to commit it, or if it waits in a case whose
images were left behind. One that is refused holds up only a later report of its topic.
"""
_MAY_LEAVE = f"""{_FILE_IS_WHOLE} AND NOT {_CASE_IS_IN_DOUBT}
    AND (results.kind != '{NOTE}' OR NOT {_STUDY_IS_CHANGING}) AND NOT {_ANOTHER_GOES_FIRST}"""
"""The one gate through which every result leaves, as a condition on `results` and `deliveries`."""


@dataclass(frozen=True)
class Delivery:
    """One frozen result that is due for one destination."""

    result_id: int
    destination: str
    case_id: str
    kind: str
    sop_class_uid: str
    sop_instance_uid: str
    file: str
    digest: str | None
    attempts: int
    reason: str | None
    """Why the last attempt did not end it."""
    is_isolated: bool
    """The destination has stopped answering on a result of this patient, so hers go through a queue of their own."""


def routes(db: Db, case_id: str, destinations: Sequence[Destination]) -> list[Destination]:
    """Return the destinations that get this case's results, which are those that serve one of its senders."""
    senders = {image.sender for image in (*images.of_study(db, case_id), *images.dropped(db, case_id))}
    return [destination for destination in destinations if destination.serves(senders)]


def enqueue(
    db: Db, results: Sequence[StoredResult], destinations: Sequence[Destination], now: float, *, is_bulk: bool
) -> int:
    """Queue each result of a case, again if need be, for the destinations that take it. Return how many were queued."""
    count = 0
    for destination in destinations:
        taken = [each for each in results if destination.takes(each.kind, each.topic, is_signed=each.is_signed)]
        if taken:
            values = {"case_id": taken[0].case_id, "destination": destination.name, "is_bulk": is_bulk, "now": now}
            hung = db.exists(f"SELECT 1 FROM deliveries WHERE {_OF_PATIENT} AND is_isolated", values)
            db.executemany(
                """INSERT INTO deliveries (result_id, destination, is_bulk, is_isolated, queued_at, due_at)
                   VALUES (:result_id, :destination, :is_bulk, :is_isolated, :now, :now)
                   ON CONFLICT DO UPDATE SET state = 'waiting', attempts = 0, reason = NULL, comment = NULL,
                       is_refused = 0, is_bulk = :is_bulk, is_isolated = :is_isolated,
                       queued_at = :now, due_at = :now""",
                [values | {"result_id": result.id, "is_isolated": hung} for result in taken],
            )
            count += len(taken)
    return count


def due(db: Db, destination: str, now: float, *, limit: int, is_isolated: bool = False) -> list[Delivery]:
    """Return what may be sent now, fresh studies first. With `is_isolated`, return it for the isolated patients."""
    if is_paused(db, destination):
        return []
    rows = db.execute(
        f"""SELECT result_id, destination, case_id, kind, sop_class_uid, sop_instance_uid, file, digest, attempts,
                reason, is_isolated
            FROM deliveries CROSS JOIN results ON results.id = result_id
            WHERE destination = ? AND state = 'waiting' AND is_bulk IN (0, 1) AND due_at <= ? AND is_isolated = ?
            AND {_MAY_LEAVE} ORDER BY is_bulk, due_at, result_id LIMIT ?""",
        (destination, now, is_isolated, limit),
    )
    return [Delivery(**row) for row in rows]


def may_leave(db: Db, delivery: Delivery) -> bool:
    """Return whether a delivery that was due may still be sent. Its case may have changed since."""
    query = f"""SELECT 1 FROM deliveries WHERE {_ONE} AND +state = 'waiting' AND is_isolated = :is_isolated
                AND EXISTS (SELECT 1 FROM results WHERE id = :result_id AND +file = :file AND {_MAY_LEAVE})"""
    return not is_paused(db, delivery.destination) and db.exists(query, vars(delivery))


def offer(db: Db, delivery: Delivery) -> bool:
    """Return whether a delivery may still be sent, and if so record that the destination may have it from now on.

    Call it just before the first byte leaves. If the result turns out wrong, it is then taken back there.
    """
    if is_offered := may_leave(db, delivery):
        db.execute(f"UPDATE deliveries SET was_offered = 1 WHERE {_ONE}", vars(delivery))
    return is_offered


def acknowledge(db: Db, delivery: Delivery, now: float, *, warning: str | None) -> None:
    """Record that the destination has taken a result. Earlier times that it took it stay on record."""
    values = {**vars(delivery), "now": now, "reason": warning}
    db.execute(
        f"""UPDATE deliveries SET state = 'delivered', delivered_at = coalesce(delivered_at, :now), reason = :reason,
                comment = NULL, attempts = attempts + 1 WHERE {_ONE}""",
        values,
    )
    db.execute("INSERT INTO acknowledgements VALUES (:result_id, :destination, :now, :attempts + 1, :reason)", values)


def postpone(
    db: Db, delivery: Delivery, reason: str, now: float, *, refused: bool, comment: str | None = None
) -> float:
    """Put off a delivery that has failed, and return the wait in seconds.

    The wait doubles each time. It is longer after a refusal, which takes a person to lift.
    """
    first, longest = (REFUSAL_WAIT_SECONDS, LONGEST_REFUSAL_WAIT_SECONDS) if refused else (1, LONGEST_WAIT_SECONDS)
    wait: float = min(longest, first * 2 ** min(delivery.attempts, 12))
    db.execute(
        f"""UPDATE deliveries SET due_at = :due_at, reason = :reason, comment = :comment, is_refused = :refused,
                attempts = attempts + 1 WHERE {_ONE} AND +state = 'waiting'""",
        {**vars(delivery), "due_at": now + wait, "reason": reason, "comment": comment, "refused": refused},
    )
    return wait


def isolate(db: Db, delivery: Delivery, until: float) -> None:
    """Move a patient's deliveries to the isolated queue, after the destination has stopped answering on this one.

    They wait until `until`, and this one goes last.
    """
    values = {**vars(delivery), "until": until}
    db.execute(f"UPDATE deliveries SET is_isolated = 1, due_at = max(due_at, :until) WHERE {_OF_PATIENT}", values)
    db.execute(f"UPDATE deliveries SET due_at = due_at + 0.001 WHERE {_ONE}", values)


def postpone_all(db: Db, destination: str, reason: str, now: float, *, is_isolated: bool = False) -> int:
    """Postpone all that is due for a destination that cannot be reached. Return how many deliveries that was."""
    return db.execute(
        """UPDATE deliveries SET due_at = :now + min(:longest, 1 << min(attempts, 12)), reason = :reason,
               comment = NULL, attempts = attempts + 1
           WHERE destination = :destination AND state = 'waiting' AND is_bulk IN (0, 1) AND due_at <= :now
           AND is_isolated = :is_isolated""",
        {
            "destination": destination,
            "reason": reason,
            "now": now,
            "is_isolated": is_isolated,
            "longest": LONGEST_WAIT_SECONDS,
        },
    ).rowcount


def hurry(db: Db, case_id: str, now: float) -> list[str]:
    """Make the case's waiting deliveries due, and return the destination of each."""
    query = f"UPDATE deliveries SET due_at = ? WHERE {_OF_CASE} RETURNING destination"
    return [destination for (destination,) in db.execute(query, (now, case_id)).fetchall()]


def stop(db: Db, case_id: str, *, keeps_notes: bool = False) -> int:
    """Give up the case's waiting deliveries, and return how many there were."""
    if not keeps_notes:
        db.execute("DELETE FROM jobs WHERE case_id = ? AND kind = 'note'", (case_id,))
    query = f"""UPDATE deliveries SET state = 'stopped'
                WHERE {_OF_CASE} AND NOT (? AND (SELECT kind FROM results WHERE id = result_id) = '{NOTE}')"""
    return db.execute(query, (case_id, keeps_notes)).rowcount


def last_delivered_at(db: Db, destination: str) -> float | None:
    """Return when the destination last acknowledged a result."""
    query = "SELECT max(time) FROM acknowledgements WHERE destination = ?"
    time: float | None = db.execute(query, (destination,)).fetchone()[0]
    return time


def failure(db: Db, destination: str) -> str | None:
    """Return the reason code of a result that waits for this destination after a failed attempt, if one does."""
    query = """SELECT reason FROM deliveries
               WHERE destination = ? AND state = 'waiting' AND reason != 'awaiting_commitment'"""
    row = db.execute(query, (destination,)).fetchone()
    return row["reason"] if row else None


def is_paused(db: Db, destination: str) -> bool:
    """Return whether an operator has paused the destination."""
    return db.exists("SELECT 1 FROM paused WHERE destination = ?", (destination,))


def pause(db: Db, destination: str) -> None:
    """Hold the destination's results until `unpause`."""
    db.execute("INSERT OR IGNORE INTO paused VALUES (?)", (destination,))


def unpause(db: Db, destination: str, now: float) -> None:
    """Send to the destination again, starting with all that waits."""
    for table in ("paused", "restored"):
        db.execute(f"DELETE FROM {table} WHERE destination = ?", (destination,))
    db.execute("UPDATE deliveries SET due_at = ? WHERE destination = ? AND state = 'waiting'", (now, destination))


def resume(db: Db, now: float) -> None:
    """Make everything due at start-up, since a restart often follows a mended setting."""
    db.execute("UPDATE deliveries SET due_at = ? WHERE state = 'waiting'", (now,))
