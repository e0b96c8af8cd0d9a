"""Celery settings that the daemon and its workers share. The broker only wakes workers."""

import hashlib
import ssl
from pathlib import Path
from typing import Any

from celery import Celery
from kombu.transport import filesystem

from senod_workers.constants.limits import TASK_TIME_LIMIT_SECONDS

POLL_SECONDS = 0.05
"""How often a worker looks for a message of the embedded broker. It is short beside the time that a job takes."""


class EmbeddedTransport(filesystem.Transport):
    """The embedded broker: kombu's file system transport, with short waits.

    Celery acknowledges messages and notices a stop only between two waits, which it would make 2 s long.
    """

    def drain_events(self, connection: Any, timeout: float | None = None, **_: Any) -> None:
        """Wait for a message, for at most `POLL_SECONDS`."""
        super().drain_events(connection, timeout=min(timeout or POLL_SECONDS, POLL_SECONDS))


def queue_name(token: str) -> str:
    """Return the queue of the daemon with this token. Two daemons that share a Redis thus keep their jobs apart."""
    return f"senod-{hashlib.sha256(token.encode()).hexdigest()[:12]}"


def celery_app(*, url: str | None, ca: Path | None, token: str, inbox: Path, outbox: Path) -> Celery:
    """Return a Celery app for the Redis at `url`.

    With no `url`, messages are files: read from `inbox`, and written to the caller's own `outbox`.
    """
    app = Celery("senod", set_as_current=False)
    app.conf.update(
        task_default_queue=queue_name(token),
        accept_content=["json"],
        task_ignore_result=True,
        # The ledger retries lost jobs. Late acknowledgement would only add Celery's own failure modes.
        task_acks_late=False,
        # A hung task would otherwise renew its lease for ever.
        task_time_limit=TASK_TIME_LIMIT_SECONDS,
        worker_prefetch_multiplier=1,
        worker_enable_remote_control=False,
        worker_redirect_stdouts=False,
        broker_connection_max_retries=None,
        broker_connection_retry_on_startup=True,
    )
    if url is None:
        app.conf["broker_url"] = "filesystem://localhost"  # kombu warns without a host
        app.conf["broker_transport"] = f"{__name__}:EmbeddedTransport"
        app.conf.broker_transport_options = {
            "data_folder_in": str(inbox),
            "data_folder_out": str(outbox),
            "control_folder": str(outbox / "control"),
            "polling_interval": POLL_SECONDS,
        }
    else:
        app.conf["broker_url"] = url
        app.conf.broker_transport_options = {"socket_timeout": 5, "socket_connect_timeout": 2}
        app.conf.worker_disable_prefetch = True
        # That alone takes a message only for a free process. kombu's own count is off, because it never forgets a
        # message whose acknowledgement was cut off, and the worker would stop asking for more.
        app.conf["worker_prefetch_multiplier"] = 0
        if url.lower().startswith("rediss:"):  # left to itself, kombu checks no certificate
            app.conf.broker_use_ssl = {"ssl_cert_reqs": ssl.CERT_REQUIRED, "ssl_ca_certs": ca and str(ca)}
    return app
