"""The destinations that the ledger has seen in the settings, and results that wait for one that is gone from them."""

from collections.abc import Sequence

import structlog

from senod.ledger.database import Db
from senod.ledger.results import notes
from senod.ledger.results.notes import NOTE
from senod.ledger.studies import retention
from senod.settings.destinations import Destination

log = structlog.get_logger()


def register(db: Db, configured: Sequence[Destination], now: float) -> None:
    """Record the destinations of the settings. One that is only renamed keeps its queue, history and pause."""
    for old, new in renamed(db, configured).items():
        reroute(db, old, new, now)
        log.info("destination_renamed", destination=new, earlier_name=old)
    known = {name for (name,) in db.execute("SELECT name FROM destinations")}
    # One that is only left out for a while may still show wrong results, so it is kept, and gets its notes.
    rows = [(destination.name, destination.address, destination.rejection_notes) for destination in configured]
    db.executemany("INSERT OR REPLACE INTO destinations VALUES (?, ?, ?)", rows)
    for destination in configured:
        if not destination.rejection_notes:
            _stop_notes(db, destination.name, now)
        elif destination.name not in known:  # as at the first start on a ledger of format 1
            for case_id in notes.catch_up(db, destination.name, now):
                retention.refresh_case(db, case_id, now)
                notes.order_jobs(db, case_id, now)


def renamed(db: Db, configured: Sequence[Destination]) -> dict[str, str]:
    """Return the new name of each destination that is gone from the settings, if just one new one has its address."""
    known = dict(map(tuple, db.execute("SELECT name, address FROM destinations")))
    gone = known.keys() - {destination.name for destination in configured}
    new_names = {old: [d.name for d in configured if d.name not in known and d.address == known[old]] for old in gone}
    return {old: names[0] for old, names in new_names.items() if len(names) == 1}


def stranded(db: Db, configured: Sequence[Destination]) -> dict[str, int]:
    """Return how many results wait for each destination that the settings no longer have, under any name."""
    query = "SELECT destination, count(*) FROM deliveries WHERE state = 'waiting' GROUP BY destination"
    served = {destination.name for destination in configured} | renamed(db, configured).keys()
    return {name: count for name, count in db.execute(query) if name not in served}


def reroute(db: Db, old: str, new: str, now: float) -> int:
    """Move all that the ledger knows of one destination to another name. Return how many results wait."""
    names = {"old": old, "new": new, "now": now}
    query = "SELECT count(*) FROM deliveries WHERE destination = :old AND state = 'waiting'"
    (waiting,) = db.execute(query, names).fetchone()
    db.execute("UPDATE OR IGNORE deliveries SET destination = :new, due_at = :now WHERE destination = :old", names)
    # What is left is queued or delivered under the new name already.
    left = db.execute(
        """UPDATE deliveries SET state = 'stopped' WHERE destination = :old AND state = 'waiting'
           RETURNING (SELECT case_id FROM results WHERE id = result_id)""",
        names,
    ).fetchall()
    db.execute("UPDATE acknowledgements SET destination = :new WHERE destination = :old", names)
    db.execute("DELETE FROM destinations WHERE name = :old", names)
    db.execute("UPDATE OR IGNORE worklist_entries SET destination = :new WHERE destination = :old", names)
    for table in ("paused", "restored"):
        db.execute(f"UPDATE OR REPLACE {table} SET destination = :new WHERE destination = :old", names)
    for case_id in {case_id for (case_id,) in left}:
        retention.refresh_case(db, case_id, now)
    return int(waiting)


def _stop_notes(db: Db, destination: str, now: float) -> None:
    """Give up the rejection notes that wait for a destination that no longer takes them."""
    stopped = db.execute(
        """UPDATE deliveries SET state = 'stopped' WHERE destination = ? AND state = 'waiting'
           AND (SELECT kind FROM results WHERE id = result_id) = ?
           RETURNING result_id, (SELECT case_id FROM results WHERE id = result_id)""",
        (destination, NOTE),
    ).fetchall()
    for note_id, case_id in stopped:
        db.execute("DELETE FROM jobs WHERE case_id = ? AND note_id = ?", (case_id, note_id))
        retention.refresh_case(db, case_id, now)
