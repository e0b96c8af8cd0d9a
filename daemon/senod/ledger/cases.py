"""Decide when a study is complete, and when its case is finished."""

from dataclasses import dataclass

import structlog

from senod import metrics
from senod.ledger import images, retention, reviews
from senod.ledger.database import Db
from senod_workers.contract import STANDARD_VIEWS
from senod_workers.reasons import Reason

log = structlog.get_logger()

LONGEST_TRANSFER_SECONDS = 900
"""A sender that trickles for longer than this no longer keeps studies waiting."""


@dataclass(frozen=True)
class Traffic:
    """What the receiver is busy with."""

    connected_keys: frozenset[str] = frozenset()
    """The cases that associations still open have added to."""
    transfer_starts: tuple[float, ...] = ()
    """When each object that is still arriving began. Its study is unknown until it ends."""


def complete_studies(db: Db, traffic: Traffic, now: float, *, quiet_seconds: float) -> None:
    """Make the assembly job of each study that is complete and whose images are all settled."""
    for case in db.execute("SELECT * FROM cases WHERE state = 'receiving'").fetchall():
        members = images.of_study(db, case["id"])
        views = {image["view"] for image in members if image["state"] != "skipped"}
        quiet_at = case["last_received_at"] + quiet_seconds
        may_be_arriving = any(now - LONGEST_TRANSFER_SECONDS < start <= quiet_at for start in traffic.transfer_starts)
        if views >= set(STANDARD_VIEWS) and case["key"] not in traffic.connected_keys:
            trigger = "four_views"
        elif reviews.unreported(db, case["id"]) and case["key"] not in traffic.connected_keys:
            trigger = "signed"
        elif now >= quiet_at and not may_be_arriving:
            trigger = "quiet"
        else:
            continue
        db.execute("UPDATE cases SET state = 'reporting' WHERE id = ?", (case["id"],))
        db.execute(
            "INSERT INTO jobs (kind, case_id, is_bulk, created_at, due_at) VALUES ('study', ?, ?, ?, ?)",
            (case["id"], all(image["is_bulk"] for image in members), now, now),
        )
        log.info("study_completed", case_id=case["id"], trigger=trigger, duration_s=now - case["created_at"])


def resume(db: Db, now: float) -> None:
    """At start-up, give studies whose report could not be made another go, and restart quiet periods.

    While the daemon was down, senders were not quiet by choice.
    """
    db.execute("UPDATE cases SET last_received_at = ? WHERE state IN ('analysing', 'receiving')", (now,))
    for (case_id,) in db.execute("SELECT id FROM cases WHERE state = 'failed' AND NOT is_dismissed").fetchall():
        images.reopen(db, case_id, now)


def fail(db: Db, case_id: str, reason: Reason, now: float) -> None:
    db.execute("UPDATE cases SET state = 'failed', reason = ? WHERE id = ?", (reason, case_id))
    retention.update_hold(db, case_id, now)


def wrap_up(db: Db, case_id: str, now: float) -> None:
    """After a report or a delivery: mark the moment when nothing is left to do for a case."""
    retention.update_hold(db, case_id, now)
    case = db.execute(
        """SELECT * FROM cases WHERE id = ? AND state = 'closed' AND NOT EXISTS (
               SELECT 1 FROM results JOIN deliveries ON result_id = results.id
               WHERE case_id = cases.id AND +deliveries.state = 'waiting')""",
        (case_id,),
    ).fetchone()
    if case:
        log.info("case_finished", case_id=case_id, revision=case["revision"], duration_s=now - case["created_at"])
        metrics.STAGE_SECONDS.labels("turnaround").observe(now - case["last_received_at"])
