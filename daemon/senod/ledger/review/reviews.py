"""Signed reviews. Each is a new version of its case's grade, and none is ever changed."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from senod.ledger.database import Db
from senod.ledger.entries import CaseEntry, ImageEntry
from senod.ledger.queries import queues
from senod.ledger.studies import images, retention
from senod.reasons import Hold
from senod_workers.aesthetics.spec import AESTHETICS
from senod_workers.contract import Kind, Measured
from senod_workers.contract.review import Review


@dataclass(frozen=True)
class Signed:
    """A stored review, with the photograph that it is of and what has become of it."""

    image_id: int
    review: Review
    measured: Measured | None
    revision: int | None
    """The result set that reports it: None until then, and 0 if a later version or image overtook it."""


def history(db: Db, case_id: str) -> list[Signed]:
    """Return a case's reviews, the latest first."""
    rows = db.execute("SELECT * FROM reviews WHERE case_id = ? ORDER BY version DESC", (case_id,))
    return [
        Signed(
            row["image_id"],
            Review.model_validate_json(row["review"]),
            Measured.model_validate_json(row["measured"]) if row["measured"] else None,
            row["revision"],
        )
        for row in rows
    ]


def latest(db: Db, case_id: str) -> Signed | None:
    """Return a case's latest review."""
    return next(iter(history(db, case_id)), None)


def unreported(db: Db, case_id: str) -> Signed | None:
    """Return the latest review if no result set holds it yet."""
    signed = latest(db, case_id)
    return signed if signed and signed.revision is None else None


def in_force(signatures: Sequence[Signed]) -> list[Signed]:
    """Return the signatures that a report gives. The first gives the visit's grade, and any others are later ones.

    `signatures` are a case's, the latest first. Of each view, only the latest counts. The latest of those that has
    landmarks gives the grade, so a side view that is graded by eye does not take the frontal view's measures away.
    """
    of_views = list({each.image_id: each for each in reversed(signatures)}.values())
    of_views.sort(key=lambda each: each.review.version)
    with_landmarks = [place for place, each in enumerate(of_views) if each.review.landmarks]
    return of_views[max(with_landmarks, default=-1) :]


def to_report(db: Db, case_id: str, image_ids: Collection[int], *, remakes: int | None) -> list[Signed]:
    """Return the signatures that the next revision reports, or the one that is remade. It may have none to report."""
    signatures = history(db, case_id)
    if remakes:
        newest = next((each for each in signatures if each.revision == remakes), None)
    else:
        newest = unreported(db, case_id)
    if newest is None or newest.image_id not in image_ids:
        return []
    by_then = [each for each in signatures if each.review.version <= newest.review.version]
    return in_force([each for each in by_then if each.image_id in image_ids])


def note_reported(db: Db, case_id: str, versions: Sequence[int], revision: int, measured: Measured | None) -> None:
    """Record that a revision reports these versions, with the first one's measures. No other will be reported."""
    db.execute("UPDATE reviews SET revision = 0 WHERE case_id = ? AND revision IS NULL", (case_id,))
    if not versions:
        return
    db.executemany(
        "UPDATE reviews SET revision = ? WHERE case_id = ? AND version = ? AND revision = 0",
        [(revision, case_id, version) for version in versions],
    )
    query = "UPDATE reviews SET measured = ? WHERE case_id = ? AND version = ?"
    db.execute(query, (measured and measured.model_dump_json(), case_id, versions[0]))
    _keep_versions(db, case_id)


def awaited(db: Db, *, after: int, limit: int) -> list[CaseEntry]:
    """Return the cases that await review, the oldest first, each with its `place` in that order."""
    query = "SELECT rowid AS place, * FROM cases WHERE awaits_review = 1 AND rowid > ? ORDER BY rowid LIMIT ?"
    return db.all(CaseEntry, query, (after, limit))


def count_awaited(db: Db) -> int:
    """Return how many cases await review."""
    return queues.tallies(db, "reviews").get("awaited", 0)


def count_unseen(db: Db, account: str, *, since: float) -> int:
    """Return how many unsigned cases came after `since`, await review, and were never shown to the account."""
    count: int = db.execute(
        """SELECT count(*) FROM cases WHERE awaits_review = 1 AND created_at > ?
           AND NOT EXISTS (SELECT 1 FROM reviews WHERE case_id = cases.id)
           AND NOT EXISTS (SELECT 1 FROM actions WHERE case_id = cases.id AND account = ? AND action = 'viewed')""",
        (since, account),
    ).fetchone()[0]
    return count


def sign(db: Db, image: ImageEntry, review: Review, now: float, *, last_seen_image_id: int) -> None:
    """Enter the review and have it reported. A photograph that came after the reviewer looked still awaits review."""
    case_id = image.case_id
    db.execute("UPDATE reviews SET revision = 0 WHERE case_id = ? AND revision IS NULL", (case_id,))
    db.execute(
        "INSERT INTO reviews (case_id, version, image_id, review) VALUES (?, ?, ?, ?)",
        (case_id, review.version, image.id, review.model_dump_json()),
    )
    db.execute(
        """UPDATE images SET is_bulk = 0, is_kept = is_kept OR id = :id, needs_review = needs_review AND id > :seen
           WHERE case_id = :case_id""",
        {"case_id": case_id, "id": image.id, "seen": last_seen_image_id},
    )
    _keep_versions(db, case_id)
    images.reopen(db, case_id, now)


def follow(db: Db, image: ImageEntry) -> None:
    """Move an image's reviews to the case that it has joined, and have the last one reported there.

    A review whose version number is taken in that case gets the next free one.
    """
    query = "SELECT case_id, version FROM reviews WHERE image_id = ? AND +case_id != ? ORDER BY version"
    for old_case, old_version in db.execute(query, (image.id, image.case_id)).fetchall():
        db.execute(
            """UPDATE reviews SET case_id = :case_id, revision = 0, (version, review) = (
                   SELECT next, json_set(reviews.review, '$.version', next)
                   FROM (SELECT iif(max(version = :old_version), max(version) + 1, :old_version) AS next
                         FROM reviews WHERE case_id = :case_id))
               WHERE case_id = :old_case AND version = :old_version""",
            {"case_id": image.case_id, "old_case": old_case, "old_version": old_version},
        )
    db.execute(
        """UPDATE reviews SET revision = NULL WHERE image_id = :id
           AND version = (SELECT max(version) FROM reviews WHERE case_id = :case_id)""",
        vars(image),
    )


def close(db: Db, case_id: str, now: float, *, last_seen_image_id: int) -> None:
    """End the wait without a signature. A grade that waited to be signed before it was sent is given up."""
    db.execute("UPDATE images SET needs_review = 0 WHERE case_id = ? AND +id <= ?", (case_id, last_seen_image_id))
    if retention.hold(db, case_id) is Hold.UNSENT:
        db.execute("UPDATE cases SET is_dismissed = 1 WHERE id = ? AND NOT has_mammograms", (case_id,))
    retention.refresh_case(db, case_id, now)


def _keep_versions(db: Db, case_id: str) -> None:
    """Keep a signed case's aesthetics results past retention.

    An uploaded photograph shares its file with its image, so the two are kept or deleted together.
    """
    db.execute(
        """UPDATE results SET is_kept = 1 WHERE case_id = :id AND topic = :topic AND (
               kind != :photograph OR file IN (SELECT file FROM images WHERE case_id = :id AND is_kept))""",
        {"id": case_id, "topic": AESTHETICS, "photograph": Kind.PHOTOGRAPH},
    )
