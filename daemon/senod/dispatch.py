"""Run the ledger's timers, and tell the broker which jobs are ready."""

from collections.abc import Callable
from typing import Any

import structlog
from kombu import Connection
from kombu.exceptions import KombuError
from redis import RedisError

from senod.context import Context
from senod.ledger import cases, jobs
from senod.ledger.cases import Traffic
from senod.spool import remove_older
from senod_workers.broker import celery_app, queue_name
from senod_workers.contract import TASK_NAME

log = structlog.get_logger()

WINDOW = 16
"""Only this many jobs are offered at a time, so that the ledger and not the broker decides the order."""

REPUBLISH_SECONDS = 5.0
RECONNECT_SECONDS = 1.0
ABANDONED_SECONDS = 3600.0


def run_timers(context: Context, traffic: Callable[[], Traffic]) -> None:
    now = context.clock()
    busy = traffic()  # after `now`: a transfer that this misses began after it, or is in the ledger
    with context.ledger.transaction() as db:
        jobs.expire_leases(db, now)
        cases.complete_studies(db, busy, now, quiet_seconds=context.settings.receiver.quiet_seconds)


def remove_abandoned_files(context: Context) -> None:
    """Killed workers leave uploads and scratch files that nobody will come back for."""
    for folder in (context.spool.incoming, context.spool.scratch):
        remove_older(folder, than=context.clock() - ABANDONED_SECONDS)


class Publisher:
    """A message only says "look at this job", so the broker may lose or repeat any of them."""

    def __init__(self, context: Context) -> None:
        self._context = context
        spool = context.spool
        self._app = celery_app(
            url=context.settings.broker.url, token=context.token, inbox=spool.queue, outbox=spool.outbox
        )
        self._connection: Connection | None = None
        self._is_down = False

    def publish_ready(self) -> None:
        now = self._context.clock()
        with self._context.ledger.transaction() as db:
            ready = jobs.next_in_line(db, now, limit=WINDOW)
        fresh = [job["id"] for job in ready if job["published_at"] is None]
        overdue = [job["id"] for job in ready if job["published_at"] and now - job["published_at"] > REPUBLISH_SECONDS]
        if not fresh and not overdue:
            return
        try:
            connection = self._connect()
            # While messages are waiting, an unclaimed job is not lost: workers are busy or away.
            published = fresh + (overdue if self._depth(connection) == 0 else [])
            for job_id in published:
                self._send(connection, job_id)
        except (KombuError, RedisError, OSError) as error:
            self._disconnect(error)
            return
        if self._is_down:
            self._is_down = False
            log.info("broker_restored")
        with self._context.ledger.transaction() as db:
            jobs.mark_published(db, published, now)

    def _connect(self) -> Connection:
        if self._connection is None:
            self._connection = self._app.connection_for_write(transport_options={"max_retries": 0})
        return self._connection

    def _depth(self, connection: Connection) -> int:
        channel: Any = connection.default_channel
        return int(channel.queue_declare(queue_name(self._context.token)).message_count)

    def _send(self, connection: Connection, job_id: int) -> None:
        self._app.send_task(TASK_NAME, args=(job_id,), connection=connection, retry=False, ignore_result=True)
        # The embedded transport creates a file and then fills it. A worker must never see it empty.
        for message in self._context.spool.outbox.glob("*.msg"):
            message.rename(self._context.spool.queue / message.name)

    def _disconnect(self, error: Exception) -> None:
        if not self._is_down:
            self._is_down = True
            log.error("broker_unreachable", error=type(error).__name__)
        if self._connection is not None:
            self._connection.collect()
            self._connection = None
        self._context.stopping.wait(RECONNECT_SECONDS)
