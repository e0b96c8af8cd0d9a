"""How a worker finds its daemon: on the same machine, or by `workers.daemon_url`."""

import httpx

from senod.errors import SetupError
from senod.settings.fields import ClientTls
from senod.settings.loading import Settings
from senod.storage.spool import JOB_TOKEN, Spool
from senod.tls import client_context, pinned_context
from senod_workers.jobs.client import connect


def job_token(settings: Settings) -> str:
    """Return the job API's secret: from the settings, or else from the data directory."""
    try:
        return settings.http.token or Spool(settings.data_dir).token(JOB_TOKEN)
    except SetupError as error:
        raise SetupError(f"http.token is not set, and {error}") from error


def daemon_client(settings: Settings) -> httpx.Client:
    """Return an HTTP client for the daemon's job API."""
    if url := settings.workers.daemon_url:
        tls = client_context(ClientTls(ca=settings.workers.daemon_ca), "workers.daemon_ca")
        return connect(url, job_token(settings), tls)
    return connect(settings.http.url, job_token(settings), pinned_context(settings.http.tls))
