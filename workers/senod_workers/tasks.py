"""The Celery task: claim a job, run its step of the pipeline, and hand in the result."""

from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import structlog
from celery import Celery

from senod_workers import pipeline
from senod_workers.analysis import load_analysis
from senod_workers.client import ClaimedJob, JobTakenError, connect
from senod_workers.contract import TASK_NAME, Commit, ImageOutcome, StudyJob, StudyOutcome, Topic
from senod_workers.mammography.model import Detector, Model
from senod_workers.reasons import Reason
from senod_workers.reports.study import Member, set_aside, study_results

log = structlog.get_logger()

_models: dict[str, Model] = {}


def register(app: Celery, *, daemon_url: str, token: str) -> None:
    @app.task(name=TASK_NAME)
    def run_job(job_id: int) -> None:
        try:
            with connect(daemon_url, token) as http:
                run(ClaimedJob(http, int(job_id)))
        except JobTakenError:
            log.debug("job_taken", job_id=job_id)
        except httpx.HTTPStatusError as error:
            log.error("job_api_refused", job_id=job_id, status=error.response.status_code)
        except httpx.HTTPError as error:
            log.warning("daemon_unreachable", job_id=job_id, error=type(error).__name__)


def run(job: ClaimedJob) -> None:
    """Do a claimed job and commit it. After an error of its own, the job goes back to the ledger."""
    pipeline.use_one_core()
    with job.leased(), TemporaryDirectory() as folder:
        try:
            order = job.claim.job
            scratch = Path(folder)
            outcome = _study(job, order, scratch) if isinstance(order, StudyJob) else _image(job, scratch)
            job.commit(Commit(outcome=outcome))
        except JobTakenError:
            raise
        except Exception:
            log.exception("job_crashed", case_id=job.claim.case_id, attempt=job.claim.attempt)
            job.give_back()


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
    analysis = pipeline.analyse_image(job.fetch(0, scratch / "input"), scratch / "analysis", _detector(job))
    job.upload(0, scratch / "analysis")
    return analysis.outcome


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
