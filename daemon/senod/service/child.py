"""The entry point of the supervisor's children: `python -m senod.service.child coordinator` or `worker`.

Settings arrive as one line on standard input, which keeps secrets out of the process list. Each later line
holds reloaded settings, and the end of that input means that the supervisor is gone. One line on standard output
answers: `READY`, or why the child cannot start.
"""

import gc
import os
import signal
import sys
import threading
import time
from contextlib import suppress
from queue import SimpleQueue

import structlog

from senod.errors import SetupError
from senod.logs import configure_logging, log_uncaught_exceptions
from senod.service.signals import StopRequest
from senod.settings.loading import Settings, settings_type
from senod.storage.spool import Spool
from senod_workers.start_up import start_lightly

READY = "ready"
ORPHAN_SECONDS = 10
"""How long a child may take to stop once its supervisor is gone."""


def main(role: str) -> int:
    """Run as the coordinator or the worker, and return the exit status."""
    start_lightly()
    settings = settings_type().model_validate_json(sys.stdin.readline())
    configure_logging(settings.log.level)
    log_uncaught_exceptions()
    os.umask(0o077)
    reloads: SimpleQueue[Settings] = SimpleQueue()
    threading.Thread(target=_follow_supervisor, args=(os.dup(0), reloads), daemon=True).start()
    try:
        return _coordinate(settings, reloads) if role == "coordinator" else _work(settings)
    except SetupError as error:
        _answer(str(error))
        return 2


def _coordinate(settings: Settings, reloads: SimpleQueue[Settings]) -> int:
    from senod.service.coordinator import running

    stop = StopRequest(hang_up_reloads=True)  # SIGHUP must not stop it: only the supervisor acts on that
    with running(settings, reloads=reloads):
        gc.freeze()  # pynetdicom collects after every 60 connections, and would walk all that was imported
        _answer(READY)
        stop.wait()
    structlog.get_logger().info("daemon_stopped")
    os._exit(0)  # pynetdicom's threads may still be waiting on a silent peer


def _work(settings: Settings) -> int:
    _answer(READY)
    from senod.service.worker import run_worker

    try:
        status = run_worker(settings, Spool(settings.data_dir).scratch, is_local=True)
    except SetupError as error:  # the supervisor has had its answer
        structlog.get_logger().error("process_not_started", role="worker", cause=str(error))
        status = 2
    os._exit(status)  # the pool's threads take a second to notice


def _answer(line: str) -> None:
    """Send the supervisor its one line. Whatever libraries print after that goes nowhere."""
    os.write(1, f"{line}\n".encode())
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)


def _follow_supervisor(descriptor: int, reloads: SimpleQueue[Settings]) -> None:
    """Pass on the settings that the supervisor sends. Once it is gone, end this process and its children."""
    for line in os.fdopen(descriptor, "rb", buffering=0):
        with suppress(ValueError):  # the supervisor was killed in the middle of it
            reloads.put(settings_type().model_validate_json(line))
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(ORPHAN_SECONDS)
    os.killpg(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
