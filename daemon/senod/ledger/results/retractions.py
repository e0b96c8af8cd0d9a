"""Take wrong results back.

That stops their deliveries, orders a rejection note for each destination that was offered them, and has the next
revision replace them. They are listed for deletion until an operator ticks them off.
"""

import json
from collections.abc import Sequence, Set
from dataclasses import dataclass

import structlog

from senod.identity import filing_differences, shown_differences
from senod.ledger import trash
from senod.ledger.database import Db
from senod.ledger.entries import CaseEntry, DeliveryEntry, ImageEntry, StoredResult, filled
from senod.ledger.results import notes
from senod.ledger.results.notes import NOTE
from senod.ledger.studies import histories, images
from senod_workers.contract import Filing, Kind, Retraction

log = structlog.get_logger()

_STANDING = f"SELECT * FROM results WHERE case_id = :case_id AND wrong_because IS NULL AND kind != '{NOTE}'"
"""A case's results that have not been taken back."""


@dataclass(frozen=True)
class WrongResult:
    """A result that has turned out wrong, and that one destination may still show."""

    case_id: str
    destination: str
    kind: str
    series_instance_uid: str
    sop_instance_uid: str
    wrong_because: str
    delivered_at: float | None
    """None if it was offered and never acknowledged."""
    note: str | None
    """The state of its rejection note's delivery, or None if it has none."""
    is_missing: bool
    """The destination was asked for it, and did not find it."""


def of_image(db: Db, image: ImageEntry, cause: Retraction, now: float, *, replaced_in: str | None = None) -> None:
    """Take back every result that speaks of this image. `replaced_in` is the case that will report it instead.

    If the image has marks, the results of the study's other marked images go too, since they pair their marks with its
    marks. A result with no recorded sources, as in format 1, speaks of every image.
    """
    wrong = db.all(
        StoredResult,
        f"""{_STANDING} AND (EXISTS (SELECT 1 FROM sources CROSS JOIN images ON images.id = image_id
                WHERE result_id = results.id AND (image_id = :id
                    OR (json_extract(:findings, '$.clusters') AND json_extract(findings, '$.clusters'))))
            OR (:reported_in IS NOT NULL AND NOT EXISTS (SELECT 1 FROM sources WHERE result_id = results.id)))""",
        vars(image),
    )
    take_back(db, wrong, cause, now, replaced_in=replaced_in)


def of_case(db: Db, case_id: str, cause: Retraction, now: float) -> None:
    """Take back every result of a case. Unless it is withdrawn, its waiting notes get its new details."""
    results = db.all(StoredResult, _STANDING, {"case_id": case_id})
    is_withdrawal = cause is Retraction.WITHDRAWN  # only that takes back an uploaded photograph, which is never remade
    take_back(db, [result for result in results if is_withdrawal or result.kind != Kind.PHOTOGRAPH], cause, now)
    if not is_withdrawal:
        for note in notes.waiting(db, case_id):
            notes.rewrite(db, note.id)


def await_check(db: Db, image: ImageEntry) -> None:
    """Hold back a corrected image's results until `of_corrections`, and remember the claim that they were made from."""
    if image.reported_in is not None:
        query = "UPDATE images SET reported_claim = coalesce(reported_claim, ?) WHERE id = ?"
        db.execute(query, (image.claim_id, image.id))
        await_check_of_case(db, image.case_id)


def await_check_of_case(db: Db, case_id: str) -> None:
    """Hold back a case's results until `of_corrections`, and remember the details under which they are filed."""
    db.execute(
        """UPDATE cases SET reported_as = json_object(
               'patient_name', patient_name, 'birth_date', birth_date, 'accession', accession)
           WHERE id = ? AND reported_as IS NULL""",
        (case_id,),
    )


def of_corrections(db: Db, case: CaseEntry, now: float) -> None:
    """Check the results that corrections have held back, once the study is complete, and take back the wrong ones.

    A changed UID, side or view makes that image's results wrong. A changed name, birth date or accession number makes
    all of the case's wrong. If a header was changed and then changed back, the results stand, and may leave again.
    """
    if case.reported_as is None:
        return
    claims = histories.claims_of(db, [case.id])
    query = "SELECT * FROM images WHERE case_id = ? AND reported_claim IS NOT NULL"
    for image in db.all(ImageEntry, query, (case.id,)):
        old, new = (histories.as_claim(claims[filled(number)]) for number in (image.reported_claim, image.claim_id))
        if old.uid != new.uid or shown_differences(old, new):
            of_image(db, image, Retraction.CORRECTED, now)
            images.report_again(db, [image.id])
    reported = Filing(**json.loads(case.reported_as))
    present = Filing(**{name: getattr(case, name) for name in reported.model_fields_set})
    if changes := filing_differences(reported, present):
        is_correction = any(change.old for change in changes)
        of_case(db, case.id, Retraction.CORRECTED if is_correction else Retraction.SUPERSEDED, now)
    db.execute("UPDATE images SET reported_claim = NULL WHERE case_id = ?", (case.id,))
    db.execute("UPDATE cases SET reported_as = NULL WHERE id = ?", (case.id,))


def supersede(db: Db, case_id: str, image_ids: Set[int], topics: Sequence[str], now: float) -> None:
    """Take back what these topics made of images that are analysed again. An uploaded photograph stays."""
    wrong = []
    for result in db.all(StoredResult, _STANDING, {"case_id": case_id}):
        shown = _sources(db, result)  # format 1 did not record them
        if result.topic in topics and result.kind != Kind.PHOTOGRAPH and (not shown or image_ids & {*shown}):
            wrong.append(result)
    take_back(db, wrong, Retraction.SUPERSEDED, now)


def take_back(
    db: Db, wrong: Sequence[StoredResult], cause: Retraction, now: float, *, replaced_in: str | None = None
) -> None:
    """Take back these results of one case. The caller reopens the case, whose next revision replaces them."""
    for result in wrong:
        # A signed version is kept for good, unless it was never this patient's.
        is_kept = result.is_kept and cause not in (Retraction.LOST_CONFLICT, Retraction.REJECTED)
        gives_up_file = result.kind != Kind.PHOTOGRAPH and not is_kept  # an upload shares its image's file
        trash.add(db, result.file if gives_up_file else None)
        db.execute(
            "UPDATE results SET wrong_because = ?, file = iif(?, NULL, file) WHERE id = ?",
            (cause, gives_up_file, result.id),
        )
        offers = db.all(
            DeliveryEntry,
            """UPDATE deliveries SET state = iif(state = 'waiting', 'stopped', state), needs_deleting = was_offered
               WHERE result_id = ? RETURNING *""",
            (result.id,),
        )
        for delivery in offers:
            if delivery.was_offered:
                notes.reject(db, result, delivery, cause, replaced_in, now)
        _have_remade(db, result)
    if wrong:
        log.warning("results_retracted", case_id=wrong[0].case_id, reason=cause, results=len(wrong))


def sort_results(db: Db, case_id: str) -> tuple[list[StoredResult], int, int]:
    """Return a case's results that can be sent again, with the numbers of those taken back and those expired."""
    made = db.all(StoredResult, "SELECT * FROM results WHERE case_id = ? AND kind != ? ORDER BY id", (case_id, NOTE))
    standing = [result for result in made if not result.wrong_because]
    kept = [result for result in standing if result.file]
    return kept, len(made) - len(standing), len(standing) - len(kept)


def has_none_standing(db: Db, image_id: int) -> bool:
    """Return whether the image had results of its own, such as an overlay, and all of them were taken back."""
    (standing,) = db.execute(
        """SELECT max(wrong_because IS NULL) FROM sources CROSS JOIN results ON results.id = result_id
           WHERE image_id = ? AND kind != ? AND (SELECT count(*) FROM sources WHERE result_id = results.id) = 1""",
        (image_id, Kind.REPORT),
    ).fetchone()
    return standing == 0 if standing is not None else not _is_shown(db, image_id)


def _is_shown(db: Db, image_id: int) -> bool:
    """Return whether a standing result of format 1, which records no sources, may show the image."""
    query = """SELECT 1 FROM images CROSS JOIN results USING (case_id) WHERE images.id = ? AND wrong_because IS NULL
               AND note_cause IS NULL AND NOT EXISTS (SELECT 1 FROM sources WHERE result_id = results.id)"""
    return db.exists(query, (image_id,))


def to_delete(db: Db, case_id: str | None = None, *, limit: int = -1) -> list[WrongResult]:
    """Return the wrong results that a destination may still show, of one case or of all, the latest first.

    Not every PACS acts on a note, and none says whether it did. So they are listed until an operator ticks them off.
    """
    in_case = "AND result_id IN (SELECT id FROM results WHERE case_id = :case_id)" if case_id else ""
    rows = db.execute(
        f"""SELECT case_id, destination, kind, series_instance_uid, sop_instance_uid, wrong_because, delivered_at,
                (SELECT state FROM deliveries AS note
                 WHERE note.result_id = deliveries.note_id AND note.destination = deliveries.destination) AS note,
                is_missing
            FROM deliveries {"" if case_id else "INDEXED BY deliveries_to_delete"}
            CROSS JOIN results ON results.id = result_id
            WHERE needs_deleting {in_case} ORDER BY result_id DESC LIMIT :limit""",
        {"case_id": case_id, "limit": limit},
    )
    return [WrongResult(**{**row, "is_missing": bool(row["is_missing"])}) for row in rows]


def count_to_delete(db: Db) -> int:
    """Return how many rows `to_delete` has over all cases."""
    query = "SELECT count(*) FROM deliveries INDEXED BY deliveries_to_delete WHERE needs_deleting"
    return int(db.execute(query).fetchone()[0])


def tick_off(db: Db, case_id: str) -> int:
    """Record that the case's wrong results are gone from the destinations. Return how many were listed."""
    return db.execute(
        """UPDATE deliveries SET needs_deleting = 0
           WHERE result_id IN (SELECT id FROM results WHERE case_id = ?) AND +needs_deleting""",
        (case_id,),
    ).rowcount


def _sources(db: Db, result: StoredResult) -> list[int]:
    return [image for (image,) in db.execute("SELECT image_id FROM sources WHERE result_id = ?", (result.id,))]


def _have_remade(db: Db, result: StoredResult) -> None:
    """Mark what the next revision must make to replace a result: a signed grade, a topic's report, or an overlay."""
    case_id = result.case_id
    if result.is_signed:
        db.execute(
            """UPDATE reviews SET revision = NULL
               WHERE case_id = ?1 AND version = (SELECT max(version) FROM reviews WHERE case_id = ?1)""",
            (case_id,),
        )
    if result.kind == Kind.REPORT:
        images.mark_stale(db, case_id, [result.topic])
    elif result.kind != Kind.PHOTOGRAPH:
        shown = _sources(db, result)
        if len(shown) > 1:  # a picture of the whole exam comes with every report
            images.mark_stale(db, case_id, [result.topic])
        else:
            images.report_again(db, shown or [image.id for image in images.of_study(db, case_id)])
