"""Claims, leases and attempts. Only the current attempt of a running job may change anything."""

from collections.abc import Sequence

import structlog

from senod.ledger import cases, images
from senod.ledger.database import Db, Row
from senod.settings import Destination
from senod_workers.contract import Claim, ImageJob, ImageOutcome, Setup, StudyOutcome
from senod_workers.reasons import Reason

log = structlog.get_logger()

MAX_ATTEMPTS = 3
RETRY_SECONDS = 2.0


class StaleAttemptError(Exception):
    """The job is not this attempt's, or not to be had."""


def next_in_line(db: Db, now: float, *, limit: int) -> list[Row]:
    """Assembly goes first: it is short, and a reader is waiting for it."""
    return db.execute(
        "SELECT * FROM jobs WHERE state = 'ready' AND due_at <= ? ORDER BY image_id IS NOT NULL, id LIMIT ?",
        (now, limit),
    ).fetchall()


def mark_published(db: Db, job_ids: Sequence[int], now: float) -> None:
    db.executemany("UPDATE jobs SET published_at = ? WHERE id = ? AND state = 'ready'", [(now, i) for i in job_ids])


def claim(db: Db, job_id: int, now: float, *, lease_seconds: float, setup: Setup) -> Claim:
    job = db.execute(
        """UPDATE jobs SET state = 'running', attempt = attempt + 1, started_at = :now, lease_until = :until
           WHERE id = :id AND state = 'ready' AND due_at <= :now RETURNING *""",
        {"id": job_id, "now": now, "until": now + lease_seconds},
    ).fetchone()
    if job is None:
        raise StaleAttemptError
    log.info("job_started", **_fields(job), duration_s=now - job["due_at"])
    order = ImageJob() if job["image_id"] else cases.study_job(db, job["case_id"])
    return Claim(setup=setup, case_id=job["case_id"], attempt=job["attempt"], lease_seconds=lease_seconds, job=order)


def current(db: Db, job_id: int, attempt: int) -> Row:
    job: Row | None = db.execute(
        "SELECT * FROM jobs WHERE id = ? AND attempt = ? AND state = 'running'", (job_id, attempt)
    ).fetchone()
    if job is None:
        raise StaleAttemptError
    return job


def renew(db: Db, job: Row, until: float) -> None:
    db.execute("UPDATE jobs SET lease_until = ? WHERE id = ?", (until, job["id"]))


def inputs(db: Db, job: Row) -> list[str]:
    if job["image_id"]:
        return [db.execute("SELECT file FROM images WHERE id = ?", (job["image_id"],)).fetchone()["file"]]
    return [image["analysis_file"] or image["file"] for image in images.of_study(db, job["case_id"])]


def finish_image(db: Db, job: Row, outcome: ImageOutcome, file: str, now: float) -> None:
    _set_state(db, job, "done")
    state = images.settle(db, job["image_id"], now, reason=outcome.reason, view=outcome.view, file=file)
    details = outcome.model_dump(include={"reason"} if outcome.reason else {"clusters", "calcifications"})
    write = log.error if state == "failed" else log.info
    write(f"image_{state}", **_fields(job), **details, duration_s=now - job["started_at"])


def finish_study(
    db: Db, job: Row, outcome: StudyOutcome, files: Sequence[str], destinations: Sequence[Destination], now: float
) -> None:
    _set_state(db, job, "done")
    revision = cases.freeze(db, job["case_id"], outcome, files, destinations, now)
    log.info(
        "study_reported", **_fields(job), revision=revision, results=len(files), duration_s=now - job["started_at"]
    )
    cases.log_if_finished(db, job["case_id"], now)


def expire_leases(db: Db, now: float) -> None:
    for job in db.execute("SELECT * FROM jobs WHERE state = 'running' AND lease_until < ?", (now,)).fetchall():
        retry_or_fail(db, job, Reason.WORKER_LOST, now)


def retry_or_fail(db: Db, job: Row, reason: Reason, now: float) -> None:
    """An image that fails for good is reported as failed, and its study goes on without it."""
    fields = _fields(job) | {"reason": reason, "duration_s": now - job["started_at"]}
    if job["attempt"] < MAX_ATTEMPTS:
        db.execute(
            "UPDATE jobs SET state = 'ready', published_at = NULL, due_at = ? WHERE id = ?",
            (now + RETRY_SECONDS * 2 ** (job["attempt"] - 1), job["id"]),
        )
        log.warning("job_retried", **fields)
        return
    _set_state(db, job, "failed")
    if job["image_id"]:
        images.settle(db, job["image_id"], now, reason=reason)
        log.error("image_failed", **fields)
    else:
        cases.fail(db, job["case_id"], reason)
        log.error("study_failed", **fields)


def _set_state(db: Db, job: Row, state: str) -> None:
    db.execute("UPDATE jobs SET state = ? WHERE id = ?", (state, job["id"]))


def _fields(job: Row) -> dict[str, object]:
    image = {"image_id": job["image_id"]} if job["image_id"] else {}
    return {"case_id": job["case_id"], **image, "job_id": job["id"], "attempt": job["attempt"]}
