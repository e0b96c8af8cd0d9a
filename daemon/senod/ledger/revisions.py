"""Order a study's next result set, and freeze it. An order holds as long as its job: any change cancels that."""

from collections.abc import Sequence

from pydicom.uid import VLPhotographicImageStorage

from senod.ledger import arrivals, deliveries, images, reviews
from senod.ledger.database import Db, Row
from senod.settings.destinations import Destination
from senod_workers.contract import (
    Kind,
    Reference,
    ResultEntry,
    Signing,
    StudyImage,
    StudyJob,
    StudyOutcome,
    Topic,
    Upload,
)
from senod_workers.reasons import AWAITS_LANDMARKS, Reason


def study_job(db: Db, case_id: str) -> StudyJob:
    members = images.of_study(db, case_id)
    reports = db.execute(
        """SELECT topic, series_instance_uid, sop_instance_uid FROM results JOIN cases ON cases.id = case_id
           WHERE case_id = ? AND kind = ? AND results.revision > withdrawn_revision ORDER BY results.id""",
        (case_id, Kind.REPORT),
    )
    return StudyJob(
        revision=_revision(db, case_id) + 1,
        predecessors={topic: Reference(series_instance_uid=s, sop_instance_uid=i) for topic, s, i in reports},
        images=[
            StudyImage(
                is_new=not image["is_reported"],
                failure=None if image["analysis_file"] else image["reason"],
                was_set_aside=image["reason"] == Reason.OTHER_VIEW,
            )
            for image in members
        ],
        signing=_signing(db, case_id, members),
        is_signed=any(image["is_kept"] for image in members),
        case_key=db.execute("SELECT key FROM cases WHERE id = ?", (case_id,)).fetchone()[0],
        precedence=list(range(len(members))),
    )


def inputs(db: Db, case_id: str) -> list[str]:
    members = images.of_study(db, case_id)
    files = [image["analysis_file"] or image["file"] for image in members]
    signing = _signing(db, case_id, members)
    return [*files, members[signing.image]["file"]] if signing else files


def freeze(
    db: Db, case_id: str, outcome: StudyOutcome, files: Sequence[str], destinations: Sequence[Destination], now: float
) -> int:
    """Enter a result set and its deliveries, close the case, and return its revision."""
    members = images.of_study(db, case_id)
    is_signing = _signing(db, case_id, members) is not None
    entries = [*_unsent_uploads(db, members), *zip(outcome.results, files, strict=True)]
    revision = _revision(db, case_id) + bool(entries)
    results = [
        db.execute(
            """INSERT INTO results (case_id, revision, kind, topic, is_signed, sop_class_uid, series_instance_uid,
                                    sop_instance_uid, file, created_at)
               VALUES (:case_id, :revision, :kind, :topic, :is_signed, :sop_class_uid, :series_instance_uid,
                       :sop_instance_uid, :file, :now) RETURNING *""",
            entry.model_dump()
            | {"case_id": case_id, "revision": revision, "file": file, "now": now}
            | {"is_signed": is_signing and entry.topic is Topic.AESTHETICS and entry.kind is not Kind.PHOTOGRAPH},
        ).fetchone()
        for entry, file in entries
    ]
    is_bulk = all(image["is_bulk"] for image in members)
    deliveries.enqueue(db, results, deliveries.routes(db, case_id, destinations), now, is_bulk=is_bulk)
    for index, image in enumerate(members):
        _note_part(db, image, is_twin=index in outcome.twins, is_other_view=index in outcome.other_views)
    db.execute(
        "UPDATE reviews SET revision = ?, measured = ? WHERE case_id = ? AND revision IS NULL",
        (revision if is_signing else 0, outcome.signed and outcome.signed.model_dump_json(), case_id),
    )
    if is_signing:
        reviews.keep_versions(db, case_id)
    db.execute("UPDATE cases SET state = 'closed', revision = ? WHERE id = ?", (revision, case_id))
    return revision


def _signing(db: Db, case_id: str, members: Sequence[Row]) -> Signing | None:
    """There is none if an operator has replaced the signed image meanwhile."""
    signed, ids = reviews.unreported(db, case_id), [image["id"] for image in members]
    return (
        Signing(review=signed.review, image=ids.index(signed.image_id)) if signed and signed.image_id in ids else None
    )


def _unsent_uploads(db: Db, members: Sequence[Row]) -> list[tuple[ResultEntry, str]]:
    """A destination lacks a photograph that came by the console. One that shows no torso is not sent."""
    return [
        (
            ResultEntry(
                kind=Kind.PHOTOGRAPH,
                topic=Topic.AESTHETICS,
                sop_class_uid=VLPhotographicImageStorage,
                series_instance_uid=Upload.model_validate_json(image["upload"]).series_instance_uid,
                sop_instance_uid=image["sop_instance_uid"],
            ),
            image["file"],
        )
        for image in members
        if image["upload"]
        and image["file"]
        and (image["measured"] or image["is_kept"] or image["reason"] in AWAITS_LANDMARKS)
        and not arrivals.is_own_result(db, image["sop_instance_uid"])
    ]


def _note_part(db: Db, image: Row, *, is_twin: bool, is_other_view: bool) -> None:
    """Record whether another image stood for this one."""
    state, reason = image["state"], image["reason"]
    if image["analysis_file"] and (is_twin or is_other_view):
        state, reason = "skipped", Reason.TWIN if is_twin else Reason.OTHER_VIEW
    elif reason == Reason.OTHER_VIEW:
        state, reason = "analysed", None
    db.execute("UPDATE images SET is_reported = 1, state = ?, reason = ? WHERE id = ?", (state, reason, image["id"]))


def _revision(db: Db, case_id: str) -> int:
    revision: int = db.execute("SELECT revision FROM cases WHERE id = ?", (case_id,)).fetchone()[0]
    return revision
