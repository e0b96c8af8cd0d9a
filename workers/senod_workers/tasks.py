"""The Celery task: claim a job, run its step of the pipeline, and hand in the result."""

import errno
import time
from collections.abc import Callable
from functools import cache
from http import HTTPStatus
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import structlog
from celery import Celery

from senod_workers import pipeline
from senod_workers.contract import TASK_NAME, Commit, attempt_prefix
from senod_workers.jobs.client import ClaimedJob, JobTakenError, claim_next
from senod_workers.jobs.steps import work

log = structlog.get_logger()

PAUSE_AFTER_ERROR_SECONDS = 2.0
KEEP_CLAIMING_SECONDS = 2.0
"""For so long a process takes further jobs with no new message, which saves the broker's delay. It delays a stop."""


def register(app: Celery, connect: Callable[[], httpx.Client], data_dir: Path | None) -> None:
    """Add the one task to `app`. Its message names no job: it tells a free process to ask the daemon for the next.

    `data_dir` is the daemon's, if this worker may read it.
    """
    own_client = cache(connect)  # first called after the fork, so each process has its own

    @app.task(name=TASK_NAME)
    def run_job() -> None:
        try:
            ends_at = time.monotonic() + KEEP_CLAIMING_SECONDS
            while time.monotonic() < ends_at and (job := claim_next(own_client(), data_dir)):
                run(job)
        except JobTakenError:
            log.info("job_taken")
        except Exception as error:  # noqa: BLE001 - Celery would log the message, which may quote a header
            _report(error)
            time.sleep(PAUSE_AFTER_ERROR_SECONDS)


def run(job: ClaimedJob) -> None:
    """Do a claimed job and commit it. After an error of its own, the job goes back to the ledger."""
    pipeline.use_one_core()
    with job.leased():
        try:
            with TemporaryDirectory(prefix=attempt_prefix(job.claim.job_id, job.claim.attempt)) as folder:
                job.commit(Commit(outcome=work(job, Path(folder))))
        except (JobTakenError, httpx.TransportError):
            raise
        except Exception as error:
            # This raises if the job is gone, whose files the daemon may have erased under it.
            job.give_back(disk_full=_is_disk_full(error))
            log.exception("job_crashed", case_id=job.claim.case_id, attempt=job.claim.attempt)


def _report(error: Exception) -> None:
    if isinstance(error, httpx.HTTPStatusError):
        log.error("job_api_refused", status=error.response.status_code)
    elif isinstance(error, httpx.HTTPError):
        log.warning("daemon_unreachable", error=type(error).__name__)
    else:
        log.error("unexpected_error", exc_info=error)


def _is_disk_full(error: Exception) -> bool:
    if isinstance(error, httpx.HTTPStatusError):
        return error.response.status_code == HTTPStatus.INSUFFICIENT_STORAGE
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)
