"""How much is waiting, and for how long. `senod status`, `/health` and `/metrics` all read this."""

from collections.abc import Sequence
from dataclasses import dataclass

from senod.ledger.database import Db
from senod.ledger.results import deliveries


@dataclass(frozen=True)
class Queue:
    """How much waits in one queue, and how long the oldest has."""

    waiting: int = 0
    oldest_s: float | None = None
    is_paused: bool = False


def backlog(db: Db) -> int:
    """Return how many images have yet to have their results written."""
    return tallies(db, "backlog").get("images", 0)


def tallies(db: Db, topic: str) -> dict[str, int]:
    """Return the running totals of `cases`, `images`, `holds`, `kept` or `ignored`, by state or reason."""
    return dict(map(tuple, db.execute("SELECT name, count FROM tallies WHERE topic = ? AND count", (topic,))))


def of_jobs(db: Db, now: float, *, is_bulk: bool) -> Queue:
    """Return the queue of fresh or of bulk jobs."""
    query = "SELECT count(*), min(created_at) FROM jobs WHERE state = 'ready' AND is_bulk = ?"
    waiting, oldest = db.execute(query, (is_bulk,)).fetchone()
    return Queue(waiting, _age(now, oldest))


def running_jobs(db: Db) -> int:
    """Return how many jobs workers have."""
    return int(db.execute("SELECT count(*) FROM jobs WHERE state = 'running'").fetchone()[0])


def seconds_since_claim(db: Db, now: float) -> float:
    """Return how long ago a worker last took a job."""
    return now - float(db.execute("SELECT last_claim_at FROM progress").fetchone()[0])


def of_destinations(db: Db, configured: Sequence[str], now: float) -> dict[str, Queue]:
    """Return each destination's queue. One that has left the settings is listed for as long as results wait for it."""
    query = "SELECT destination, count(*), min(queued_at) FROM deliveries WHERE state = 'waiting' GROUP BY destination"
    found = dict.fromkeys(configured, (0, None)) | {name: (count, since) for name, count, since in db.execute(query)}
    return {name: Queue(n, _age(now, since), deliveries.is_paused(db, name)) for name, (n, since) in found.items()}


def _age(now: float, since: float | None) -> float | None:
    return None if since is None else round(max(0, now - since), 1)
