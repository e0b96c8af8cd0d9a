"""What `senod status` knows: a read-only summary of the ledger, or the story of one case."""

import json
import sys
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from senod.ledger import audit, queues, retention
from senod.ledger.database import Db, Row, read_only
from senod.operations.alerts import overdue_reviews, stored_alerts
from senod.reasons import Hold, explain
from senod.settings.loading import Settings
from senod.storage.lock import is_locked
from senod.storage.spool import RESULTS, Spool

Report = dict[str, Any]

_FAILURES = """
SELECT case_id, accession, coalesce(view, 'image') AS subject, images.reason, received_at AS time
FROM images INDEXED BY images_in_trouble CROSS JOIN cases ON cases.id = case_id
WHERE images.state IN ('failed', 'conflict') AND NOT images.is_dismissed
UNION ALL
SELECT id, accession, 'report', reason, last_received_at FROM cases WHERE state = 'failed' AND NOT is_dismissed
UNION ALL
SELECT case_id, accession, count(*) || ' to ' || destination, deliveries.reason, min(queued_at)
FROM deliveries INDEXED BY deliveries_waiting
CROSS JOIN results ON results.id = result_id CROSS JOIN cases ON cases.id = case_id
WHERE deliveries.state = 'waiting' AND deliveries.reason IS NOT NULL GROUP BY destination, case_id, deliveries.reason"""


def read_status(settings: Settings, now: float, *, limit: int) -> Report:
    """List the latest `limit` cases and failures. The totals cover all."""
    with read_only(Spool(settings.data_dir).ledger) as db:
        states, holds = queues.tallies(db, "cases"), queues.tallies(db, "holds")
        latest = db.execute("SELECT * FROM cases ORDER BY last_received_at DESC LIMIT ?", (limit,)).fetchall()
        alerts = stored_alerts(db, settings, now)
        return {
            "daemon_running": is_locked(settings.data_dir),
            "alerts": [{"reason": alert, "explanation": alert.sentence} for alert in alerts],
            "totals": {
                "cases": sum(states.values()),
                "unfinished_cases": holds.get(Hold.IN_PROGRESS, 0),
                "failures": db.execute(f"SELECT count(*) FROM ({_FAILURES})").fetchone()[0],
                "images": queues.tallies(db, "images"),
                "ignored": queues.tallies(db, "ignored"),
                "held": holds,
            },
            "jobs": _jobs(db, now),
            "destinations": _destinations(db, settings, now),
            "cases": [case_summary(db, row, settings) for row in latest],
            "failures": [_failure(row) for row in db.execute(f"{_FAILURES} ORDER BY time DESC LIMIT ?", (limit,))],
        }


def read_cases(settings: Settings, asked: str) -> Report:
    """Return all that is known of the case with this ID, or of each with this accession number."""
    with read_only(Spool(settings.data_dir).ledger) as db:
        query = "SELECT * FROM cases WHERE id = :asked OR accession = :asked ORDER BY created_at"
        found = db.execute(query, {"asked": asked}).fetchall() if asked and asked.isprintable() else []
        return {"cases": [case_story(db, case, settings) for case in found]}


def case_story(db: Db, case: Row, settings: Settings) -> Report:
    return case_summary(db, case, settings) | _history(db, case["id"])


def held_cases(settings: Settings, holds: Sequence[str], now: float) -> list[str]:
    """Of the cases that await review, only those that are overdue."""
    with read_only(Spool(settings.data_dir).ledger) as db:
        return [
            case_id
            for hold in map(Hold, holds)
            for case_id in (
                overdue_reviews(db, settings, now)
                if hold is Hold.REVIEW
                else retention.held_since(db, hold, sys.float_info.max)
            )
        ]


def _moment(time: float | None) -> str | None:
    return None if time is None else datetime.fromtimestamp(time, UTC).astimezone().isoformat(timespec="seconds")


def _why(reason: str | None) -> Report:
    return {"reason": reason, "explanation": reason and explain(reason)}


def _jobs(db: Db, now: float) -> Report:
    fresh, bulk = (queues.of_jobs(db, now, is_bulk=is_bulk) for is_bulk in (False, True))
    return {
        "waiting": fresh.waiting + bulk.waiting,
        "bulk_waiting": bulk.waiting,
        "running": queues.running_jobs(db),
        "oldest_waiting_s": max(
            (queue.oldest_s for queue in (fresh, bulk) if queue.oldest_s is not None), default=None
        ),
    }


def _destinations(db: Db, settings: Settings, now: float) -> list[Report]:
    configured = [destination.name for destination in settings.destinations]
    return [
        {
            "name": name,
            "configured": name in configured,
            "paused": queue.is_paused,
            "waiting": queue.waiting,
            "oldest_waiting_s": queue.oldest_s,
        }
        for name, queue in queues.of_destinations(db, configured, now).items()
    ]


def case_summary(db: Db, case: Row, settings: Settings) -> Report:
    images = db.execute("SELECT * FROM images WHERE case_id = ? ORDER BY id", (case["id"],)).fetchall()
    results, on_disk, undelivered = db.execute(
        """SELECT count(*), count(file),
               total((SELECT count(*) FROM deliveries WHERE result_id = results.id AND +state = 'waiting'))
           FROM results WHERE case_id = ?""",
        (case["id"],),
    ).fetchone()
    is_counting_down = case["hold"] is None and case["expired_at"] is None
    return {
        "id": case["id"],
        "accession": case["accession"],
        "sender": case["sender"],
        "received": _moment(case["created_at"]),
        "state": _state(case, {"analysed" if image["is_kept"] else image["state"] for image in images}, undelivered),
        **_why(case["reason"]),
        "revision": case["revision"],
        "images": [_image(image) for image in images],
        "results": results,
        "undelivered": int(undelivered),
        "results_folder": str(settings.data_dir / RESULTS / case["id"]) if on_disk else None,
        "hold": case["hold"],
        "expires": _moment(case["hold_since"] + settings.retention.days * 86_400) if is_counting_down else None,
        "expired": _moment(case["expired_at"]),
        "awaits_review": bool(case["awaits_review"]),
        "is_signed": any(image["is_kept"] for image in images),
    }


def _image(image: Row) -> Report:
    return {
        "id": image["id"],
        "topic": image["topic"],
        "view": image["view"],
        "state": image["state"],
        **_why(image["reason"]),
        "findings": json.loads(image["findings"]) if image["state"] == "analysed" else None,
        "received": _moment(image["received_at"]),
    }


def _history(db: Db, case_id: str) -> Report:
    deliveries = db.execute(
        """SELECT revision, kind, topic, is_signed, sop_instance_uid, created_at, destination, state, attempts, reason,
               delivered_at
           FROM results LEFT JOIN deliveries ON result_id = results.id WHERE case_id = ? ORDER BY results.id""",
        (case_id,),
    )
    rivals = db.execute(
        """SELECT DISTINCT other.case_id FROM images AS own CROSS JOIN images AS other USING (sop_instance_uid)
           WHERE own.case_id = :id AND other.case_id != :id""",
        {"id": case_id},
    ).fetchall()
    return {
        "deliveries": [
            {**row, **_why(row["reason"]), **{name: _moment(row[name]) for name in ("created_at", "delivered_at")}}
            for row in deliveries
        ],
        "actions": [
            {"action": row["action"], "account": row["account"], "time": _moment(row["time"])}
            for row in audit.of_case(db, case_id)
        ],
        "shares_images_with": [other for (other,) in rivals],
    }


def _state(case: Row, image_states: set[str], undelivered: float) -> str:
    """A case is `done` only if nothing in it failed."""
    if case["is_dismissed"]:
        return "dismissed"
    if case["state"] != "closed":
        return str(case["state"])
    if undelivered:
        return "delivering"
    if image_states & {"copy", "conflict"}:
        return "conflict" if "conflict" in image_states else "analysing"
    if "failed" in image_states:
        return "partial" if "analysed" in image_states else "failed"
    return "done" if "analysed" in image_states else "skipped"


def _failure(row: Row) -> Report:
    named = {name: row[name] for name in ("case_id", "accession", "subject")}
    return named | {"time": _moment(row["time"]), **_why(row["reason"])}
