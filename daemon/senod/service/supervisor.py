"""`senod serve`: start the coordinator and the worker, restart whichever exits, and leave no orphans."""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress

import structlog

from senod.errors import SetupError
from senod.service.child import READY
from senod.service.signals import StopRequest
from senod.settings.loading import Settings

log = structlog.get_logger()

STOP_SECONDS = 8
LONGEST_PAUSE_SECONDS = 8
HEALTHY_SECONDS = 10


class Child:
    """A process in a group of its own, so that its own children can be ended with it."""

    def __init__(self, role: str, settings: Settings) -> None:
        self.role, self._settings = role, settings
        self._process: subprocess.Popen[str] | None = None
        self._started_at = self._restart_at = 0.0
        self._pause = 0.5

    def start(self) -> None:
        """Return once the child is ready, or raise `SetupError`."""
        self._started_at = time.monotonic()
        self._process = process = subprocess.Popen(
            [sys.executable, "-P", "-m", "senod.service.child", self.role],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            encoding="utf-8",
            start_new_session=True,
            # The settings hold these already. Celery's own variables would override them.
            env={k: v for k, v in os.environ.items() if not k.upper().startswith(("SENOD_", "CELERY_"))},
        )
        assert process.stdin is not None and process.stdout is not None
        with suppress(BrokenPipeError):
            process.stdin.write(self._settings.model_dump_json() + "\n")
            process.stdin.flush()
        answer = process.stdout.readline().strip()
        if answer != READY:
            self.stop()
            raise SetupError(answer or f"the {self.role} ended while starting")

    def keep_alive(self) -> None:
        """Restart a child that has exited, more slowly each time that it exits at once."""
        now = time.monotonic()
        if self._process is None and now >= self._restart_at:
            try:
                self.start()
            except (SetupError, OSError) as error:
                log.error("process_not_started", role=self.role, cause=str(error))
                self._plan_restart()
        elif self._process is not None and (status := self._process.poll()) is not None:
            log.error("process_exited", role=self.role, status=status)
            self.stop()
            self._plan_restart()

    def stop(self) -> None:
        """Ask the child to stop, and then kill whatever is left of its group."""
        process, self._process = self._process, None
        if process is None:
            return
        with suppress(BrokenPipeError), process:
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(STOP_SECONDS)
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)

    def _plan_restart(self) -> None:
        now = time.monotonic()
        was_healthy = now - self._started_at > HEALTHY_SECONDS
        self._pause = 0.5 if was_healthy else min(2 * self._pause, LONGEST_PAUSE_SECONDS)
        self._restart_at = now + self._pause


def serve(settings: Settings) -> None:
    """Run until a signal asks to stop. The worker stops first, so that running jobs can still be handed in."""
    stop = StopRequest()
    roles = ["coordinator", "worker"] if settings.workers.processes else ["coordinator"]
    children = [Child(role, settings) for role in roles]
    try:
        children[0].start()  # only the coordinator must start: images are received whatever befalls the worker
        while not stop.is_made:
            for child in children:
                child.keep_alive()
            stop.wait(0.2)
    finally:
        for child in reversed(children):
            child.stop()
