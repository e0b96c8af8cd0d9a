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
from senod_workers.analysis import load_analysis
from senod_workers.client import ClaimedJob, JobTakenError, claim_next
from senod_workers.contract import (
    TASK_NAME,
    Commit,
    CopyJob,
    CopyOutcome,
    ImageOutcome,
    Outcome,
    StudyJob,
    StudyOutcome,
    Topic,
)
from senod_workers.fingerprint import fingerprint
from senod_workers.mammography.model import Detector, Model
from senod_workers.reasons import Reason
from senod_workers.reports.study import Member, set_aside, study_results

log = structlog.get_logger()

PAUSE_AFTER_ERROR_SECONDS = 2.0

_models: dict[str, Model] = {}


def register(app: Celery, connect: Callable[[], httpx.Client]) -> None:
    """A message names no job: it tells a free process to ask the daemon for the next one."""
    own_client = cache(connect)  # first called after the fork, so each process has its own

    @app.task(name=TASK_NAME)
    def run_job() -> None:
        try:
            if job := claim_next(own_client()):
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
            with TemporaryDirectory() as folder:
                job.commit(Commit(outcome=_work(job, Path(folder))))
        except (JobTakenError, httpx.TransportError):
            raise
        except Exception as error:
            log.exception("job_crashed", case_id=job.claim.case_id, attempt=job.claim.attempt)
            job.give_back(disk_full=_is_disk_full(error))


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


def _work(job: ClaimedJob, scratch: Path) -> Outcome:
    order = job.claim.job
    if isinstance(order, StudyJob):
        return _study(job, order, scratch)
    if isinstance(order, CopyJob):
        return CopyOutcome(fingerprint=fingerprint(job.fetch(0, scratch / "input")))
    return _image(job, scratch)


def _detector(job: ClaimedJob) -> Detector:
    """Workers use the daemon's model, whichever they were installed with."""
    setup = job.claim.setup
    if setup.calcification_model not in _models:
        model = Model.model_validate_json(job.model(setup.calcification_model))
        if model.digest != setup.calcification_model:
            raise ValueError("the model does not have the hash that it was asked for by")
        _models[model.digest] = model
    return Detector(_models[setup.calcification_model], setup.operating_point)


def _image(job: ClaimedJob, scratch: Path) -> ImageOutcome:
    source = job.fetch(0, scratch / "input")
    analysis = pipeline.analyse_image(source, scratch / "analysis", _detector(job))
    job.upload(0, scratch / "analysis")
    return analysis.outcome.model_copy(update={"fingerprint": fingerprint(source)})


def _study(job: ClaimedJob, order: StudyJob, scratch: Path) -> StudyOutcome:
    members = []
    for index, image in enumerate(order.images):
        file = job.fetch(index, scratch / str(index))
        analysis = pipeline.unsearched(file, image.failure, _detector(job)) if image.failure else load_analysis(file)
        members.append(Member(analysis, file, image.is_new))
    entries = []
    for index, result in enumerate(
        study_results(
            members,
            revision=order.revision,
            predecessors={Topic.CALCIFICATIONS: order.predecessor} if order.predecessor else {},
        )
    ):
        entries.append(pipeline.write_result(result, scratch / "result"))
        job.upload(index, scratch / "result")
    twins = [i for i, member in enumerate(set_aside(members)) if member.analysis.reason is Reason.TWIN]
    return StudyOutcome(results=entries, twins=twins)
