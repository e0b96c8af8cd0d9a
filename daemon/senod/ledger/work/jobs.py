"""Hand out jobs, keep their leases, and take in their outcomes.

A worker that claims a job begins a new *attempt*, and must keep renewing its lease. If that runs out, the job is ready
again. Only the current attempt of a running job may change anything, so a worker that comes back late does no harm.
"""

from collections.abc import Sequence

import structlog

from senod import metrics
from senod.ledger.database import Db
from senod.ledger.entries import ImageEntry, JobEntry, filled
from senod.ledger.reading import stored_mammograms
from senod.ledger.results import notes, remakes, revisions
from senod.ledger.results.revisions import SpooledResult
from senod.ledger.studies import cases, histories, images
from senod.ledger.studies.reconcile import reconcile
from senod.ledger.work import previews, reanalysis, timers
from senod.settings.destinations import Destination
from senod_workers.contract import (
    CopyOutcome,
    ImageJob,
    ImageOutcome,
    Job,
    JobAttempt,
    JobOutcome,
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
    """The attempt has lost its job, which has since been finished, cancelled or given to another attempt."""


def next_in_line(db: Db, now: float, *, limit: int) -> list[JobEntry]:
    """Return the ready jobs in order: fresh before bulk, and within each, reports and previews first."""
    return db.all(
        JobEntry,
        """SELECT * FROM jobs INDEXED BY jobs_in_order WHERE state = 'ready' AND due_at <= ?
           ORDER BY is_bulk, kind IN ('image', 'copy'), id LIMIT ?""",
        (now, limit),
    )


def claim(db: Db, now: float, *, lease_seconds: float, setup: Setup) -> JobAttempt | None:
    """Hand out the job that is first in line, if there is one."""
    first = next_in_line(db, now, limit=1)
    if not first:
        return None
    job = db.one(
        JobEntry,
        """UPDATE jobs SET state = 'running', attempt = attempt + 1, started_at = ?, lease_until = ?
           WHERE id = ? RETURNING *""",
        (now, now + lease_seconds, first[0].id),
    )
    db.execute("UPDATE progress SET last_claim_at = ?", (now,))
    log.info("job_started", **_fields(job), kind=job.kind, duration_s=now - job.due_at)
    metrics.STAGE_SECONDS.labels("queue").observe(now - job.due_at)
    order, files = _order(db, job)
    return JobAttempt(
        setup=setup,
        case_id=job.case_id,
        job_id=job.id,
        attempt=job.attempt,
        lease_seconds=lease_seconds,
        job=order,
        inputs=files,
    )


def current(db: Db, job_id: int, attempt: int) -> JobEntry:
    """Return the job, or raise `StaleAttemptError` unless this attempt is running it."""
    job = db.first(JobEntry, "SELECT * FROM jobs WHERE id = ? AND attempt = ? AND state = 'running'", (job_id, attempt))
    if job is None:
        raise StaleAttemptError
    return job


def renew(db: Db, job: JobEntry, until: float) -> None:
    """Extend the lease of a job."""
    db.execute("UPDATE jobs SET lease_until = ? WHERE id = ?", (until, job.id))


def renew_all(db: Db, until: float) -> None:
    """Extend the lease of every running job."""
    db.execute("UPDATE jobs SET lease_until = ? WHERE state = 'running'", (until,))


def running_attempts(db: Db) -> list[tuple[int, int]]:
    """Return the job and the attempt of each job that a worker has."""
    return [tuple(row) for row in db.execute("SELECT id, attempt FROM jobs WHERE state = 'running'")]


def inputs(db: Db, job: JobEntry) -> list[str]:
    """Return the files that a job's worker may fetch, in the order that its order names them."""
    return _order(db, job)[1]


def finish(
    db: Db,
    job: JobEntry,
    outcome: JobOutcome,
    outputs: Sequence[SpooledResult],
    destinations: Sequence[Destination],
    now: float,
) -> None:
    """End a job with its worker's answer."""
    if isinstance(outcome, ImageOutcome):
        finish_image(db, job, outcome, outputs[0].file, now)
    elif isinstance(outcome, CopyOutcome):
        finish_copy(db, job, outcome, now)
    elif isinstance(outcome, PreviewOutcome):
        finish_preview(db, job, outcome, [output.file for output in outputs], now)
    elif isinstance(outcome, StudyOutcome):
        finish_study(db, job, outcome, outputs, destinations, now)
    else:
        log.info("note_written", **_end(db, job, now, "done"))
        notes.freeze(db, filled(job.note_id), outputs[0].file, outputs[0].digest)


def finish_image(db: Db, job: JobEntry, outcome: ImageOutcome, file: str | None, now: float) -> None:
    """Record what became of an image, whose analysis is in `file`."""
    fields = _end(db, job, now, "done" if file else "failed")
    image_id = filled(job.image_id)
    stored_mammograms.enter(db, image_id, outcome.survey)
    image = images.settle(db, image_id, outcome, file, now)
    write = log.error if image.state == "failed" else log.info
    write(f"image_{image.state}", **fields, **({"reason": outcome.reason} if outcome.reason else outcome.findings))
    histories.measure(db, filled(image.claim_id), outcome.likeness, has_failed=image.state == "failed")
    reconcile(db, image.case_id, now)


def finish_copy(db: Db, job: JobEntry, outcome: CopyOutcome, now: float) -> None:
    """Record what a worker has found in a copy, and judge its history again."""
    _end(db, job, now, "done")
    histories.measure_copy(db, filled(job.claim_id), outcome)
    reconcile(db, job.case_id, now)


def finish_preview(db: Db, job: JobEntry, outcome: PreviewOutcome, files: Sequence[str], now: float) -> None:
    """Record a picture for the console, or why there is none."""
    log.info("preview_made", **_end(db, job, now, "done"), reason=outcome.reason)
    previews.enter(db, filled(job.image_id), outcome, files, now)


def finish_study(
    db: Db,
    job: JobEntry,
    outcome: StudyOutcome,
    outputs: Sequence[SpooledResult],
    destinations: Sequence[Destination],
    now: float,
) -> None:
    """Freeze a study's results, or use them to replace damaged ones.

    If the worker found that the images were analysed with different settings, the outdated ones are analysed again.
    """
    fields = _end(db, job, now, "done")
    if job.remakes_revision:
        made = [(entry, output.file, output.digest) for entry, output in zip(outcome.results, outputs, strict=True)]
        remakes.finish(db, job, made, now)
        return
    if outcome.outdated:
        study = images.of_study(db, job.case_id)
        reanalysis.begin(db, job.case_id, [study[place] for place in outcome.outdated], now)
        log.info("settings_mixed", **fields, images=len(outcome.outdated))
        return
    revision = revisions.freeze(db, job.case_id, outcome, outputs, destinations, now)
    log.info("study_reported", **fields, revision=revision, results=len(outputs))
    cases.wrap_up(db, job.case_id, now)


def expire_leases(db: Db, now: float) -> None:
    """End each attempt whose worker has stopped renewing its lease."""
    for job in db.all(JobEntry, "SELECT * FROM jobs WHERE state = 'running' AND lease_until < ?", (now,)):
        retry_or_fail(db, job, Reason.WORKER_LOST, now)


def resume(db: Db, now: float) -> None:
    """At start-up, make the jobs that were running ready again. One fails only after `MAX_RESTARTS`."""
    for job in db.all(JobEntry, "SELECT * FROM jobs WHERE state = 'running'"):
        if job.attempt < MAX_RESTARTS:
            put_back(db, job, "daemon_restarted", now, wait_seconds=0)
        else:
            retry_or_fail(db, job, Reason.WORKER_LOST, now)


def put_back(db: Db, job: JobEntry, reason: str, now: float, *, wait_seconds: float) -> None:
    """End an attempt without counting it against the job."""
    db.execute("UPDATE jobs SET state = 'ready', due_at = ? WHERE id = ?", (now + wait_seconds, job.id))
    log.warning("job_retried", **_fields(job), reason=reason, duration_s=now - filled(job.started_at))
    metrics.JOBS.labels("retried").inc()


def retry_or_fail(db: Db, job: JobEntry, reason: Reason, now: float) -> None:
    """End an attempt that failed. After the last, an image is reported as failed, and its study goes on without it."""
    if job.failures + 1 < MAX_FAILURES:
        db.execute("UPDATE jobs SET failures = failures + 1 WHERE id = ?", (job.id,))
        put_back(db, job, reason, now, wait_seconds=RETRY_SECONDS * 2**job.failures)
    elif job.kind == "image":
        finish_image(db, job, ImageOutcome(reason=reason, view=None), None, now)
    elif job.kind == "copy":
        finish_copy(db, job, CopyOutcome(likeness=None), now)
    elif job.kind == "preview":
        finish_preview(db, job, PreviewOutcome(reason=reason), [], now)
    elif job.kind == "note":  # a wrong result must not stay for want of trying
        put_back(db, job, reason, now, wait_seconds=timers.LONGEST_JOB_WAIT_SECONDS)
    elif job.remakes_revision:
        _end(db, job, now, "failed")
        remakes.finish(db, job, [], now)
    else:
        log.error("study_failed", **_end(db, job, now, "failed"), reason=reason)
        cases.fail(db, job.case_id, reason, now)


def _order(db: Db, job: JobEntry) -> tuple[Job, list[str]]:
    """Return what the worker is to do, and its input files."""
    if job.kind == "study":
        return revisions.study_job(db, job.case_id, remakes=job.remakes_revision)
    if job.kind == "note":
        return notes.note_job(db, filled(job.note_id)), []
    if job.kind == "copy":
        return histories.copy_job(db, filled(job.claim_id))
    image = db.get(ImageEntry, filled(job.image_id))
    if job.kind == "preview":
        return PreviewJob(), [filled(image.file), filled(image.analysis_file)]
    return ImageJob(sender=image.sender, called_title=image.called_title), [filled(image.file)]


def _end(db: Db, job: JobEntry, now: float, outcome: str) -> dict[str, object]:
    """Take the job off the list, and return what its last log event says of it."""
    db.execute("DELETE FROM jobs WHERE id = ?", (job.id,))
    metrics.JOBS.labels(outcome).inc()
    duration_s = now - filled(job.started_at)
    metrics.STAGE_SECONDS.labels(job.kind).observe(duration_s)
    return _fields(job) | {"duration_s": duration_s}


def _fields(job: JobEntry) -> dict[str, object]:
    image = {"image_id": job.image_id} if job.image_id else {}
    return {"case_id": job.case_id, **image, "job_id": job.id, "attempt": job.attempt}
