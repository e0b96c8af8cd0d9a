"""Analyse images again under today's model and settings, and replace the results that the earlier ones gave.

An operator may order that, a report may need it so as not to mix two models, and a fetch does it for known images.
"""

from collections.abc import Sequence

from senod.ledger.database import Db, key_of
from senod.ledger.entries import CaseEntry, ImageEntry
from senod.ledger.reading import stored_mammograms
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


def up_to_date_images(db: Db, study_id: int, model: str | None) -> set[str]:
    """Return the hashed UIDs of a fetched study's images that senod has, and need not search with `model` again."""
    query = "SELECT DISTINCT case_id FROM fetch_images WHERE study_id = ? AND case_id IS NOT NULL"
    keys: set[str] = set()
    for (case_id,) in db.execute(query, (study_id,)).fetchall():
        outdated = {image.id for image in _outdated(db, case_id, model)}
        held = [*images.of_study(db, case_id), *images.dropped(db, case_id)]
        keys |= {key_of(image.sop_instance_uid) for image in held if image.id not in outdated}
    return keys


def image_to_renew(db: Db, case_id: str, digest: str, model: str | None, *, may_send: bool) -> ImageEntry | None:
    """Return the case's image with these bytes if a fetch is to have it searched again, with `model`.

    A case in doubt is left alone, and so is a live one unless the fetch `may_send` its results.
    """
    case = db.get(CaseEntry, case_id)
    if case.is_in_doubt or (case.sends_results and not may_send):
        return None
    return next((image for image in _outdated(db, case_id, model) if image.digest == digest), None)


def renew(db: Db, image: ImageEntry, file: str, now: float) -> None:
    """Have an image searched again from `file`, which is its own, or a new one with its bytes if that has expired."""
    db.execute("UPDATE claims SET file = ? WHERE id = ?", (file, image.claim_id))
    db.execute("UPDATE images SET file = ?, is_bulk = 1 WHERE id = ?", (file, image.id))
    begin(db, image.case_id, [db.get(ImageEntry, image.id)], now)


def _outdated(db: Db, case_id: str, model: str | None) -> list[ImageEntry]:
    """Return the mammograms that another model or operating point has searched. Release 0.1.0 did not note which."""
    outdated = []
    for mammogram in stored_mammograms.of_case(db, case_id):
        searched = mammogram.summary and mammogram.summary.searched
        is_outdated = searched.model != model if searched else mammogram.image.state == "analysed"
        if is_outdated:
            outdated.append(mammogram.image)
    return outdated
