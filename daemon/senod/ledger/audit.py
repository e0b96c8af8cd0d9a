"""Who viewed, exported, signed or mended what. No entry holds patient data."""

from senod.ledger.database import Db, Row

SAME_VISIT_SECONDS = 600


def record(
    db: Db, account: str | None, action: str, now: float, *, case_id: str | None = None, subject: str | None = None
) -> None:
    db.execute(
        "INSERT INTO actions (account, action, case_id, subject, time) VALUES (?, ?, ?, ?, ?)",
        (account, action, case_id, subject, now),
    )


def record_view(db: Db, account: str, action: str, now: float, *, case_id: str | None) -> None:
    """Pages and pictures that are fetched again soon after are one entry."""
    last = last_time(db, account, action, case_id)
    if last is None or now - last > SAME_VISIT_SECONDS:
        record(db, account, action, now, case_id=case_id)


def last_time(db: Db, account: str, action: str, case_id: str | None) -> float | None:
    row = db.execute(
        """SELECT time FROM actions INDEXED BY actions_by_case WHERE case_id IS ? AND account = ? AND action = ?
           ORDER BY id DESC LIMIT 1""",
        (case_id, account, action),
    ).fetchone()
    return row["time"] if row else None


def recent_accounts(db: Db, case_id: str, action: str, now: float) -> set[str]:
    query = "SELECT account FROM actions WHERE case_id = ? AND action = ? AND time > ?"
    return {account for (account,) in db.execute(query, (case_id, action, now - SAME_VISIT_SECONDS))}


def of_case(db: Db, case_id: str) -> list[Row]:
    return db.execute("SELECT * FROM actions WHERE case_id = ? ORDER BY id", (case_id,)).fetchall()


def latest(db: Db, *, account: str | None, before_id: int, limit: int) -> list[Row]:
    whose = "account = :account AND" if account else ""
    return db.execute(
        f"SELECT * FROM actions WHERE {whose} id < :before_id ORDER BY id DESC LIMIT :limit",
        {"account": account, "before_id": before_id, "limit": limit},
    ).fetchall()
