"""The one process that owns the spool and the ledger: it receives, dispatches and delivers."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from queue import SimpleQueue

import structlog

from senod.archives import Fetcher
from senod.context import Context
from senod.delivery import DeliveryQueue
from senod.dimse import Expected, StorageServer
from senod.errors import SetupError
from senod.jobs.dispatch import Publisher, Timers
from senod.jobs.worker_access import job_token
from senod.ledger.database import Ledger
from senod.ledger.results import deliveries, destinations
from senod.ledger.studies import cases
from senod.ledger.work import jobs, previews
from senod.operations.health.alerts import current_checkup
from senod.operations.health.certificates import expiries
from senod.operations.links import archive_for, transport_for
from senod.reasons import Alert
from senod.service import housekeeping
from senod.service.pacing import TICK_SECONDS, PacedSteps, Steps
from senod.settings.loading import Settings
from senod.storage import ballast
from senod.storage.backup import hold_if_restored
from senod.storage.erasure import set_aside_orphans
from senod.storage.lock import locked
from senod.storage.spool import Spool
from senod.tls import SwitchableContext, server_context
from senod.web import STOP_SECONDS, listen, serve, web_app
from senod_workers import __version__

log = structlog.get_logger()

WATCH_SECONDS = 1.0
TIDY_SECONDS = 600
FILE_CLOCK_LAG_SECONDS = 1
"""A file's time may lag the clock, so one that is as young as this may be from this run."""


@contextmanager
def running(
    settings: Settings, clock: Callable[[], float] = time.time, reloads: SimpleQueue[Settings] | None = None
) -> Iterator[Context]:
    """Start everything, or raise `SetupError`. Leaving the block stops it all. New settings come through `reloads`."""
    with ExitStack() as stack:
        with ballast.room_to_write(settings.data_dir):
            context = _open(stack, settings, clock)
            opened_at = time.time() - FILE_CLOCK_LAG_SECONDS
        expected = Expected()
        threads: list[threading.Thread] = []

        # A certificate that cannot be loaded ends the start here, before any port is open.
        context.certificate_expiries = expiries(settings)
        peer_steps = _peer_steps(context, settings, expected)
        https = SwitchableContext(settings.http.tls, "http.tls") if settings.http.tls else None

        listener = stack.enter_context(listen(settings.http))
        app, tls = web_app(context, expected), https.listening if https else None
        threads.append(serve(app, listener, tls, settings.http.timeout_seconds, context.stopping))
        stack.callback(_finish, context, threads)
        receiver = StorageServer(context, expected)
        stack.callback(receiver.stop)

        peers = PacedSteps(context, threads)
        peers.run(peer_steps)
        PacedSteps(context, threads).run({"timers": Timers(context).run, "publish": Publisher(context).wake_workers})
        threads += _start_housekeeping(context, opened_at)

        def reload() -> None:
            while reloads and not reloads.empty():
                _reload(context, reloads.get(), expected, peers, receiver, https)

        threads.append(context.repeat("reload", reload, every_seconds=TICK_SECONDS))
        threads.append(context.repeat("alerts", _Announcer(context).announce_changes, every_seconds=WATCH_SECONDS))
        log.info(
            "daemon_started",
            version=__version__,
            **{each.spec.model_field or f"{topic}_model": each.version for topic, each in context.topics.items()},
            ae_title=settings.receiver.ae_title,
            host=settings.receiver.host,
            port=settings.receiver.port,
            broker="redis" if settings.broker.url else "embedded",
            destinations=[destination.name for destination in settings.destinations],
        )
        yield context


def _peer_steps(context: Context, settings: Settings, expected: Expected) -> Steps:
    """Return the steps that serve the destinations and archives of these settings, or raise `SetupError`."""
    steps: Steps = {}
    for destination in settings.destinations:
        transport = transport_for(settings, destination, expected, context.ledger)
        for word, is_isolated in (("deliver", False), ("redeliver", True)):
            queue = DeliveryQueue(context, destination, transport, is_isolated=is_isolated)
            steps[f"{word} {destination.name}"] = queue.send_due
    for archive in settings.archives:
        fetcher = Fetcher(context, archive, archive_for(settings, archive, expected))
        steps[f"fetch {archive.name}"] = fetcher.work
    return steps


def _start_housekeeping(context: Context, opened_at: float) -> list[threading.Thread]:
    """Start the threads that delete and tidy. One sets aside the files from before `opened_at` that no case has."""
    sort_files = partial(set_aside_orphans, context.ledger, context.spool, opened_at, context.stopping)
    orphans = threading.Thread(target=sort_files, daemon=True)
    orphans.start()
    return [
        orphans,
        context.repeat("expire", partial(housekeeping.expire_cases, context), every_seconds=WATCH_SECONDS),
        context.repeat("erase", partial(housekeeping.erase, context), every_seconds=WATCH_SECONDS),
        context.repeat("clock", partial(housekeeping.mend_timers, context), every_seconds=WATCH_SECONDS),
        context.repeat("recount", partial(housekeeping.recount_exams, context), every_seconds=TIDY_SECONDS),
        context.repeat("ballast", partial(ballast.restore, context.settings.data_dir), every_seconds=TIDY_SECONDS),
        context.repeat("tidy", partial(housekeeping.remove_abandoned_files, context), every_seconds=TIDY_SECONDS),
    ]


def _reload(
    context: Context,
    settings: Settings,
    expected: Expected,
    peers: PacedSteps,
    receiver: StorageServer,
    https: SwitchableContext | None,
) -> None:
    """Go on under these settings, or under the old ones if a file that they name cannot be used."""
    try:
        certificate_expiries = expiries(settings)
        peer_steps = _peer_steps(context, settings, expected)
        receiver_tls = server_context(settings.receiver.tls, "receiver.tls") if settings.receiver.tls else None
        if https and settings.http.tls:
            https.load(settings.http.tls)
    except SetupError as error:
        log.error("reload_failed", cause=str(error))
        return
    receiver.use(receiver_tls)
    with context.ledger.transaction() as db:
        destinations.register(db, settings.destinations, context.clock())
        deliveries.resume(db, context.clock())
        context.settings, context.certificate_expiries = settings, certificate_expiries
    peers.run(peer_steps)
    log.info("settings_reloaded", destinations=[destination.name for destination in settings.destinations])


def _open(stack: ExitStack, settings: Settings, clock: Callable[[], float]) -> Context:
    """Lock the data directory, open its ledger, and take up the work that the last run left."""
    spool, topics = Spool(settings.data_dir), settings.load_topics()
    try:
        spool.make_private()
        stack.enter_context(locked(spool.root, patience_seconds=1))
        ledger = Ledger(spool.ledger)
        stack.callback(ledger.close)
        hold_if_restored(ledger, settings, clock())
        spool.prepare()
    except OSError as error:
        raise SetupError(f"cannot use data_dir {spool.root}: {error.strerror}") from error
    with ledger.transaction() as db:
        cases.resume(db, clock())
        deliveries.resume(db, clock())
        previews.clear(db)
        jobs.resume(db, clock())
    return Context(settings, spool, ledger, topics, job_token(settings), clock)


def _finish(context: Context, threads: list[threading.Thread]) -> None:
    """Tell the threads to stop, and wait a limited time for them.

    A thread that waits on a silent peer is left behind. The ledger has all that it was doing.
    """
    context.stopping.set()
    deadline = time.monotonic() + STOP_SECONDS
    for thread in threads:
        thread.join(max(0, deadline - time.monotonic()))


class _Announcer:
    """Logs each alert when it begins and when it ends."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._raised: set[Alert] = set()

    def announce_changes(self) -> None:
        """Log the alerts that have begun or ended since the last call."""
        raised = set(current_checkup(self._context).alerts)
        for alert in sorted(raised - self._raised):
            log.error("alert_raised", reason=alert)
        for alert in sorted(self._raised - raised):
            log.info("alert_cleared", reason=alert)
        self._raised = raised
