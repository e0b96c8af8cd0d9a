"""Decide when a case may expire, which deletes its pixels and keeps its findings.

A *hold* is a reason to keep a case, such as a result that is not yet delivered. A case expires once nothing has held it
for the days that the settings give.
"""

import structlog

from senod.ledger import trash
from senod.ledger.database import Db
from senod.ledger.reading import exams
from senod.reasons import Hold

log = structlog.get_logger()

_IMAGES = "SELECT 1 FROM images WHERE case_id = :id AND NOT is_dismissed AND +state"
_COPIES = "SELECT 1 FROM claims WHERE case_id = :id AND +state = 'copy'"
_CASE = "SELECT 1 FROM cases WHERE id = :id"
_RESULTS = "SELECT 1 FROM results JOIN deliveries ON result_id = results.id WHERE case_id = :id"
_STANDS = "wrong_because IS NULL AND note_cause IS NULL"

_HOLDS = {
    Hold.IN_PROGRESS: f"{_CASE} AND state IN ('analysing', 'receiving', 'reporting') UNION {_COPIES}",
    Hold.CONFLICT: f"{_CASE} AND open_doubt IS NOT NULL AND NOT is_dismissed",
    Hold.UNDELIVERED: f"{_RESULTS} AND +state = 'waiting'",
    Hold.FAILED: f"{_CASE} AND state = 'failed' AND NOT is_dismissed UNION {_IMAGES} = 'failed'",
    Hold.REVIEW: "SELECT 1 FROM images WHERE case_id = :id AND +needs_review",
    Hold.UNSENT: f"""{_CASE} AND NOT is_dismissed AND sends_results
        AND EXISTS (SELECT 1 FROM results WHERE case_id = :id AND +file IS NOT NULL AND {_STANDS})
        AND NOT EXISTS ({_RESULTS} AND revision = cases.revision AND state = 'delivered' AND {_STANDS})""",
}
"""Each reason to keep a case, with a query that finds a row while it applies. The first that applies is shown."""

NEEDS_A_PERSON = (Hold.UNDELIVERED, Hold.CONFLICT, Hold.FAILED, Hold.REVIEW, Hold.UNSENT)
"""The holds that raise an alert when they last, and that `senod dismiss` lifts."""


def hold(db: Db, case_id: str) -> Hold | None:
    """Return why the case must be kept, or None if it may expire."""
    return next((reason for reason, query in _HOLDS.items() if db.exists(query, {"id": case_id})), None)


def refresh_case(db: Db, case_id: str, now: float) -> None:
    """Work out again all that is derived from a case: its hold, and its part in the site's figures.

    Call this after any change to a case.
    """
    _note_hold(db, case_id, now)
    exams.refresh(db, case_id, now)


def _note_hold(db: Db, case_id: str, now: float) -> None:
    """Store the case's hold, whether it awaits review, and whether it has expired, so that an index can find it."""
    db.execute(
        f"""UPDATE cases SET hold = :hold, hold_since = iif(hold IS :hold, hold_since, :now),
               awaits_review = EXISTS ({_HOLDS[Hold.REVIEW]}),
               expired_at = iif(
                   :hold IS NOT NULL
                   OR EXISTS (SELECT 1 FROM claims WHERE case_id = :id AND +file IS NOT NULL AND {trash.CLAIM_MAY_GO})
                   OR EXISTS (SELECT 1 FROM results WHERE case_id = :id AND +file IS NOT NULL AND NOT is_kept),
                   NULL, coalesce(expired_at, :now))
           WHERE id = :id""",
        {"id": case_id, "hold": hold(db, case_id), "now": now},
    )


def held_since(db: Db, reason: Hold, before: float) -> list[str]:
    """Return the cases that have been held for this reason since that time or longer, the longest first."""
    query = "SELECT id FROM cases WHERE expired_at IS NULL AND hold = ? AND hold_since <= ? ORDER BY hold_since"
    return [case_id for (case_id,) in db.execute(query, (reason, before))]


def expire(db: Db, now: float, *, days: float, limit: int) -> int:
    """Give up the pixels of cases that nothing has held for `days`. Return how many were looked at."""
    due = db.execute(
        "SELECT id FROM cases WHERE expired_at IS NULL AND hold IS NULL AND hold_since <= ? LIMIT ?",
        (now - days * 86_400, limit),
    ).fetchall()
    for (case_id,) in due:
        expire_case(db, case_id, now)
    return len(due)


def expire_case(db: Db, case_id: str, now: float) -> None:
    """Give up the pixels of one case, unless something holds it."""
    if hold(db, case_id) is None:  # worked out afresh: the stored hold alone is no ground to delete
        trash.pixels_of(db, case_id)
        # With the pictures gone, no later report may try to draw them.
        db.execute("UPDATE images SET is_reported = 1 WHERE case_id = ?", (case_id,))
        log.info("case_expired", case_id=case_id)
    refresh_case(db, case_id, now)
