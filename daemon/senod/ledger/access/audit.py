"""The audit trail: who viewed, exported, signed or mended what. No entry holds patient data."""

import math
from dataclasses import dataclass

from senod.ledger.database import Db
from senod.ledger.entries import AuditEntry
from senod.ledger.queries import search_terms

SAME_VIEW_SECONDS = 600
"""Views of one thing by one account within this time make one entry, so that reloads do not flood the trail."""


@dataclass(frozen=True)
class Filter:
    """Which entries are wanted. What is left empty excludes nothing."""

    account: str = ""
    case_words: str = ""
    """A case's ID, or words that find it in the list of cases."""
    since: float = -math.inf
    until: float = math.inf


def record(
    db: Db, account: str | None, action: str, now: float, *, case_id: str | None = None, subject: str | None = None
) -> None:
    """Enter an action. No account means the command line. The subject is a destination or an account."""
    db.execute(
        "INSERT INTO actions (account, action, case_id, subject, time) VALUES (?, ?, ?, ?, ?)",
        (account, action, case_id, subject, now),
    )


def record_view(db: Db, account: str, action: str, now: float, *, case_id: str | None) -> None:
    """Enter that an account saw something, unless it did so within `SAME_VIEW_SECONDS`."""
    last = last_time(db, account, action, case_id)
    if last is None or now - last > SAME_VIEW_SECONDS:
        record(db, account, action, now, case_id=case_id)


def last_time(db: Db, account: str, action: str, case_id: str | None) -> float | None:
    """Return when the account last did this to the case, if ever."""
    row = db.execute(
        """SELECT time FROM actions INDEXED BY actions_by_case WHERE case_id IS ? AND account = ? AND action = ?
           ORDER BY id DESC LIMIT 1""",
        (case_id, account, action),
    ).fetchone()
    return row["time"] if row else None


def recent_accounts(db: Db, case_id: str, action: str, now: float) -> set[str]:
    """Return who did this to the case within `SAME_VIEW_SECONDS`."""
    query = "SELECT account FROM actions WHERE case_id = ? AND action = ? AND time > ?"
    return {account for (account,) in db.execute(query, (case_id, action, now - SAME_VIEW_SECONDS))}


def of_case(db: Db, case_id: str) -> list[AuditEntry]:
    """Return all entries about a case, the oldest first."""
    return db.all(AuditEntry, "SELECT * FROM actions WHERE case_id = ? ORDER BY id", (case_id,))


def latest(db: Db, wanted: Filter, *, before_id: int, limit: int) -> list[AuditEntry]:
    """Return the entries before `before_id` that pass the filter, the latest first."""
    conditions, values = ["id < ?", "time >= ?", "time < ?"], list[object]((before_id, wanted.since, wanted.until))
    if wanted.account:
        conditions.append("account = ?")
        values.append(wanted.account)
    if wanted.case_words:
        matches, bounds = search_terms.matching(wanted.case_words)
        conditions.append(f"case_id IN (SELECT id FROM cases WHERE {matches})")
        values += bounds
    query = f"SELECT * FROM actions WHERE {' AND '.join(conditions)} ORDER BY id DESC LIMIT ?"
    return db.all(AuditEntry, query, (*values, limit))
