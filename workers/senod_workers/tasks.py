"""The Celery task: claim a job, run its step of the pipeline, and hand in the result."""

import errno
import time
from collections.abc import Callable
from functools import cache
from http import HTTPStatus
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

import httpx
import structlog
from celery import Celery

from senod_workers import pipeline
from senod_workers.aesthetics.graded import Grader
from senod_workers.aesthetics.model import GradeModel
from senod_workers.aesthetics.signing import analyse_signed
from senod_workers.analysis import load_analysis
from senod_workers.contract import (
    TASK_NAME,
    Commit,
    CopyJob,
    CopyOutcome,
    ImageJob,
    ImageOutcome,
    JobOutcome,
    NoteJob,
    NoteOutcome,
    PreviewJob,
    PreviewOutcome,
    StudyImage,
    StudyJob,
    StudyOutcome,
    attempt_prefix,
)
from senod_workers.images.decoding import decoding_once
from senod_workers.images.fingerprint import fingerprint, likeness, match_format_1
from senod_workers.jobs.client import ClaimedJob, JobTakenError, claim_next
from senod_workers.mammography.calcifications.model import Detector, Model
from senod_workers.previews import write_preview
from senod_workers.reasons import Reason
from senod_workers.reports.patient_record import filed_together
from senod_workers.reports.rejection_note import rejection_note
from senod_workers.reports.study import Member, set_aside, study_results

log = structlog.get_logger()

PAUSE_AFTER_ERROR_SECONDS = 2.0

AnyModel = TypeVar("AnyModel", Model, GradeModel)

_models: dict[str, Model | GradeModel] = {}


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
            with TemporaryDirectory(prefix=attempt_prefix(job.claim.job_id, job.claim.attempt)) as folder:
                job.commit(Commit(outcome=_work(job, Path(folder))))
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


def _work(job: ClaimedJob, scratch: Path) -> JobOutcome:
    match order := job.claim.job:
        case StudyJob():
            return _study(job, order, scratch)
        case CopyJob():
            return _copy(job, order, scratch)
        case NoteJob():
            rejection_note(order).save_as(scratch / "note", enforce_file_format=True)
            job.upload(0, scratch / "note")
            return NoteOutcome()
        case PreviewJob():
            return _preview(job, scratch)
        case ImageJob():
            return _image(job, order, scratch)


def _model(job: ClaimedJob, kind: type[AnyModel], digest: str) -> AnyModel:
    """Workers use the daemon's models, whichever they were installed with."""
    if not isinstance(model := _models.get(digest), kind):
        _models[digest] = model = kind.model_validate_json(job.model(digest))
    if model.digest != digest:
        del _models[digest]
        raise ValueError("the model does not have the hash that it was asked for by")
    return model


def _detector(job: ClaimedJob) -> Detector:
    return Detector(_model(job, Model, job.claim.setup.calcification_model), job.claim.setup.operating_point)


def _grader(job: ClaimedJob, *, is_wanted: bool = True) -> Grader:
    return Grader(_model(job, GradeModel, job.claim.setup.grade_model), is_wanted=is_wanted)


def _image(job: ClaimedJob, order: ImageJob, scratch: Path) -> ImageOutcome:
    source, setup = job.fetch(0, scratch / "input"), job.claim.setup
    grader = _grader(job, is_wanted=setup.grades(order))
    spacing_mm = setup.assumed_spacing_mm.get(order.sender)
    recognised_by = fingerprint(source)
    analysis = pipeline.analyse_image(source, scratch / "analysis", _detector(job), grader, spacing_mm=spacing_mm)
    job.upload(0, scratch / "analysis")
    return analysis.outcome.model_copy(update={"fingerprint": recognised_by})


@decoding_once()
def _copy(job: ClaimedJob, order: CopyJob, scratch: Path) -> CopyOutcome:
    source = job.fetch(0, scratch / "input")
    earlier = [load_analysis(job.fetch(1 + n, scratch / "analysis")).header for n in range(order.analysis_files)]
    matches = match_format_1(source, order.format_1_fingerprints, filter(None, earlier))
    return CopyOutcome(fingerprint=fingerprint(source), likeness=likeness(source), format_1_matches=matches)


def _preview(job: ClaimedJob, scratch: Path) -> PreviewOutcome:
    analysis = load_analysis(job.fetch(1, scratch / "analysis"))
    outcome = write_preview(job.fetch(0, scratch / "input"), analysis, scratch / "picture")
    if outcome.reason is None:
        job.upload(0, scratch / "picture")
    return outcome


def _study(job: ClaimedJob, order: StudyJob, scratch: Path) -> StudyOutcome:
    members = [_member(job, image, job.fetch(i, scratch / str(i))) for i, image in enumerate(order.images)]
    members = filed_together(members, order.precedence, case_key=order.case_key, issuer=order.issuer)
    reasons, signed = [member.analysis.reason for member in set_aside(members)], None
    if order.signing:
        source, place = job.fetch(len(members), scratch / "input"), order.signing.image
        signed = analyse_signed(source, scratch / "signed", members[place].analysis, order.signing.review)
        members[place] = Member(signed, scratch / "signed")
    inputs = [(member.file, member.analysis) for member in members]
    if order.is_signed and not order.signing:
        members = [member for member in members if not member.analysis.is_photograph]
    entries = []
    with_states = job.claim.setup.makes_presentation_states
    results = study_results(
        members,
        revision=order.revision,
        predecessors=order.predecessors,
        with_states=with_states,
        stale_topics=order.stale_topics,
    )
    for index, result in enumerate(results):
        sources = [
            place
            for place, (file, analysis) in enumerate(inputs)
            if (file == result.member.file if result.member else analysis.topic in (result.topic, None))
        ]
        entries.append(pipeline.write_result(result, scratch / "result").model_copy(update={"sources": sources}))
        job.upload(index, scratch / "result")
    return StudyOutcome(
        results=entries,
        twins=[index for index, reason in enumerate(reasons) if reason is Reason.TWIN],
        other_views=[index for index, reason in enumerate(reasons) if reason is Reason.OTHER_VIEW],
        signed=signed.measured if signed else None,
        filed_under=next((analysis.header.patient_and_study for _, analysis in inputs if analysis.header), None),
    )


def _member(job: ClaimedJob, image: StudyImage, file: Path) -> Member:
    if image.failure:
        return Member(pipeline.unsearched(file, image.failure, _detector(job), _grader(job)), file, image.is_new)
    return Member(load_analysis(file), file, image.is_new, image.was_set_aside)
