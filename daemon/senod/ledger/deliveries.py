"""Each destination's queue of frozen results. Nothing leaves it unacknowledged."""

from senod.ledger.database import Db, Row

LONGEST_WAIT_SECONDS = 60
REFUSAL_WAIT_SECONDS = 60
LONGEST_REFUSAL_WAIT_SECONDS = 3600


def due(db: Db, destination: str, now: float, *, limit: int) -> list[Row]:
    return db.execute(
        """SELECT deliveries.*, case_id, kind, sop_class_uid, file
           FROM deliveries JOIN results ON results.id = result_id
           WHERE destination = ? AND delivered_at IS NULL AND due_at <= ? ORDER BY due_at, result_id LIMIT ?""",
        (destination, now, limit),
    ).fetchall()


def acknowledge(db: Db, delivery: Row, now: float, *, warning: str | None) -> None:
    db.execute(
        """UPDATE deliveries SET delivered_at = ?, reason = ?, attempts = attempts + 1
           WHERE result_id = ? AND destination = ?""",
        (now, warning, delivery["result_id"], delivery["destination"]),
    )


def postpone(db: Db, delivery: Row, reason: str, now: float, *, refused: bool) -> float:
    """Return the wait, which doubles each time. A refusal waits longer: it takes a person to lift it."""
    first, longest = (REFUSAL_WAIT_SECONDS, LONGEST_REFUSAL_WAIT_SECONDS) if refused else (1, LONGEST_WAIT_SECONDS)
    wait: float = min(longest, first * 2 ** min(delivery["attempts"], 12))
    db.execute(
        """UPDATE deliveries SET due_at = ?, reason = ?, attempts = attempts + 1
           WHERE result_id = ? AND destination = ?""",
        (now + wait, reason, delivery["result_id"], delivery["destination"]),
    )
    return wait


def postpone_all(db: Db, destination: str, reason: str, now: float) -> int:
    """For a destination that cannot be reached. Return how many deliveries were due."""
    return db.execute(
        """UPDATE deliveries
           SET due_at = :now + min(:longest, 1 << min(attempts, 12)), reason = :reason, attempts = attempts + 1
           WHERE destination = :destination AND delivered_at IS NULL AND due_at <= :now""",
        {"destination": destination, "reason": reason, "now": now, "longest": LONGEST_WAIT_SECONDS},
    ).rowcount


def resume(db: Db, now: float) -> None:
    """At start-up everything is tried at once, since a restart often follows a mended setting."""
    db.execute("UPDATE deliveries SET due_at = ? WHERE delivered_at IS NULL", (now,))
