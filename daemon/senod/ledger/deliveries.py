"""Each destination's queue of frozen results. Only an acknowledgement or an operator takes one out of it."""

from collections.abc import Sequence

from senod.ledger import images
from senod.ledger.database import Db, Row
from senod.settings.destinations import Destination

LONGEST_WAIT_SECONDS = 60
REFUSAL_WAIT_SECONDS = 60
LONGEST_REFUSAL_WAIT_SECONDS = 3600

_ONE = "result_id = :result_id AND destination = :destination"
_OF_CASE = "result_id IN (SELECT id FROM results WHERE case_id = ?) AND +state = 'waiting'"


def routes(db: Db, case_id: str, destinations: Sequence[Destination]) -> list[Destination]:
    """Return the destinations that serve a sender of this study."""
    senders = {image["sender"] for image in images.of_study(db, case_id)}
    return [destination for destination in destinations if destination.serves(senders)]


def enqueue(db: Db, results: Sequence[Row], destinations: Sequence[Destination], now: float, *, is_bulk: bool) -> int:
    """Queue each result, again if need be, for the destinations that take it. Return how many were queued."""
    pairs = [
        (result["id"], destination.name)
        for result in results
        for destination in destinations
        if destination.takes(result["kind"], result["topic"], is_signed=result["is_signed"])
    ]
    db.executemany(
        """INSERT INTO deliveries (result_id, destination, is_bulk, queued_at, due_at) VALUES (?, ?, ?, ?, ?)
           ON CONFLICT DO UPDATE SET state = 'waiting', attempts = 0, reason = NULL,
               is_bulk = excluded.is_bulk, queued_at = excluded.queued_at, due_at = excluded.due_at""",
        [(*pair, is_bulk, now, now) for pair in pairs],
    )
    return len(pairs)


def due(db: Db, destination: str, now: float, *, limit: int) -> list[Row]:
    """Fresh studies go first."""
    if is_paused(db, destination):
        return []
    return db.execute(
        """SELECT deliveries.*, case_id, kind, sop_class_uid, sop_instance_uid, file
           FROM deliveries JOIN results ON results.id = result_id
           WHERE destination = ? AND state = 'waiting' AND is_bulk IN (0, 1) AND due_at <= ?
           ORDER BY is_bulk, due_at, result_id LIMIT ?""",
        (destination, now, limit),
    ).fetchall()


def offer(db: Db, delivery: Row) -> bool:
    """Return whether it may still be sent. If so, the ledger knows from now on that the destination may have it."""
    if is_paused(db, delivery["destination"]):
        return False
    return bool(
        db.execute(f"UPDATE deliveries SET was_offered = 1 WHERE {_ONE} AND state = 'waiting'", {**delivery}).rowcount
    )


def acknowledge(db: Db, delivery: Row, now: float, *, warning: str | None) -> None:
    db.execute(
        f"""UPDATE deliveries SET state = 'delivered', delivered_at = :now, reason = :reason, attempts = attempts + 1
            WHERE {_ONE}""",
        {**delivery, "now": now, "reason": warning},
    )


def postpone(db: Db, delivery: Row, reason: str, now: float, *, refused: bool) -> float:
    """Return the wait, which doubles each time. A refusal waits longer: it takes a person to lift it."""
    first, longest = (REFUSAL_WAIT_SECONDS, LONGEST_REFUSAL_WAIT_SECONDS) if refused else (1, LONGEST_WAIT_SECONDS)
    wait: float = min(longest, first * 2 ** min(delivery["attempts"], 12))
    db.execute(
        f"UPDATE deliveries SET due_at = :due_at, reason = :reason, attempts = attempts + 1 WHERE {_ONE}",
        {**delivery, "due_at": now + wait, "reason": reason},
    )
    return wait


def postpone_all(db: Db, destination: str, reason: str, now: float) -> int:
    """For a destination that cannot be reached. Return how many deliveries were due."""
    return db.execute(
        """UPDATE deliveries
           SET due_at = :now + min(:longest, 1 << min(attempts, 12)), reason = :reason, attempts = attempts + 1
           WHERE destination = :destination AND state = 'waiting' AND is_bulk IN (0, 1) AND due_at <= :now""",
        {"destination": destination, "reason": reason, "now": now, "longest": LONGEST_WAIT_SECONDS},
    ).rowcount


def hurry(db: Db, case_id: str, now: float) -> int:
    return db.execute(f"UPDATE deliveries SET due_at = ? WHERE {_OF_CASE}", (now, case_id)).rowcount


def stop(db: Db, case_id: str) -> int:
    return db.execute(f"UPDATE deliveries SET state = 'stopped' WHERE {_OF_CASE}", (case_id,)).rowcount


def last_delivered_at(db: Db, destination: str) -> float | None:
    query = "SELECT max(delivered_at) FROM deliveries WHERE destination = ? AND delivered_at IS NOT NULL"
    time: float | None = db.execute(query, (destination,)).fetchone()[0]
    return time


def is_failing(db: Db, destination: str) -> bool:
    query = "SELECT 1 FROM deliveries WHERE destination = ? AND state = 'waiting' AND reason IS NOT NULL"
    return db.execute(query, (destination,)).fetchone() is not None


def is_paused(db: Db, destination: str) -> bool:
    return db.execute("SELECT 1 FROM paused WHERE destination = ?", (destination,)).fetchone() is not None


def pause(db: Db, destination: str) -> None:
    db.execute("INSERT OR IGNORE INTO paused VALUES (?)", (destination,))


def unpause(db: Db, destination: str, now: float) -> None:
    db.execute("DELETE FROM paused WHERE destination = ?", (destination,))
    db.execute("UPDATE deliveries SET due_at = ? WHERE destination = ? AND state = 'waiting'", (now, destination))


def resume(db: Db, now: float) -> None:
    """At start-up everything is tried at once, since a restart often follows a mended setting."""
    db.execute("UPDATE deliveries SET due_at = ? WHERE state = 'waiting'", (now,))
