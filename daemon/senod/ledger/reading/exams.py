"""One row for each case with mammograms, from which come the reading list and the running totals by device."""

import json
import secrets
import sqlite3
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime

from senod.ledger.database import Db
from senod.ledger.entries import CaseEntry, ImageEntry
from senod.ledger.reading import devices, stored_mammograms
from senod.ledger.reading.stored_mammograms import StoredMammogram
from senod.reasons import Hold
from senod.site_figures import exam_counts

UNKNOWN_DEVICE = "unknown"


@dataclass(frozen=True)
class ListedExam:
    """What a list of cases says of an exam."""

    marks: int | None
    """Attention marks, or None if no image was searched."""
    score: float | None
    has_strong_mark: bool
    finished_by: list[str]
    """The readers who have read it in full. The first one's reading counts."""
    begun_by: list[str]
    is_disputed: bool
    can_be_read: bool


def refresh(db: Db, case_id: str, now: float) -> None:
    """Work out the case's row again, and move the totals by the difference. A case in progress keeps its old row."""
    case = db.first(CaseEntry, "SELECT * FROM cases WHERE id = ?", (case_id,))
    if case is None or case.state not in ("closed", "failed", "withdrawn"):
        return
    old = db.execute("SELECT * FROM exams WHERE case_id = ?", (case_id,)).fetchone()
    mammograms = stored_mammograms.of_case(db, case_id)
    new = _row(case, mammograms, old, now) if _can_be_counted(case, mammograms) else None
    if new == (dict(old) if old else None):
        return
    if old:
        devices.add_counts(db, old["device"], old["day"], json.loads(old["counts"]), sign=-1)
        db.execute("DELETE FROM exams WHERE case_id = ?", (case_id,))
    if new:
        enter(db, new)
        if old is None and not any(mammogram.image.is_bulk for mammogram in mammograms):
            devices.watch(db, str(new["device"]), [each.searched for each in mammograms if each.searched], now)


def enter(db: Db, row: Mapping[str, object]) -> None:
    """Insert a row of `exams`, and add its counts to the totals."""
    db.execute(f"INSERT INTO exams ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})", [*row.values()])
    devices.add_counts(db, str(row["device"]), str(row["day"]), json.loads(str(row["counts"])))


def recount(db: Db, now: float, *, limit: int) -> int:
    """Count again some exams that an earlier release counted, the read ones first. Return how many."""
    query = "SELECT case_id FROM exams INDEXED BY exams_to_recount WHERE is_outdated ORDER BY is_read DESC LIMIT ?"
    outdated = db.execute(query, (limit,)).fetchall()
    for (case_id,) in outdated:
        db.execute("UPDATE exams SET is_outdated = 0 WHERE case_id = ?", (case_id,))
        refresh(db, case_id, now)
    return len(outdated)


def add_to_sample(db: Db, case_id: str, now: float) -> None:
    """Make an exam one of the random sample, on which accuracy is measured."""
    db.execute("UPDATE exams SET is_sampled = 1 WHERE case_id = ?", (case_id,))
    refresh(db, case_id, now)


def find(db: Db, case_id: str) -> ListedExam | None:
    """Return the case's exam, if it has mammograms and has been reported."""
    row = db.execute("SELECT * FROM exams WHERE case_id = ?", (case_id,)).fetchone()
    if row is None:
        return None
    return ListedExam(
        marks=row["marks"],
        score=row["score"],
        has_strong_mark=bool(row["marks"] if row["is_outdated"] else "flag:all:strong" in json.loads(row["counts"])),
        finished_by=json.loads(row["finished_by"]),
        begun_by=json.loads(row["begun_by"]),
        is_disputed=bool(row["is_disputed"]),
        can_be_read=bool(row["can_be_read"]),
    )


def _can_be_counted(case: CaseEntry, mammograms: list[StoredMammogram]) -> bool:
    """Return whether the case belongs in the site's figures.

    An unreadable photograph is no exam, and a search by release 0.1.0 left nothing to count.
    """
    is_exam = case.has_mammograms or not case.has_photographs
    return bool(is_exam and mammograms and all(m.summary or m.image.state != "analysed" for m in mammograms))


def _row(case: CaseEntry, mammograms: list[StoredMammogram], old: sqlite3.Row | None, now: float) -> dict[str, object]:
    """Return the case's row of `exams`. It keeps its lot, its place in the sample and its turnaround."""
    searched = [mammogram for mammogram in mammograms if mammogram.searched]
    readings = stored_mammograms.readings_of(searched)
    with_pixels = [mammogram.judged for mammogram in searched if mammogram.judged and mammogram.image.file]
    named = Counter(mammogram.summary.device for mammogram in mammograms if mammogram.summary)
    is_sampled, turnaround_s = bool(old and old["is_sampled"]), old["turnaround_s"] if old else None
    is_finished = case.state == "closed" and case.hold not in (Hold.IN_PROGRESS, Hold.UNDELIVERED, Hold.CONFLICT)
    if turnaround_s is None and is_finished and searched and not any(m.image.is_bulk for m in searched):
        turnaround_s = max(0.0, now - case.last_received_at)
    unsearched = [_why_unsearched(each.image) for each in mammograms if each.image.state != "analysed"]
    counted = exam_counts.count_exam(readings, unsearched, turnaround_s, is_sampled=is_sampled)
    return {
        "case_id": case.id,
        "device": next((device for device, _ in named.most_common() if device), UNKNOWN_DEVICE),
        "day": case.study_date or f"{datetime.fromtimestamp(case.created_at, UTC).astimezone():%Y-%m-%d}",
        "counts": json.dumps(counted),
        "marks": counted.get("marks", 0) if searched else None,
        "score": exam_counts.score_of(readings.images),
        "doubt": exam_counts.doubt_of(with_pixels),
        "turnaround_s": turnaround_s,
        "draw": old["draw"] if old else secrets.randbits(62),
        "is_sampled": is_sampled,
        "is_read": bool(readings.finished_by),
        "can_be_read": bool(readings.finished_by) or 0 < len(with_pixels) == len(searched),
        "finished_by": json.dumps(readings.finished_by),
        "begun_by": json.dumps(readings.begun_by),
        "is_disputed": readings.is_disputed,
        "is_outdated": False,
    }


def _why_unsearched(image: ImageEntry) -> str:
    """Return the name under which the figures count an image that was not searched."""
    reason = json.loads(image.unsearched)["reason"] if image.unsearched else image.reason
    return f"{'failed' if image.state == 'failed' else 'skipped'}:{reason}"
