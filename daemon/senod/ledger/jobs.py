"""Claims, leases and attempts. Only the current attempt of a running job may change anything."""

from collections.abc import Sequence

import structlog

from senod import metrics
from senod.ledger import cases, copies, images, previews, revisions
from senod.ledger.database import Db, Row
from senod.settings.destinations import Destination
from senod_workers.contract import (
    Claim,
    CopyJob,
    ImageJob,
    ImageOutcome,
    Job,
    PreviewJob,
    PreviewOutcome,
    Setup,
    StudyOutcome,
)
from senod_workers.reasons import Reason

log = structlog.get_logger()

MAX_FAILURES = 3
MAX_RESTARTS = 10
"""A job that is running at this many restarts of the daemon is taken to be their cause."""
RETRY_SECONDS = 2.0


class StaleAttemptError(Exception):
    """The job is not this attempt's."""


def next_in_line(db: Db, now: float, *, limit: int) -> list[Row]:
    """Fresh studies go before bulk. Within each, reports and previews go first: a reader is waiting for them."""
    return db.execute(
        """SELECT * FROM jobs INDEXED BY jobs_in_order WHERE state = 'ready' AND due_at <= ?
           ORDER BY is_bulk, kind IN ('image', 'copy'), id LIMIT ?""",
        (now, limit),
    ).fetchall()


def claim(db: Db, now: float, *, lease_seconds: float, setup: Setup) -> Claim | None:
    """Hand out the job that is first in line, if there is one."""
    first = next_in_line(db, now, limit=1)
    if not first:
        return None
    job = db.execute(
        """UPDATE jobs SET state = 'running', attempt = attempt + 1, started_at = ?, lease_until = ?
           WHERE id = ? RETURNING *""",
        (now, now + lease_seconds, first[0]["id"]),
    ).fetchone()
    db.execute("UPDATE progress SET last_claim_at = ?", (now,))
    log.info("job_started", **_fields(job), kind=job["kind"], duration_s=now - job["due_at"])
    metrics.STAGE_SECONDS.labels("queue").observe(now - job["due_at"])
    return Claim(
        setup=setup,
        case_id=job["case_id"],
        job_id=job["id"],
        attempt=job["attempt"],
        lease_seconds=lease_seconds,
        job=_order(db, job),
    )


def current(db: Db, job_id: int, attempt: int) -> Row:
    job: Row | None = db.execute(
        "SELECT * FROM jobs WHERE id = ? AND attempt = ? AND state = 'running'", (job_id, attempt)
    ).fetchone()
    if job is None:
        raise StaleAttemptError
    return job


def renew(db: Db, job: Row, until: float) -> None:
    db.execute("UPDATE jobs SET lease_until = ? WHERE id = ?", (until, job["id"]))


def renew_all(db: Db, until: float) -> None:
    db.execute("UPDATE jobs SET lease_until = ? WHERE state = 'running'", (until,))


def inputs(db: Db, job: Row) -> list[str]:
    if job["kind"] == "study":
        return revisions.inputs(db, job["case_id"])
    image = _image(db, job)
    return [image["file"], image["analysis_file"]] if job["kind"] == "preview" else [image["file"]]


def finish_image(db: Db, job: Row, outcome: ImageOutcome, file: str | None, now: float) -> None:
    fields = _end(db, job, now, "done" if file else "failed")
    image = images.settle(db, job["image_id"], outcome, file, now)
    write = log.error if image["state"] == "failed" else log.info
    write(f"image_{image['state']}", **fields, **({"reason": outcome.reason} if outcome.reason else outcome.findings))
    copies.judge(db, image["sop_instance_uid"], now)


def finish_copy(db: Db, job: Row, fingerprint: str | None, now: float) -> None:
    _end(db, job, now, "done")
    query = "UPDATE images SET fingerprint = ? WHERE id = ? RETURNING sop_instance_uid"
    copies.judge(db, db.execute(query, (fingerprint, job["image_id"])).fetchone()[0], now)


def finish_preview(db: Db, job: Row, outcome: PreviewOutcome, file: str | None, now: float) -> None:
    log.info("preview_made", **_end(db, job, now, "done"), reason=outcome.reason)
    previews.enter(db, job["image_id"], outcome, file, now)


def finish_study(
    db: Db, job: Row, outcome: StudyOutcome, files: Sequence[str], destinations: Sequence[Destination], now: float
) -> None:
    fields = _end(db, job, now, "done")
    revision = revisions.freeze(db, job["case_id"], outcome, files, destinations, now)
    log.info("study_reported", **fields, revision=revision, results=len(files))
    cases.wrap_up(db, job["case_id"], now)


def expire_leases(db: Db, now: float) -> None:
    for job in db.execute("SELECT * FROM jobs WHERE state = 'running' AND lease_until < ?", (now,)).fetchall():
        retry_or_fail(db, job, Reason.WORKER_LOST, now)


def resume(db: Db, now: float) -> None:
    """At start-up the uploads of running jobs are gone, through no fault of theirs."""
    for job in db.execute("SELECT * FROM jobs WHERE state = 'running'").fetchall():
        if job["attempt"] < MAX_RESTARTS:
            put_back(db, job, "daemon_restarted", now, wait_seconds=0)
        else:
            retry_or_fail(db, job, Reason.WORKER_LOST, now)


def put_back(db: Db, job: Row, reason: str, now: float, *, wait_seconds: float) -> None:
    """End an attempt without counting it against the job."""
    db.execute("UPDATE jobs SET state = 'ready', due_at = ? WHERE id = ?", (now + wait_seconds, job["id"]))
    log.warning("job_retried", **_fields(job), reason=reason, duration_s=now - job["started_at"])
    metrics.JOBS.labels("retried").inc()


def retry_or_fail(db: Db, job: Row, reason: Reason, now: float) -> None:
    """An image that fails for good is reported as failed, and its study goes on without it."""
    if job["failures"] + 1 < MAX_FAILURES:
        db.execute("UPDATE jobs SET failures = failures + 1 WHERE id = ?", (job["id"],))
        put_back(db, job, reason, now, wait_seconds=RETRY_SECONDS * 2 ** job["failures"])
    elif job["kind"] == "image":
        finish_image(db, job, ImageOutcome(reason=reason, view=None), None, now)
    elif job["kind"] == "copy":
        finish_copy(db, job, None, now)
    elif job["kind"] == "preview":
        finish_preview(db, job, PreviewOutcome(reason=reason), None, now)
    else:
        log.error("study_failed", **_end(db, job, now, "failed"), reason=reason)
        cases.fail(db, job["case_id"], reason, now)


def _order(db: Db, job: Row) -> Job:
    if job["kind"] == "study":
        return revisions.study_job(db, job["case_id"])
    if job["kind"] == "image":
        image = _image(db, job)
        return ImageJob(sender=image["sender"], called_title=image["called_title"])
    return PreviewJob() if job["kind"] == "preview" else CopyJob()


def _image(db: Db, job: Row) -> Row:
    image: Row = db.execute("SELECT * FROM images WHERE id = ?", (job["image_id"],)).fetchone()
    return image


def _end(db: Db, job: Row, now: float, outcome: str) -> dict[str, object]:
    """Take the job off the list, and return what its last log event says of it."""
    db.execute("DELETE FROM jobs WHERE id = ?", (job["id"],))
    metrics.JOBS.labels(outcome).inc()
    metrics.STAGE_SECONDS.labels(job["kind"]).observe(now - job["started_at"])
    return _fields(job) | {"duration_s": now - job["started_at"]}


def _fields(job: Row) -> dict[str, object]:
    image = {"image_id": job["image_id"]} if job["image_id"] else {}
    return {"case_id": job["case_id"], **image, "job_id": job["id"], "attempt": job["attempt"]}
