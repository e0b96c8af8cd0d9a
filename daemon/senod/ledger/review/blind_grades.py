"""The grades that reviewers gave before they had seen the machine's. Each belongs to one photograph."""

from dataclasses import dataclass

from senod.ledger.access.accounts import Account
from senod.ledger.database import Db
from senod.ledger.entries import CaseEntry
from senod_workers.contract.grade import Grade


@dataclass(frozen=True)
class BlindGrade:
    """One reviewer's blind grade of one photograph."""

    image_id: int
    account: str
    reviewer: str
    grade: Grade
    given_at: float


def give(db: Db, image_id: int, account: Account, grade: Grade, now: float) -> None:
    """Store the grade, in place of any that the account gave this photograph before."""
    db.execute(
        "INSERT OR REPLACE INTO blind_grades (image_id, account, reviewer, grade, given_at) VALUES (?, ?, ?, ?, ?)",
        (image_id, account.name, account.full_name, grade, now),
    )


def of_case(db: Db, case_id: str) -> list[BlindGrade]:
    """Return the blind grades of all photographs of a case."""
    rows = db.execute(
        "SELECT blind_grades.* FROM images JOIN blind_grades ON image_id = id WHERE case_id = ?", (case_id,)
    )
    return [BlindGrade(**{**row, "grade": Grade(row["grade"])}) for row in rows]


def not_graded_by(db: Db, account: str, *, after: int, limit: int) -> list[CaseEntry]:
    """Return the signed cases whose grade is of a photograph that the account has neither signed nor graded blind.

    The oldest comes first, and each has its `place` in that order.
    """
    return db.all(
        CaseEntry,
        """SELECT cases.rowid AS place, cases.* FROM reviews AS last CROSS JOIN cases ON cases.id = last.case_id
           WHERE cases.rowid > :after AND version = (
               SELECT version FROM reviews AS own WHERE case_id = last.case_id
               AND version = (SELECT max(version) FROM reviews WHERE case_id = own.case_id AND image_id = own.image_id)
               ORDER BY json_extract(review, '$.landmarks') IS NULL, version DESC LIMIT 1)
           AND NOT EXISTS (SELECT 1 FROM blind_grades WHERE image_id = last.image_id AND account = :account)
           AND NOT EXISTS (SELECT 1 FROM reviews
                           WHERE image_id = last.image_id AND json_extract(review, '$.account') = :account)
           ORDER BY cases.rowid LIMIT :limit""",
        {"account": account, "after": after, "limit": limit},
    )


def with_own_grades(db: Db) -> list[CaseEntry]:
    """Return the cases that have a signature or a blind grade, the oldest first."""
    return db.all(
        CaseEntry,
        """SELECT * FROM cases WHERE id IN (
               SELECT case_id FROM reviews UNION SELECT case_id FROM blind_grades JOIN images ON images.id = image_id)
           ORDER BY rowid""",
    )
