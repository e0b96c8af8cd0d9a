"""Who viewed, exported, signed or mended what. No entry holds patient data."""

from senod.ledger.database import Db, Row

SAME_VIEW_SECONDS = 600
"""Views of one thing by one account within this time make one entry, so that reloads do not flood the trail."""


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


def of_case(db: Db, case_id: str) -> list[Row]:
    """Return all entries about a case, the oldest first."""
    return db.execute("SELECT * FROM actions WHERE case_id = ? ORDER BY id", (case_id,)).fetchall()


def latest(db: Db, *, account: str | None, before_id: int, limit: int) -> list[Row]:
    """Return the entries before `before_id`, the latest first: one account's, or everyone's."""
    whose = "account = :account AND" if account else ""
    return db.execute(
        f"SELECT * FROM actions WHERE {whose} id < :before_id ORDER BY id DESC LIMIT :limit",
        {"account": account, "before_id": before_id, "limit": limit},
    ).fetchall()
