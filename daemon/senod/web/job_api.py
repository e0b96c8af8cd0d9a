"""The API through which workers claim jobs, fetch inputs and hand in results."""

import secrets
from collections.abc import Awaitable, Callable
from http import HTTPStatus
from pathlib import Path
from typing import Annotated

from fastapi import Depends, FastAPI, HTTPException, Request, Response
from fastapi import Path as InPath
from fastapi.responses import FileResponse, JSONResponse
from starlette.requests import ClientDisconnect

from senod.context import Context
from senod.ledger import jobs
from senod.ledger.database import Row
from senod.ledger.jobs import StaleAttemptError
from senod.spool import ANALYSES, RESULTS, random_name
from senod_workers.contract import Claim, Commit, ImageOutcome, Setup
from senod_workers.reasons import Reason

MAX_OUTPUT_BYTES = 100_000_000

Number = Annotated[int, InPath(ge=0, lt=2**63)]


def job_api(context: Context) -> FastAPI:
    """Return an app that answers nothing at all without the token."""
    app = FastAPI(openapi_url=None)
    expected = f"Bearer {context.token}".encode()

    @app.middleware("http")
    async def require_token(request: Request, proceed: Callable[[Request], Awaitable[Response]]) -> Response:
        if secrets.compare_digest(request.headers.get("Authorization", "").encode(), expected):
            return await proceed(request)
        return JSONResponse({"detail": "token needed"}, HTTPStatus.UNAUTHORIZED, {"WWW-Authenticate": "Bearer"})

    app.add_exception_handler(StaleAttemptError, lambda _request, _error: Response(status_code=HTTPStatus.CONFLICT))
    app.add_exception_handler(ClientDisconnect, lambda _request, _error: Response(status_code=HTTPStatus.BAD_REQUEST))
    routes, attempt = _Routes(context), "/jobs/{job_id}/attempts/{attempt}"
    app.post("/jobs/{job_id}/claim")(routes.claim)
    app.get("/models/{digest}")(routes.model)
    app.post(f"{attempt}/renew")(routes.renew)
    app.get(f"{attempt}/inputs/{{index}}")(routes.download)
    app.put(f"{attempt}/outputs/{{index}}", dependencies=[Depends(routes.current)])(routes.upload)
    app.post(f"{attempt}/commit")(routes.commit)
    app.post(f"{attempt}/fail")(routes.fail)
    return app


class _Routes:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._ledger, self._spool, self._clock = context.ledger, context.spool, context.clock
        self._lease_seconds = context.settings.workers.lease_seconds
        self._setup = Setup(calcification_model=context.detector.model.digest, operating_point=context.detector.point)

    def current(self, job_id: Number, attempt: Number) -> Row:
        with self._ledger.transaction() as db:
            return jobs.current(db, job_id, attempt)

    def claim(self, job_id: Number) -> Claim:
        with self._ledger.transaction() as db:
            return jobs.claim(db, job_id, self._clock(), lease_seconds=self._lease_seconds, setup=self._setup)

    def model(self, digest: str) -> Response:
        model = self._context.detector.model
        if digest != model.digest:
            raise HTTPException(HTTPStatus.NOT_FOUND)
        return Response(model.model_dump_json(), media_type="application/json")

    def renew(self, job_id: Number, attempt: Number) -> None:
        with self._ledger.transaction() as db:
            jobs.renew(db, jobs.current(db, job_id, attempt), self._clock() + self._lease_seconds)

    def fail(self, job_id: Number, attempt: Number) -> None:
        with self._ledger.transaction() as db:
            jobs.retry_or_fail(db, jobs.current(db, job_id, attempt), Reason.INTERNAL_ERROR, self._clock())

    def download(self, job_id: Number, attempt: Number, index: Number) -> FileResponse:
        with self._ledger.transaction() as db:
            names = jobs.inputs(db, jobs.current(db, job_id, attempt))
        if index >= len(names):
            raise HTTPException(HTTPStatus.NOT_FOUND)
        response = FileResponse(self._spool.root / names[index], media_type="application/octet-stream")
        response.chunk_size = 1 << 20
        return response

    async def upload(self, job_id: Number, attempt: Number, index: Number, request: Request) -> None:
        """Only a whole upload gets the name that `commit` looks for."""
        partial = self._spool.incoming / secrets.token_hex(16)
        try:
            with partial.open("wb") as file:
                async for chunk in request.stream():
                    file.write(chunk)
                    if file.tell() > MAX_OUTPUT_BYTES:
                        raise HTTPException(HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
            partial.rename(self._uploaded(job_id, attempt, index))
        finally:
            partial.unlink(missing_ok=True)

    def commit(self, job_id: Number, attempt: Number, commit: Commit) -> None:
        """Make the outputs durable, then enter them if the attempt is still the current one."""
        job, outcome = self.current(job_id, attempt), commit.outcome
        if isinstance(outcome, ImageOutcome):
            names = [random_name(ANALYSES, ".zip")]
        else:
            names = [f"{RESULTS}/{job['case_id']}/{r.kind}-{secrets.token_hex(6)}.dcm" for r in outcome.results]
        uploads = [self._uploaded(job_id, attempt, index) for index in range(len(names))]
        if isinstance(outcome, ImageOutcome) != bool(job["image_id"]) or not all(map(Path.exists, uploads)):
            raise HTTPException(HTTPStatus.UNPROCESSABLE_ENTITY, "the outputs do not fit the job")
        for upload, name in zip(uploads, names, strict=True):
            self._spool.keep(upload, name)
        try:
            with self._ledger.transaction() as db:
                job = jobs.current(db, job_id, attempt)
                if isinstance(outcome, ImageOutcome):
                    jobs.finish_image(db, job, outcome, names[0], self._clock())
                else:
                    jobs.finish_study(db, job, outcome, names, self._context.settings.destinations, self._clock())
        except StaleAttemptError:
            for name in names:
                self._spool.discard(name)
            raise

    def _uploaded(self, job_id: int, attempt: int, index: int) -> Path:
        return self._spool.incoming / f"job-{job_id}-{attempt}-{index}"
