"""Run the ledger's timers, and wake workers while jobs are ready."""

import time
from typing import Any

import structlog
from celery import Celery
from kombu import Connection
from kombu.exceptions import KombuError
from redis import RedisError

from senod.context import Context
from senod.ledger.studies import cases
from senod.ledger.work import jobs
from senod.settings.loading import Settings
from senod.storage.spool import Spool
from senod_workers.contract import TASK_NAME
from senod_workers.jobs.broker import celery_app, queue_name

log = structlog.get_logger()

WINDOW = 64
"""At most this many messages wait in the broker, however long the backlog."""

PROBE_SECONDS = 5.0
"""With no job ready, the broker is still tried this often, so that an outage is noticed."""
ROLL_CALL_SECONDS = 30.0
"""Idle workers are woken this often, so that the console can say that they are there."""
RECONNECT_SECONDS = 1.0
BROKER_ERRORS = (KombuError, RedisError, OSError)


def broker_app(settings: Settings, token: str, *, is_publisher: bool = False) -> Celery:
    """Return the Celery application for the configured broker, as the daemon or a worker uses it."""
    spool = Spool(settings.data_dir)
    outbox = spool.outbox if is_publisher else spool.returned
    return celery_app(url=settings.broker.url, ca=settings.broker.ca, token=token, inbox=spool.queue, outbox=outbox)


def queue_depth(connection: Connection, token: str) -> int:
    """Return how many messages wait in the broker."""
    channel: Any = connection.default_channel
    return int(channel.queue_declare(queue_name(token)).message_count)


class Timers:
    """Ends the leases that have run out, and completes the studies that have gone quiet."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._last_run = time.monotonic()

    def run(self) -> None:
        """Do what is due now."""
        settings, now = self._context.settings, self._context.clock()
        # Read after the clock, so that a transfer that is missing here began after `now`, or is in the ledger.
        traffic = self._context.activity.traffic()
        with self._context.ledger.transaction() as db:
            # While the daemon itself stood still, no worker could renew its lease.
            if time.monotonic() - self._last_run > settings.workers.lease_seconds / 2:
                jobs.renew_all(db, self._context.clock() + settings.workers.lease_seconds)
            self._last_run = time.monotonic()
            jobs.expire_leases(db, now)
            cases.complete_studies(db, traffic, now, quiet_seconds=settings.receiver.quiet_seconds)


class Publisher:
    """Keeps one message in the broker for each ready job. None names a job, so any may be lost or repeated."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._app = broker_app(context.settings, context.token, is_publisher=True)
        self._connection: Connection | None = None
        self._probe_at = self._roll_call_at = 0.0

    def wake_workers(self) -> None:
        """Send the messages that are missing, or note that the broker does not answer."""
        context = self._context
        with context.ledger.transaction() as db:
            ready = len(jobs.next_in_line(db, context.clock(), limit=WINDOW)) if context.has_room_to_work() else 0
        if not ready and time.monotonic() < self._probe_at:
            return
        if time.monotonic() >= self._roll_call_at:
            ready, self._roll_call_at = max(ready, 1), time.monotonic() + ROLL_CALL_SECONDS
        try:
            if self._connection is None:
                self._connection = self._app.connection_for_write(transport_options={"max_retries": 0})
            for _ in range(ready - queue_depth(self._connection, context.token)):
                self._send(self._connection)
        except BROKER_ERRORS as error:
            self._disconnect(error)
            return
        self._probe_at = time.monotonic() + PROBE_SECONDS
        if context.broker_down.is_set():
            context.broker_down.clear()
            log.info("broker_restored")

    def _send(self, connection: Connection) -> None:
        self._app.send_task(TASK_NAME, connection=connection, retry=False, ignore_result=True)
        # The embedded transport creates a file and then fills it. A worker must never see it empty.
        for message in self._context.spool.outbox.glob("*.msg"):
            message.rename(self._context.spool.queue / message.name)

    def _disconnect(self, error: Exception) -> None:
        if not self._context.broker_down.is_set():
            self._context.broker_down.set()
            log.error("broker_unreachable", error=type(error).__name__)
        if self._connection is not None:
            self._connection.collect()
            self._connection = None
        for message in self._context.spool.outbox.glob("*.msg"):  # cut short by a full disk
            message.unlink()
        self._probe_at = 0.0
        self._context.stopping.wait(RECONNECT_SECONDS)
