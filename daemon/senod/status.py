"""What `senod status` knows: a read-only summary of the ledger."""

from datetime import UTC, datetime
from typing import Any

from filelock import FileLock, Timeout

from senod.ledger.database import Db, Row, read_only
from senod.settings import Settings
from senod.spool import RESULTS, Spool
from senod_workers.reasons import Reason

Report = dict[str, Any]

_DELIVERY_REASONS = {
    "unreachable": "the destination does not answer",
    "association": "the destination rejects the association: check both AE titles",
    "class": "the destination does not accept this kind of result",
    "out": "the destination is out of resources",
    "aborted": "the destination ended the association without an answer",
    "refused": "the destination answered with this failure status",
    "result": "the result's file is missing or damaged",
}

_CASES = """
SELECT *,
    (SELECT count(*) FROM results WHERE case_id = cases.id) AS results,
    (SELECT count(*) FROM results JOIN deliveries ON result_id = results.id
     WHERE case_id = cases.id AND delivered_at IS NULL) AS undelivered
FROM cases ORDER BY last_received_at DESC LIMIT ?"""

_FAILURES = """
SELECT case_id, accession, coalesce(view, 'image') AS subject, images.reason, received_at AS time, 0 AS is_delivery
FROM images JOIN cases ON cases.id = case_id WHERE images.state IN ('failed', 'conflict')
UNION ALL
SELECT id, accession, 'report', reason, last_received_at, 0 FROM cases WHERE state = 'failed'
UNION ALL
SELECT case_id, accession, count(*) || ' to ' || destination, deliveries.reason, min(results.created_at), 1
FROM deliveries JOIN results ON results.id = result_id JOIN cases ON cases.id = case_id
WHERE delivered_at IS NULL AND deliveries.reason IS NOT NULL GROUP BY destination, case_id, deliveries.reason"""


def read_status(settings: Settings, now: float, *, limit: int) -> Report:
    """List the latest `limit` cases and failures. The totals cover all."""
    spool = Spool(settings.data_dir)
    with read_only(spool.ledger) as db:
        return {
            "daemon_running": _is_locked(spool),
            "totals": {
                "cases": db.execute("SELECT count(*) FROM cases").fetchone()[0],
                "unfinished_cases": _count(db, "SELECT 1 FROM cases WHERE state IN ('open', 'reporting')"),
                "failures": _count(db, _FAILURES),
                "images": dict(map(tuple, db.execute("SELECT state, count(*) FROM images GROUP BY state"))),
                "ignored": dict(map(tuple, db.execute("SELECT reason, count FROM ignored"))),
            },
            "jobs": _jobs(db, now),
            "destinations": _destinations(db, settings, now),
            "cases": [_case(db, row, spool) for row in db.execute(_CASES, (limit,)).fetchall()],
            "failures": [_failure(row) for row in db.execute(f"{_FAILURES} ORDER BY time DESC LIMIT ?", (limit,))],
        }


def _is_locked(spool: Spool) -> bool:
    try:
        with FileLock(spool.lock, blocking=False):
            return False
    except Timeout:
        return True


def _count(db: Db, query: str) -> int:
    count: int = db.execute(f"SELECT count(*) FROM ({query})").fetchone()[0]
    return count


def _age(now: float, since: float | None) -> float | None:
    return None if since is None else round(max(0, now - since), 1)


def _moment(time: float) -> str:
    return datetime.fromtimestamp(time, UTC).astimezone().isoformat(timespec="seconds")


def _jobs(db: Db, now: float) -> Report:
    waiting, oldest = db.execute("SELECT count(*), min(created_at) FROM jobs WHERE state = 'ready'").fetchone()
    running = _count(db, "SELECT 1 FROM jobs WHERE state = 'running'")
    return {"waiting": waiting, "running": running, "oldest_waiting_s": _age(now, oldest)}


def _destinations(db: Db, settings: Settings, now: float) -> list[Report]:
    """A destination that is no longer in the settings is listed for as long as results wait for it."""
    queues = {
        name: (waiting, oldest)
        for name, waiting, oldest in db.execute(
            """SELECT destination, count(*), min(created_at) FROM deliveries JOIN results ON results.id = result_id
               WHERE delivered_at IS NULL GROUP BY destination"""
        )
    }
    configured = [destination.name for destination in settings.destinations]
    return [
        {
            "name": name,
            "configured": name in configured,
            "waiting": queues.get(name, (0, None))[0],
            "oldest_waiting_s": _age(now, queues.get(name, (0, None))[1]),
        }
        for name in dict.fromkeys([*configured, *queues])
    ]


def _case(db: Db, case: Row, spool: Spool) -> Report:
    images = db.execute(
        "SELECT view, state, reason FROM images WHERE case_id = ? ORDER BY id", (case["id"],)
    ).fetchall()
    return {
        "id": case["id"],
        "accession": case["accession"],
        "sender": case["sender"],
        "received": _moment(case["created_at"]),
        "state": _state(case, {image["state"] for image in images}),
        "revision": case["revision"],
        "images": [dict(image) for image in images],
        "results": case["results"],
        "undelivered": case["undelivered"],
        "results_folder": str(spool.root / RESULTS / case["id"]) if case["results"] else None,
    }


def _state(case: Row, image_states: set[str]) -> str:
    """A case is `done` only if nothing in it failed."""
    if case["state"] == "open":
        return "analysing" if "pending" in image_states else "receiving"
    if case["state"] != "closed":
        return str(case["state"])
    if case["undelivered"]:
        return "delivering"
    if image_states & {"failed", "conflict"}:
        return "partial" if "analysed" in image_states else "failed"
    return "done" if "analysed" in image_states else "skipped"


def _failure(row: Row) -> Report:
    reason = row["reason"]
    return {
        "case_id": row["case_id"],
        "accession": row["accession"],
        "time": _moment(row["time"]),
        "subject": row["subject"],
        "reason": reason,
        "explanation": _DELIVERY_REASONS[reason.partition("_")[0]] if row["is_delivery"] else Reason(reason).sentence,
    }
