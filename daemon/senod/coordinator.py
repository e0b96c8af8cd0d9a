"""The one process that owns the spool and the ledger: it receives, dispatches and delivers."""

import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

import structlog
import uvicorn
from filelock import FileLock, Timeout

from senod.context import Context
from senod.deliver import Sender
from senod.dispatch import Publisher, remove_abandoned_files, run_timers
from senod.errors import SetupError
from senod.ledger import cases, deliveries
from senod.ledger.database import Ledger, known_files
from senod.receive.scp import Receiver
from senod.settings import Settings
from senod.spool import Spool
from senod.web.job_api import job_api
from senod_workers import __version__

log = structlog.get_logger()

TICK_SECONDS = 0.1
STOP_SECONDS = 3


@contextmanager
def running(settings: Settings, clock: Callable[[], float] = time.time) -> Iterator[Context]:
    """Start everything, or raise `SetupError`. Leaving the block stops it all."""
    with ExitStack() as stack:
        context = _open(stack, settings, clock)
        threads = [_serve_http(stack, context)]
        stack.callback(_finish, context, threads)
        receiver = Receiver(context)
        receiver.start()
        stack.callback(receiver.stop)
        steps: dict[str, Callable[[], None]] = {
            "timers": partial(run_timers, context, receiver.activity.traffic),
            "publish": Publisher(context).publish_ready,
            **{f"deliver {d.name}": Sender(context, d).send_due for d in settings.destinations},
        }
        threads += [context.repeat(name, step, every_seconds=TICK_SECONDS) for name, step in steps.items()]
        threads.append(context.repeat("tidy", partial(remove_abandoned_files, context), every_seconds=600))
        log.info(
            "daemon_started",
            version=__version__,
            model=context.detector.version,
            ae_title=settings.receiver.ae_title,
            host=settings.receiver.host,
            port=settings.receiver.port,
            broker="redis" if settings.broker.url else "embedded",
            destinations=[destination.name for destination in settings.destinations],
        )
        yield context


def _open(stack: ExitStack, settings: Settings, clock: Callable[[], float]) -> Context:
    spool, detector = Spool(settings.data_dir), settings.calcifications.load()
    try:
        spool.root.mkdir(mode=0o700, parents=True, exist_ok=True)
        stack.enter_context(FileLock(spool.lock, timeout=1))
        ledger = Ledger(spool.ledger)
        stack.callback(ledger.close)
        spool.prepare()
    except Timeout as error:
        raise SetupError(f"data_dir {spool.root} is in use by another senod") from error
    except OSError as error:
        raise SetupError(f"cannot use data_dir {spool.root}: {error.strerror}") from error
    with ledger.transaction() as db:
        cases.resume(db, clock())
        deliveries.resume(db, clock())
        if count := spool.set_aside_unknown(known_files(db)):
            log.warning("orphans_set_aside", count=count)
    return Context(settings, spool, ledger, detector, settings.http.token or spool.token(), clock)


def _serve_http(stack: ExitStack, context: Context) -> threading.Thread:
    host, port = context.settings.http.host, context.settings.http.port
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise SetupError(f"cannot listen on http.host {host}, http.port {port}: {error.strerror}") from error
    stack.enter_context(listener)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    config = uvicorn.Config(
        job_api(context), log_config=None, access_log=False, lifespan="off", timeout_graceful_shutdown=STOP_SECONDS
    )
    server = uvicorn.Server(config)

    def stop_when_asked() -> None:
        context.stopping.wait()
        server.should_exit = True

    threading.Thread(target=stop_when_asked, daemon=True).start()
    thread = threading.Thread(target=server.run, args=([listener],), name="http", daemon=True)
    thread.start()
    return thread


def _finish(context: Context, threads: list[threading.Thread]) -> None:
    """A thread that waits on a silent peer is left behind. The ledger has all that it was doing."""
    context.stopping.set()
    deadline = time.monotonic() + STOP_SECONDS
    for thread in threads:
        thread.join(max(0, deadline - time.monotonic()))
