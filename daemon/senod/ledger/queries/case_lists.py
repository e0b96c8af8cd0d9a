"""The cases and images that the console's pages list."""

from senod.ledger.database import Db
from senod.ledger.entries import CaseEntry, ImageEntry
from senod.ledger.studies import images
from senod_workers.aesthetics.spec import AESTHETICS


def with_photographs(db: Db, *, after: int, limit: int) -> list[CaseEntry]:
    """Return the cases that have photographs, the oldest first, each with its `place` in that order."""
    query = "SELECT rowid AS place, * FROM cases WHERE has_photographs AND rowid > ? ORDER BY rowid LIMIT ?"
    return db.all(CaseEntry, query, (after, limit))


def find_case(db: Db, case_id: str) -> CaseEntry | None:
    """Return the case with this ID."""
    return db.first(CaseEntry, "SELECT * FROM cases WHERE id = ?", (case_id,))


def case_of(db: Db, case_id: str) -> CaseEntry:
    """Return a case that the ledger itself has named."""
    return db.get(CaseEntry, case_id)


def find_image(db: Db, case_id: str, image_id: int) -> ImageEntry | None:
    """Return the image with this ID, if it belongs to the case."""
    return db.first(ImageEntry, "SELECT * FROM images WHERE id = ? AND case_id = ?", (image_id, case_id))


def study_images(db: Db, case_id: str) -> list[ImageEntry]:
    """Return the images that make up a study, in the order of arrival, whether or not their pixels are still kept."""
    return db.all(ImageEntry, f"SELECT * FROM images WHERE case_id = ? AND {images.IN_STUDY} ORDER BY id", (case_id,))


def photographs(db: Db, case_id: str) -> list[ImageEntry]:
    """Return those of `study_images` that are photographs."""
    return [image for image in study_images(db, case_id) if image.topic == AESTHETICS]


def patient_key(case: CaseEntry) -> tuple[str, str]:
    """Return what all of one patient's cases share, for statistics by patient. A name stands in for a missing ID."""
    return case.patient_id or case.patient_name or case.id, case.issuer


def count_troubled(db: Db) -> int:
    """Return how many cases have a failed image or report, or a conflict, that nobody has dismissed."""
    count: int = db.execute(
        """SELECT count(*) FROM (
               SELECT case_id FROM images INDEXED BY images_in_trouble
               WHERE state IN ('failed', 'conflict') AND NOT is_dismissed
               UNION SELECT id FROM cases WHERE state = 'failed' AND NOT is_dismissed
               UNION SELECT id FROM cases INDEXED BY cases_in_doubt
                   WHERE open_doubt IS NOT NULL AND NOT is_dismissed)"""
    ).fetchone()[0]
    return count


def with_jobs_since(db: Db, time: float, *, limit: int) -> list[str]:
    """Return cases with a job that has waited since `time` or longer."""
    query = """SELECT DISTINCT case_id FROM jobs INDEXED BY jobs_by_age
               WHERE state = 'ready' AND is_bulk IN (0, 1) AND created_at <= ? LIMIT ?"""
    return [case_id for (case_id,) in db.execute(query, (time, limit))]


def with_deliveries_since(db: Db, time: float, *, limit: int) -> list[str]:
    """Return cases with a result that has waited since `time` or longer, for a destination that is not paused."""
    query = """SELECT DISTINCT case_id FROM deliveries INDEXED BY deliveries_waiting
               CROSS JOIN results ON results.id = result_id
               WHERE state = 'waiting' AND queued_at <= ? AND destination NOT IN (SELECT destination FROM paused)
               LIMIT ?"""
    return [case_id for (case_id,) in db.execute(query, (time, limit))]
