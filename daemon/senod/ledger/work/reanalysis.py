"""Analyse kept images again under today's settings, and replace the results that the earlier ones gave."""

from collections.abc import Sequence

from senod.ledger.database import Db
from senod.ledger.entries import ImageEntry
from senod.ledger.results import retractions
from senod.ledger.studies import images
from senod_workers import analyses


def open_images(db: Db, case_id: str) -> list[ImageEntry]:
    """Return the case's images whose results may be replaced. Only another signature replaces a signed grade."""
    study = images.of_study(db, case_id)
    signed = {image.topic for image in study if image.is_kept}
    return [image for image in study if image.topic is None or image.topic not in signed]


def begin(db: Db, case_id: str, chosen: Sequence[ImageEntry], now: float) -> None:
    """Have these images analysed again, and take back the results that the next revision will replace."""
    own = {image.topic for image in chosen}
    topics = [topic for topic, spec in analyses.specs().items() if topic in own or not spec.is_reviewed]
    retractions.supersede(db, case_id, {image.id for image in chosen}, topics, now)
    for image in chosen:
        if image.state != "pending":
            images.admit(db, image, now)
    images.report_again(db, [image.id for image in chosen])


def begin_in_bulk(db: Db, case_id: str, chosen: Sequence[ImageEntry], now: float) -> None:
    """Do `begin`, behind fresh work."""
    db.executemany("UPDATE images SET is_bulk = 1 WHERE id = ?", [(image.id,) for image in chosen])
    begin(db, case_id, [db.get(ImageEntry, image.id) for image in chosen], now)
