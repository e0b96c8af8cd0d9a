"""Readers' verdicts on mammograms, and the judged images that are kept past retention."""

from senod.ledger.database import Db
from senod.ledger.entries import CaseEntry, ImageEntry, VerdictEntry, filled
from senod.ledger.queries import case_lists, queues
from senod.ledger.reading import stored_mammograms
from senod.ledger.studies import retention
from senod.site_figures import Judgement
from senod.site_figures.dataset import LabelledImage


def of_reader(db: Db, image_id: int, reader: str) -> tuple[Judgement, int]:
    """Return what a reader has said of an image, and how often that was saved."""
    row = db.first(VerdictEntry, "SELECT * FROM verdicts WHERE image_id = ? AND reader = ?", (image_id, reader))
    return (Judgement.model_validate_json(row.judgement), row.version) if row else (Judgement(), 0)


def save(db: Db, image: ImageEntry, reader: str, judgement: Judgement, now: float, *, quota_bytes: float) -> None:
    """Replace a reader's judgement of an image that still has its pixels.

    While any reader's judgement says anything, the image is kept past retention, within the quota.
    """
    db.execute(
        """INSERT INTO verdicts (image_id, reader, version, judgement, judged_at) VALUES (?1, ?2, 1, ?3, ?4)
           ON CONFLICT (image_id, reader) DO UPDATE SET version = version + 1, judgement = ?3, judged_at = ?4""",
        (image.id, reader, judgement.model_dump_json(), now),
    )
    if judgement.is_fully_read:
        db.execute(
            """UPDATE verdicts SET read_order = 1 + (
                   SELECT coalesce(max(read_order), 0) FROM images JOIN verdicts ON image_id = id WHERE case_id = ?)
               WHERE image_id = ? AND reader = ? AND read_order IS NULL""",
            (image.case_id, image.id, reader),
        )
    said = db.execute("SELECT judgement FROM verdicts WHERE image_id = ?", (image.id,)).fetchall()
    db.execute("DELETE FROM kept_images WHERE image_id = ?", (image.id,))
    if not all(Judgement.model_validate_json(text).is_empty for (text,) in said):
        size = sum((db.folder / filled(file)).stat().st_size for file in (image.file, image.analysis_file))
        db.execute("INSERT INTO kept_images (image_id, bytes) VALUES (?, ?)", (image.id, size))
    keep_to_quota(db, now, quota_bytes=quota_bytes)
    retention.refresh_case(db, image.case_id, now)


def kept(db: Db) -> tuple[int, int]:
    """Return how many judged images are kept past retention, and their size in bytes."""
    totals = queues.tallies(db, "kept")
    return totals.get("images", 0), totals.get("bytes", 0)


def keep_to_quota(db: Db, now: float, *, quota_bytes: float) -> None:
    """Let the images that were judged longest ago expire like any other, until the rest fit. Their verdicts stay."""
    while kept(db)[1] > quota_bytes:
        query = "DELETE FROM kept_images WHERE place = (SELECT min(place) FROM kept_images) RETURNING image_id"
        (image_id,) = db.execute(query).fetchone()
        (case_id,) = db.execute("SELECT case_id FROM images WHERE id = ?", (image_id,)).fetchone()
        retention.refresh_case(db, case_id, now)


def labelled_images(db: Db) -> list[LabelledImage]:
    """Return each judged image with the judgement that counts. A patient is known by her first case."""
    images, first_cases = [], dict[object, str]()
    for case in _judged_cases(db):
        patient = first_cases.setdefault(case_lists.patient_key(case), f"patient-{case.id}")
        mammograms = stored_mammograms.of_case(db, case.id)
        readings = stored_mammograms.readings_of(mammograms)
        for mammogram in mammograms:
            image, judged = mammogram.image, mammogram.judged
            if judged and (judgement := readings.judgement_that_counts(judged)):
                file = db.folder / image.file if image.file else None
                images.append(LabelledImage(f"site-{image.id}", patient, file, judged.search, judgement))
    return images


def _judged_cases(db: Db) -> list[CaseEntry]:
    """Return the cases that have a verdict and are not in doubt, the oldest first."""
    return db.all(
        CaseEntry,
        """SELECT * FROM cases WHERE NOT is_in_doubt AND id IN (
               SELECT case_id FROM verdicts CROSS JOIN images ON images.id = image_id) ORDER BY rowid""",
    )
