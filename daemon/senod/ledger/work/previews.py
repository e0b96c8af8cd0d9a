"""The console's pictures. A worker draws each when it is first asked for, or is about to be."""

from collections.abc import Sequence
from dataclasses import dataclass

from senod.ledger import trash
from senod.ledger.database import Db
from senod.ledger.entries import ImageEntry
from senod.ledger.reading import stored_mammograms
from senod_workers.contract import PreviewOutcome, Sketch

RETRY_SECONDS = 60
"""How long a failure to draw stands."""
MOST_MAMMOGRAMS = 200
"""Of searched mammograms, only this many keep their pictures, which take 2 to 10 MB each. The oldest go first."""


@dataclass(frozen=True)
class Preview:
    """A picture for the console, or why there is none."""

    outcome: PreviewOutcome
    file: str | None
    levels_file: str | None
    """The same picture in 16 bits, for a mammogram that was searched."""


def can_be_drawn(image: ImageEntry) -> bool:
    """Return whether the image has been analysed, and still has its pixels."""
    return bool(image.file and image.analysis_file and image.state in ("analysed", "skipped", "failed"))


def find(db: Db, image_id: int) -> Preview | None:
    """Return the image's preview, if a worker has made one."""
    row = db.execute("SELECT * FROM previews WHERE image_id = ?", (image_id,)).fetchone()
    return Preview(PreviewOutcome.model_validate_json(row["outcome"]), row["file"], row["levels_file"]) if row else None


def ask_for(db: Db, image: ImageEntry, now: float) -> Preview | None:
    """Return the preview, or None while a worker has yet to draw it."""
    db.execute(
        "DELETE FROM previews WHERE image_id = ? AND file IS NULL AND made_at < ?", (image.id, now - RETRY_SECONDS)
    )
    preview = find(db, image.id)
    if preview is None and can_be_drawn(image):
        db.execute(
            """INSERT INTO jobs (kind, case_id, image_id, is_bulk, created_at, due_at)
               SELECT 'preview', :case_id, :id, 0, :now, :now
               WHERE NOT EXISTS (SELECT 1 FROM jobs WHERE image_id = :id)""",
            {"case_id": image.case_id, "id": image.id, "now": now},
        )
    return preview


def ask_ahead(db: Db, case_id: str, now: float) -> None:
    """Have the searched mammograms of a case drawn, since a reader is likely to open them next."""
    for mammogram in stored_mammograms.of_case(db, case_id):
        if mammogram.searched:
            ask_for(db, mammogram.image, now)


def sketches(db: Db, case_id: str) -> dict[int, Sketch]:
    """Return, by image, what can be shown of a case's mammograms before any worker has drawn them."""
    return {
        each.image.id: each.searched.sketch
        for each in stored_mammograms.of_case(db, case_id)
        if each.searched and each.searched.sketch and can_be_drawn(each.image)
    }


def enter(db: Db, image_id: int, outcome: PreviewOutcome, files: Sequence[str], now: float) -> None:
    """Record what a worker drew: no file, a picture, or a picture and its levels."""
    file, levels_file = [*files, None, None][:2]
    db.execute(
        "INSERT INTO previews VALUES (?, ?, ?, ?, ?)", (image_id, outcome.model_dump_json(), file, now, levels_file)
    )
    query = """SELECT image_id FROM previews WHERE levels_file IS NOT NULL
               ORDER BY image_id = ? DESC, made_at DESC, image_id DESC LIMIT -1 OFFSET ?"""
    for (oldest,) in db.execute(query, (image_id, MOST_MAMMOGRAMS)).fetchall():
        trash.preview_of(db, oldest)


def clear(db: Db) -> None:
    """Forget every preview. Call it at start-up, when the spool has deleted their files."""
    db.execute("DELETE FROM previews")
    db.execute("DELETE FROM jobs WHERE state IN ('ready', 'running') AND is_bulk = 0 AND kind = 'preview'")
