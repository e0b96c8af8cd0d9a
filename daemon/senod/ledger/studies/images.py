"""The images that make up a study, and what became of each.

A row of `images` is one exposure, and *shows* the claim that holds for it. The row stays when the header is corrected
or the exposure moves to another patient, so its verdicts, signatures and grades follow it.
"""

import json
from collections.abc import Iterable

from senod.ledger import trash
from senod.ledger.database import Db
from senod.ledger.entries import ClaimEntry, ImageEntry
from senod.ledger.studies import retention
from senod_workers import analyses
from senod_workers.contract import ImageOutcome
from senod_workers.reasons import AWAITS_LANDMARKS

IN_STUDY = "state IN ('pending', 'analysed', 'skipped', 'failed')"
"""The images that make up a study."""

_FROM_CLAIM = (
    "case_id",
    "sop_instance_uid",
    "digest",
    "file",
    "filing",
    "header_key",
    "is_bulk",
    "view",
    "received_at",
)
_FROM_ORIGIN = ("sender", "called_title", "upload", "upload_digest")


def of_study(db: Db, case_id: str) -> list[ImageEntry]:
    """Return the images that a report of the case can speak of: those with a file or an analysis left."""
    return db.all(
        ImageEntry,
        f"""SELECT * FROM images WHERE case_id = ? AND {IN_STUDY} AND coalesce(file, analysis_file) IS NOT NULL
            ORDER BY id""",
        (case_id,),
    )


def dropped(db: Db, case_id: str) -> list[ImageEntry]:
    """Return the case's breast images of classes that are not kept, such as tomosynthesis volumes."""
    query = "SELECT * FROM images WHERE case_id = ? AND unsearched IS NOT NULL ORDER BY id"
    return db.all(ImageEntry, query, (case_id,))


def show(
    db: Db, image: ImageEntry | None, claim: ClaimEntry, origin: ClaimEntry, corrected_at: int | None
) -> ImageEntry:
    """Copy a claim's header and file into an image's row, or into a new row. `admit` then puts it in its study.

    The sender is taken from `origin`, the exposure's first claim. An image that joins another study, or comes back to
    its own, has not been reported there.
    """
    values = {name: getattr(claim, name) for name in _FROM_CLAIM}
    values |= {name: getattr(origin, name) for name in _FROM_ORIGIN}
    values |= {"claim_id": claim.id, "corrected_at": corrected_at}
    if image is None:
        query = f"INSERT INTO images (state, {', '.join(values)}) VALUES ('replaced', :{', :'.join(values)})"
    else:
        if image.case_id != claim.case_id or image.state == "replaced":
            values |= dict.fromkeys(("reported_in", "reported_failure", "reported_claim"))
        query = f"UPDATE images SET {', '.join(f'{name} = :{name}' for name in values)} WHERE id = {image.id}"
        db.execute("DELETE FROM jobs WHERE image_id = ?", (image.id,))
    return db.one(ImageEntry, f"{query} RETURNING *", values)


def note_precedence(db: Db, image: ImageEntry, corrected_at: int | None) -> None:
    """Record the place in its history at which an image's details were last corrected."""
    if image.corrected_at != corrected_at:
        db.execute("UPDATE images SET corrected_at = ? WHERE id = ?", (corrected_at, image.id))


def set_aside(db: Db, image: ImageEntry, now: float) -> None:
    """Take an image out of its study. Its row stays, in case it comes back, and its file until the case expires."""
    db.execute(
        "UPDATE images SET state = 'replaced', reason = NULL, needs_review = 0, reported_claim = NULL WHERE id = ?",
        (image.id,),
    )
    db.execute("DELETE FROM jobs WHERE image_id = ?", (image.id,))
    reopen(db, image.case_id, now)


def remove(db: Db, image: ImageEntry, now: float) -> None:
    """Delete the row of an image that has turned out to be another one, before it was reported."""
    trash.add(db, image.analysis_file)
    trash.preview_of(db, image.id)
    db.execute("DELETE FROM jobs WHERE image_id = ?", (image.id,))
    db.execute("DELETE FROM images WHERE id = ?", (image.id,))
    reopen(db, image.case_id, now)


def admit(db: Db, image: ImageEntry, now: float, *, is_reported: bool = False) -> None:
    """Make the image part of its study, and order its analysis. With `is_reported`, its results are not made again."""
    trash.add(db, image.analysis_file)
    trash.preview_of(db, image.id)
    db.execute(
        """UPDATE images SET state = 'pending', reason = NULL, analysis_file = NULL, is_reported = ?, is_dismissed = 0
           WHERE id = ?""",
        (is_reported, image.id),
    )
    db.execute(
        "INSERT INTO jobs (kind, case_id, image_id, is_bulk, created_at, due_at) VALUES ('image', ?1, ?2, ?3, ?4, ?4)",
        (image.case_id, image.id, image.is_bulk, now),
    )
    reopen(db, image.case_id, now)


def settle(db: Db, image_id: int, outcome: ImageOutcome, file: str | None, now: float) -> ImageEntry:
    """Record the end of an image's job, and return the image as it now is.

    If it fails for the reason that a report has already given, it need not be reported again. A photograph awaits
    review if it was graded or needs landmarks, and an upload does even if no torso was found. One that is signed, or is
    only analysed again for a correction, waits no more than it did.
    """
    reason = outcome.reason
    state = "analysed" if reason is None else "failed" if reason.is_failure else "skipped"
    image = db.one(
        ImageEntry,
        """UPDATE images SET state = :state, reason = :reason, view = coalesce(:view, view), findings = :findings,
               topic = :topic, measured = :measured, analysis_file = :file,
               is_reported = is_reported OR coalesce(reported_failure = :reason, 0),
               needs_review = iif(
                   is_kept OR (measured IS NOT NULL AND reported_claim IS NOT NULL),
                   needs_review, :needs_review OR (upload IS NOT NULL AND :reason IS 'no_torso'))
           WHERE id = :id RETURNING *""",
        {
            "id": image_id,
            "state": state,
            "reason": reason,
            "view": outcome.view,
            "topic": outcome.topic,
            "file": file,
            "findings": json.dumps(outcome.findings),
            "measured": outcome.measured and outcome.measured.model_dump_json(),
            "needs_review": outcome.measured is not None or reason in AWAITS_LANDMARKS,
        },
    )
    if outcome.topic:
        column = "has_photographs" if analyses.specs()[outcome.topic].is_reviewed else "has_mammograms"
        db.execute(f"UPDATE cases SET {column} = 1 WHERE id = ?", (image.case_id,))
    reopen(db, image.case_id, now)
    return image


def report_again(db: Db, image_ids: Iterable[int]) -> None:
    """Have these images' own results made again in the next revision, unless their pixels have expired."""
    db.executemany(
        "UPDATE images SET is_reported = 0, reported_failure = NULL WHERE id = ? AND +file IS NOT NULL",
        [(image_id,) for image_id in image_ids],
    )


def mark_stale(db: Db, case_id: str, topics: Iterable[str]) -> None:
    """Have the next revision report on these topics, even if none of their images is new."""
    (known,) = db.execute("SELECT stale_topics FROM cases WHERE id = ?", (case_id,)).fetchone()
    stale = json.dumps(sorted({*json.loads(known), *topics}))
    db.execute("UPDATE cases SET stale_topics = ? WHERE id = ?", (stale, case_id))


def mark_coverage_stale(db: Db, case_id: str) -> None:
    """Have the next revision say anew how much of the exam was searched. A photograph's grade is not affected."""
    mark_stale(db, case_id, [topic for topic, spec in analyses.specs().items() if not spec.is_reviewed])


def reopen(db: Db, case_id: str, now: float) -> None:
    """Note that the study has changed, so that it is reported again once it is complete.

    A report that is still being made would miss the change, so its job is cancelled.
    """
    db.execute(
        """UPDATE cases SET reason = NULL, is_dismissed = 0, state = iif(
               EXISTS (SELECT 1 FROM images WHERE case_id = :id AND state = 'pending'), 'analysing', 'receiving')
           WHERE id = :id""",
        {"id": case_id},
    )
    db.execute("DELETE FROM jobs WHERE case_id = ? AND kind = 'study'", (case_id,))
    retention.refresh_case(db, case_id, now)
