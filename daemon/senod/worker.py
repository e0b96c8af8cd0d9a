"""Run a Celery worker for a daemon."""

from pathlib import Path
from tempfile import TemporaryDirectory

import structlog
from celery import signals

from senod.errors import SetupError
from senod.settings import Settings
from senod.spool import Spool
from senod_workers import tasks
from senod_workers.broker import celery_app

log = structlog.get_logger()


def run_worker(settings: Settings) -> int:
    """Work until SIGTERM, and return the exit status.

    This process forks the pool, so it must do no OpenCV work itself: its children could hang.
    """
    spool, processes = Spool(settings.data_dir), max(1, settings.workers.processes)
    token = settings.http.token or spool.token()
    if settings.broker.url is None and not spool.queue.is_dir():
        raise SetupError(f"broker.url is not set, and data_dir {spool.root} holds no daemon's embedded broker")
    # With a receiver for this signal, Celery leaves the logging as it is.
    signals.setup_logging.connect(lambda **_: None, weak=False)
    signals.worker_ready.connect(lambda **_: log.info("worker_started", processes=processes), weak=False)
    with TemporaryDirectory() as outbox:
        app = celery_app(url=settings.broker.url, token=token, inbox=spool.queue, outbox=Path(outbox))
        tasks.register(app, daemon_url=settings.http.url, token=token)
        worker = app.Worker(
            concurrency=processes,
            pool="prefork",
            quiet=True,
            without_mingle=True,
            without_gossip=True,
            without_heartbeat=True,
        )
        worker.start()
    return int(worker.exitcode or 0)
