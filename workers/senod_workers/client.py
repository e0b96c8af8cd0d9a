"""A worker's side of the job API."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus
from pathlib import Path

import httpx

from senod_workers.contract import Claim, Commit


class JobTakenError(Exception):
    """The job is finished, withdrawn, or another attempt's by now."""


def connect(daemon_url: str, token: str) -> httpx.Client:
    """Ignore proxy variables: images and the token go to the daemon and nowhere else."""
    return httpx.Client(
        base_url=daemon_url,
        headers={"Authorization": f"Bearer {token}"},
        timeout=60,
        trust_env=False,
        transport=httpx.HTTPTransport(retries=4),
    )


class ClaimedJob:
    """One attempt at a job. Every method raises `JobTakenError` once the attempt has lost it."""

    def __init__(self, http: httpx.Client, job_id: int) -> None:
        self._http = http
        self.claim = Claim.model_validate_json(_checked(http.post(f"/jobs/{job_id}/claim")).content)
        self._path = f"/jobs/{job_id}/attempts/{self.claim.attempt}"

    @contextmanager
    def leased(self) -> Iterator[None]:
        """Keep renewing the lease while the body runs."""
        finished = threading.Event()

        def renew() -> None:
            while not finished.wait(self.claim.lease_seconds / 5):
                with suppress(httpx.HTTPError):  # the daemon may be back before the lease ends
                    self._http.post(f"{self._path}/renew")

        renewal = threading.Thread(target=renew, daemon=True)
        renewal.start()
        try:
            yield
        finally:
            finished.set()
            renewal.join()

    def fetch(self, index: int, target: Path) -> Path:
        with self._http.stream("GET", f"{self._path}/inputs/{index}") as response, target.open("wb") as file:
            file.writelines(_checked(response).iter_bytes())
        return target

    def model(self, digest: str) -> bytes:
        return _checked(self._http.get(f"/models/{digest}")).content

    def upload(self, index: int, source: Path) -> None:
        with source.open("rb") as file:
            _checked(self._http.put(f"{self._path}/outputs/{index}", content=file))

    def commit(self, commit: Commit) -> None:
        _checked(self._http.post(f"{self._path}/commit", json=commit.model_dump(mode="json")))

    def give_back(self) -> None:
        _checked(self._http.post(f"{self._path}/fail"))


def _checked(response: httpx.Response) -> httpx.Response:
    if response.status_code == HTTPStatus.CONFLICT:
        raise JobTakenError
    return response.raise_for_status()
