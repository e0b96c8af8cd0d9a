"""Move a case through its states, and decide when its study is complete.

    analysing <--> receiving --> reporting --> closed or failed

A case is `analysing` while an image waits for its analysis, and `receiving` while more images may come. Once the study
is complete, it is `reporting` until a worker has made its results. Any change to its images starts it again, through
`images.reopen`. An operator can make it `withdrawn` from any state.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import structlog

from senod import metrics
from senod.ledger.database import Db
from senod.ledger.entries import CaseEntry, ImageEntry
from senod.ledger.results import notes, remakes, retractions
from senod.ledger.review import reviews
from senod.ledger.studies import images, retention
from senod.ledger.studies.reconcile import reconcile
from senod_workers.contract import STANDARD_VIEWS
from senod_workers.reasons import Reason

log = structlog.get_logger()

LONGEST_TRANSFER_SECONDS = 900
"""A sender that trickles for longer than this no longer keeps studies waiting."""


@dataclass(frozen=True)
class Traffic:
    """What the receiver is busy with."""

    connected_cases: frozenset[str] = frozenset()
    """The cases that associations still open have added to."""
    transfer_starts: tuple[float, ...] = ()
    """When each object that is still arriving began. Its study is unknown until it ends."""


def complete_studies(db: Db, traffic: Traffic, now: float, *, quiet_seconds: float) -> None:
    """Order the results of each study whose images are all analysed, and of which no more are expected.

    A study that is empty, or waits for an operator, is closed with no results.
    """
    for case in db.all(CaseEntry, "SELECT * FROM cases WHERE state = 'receiving'"):
        members, dropped = images.of_study(db, case.id), images.dropped(db, case.id)
        # If all other images have gone to another patient, the dropped ones are hers too, and are not reported here.
        is_empty = not members and (not dropped or _has_lost_images(db, case))
        trigger = "empty" if is_empty else _trigger(db, case, members, traffic, now, quiet_seconds)
        awaits_copy = case.is_in_doubt and not case.open_doubt  # once it is decoded, it may turn out a correction
        if trigger is None or awaits_copy:
            continue
        retractions.of_corrections(db, case, now)
        if is_empty or case.open_doubt:
            db.execute("UPDATE cases SET state = 'closed' WHERE id = ?", (case.id,))
            retention.refresh_case(db, case.id, now)
            notes.order_jobs(db, case.id, now)
            continue
        db.execute("UPDATE cases SET state = 'reporting' WHERE id = ?", (case.id,))
        db.execute(
            "INSERT INTO jobs (kind, case_id, is_bulk, created_at, due_at) VALUES ('study', ?, ?, ?, ?)",
            (case.id, all(image.is_bulk for image in members or dropped), now, now),
        )
        log.info("study_completed", case_id=case.id, trigger=trigger, duration_s=now - case.created_at)


def _has_lost_images(db: Db, case: CaseEntry) -> bool:
    query = "SELECT 1 FROM claims WHERE case_id = ? AND +state IN ('conflict', 'replaced') AND is_live = ?"
    return db.exists(query, (case.id, case.sends_results))


def _trigger(
    db: Db, case: CaseEntry, members: Sequence[ImageEntry], traffic: Traffic, now: float, quiet_seconds: float
) -> str | None:
    """Return why no more images are expected, or None if some may be.

    The study is complete at once if its senders have hung up and it is wholly fetched, has the four standard views, or
    has just been signed. Otherwise it must have been quiet for `quiet_seconds`, with no transfer under way that began
    by then.
    """
    views = {image.view for image in members if image.state != "skipped"}
    # An archive sends a corrected study image by image.
    filings = {image.filing for image in members}
    is_half_corrected = len(filings) > 1 and any(image.corrected_at for image in members)
    if case.id not in traffic.connected_cases and not is_half_corrected:
        if case.fetched_at is not None and case.fetched_at >= case.last_received_at:
            return "fetched"
        if views >= set(STANDARD_VIEWS):
            return "four_views"
        if reviews.unreported(db, case.id):
            return "signed"
    quiet_at = case.last_received_at + quiet_seconds
    may_be_arriving = any(now - LONGEST_TRANSFER_SECONDS < start <= quiet_at for start in traffic.transfer_starts)
    return "quiet" if now >= quiet_at and not may_be_arriving else None


def resume(db: Db, now: float) -> None:
    """At start-up, restart every quiet period, and try again the reports that have failed.

    No sender could reach the daemon while it was down, so that silence says nothing. Each unfinished case is also
    reconciled, since an earlier release may have left it under other rules.
    """
    query = "SELECT id FROM cases WHERE expired_at IS NULL AND hold IN ('in_progress', 'conflict', 'undelivered')"
    for (case_id,) in db.execute(query).fetchall():
        reconcile(db, case_id, now)
    db.execute("UPDATE cases SET last_received_at = ? WHERE state IN ('analysing', 'receiving')", (now,))
    for (case_id,) in db.execute("SELECT id FROM cases WHERE state = 'failed' AND NOT is_dismissed").fetchall():
        images.reopen(db, case_id, now)


def fail(db: Db, case_id: str, reason: Reason, now: float) -> None:
    """Record that the case's report could not be made. The rejection notes for its wrong results still go out."""
    db.execute("UPDATE cases SET state = 'failed', reason = ? WHERE id = ?", (reason, case_id))
    retention.refresh_case(db, case_id, now)
    notes.order_jobs(db, case_id, now)


def dismiss(db: Db, case_id: str, *, gives_up_review: bool) -> None:
    """Let a case expire in spite of what has failed or is in doubt."""
    db.execute("UPDATE cases SET is_dismissed = state != 'withdrawn' WHERE id = ?", (case_id,))
    query = "UPDATE images SET is_dismissed = 1, needs_review = needs_review AND NOT ? WHERE case_id = ?"
    db.execute(query, (gives_up_review, case_id))


def make_live(db: Db, case_id: str) -> None:
    """Note that a case's results are wanted, even if it was dismissed or only fetched."""
    query = "UPDATE claims SET is_live = 1 WHERE case_id = (SELECT id FROM cases WHERE id = ? AND NOT sends_results)"
    db.execute(query, (case_id,))
    db.execute("UPDATE cases SET is_dismissed = 0, sends_results = 1 WHERE id = ?", (case_id,))


def wrap_up(db: Db, case_id: str, now: float) -> None:
    """Follow up a report or a delivery: order the notes and remakes that waited for it, and log a finished case."""
    retention.refresh_case(db, case_id, now)
    notes.order_jobs(db, case_id, now)
    remakes.order_jobs(db, case_id, now)
    case = db.first(
        CaseEntry,
        """SELECT * FROM cases WHERE id = ? AND state = 'closed' AND NOT EXISTS (
               SELECT 1 FROM results JOIN deliveries ON result_id = results.id
               WHERE case_id = cases.id AND +deliveries.state = 'waiting')""",
        (case_id,),
    )
    if case:
        log.info("case_finished", case_id=case_id, revision=case.revision, duration_s=now - case.created_at)
        metrics.STAGE_SECONDS.labels("turnaround").observe(now - case.last_received_at)
