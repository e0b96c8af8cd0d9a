"""What is known of each mammogram of a case: its device, its marks, and what readers said of it."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from senod.ledger.database import Db
from senod.ledger.entries import ImageEntry, VerdictEntry, filled
from senod.site_figures import ExamReadings, Judgement, SearchedImage
from senod_workers.contract import MammogramSummary, Searched
from senod_workers.mammography.calcifications.spec import CALCIFICATIONS


@dataclass(frozen=True)
class StoredMammogram:
    """One breast image of a case, or a file that failed before anything could tell what it is."""

    image: ImageEntry
    summary: MammogramSummary | None
    verdicts: list[VerdictEntry]
    """A row for each reader, in the order in which they began."""

    @property
    def searched(self) -> Searched | None:
        """What the search found, if the image was searched and stands in its study."""
        return self.summary.searched if self.summary and self.image.state == "analysed" else None

    @cached_property
    def judged(self) -> SearchedImage | None:
        """The search with its readers' judgements, if the image was searched."""
        said = {row.reader: Judgement.model_validate_json(row.judgement) for row in self.verdicts}
        judgements = {reader: judgement for reader, judgement in said.items() if not judgement.is_empty}
        read_order = {row.reader: filled(row.read_order) for row in self.verdicts if said[row.reader].is_fully_read}
        return SearchedImage(self.searched, judgements, read_order) if self.searched else None


def readings_of(mammograms: Iterable[StoredMammogram]) -> ExamReadings:
    """Return who has read the searched images among these, which are one exam's."""
    return ExamReadings([mammogram.judged for mammogram in mammograms if mammogram.judged])


def enter(db: Db, image_id: int, summary: MammogramSummary | None) -> None:
    """Record what an image's job says of it. A job that says nothing leaves the device known."""
    if summary:
        db.execute("INSERT OR REPLACE INTO surveys VALUES (?, ?)", (image_id, summary.model_dump_json()))


def of_case(db: Db, case_id: str) -> list[StoredMammogram]:
    """Return the case's mammograms in the order of arrival, with those of classes that are not kept."""
    rows = db.all(
        ImageEntry,
        """SELECT images.*, survey FROM images LEFT JOIN surveys ON image_id = images.id
           WHERE case_id = ? AND (unsearched IS NOT NULL OR (
               +state IN ('analysed', 'skipped', 'failed') AND (topic = ? OR (topic IS NULL AND +state = 'failed'))))
           ORDER BY images.id""",
        (case_id, CALCIFICATIONS),
    )
    query = "SELECT * FROM verdicts WHERE image_id = ? ORDER BY rowid"
    return [
        StoredMammogram(
            row,
            MammogramSummary.model_validate_json(row.survey) if row.survey else None,
            db.all(VerdictEntry, query, (row.id,)),
        )
        for row in rows
    ]
