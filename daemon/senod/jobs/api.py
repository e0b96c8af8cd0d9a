"""The API through which workers claim jobs, fetch inputs and hand in results."""

import secrets
from http import HTTPStatus
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Request, Response
from fastapi import Path as InPath
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import FileResponse, PlainTextResponse

from senod.context import Context
from senod.ledger.entries import JobEntry
from senod.ledger.results.notes import NOTE
from senod.ledger.results.revisions import SpooledResult
from senod.ledger.work import jobs
from senod.storage.spool import ANALYSES, PREVIEWS, RESULTS, is_disk_full, random_name
from senod_workers import __version__
from senod_workers.contract import (
    USUAL_KINDS,
    Commit,
    CopyOutcome,
    ImageOutcome,
    JobOutcome,
    NoteOutcome,
    PreviewOutcome,
    Setup,
    attempt_prefix,
)
from senod_workers.images.headers import file_digest
from senod_workers.reasons import Reason

MAX_OUTPUT_BYTES = 100_000_000
DISK_FULL_WAIT_SECONDS = 10

Number = Annotated[int, InPath(ge=0, lt=2**63)]


def job_routes(context: Context) -> APIRouter:
    """Return the routes of the job API."""

    def note_worker(request: Request) -> None:
        context.workers_seen[request.client.host if request.client else ""] = context.clock()

    app, seen = APIRouter(), [Depends(note_worker)]
    routes, attempt = _Routes(context), "/jobs/{job_id}/attempts/{attempt}"
    app.get("/jobs/version")(lambda: PlainTextResponse(__version__))
    app.post("/jobs/claim", dependencies=seen)(routes.claim)
    app.get("/models/{digest}")(routes.model)
    app.post(f"{attempt}/renew", dependencies=seen)(routes.renew)
    app.get(f"{attempt}/inputs/{{index}}")(routes.download)
    app.put(f"{attempt}/outputs/{{index}}")(routes.upload)
    app.post(f"{attempt}/commit")(routes.commit)
    app.post(f"{attempt}/fail")(routes.fail)
    return app


class _Routes:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._ledger, self._spool, self._clock = context.ledger, context.spool, context.clock
        self._lease_seconds = context.settings.workers.lease_seconds
        shadow = context.settings.reading.load_shadow()
        self._models = [*(configuration.model for configuration in context.topics.values()), shadow]
        self._setup = Setup(
            topics={topic: configuration.setup for topic, configuration in context.topics.items()},
            kinds=USUAL_KINDS,
            assumed_spacing_mm=context.settings.calcifications.assumed_spacing_mm,
            shadow_model=shadow.digest if shadow else None,
        )

    def _current_setup(self) -> Setup:
        """Return the setup with the kinds of result that the destinations want now, which a reload may change."""
        wanted = {kind for destination in self._context.settings.destinations for kind in destination.results}
        return self._setup.model_copy(update={"kinds": frozenset(wanted) or USUAL_KINDS})

    def current(self, job_id: Number, attempt: Number) -> JobEntry:
        with self._ledger.transaction() as db:
            return jobs.current(db, job_id, attempt)

    def claim(self, version: str) -> Response:
        """Hand out the next job. A worker of another version gets none, since a result names one version."""
        if version != __version__:
            raise HTTPException(HTTPStatus.PRECONDITION_FAILED, f"the daemon is senod {__version__}")
        claim = None
        if self._context.has_room_to_work():
            with self._ledger.transaction() as db:
                claim = jobs.claim(db, self._clock(), lease_seconds=self._lease_seconds, setup=self._current_setup())
        if claim is None:
            return Response(status_code=HTTPStatus.NO_CONTENT)
        return Response(claim.model_dump_json(), media_type="application/json")

    def model(self, digest: str) -> Response:
        for model in self._models:
            if model and digest == model.digest:
                return Response(model.model_dump_json(), media_type="application/json")
        raise HTTPException(HTTPStatus.NOT_FOUND)

    def renew(self, job_id: Number, attempt: Number) -> None:
        with self._ledger.transaction() as db:
            jobs.renew(db, jobs.current(db, job_id, attempt), self._clock() + self._lease_seconds)

    def fail(self, job_id: Number, attempt: Number, disk_full: bool) -> None:
        self._spool.discard_uploads(self.current(job_id, attempt).id)
        with self._ledger.transaction() as db:
            job = jobs.current(db, job_id, attempt)
            if disk_full:
                jobs.put_back(db, job, "disk_full", self._clock(), wait_seconds=DISK_FULL_WAIT_SECONDS)
            else:
                jobs.retry_or_fail(db, job, Reason.INTERNAL_ERROR, self._clock())

    def download(self, job_id: Number, attempt: Number, index: Number) -> FileResponse:
        with self._ledger.transaction() as db:
            names = jobs.inputs(db, jobs.current(db, job_id, attempt))
        if index >= len(names):
            raise HTTPException(HTTPStatus.NOT_FOUND)
        response = FileResponse(self._spool.root / names[index], media_type="application/octet-stream")
        response.chunk_size = 1 << 20
        return response

    async def upload(self, job_id: Number, attempt: Number, index: Number, request: Request) -> None:
        """Take one output of a job. Only a whole upload gets the name that `commit` looks for."""
        partial = self._spool.incoming / f"{attempt_prefix(job_id, attempt)}part-{secrets.token_hex(8)}"
        try:
            with partial.open("wb") as file:
                # Asked once the file exists, so that an erasure either finds the file or has ended the job.
                await run_in_threadpool(self.current, job_id, attempt)
                async for chunk in request.stream():
                    file.write(chunk)
                    if file.tell() > MAX_OUTPUT_BYTES:
                        raise HTTPException(HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
            partial.rename(self._spool.upload(job_id, attempt, index))
        except FileNotFoundError as error:  # deleted with its attempt
            raise jobs.StaleAttemptError from error
        finally:
            partial.unlink(missing_ok=True)

    def commit(self, job_id: Number, attempt: Number, commit: Commit) -> None:
        """Make the outputs durable, then enter them if the attempt is still the current one."""
        job, outcome = self.current(job_id, attempt), commit.outcome
        names = _output_names(job, outcome)
        uploads = [self._spool.upload(job_id, attempt, index) for index in range(len(names))]
        if outcome.kind != job.kind or not all(map(Path.exists, uploads)):
            self.current(job_id, attempt)  # raises if the uploads are gone because the job is
            raise HTTPException(HTTPStatus.UNPROCESSABLE_ENTITY, "the outputs do not fit the job")
        with self._spool.unentered():
            try:
                outputs = [self._keep(upload, name) for upload, name in zip(uploads, names, strict=True)]
                with self._ledger.transaction() as db:
                    job = jobs.current(db, job_id, attempt)
                    jobs.finish(db, job, outcome, outputs, self._context.settings.destinations, self._clock())
            except Exception as error:
                # After any other error, the entry may have reached the disk.
                if isinstance(error, jobs.StaleAttemptError) or is_disk_full(error):
                    for name in names:
                        self._spool.discard(name)
                raise
        self._spool.discard_uploads(job_id)  # of earlier attempts

    def _keep(self, upload: Path, name: str) -> SpooledResult:
        try:
            digest = file_digest(upload) if name.startswith(RESULTS) else ""
            return SpooledResult(self._spool.keep(upload, name), digest)
        except FileNotFoundError as error:  # deleted with its attempt
            raise jobs.StaleAttemptError from error


def _output_names(job: JobEntry, outcome: JobOutcome) -> list[str]:
    if isinstance(outcome, ImageOutcome):
        return [random_name(ANALYSES, ".zip")]
    if isinstance(outcome, CopyOutcome):
        return []
    if isinstance(outcome, NoteOutcome):
        return [f"{RESULTS}/{job.case_id}/{NOTE}-{secrets.token_hex(6)}.dcm"]
    if isinstance(outcome, PreviewOutcome):
        pictures = 2 if outcome.placing else 1  # the second is the same picture in levels
        return [] if outcome.reason else [random_name(PREVIEWS, "") for _ in range(pictures)]
    return [f"{RESULTS}/{job.case_id}/{result.kind}-{secrets.token_hex(6)}.dcm" for result in outcome.results]
