"""Order a case's next set of results from a worker, and freeze what the worker hands in.

The order is not stored. Any change to the study cancels its job, so while the job lives, the ledger still has the same
images in the same order, and the worker's outcome can name them by their places.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from senod.ledger.database import Db
from senod.ledger.entries import CaseEntry, ClaimEntry, ImageEntry, StoredResult, filled
from senod.ledger.results import deliveries, worklists
from senod.ledger.review import reviews
from senod.ledger.studies import arrivals, images, patients
from senod.reasons import SetAside
from senod.settings.destinations import Destination
from senod_workers import analyses
from senod_workers.constants.uids import VLPhotographicImageStorage
from senod_workers.contract import (
    Kind,
    Reference,
    ResultEntry,
    Signing,
    StudyImage,
    StudyJob,
    StudyOutcome,
    Unsearched,
    Upload,
)
from senod_workers.reasons import DECLINED_TORSO, Reason


@dataclass(frozen=True)
class SpooledResult:
    """A file that a job has handed in, once it is safe in the spool."""

    file: str
    digest: str


def study_job(db: Db, case_id: str, *, remakes: int | None = None) -> tuple[StudyJob, list[str]]:
    """Return the order for the case's next revision, or for the one that it `remakes`, and the order's input files."""
    case = db.get(CaseEntry, case_id)
    revision, members = remakes or case.revision + 1, images.of_study(db, case_id)
    if remakes:
        members = [image for image in members if image.reported_in and image.reported_in <= remakes]
    signings = _signings(db, case_id, members, remakes)
    job = StudyJob(
        revision=revision,
        predecessors=_predecessors(db, case, revision),
        images=[
            StudyImage(
                is_new=image.reported_in == remakes if remakes else not image.is_reported,
                failure=None if image.analysis_file else image.reason,
                was_set_aside=image.reason == Reason.OTHER_VIEW,
                can_be_redone=not remakes and image.file is not None,
            )
            for image in members
        ],
        signings=signings,
        is_signed=any(image.is_kept for image in members),
        is_only_fetched=not case.sends_results and not remakes,
        case_key=case.key,
        precedence=[members.index(image) for image in patients.in_precedence(members)],
        issuer=case.issuer,
        unsearched=_unsearched(db, case_id, members),
        stale_topics=list(analyses.specs()) if remakes else json.loads(case.stale_topics),
    )
    files = [image.analysis_file or filled(image.file) for image in members]
    return job, [*files, *(filled(members[signing.image].file) for signing in signings)]


def freeze(
    db: Db,
    case_id: str,
    outcome: StudyOutcome,
    outputs: Sequence[SpooledResult],
    destinations: Sequence[Destination],
    now: float,
) -> int:
    """Enter a result set and its deliveries, close the case, and return its revision."""
    case, members = db.get(CaseEntry, case_id), images.of_study(db, case_id)
    signings = _signings(db, case_id, members)
    entries = [*_unsent_uploads(db, members), *zip(outcome.results, outputs, strict=True)]
    revision = case.revision + bool(entries)
    results = []
    for entry, output in entries:
        is_signed = bool(signings) and analyses.specs()[entry.topic].is_reviewed and entry.kind is not Kind.PHOTOGRAPH
        result = db.one(
            StoredResult,
            """INSERT INTO results (case_id, revision, kind, topic, is_signed, sop_class_uid, series_instance_uid,
                                    sop_instance_uid, file, digest, created_at)
               VALUES (:case_id, :revision, :kind, :topic, :is_signed, :sop_class_uid, :series_instance_uid,
                       :sop_instance_uid, :file, :digest, :now) RETURNING *""",
            entry.model_dump()
            | vars(output)
            | {"case_id": case_id, "revision": revision, "is_signed": is_signed, "now": now},
        )
        db.executemany("INSERT INTO sources VALUES (?, ?)", [(members[n].id, result.id) for n in entry.sources])
        results.append(result)
    worklists.keep_flags(db, outcome.worklist.values())
    if case.sends_results:
        is_bulk = all(image.is_bulk for image in members or images.dropped(db, case_id))
        deliveries.enqueue(db, results, deliveries.routes(db, case_id, destinations), now, is_bulk=is_bulk)
    for index, image in enumerate(members):
        _note_part(db, image, revision, outcome.set_aside.get(index))
    reviews.note_reported(db, case_id, [signing.review.version for signing in signings], revision, outcome.signed)
    db.execute(
        """UPDATE cases SET state = 'closed', revision = ?, stale_topics = '[]', filed_under = coalesce(?, filed_under)
           WHERE id = ?""",
        (revision, outcome.filed_under and json.dumps(outcome.filed_under), case_id),
    )
    return revision


def _predecessors(db: Db, case: CaseEntry, revision: int) -> dict[str, Reference]:
    """Return each topic's last report before this revision. One that was taken back before it left does not count."""
    reports = db.execute(
        """SELECT topic, series_instance_uid, sop_instance_uid FROM results
           WHERE case_id = ? AND kind = ? AND revision > ? AND revision < ?
           AND (wrong_because IS NULL OR EXISTS (SELECT 1 FROM deliveries WHERE result_id = results.id AND was_offered))
           ORDER BY id""",
        (case.id, Kind.REPORT, case.withdrawn_revision, revision),
    )
    return {topic: Reference(series_instance_uid=series, sop_instance_uid=uid) for topic, series, uid in reports}


def unsearched_of(db: Db, case_id: str) -> list[Unsearched]:
    """Return the images that the case's next report would list as received, with no analysis."""
    return _unsearched(db, case_id, images.of_study(db, case_id))


def _unsearched(db: Db, case_id: str, members: Sequence[ImageEntry]) -> list[Unsearched]:
    """Return the images that were received and have no analysis here: those lost in a conflict, and dropped ones."""
    query = "SELECT * FROM claims WHERE case_id = ? AND (+state IS NULL OR reason = ?) ORDER BY id"
    claims = db.all(ClaimEntry, query, (case_id, SetAside.LOST_CONFLICT))
    shown_ids = {image.claim_id for image in members}
    shown = [claim for claim in claims if claim.id in shown_ids]
    known = {claim.sop_instance_uid for claim in shown} | {claim.pixels for claim in shown}
    lost = [each for each in claims if each.reason and known.isdisjoint((each.sop_instance_uid, each.pixels or ""))]
    views = {claim.pixels or claim.sop_instance_uid: claim.view for claim in lost}  # one for each picture
    return [
        *(Unsearched(reason=Reason.CONFLICT, view=view) for view in views.values()),
        *(Unsearched.model_validate_json(filled(image.unsearched)) for image in images.dropped(db, case_id)),
    ]


def _signings(db: Db, case_id: str, members: Sequence[ImageEntry], remakes: int | None = None) -> list[Signing]:
    """Return the reviews that the revision reports. There are none if an operator has replaced the signed image."""
    ids = [image.id for image in members]
    signed = reviews.to_report(db, case_id, ids, remakes=remakes)
    return [Signing(review=each.review, image=ids.index(each.image_id)) for each in signed]


def _unsent_uploads(db: Db, members: Sequence[ImageEntry]) -> list[tuple[ResultEntry, SpooledResult]]:
    """Return the uploaded photographs that are not results yet, as results. One that shows no torso is not sent."""
    return [
        (
            ResultEntry(
                kind=Kind.PHOTOGRAPH,
                topic=next(topic for topic, spec in analyses.specs().items() if spec.is_reviewed),
                sop_class_uid=VLPhotographicImageStorage,
                series_instance_uid=Upload.model_validate_json(image.upload).series_instance_uid,
                sop_instance_uid=image.sop_instance_uid,
                sources=[index],
            ),
            SpooledResult(image.file, image.digest),
        )
        for index, image in enumerate(members)
        if image.upload
        and image.file
        and (image.measured or image.is_kept or image.reason in DECLINED_TORSO)
        and not arrivals.is_own_result(db, image.sop_instance_uid)
    ]


def _note_part(db: Db, image: ImageEntry, revision: int, set_aside_for: Reason | None) -> None:
    """Record that an image has been reported. With `set_aside_for`, the revision used another image in its place."""
    state, reason = image.state, image.reason
    if image.analysis_file and set_aside_for:
        state, reason = "skipped", set_aside_for
    elif reason == Reason.OTHER_VIEW:
        state, reason = "analysed", None
    if reason == Reason.TWIN:
        db.execute("UPDATE claims SET is_twin = 1 WHERE id = ?", (image.claim_id,))
    db.execute(
        """UPDATE images SET is_reported = 1, state = ?1, reason = ?2, reported_failure = iif(?1 = 'failed', ?2, NULL),
               reported_in = iif(is_reported, reported_in, ?3) WHERE id = ?4""",
        (state, reason, revision, image.id),
    )
