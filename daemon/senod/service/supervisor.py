"""`senod serve`: start the coordinator and the worker, restart whichever exits, and leave no orphans.

These are not the helpers of `senod_workers.processes`, which answer calls and are killed at will: each is a program
that runs for months, logs for itself, and gets SIGTERM and some seconds to finish its work.
"""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import structlog

from senod.errors import SetupError
from senod.operations.health.certificates import expiries
from senod.service.child import READY
from senod.service.signals import StopRequest
from senod.settings.fields import Section
from senod.settings.loading import Settings, load_settings
from senod.settings.reloading import merge

log = structlog.get_logger()

STOP_SECONDS = 8
"""How long a child may take to stop, before it is killed."""
FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 0.5, 8
HEALTHY_SECONDS = 10
"""The pause before a restart doubles each time that a child has run for less than this."""


class Child:
    """A process in a group of its own, so that its own children can be ended with it."""

    def __init__(self, role: str, settings: Settings) -> None:
        self.role, self._settings = role, settings
        self._process: subprocess.Popen[str] | None = None
        self._started_at = self._restart_at = 0.0
        self._pause = FIRST_PAUSE_SECONDS

    def launch(self) -> None:
        """Start the process, and do not wait for it."""
        self._started_at = time.monotonic()
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "senod.service.child", self.role],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            encoding="utf-8",
            start_new_session=True,
            # The settings hold these already. Celery's own variables would override them.
            env={k: v for k, v in os.environ.items() if not k.upper().startswith(("SENOD_", "CELERY_"))},
        )
        self.reload(self._settings)

    def await_ready(self) -> None:
        """Wait for the answer of a child that has been launched, and raise `SetupError` unless it is ready."""
        assert self._process is not None and self._process.stdout is not None
        answer = self._process.stdout.readline().strip()
        if answer != READY:
            self.stop()
            raise SetupError(answer or f"the {self.role} ended while starting")

    def reload(self, settings: Settings) -> None:
        """Hand settings to the child if it runs, and start it with them from now on."""
        self._settings = settings
        if self._process and self._process.stdin:
            with suppress(BrokenPipeError):
                self._process.stdin.write(settings.model_dump_json() + "\n")
                self._process.stdin.flush()

    def keep_alive(self) -> None:
        """Restart a child that has exited, more slowly each time that it exits at once."""
        now = time.monotonic()
        if self._process is None and now >= self._restart_at:
            try:
                self.launch()
                self.await_ready()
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
        self._pause = FIRST_PAUSE_SECONDS if was_healthy else min(2 * self._pause, LONGEST_PAUSE_SECONDS)
        self._restart_at = now + self._pause


class Supervisor:
    """The coordinator, and the worker if there is one."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._model_stamps = _model_stamps(settings)
        roles = ["coordinator", "worker"] if settings.workers.processes else ["coordinator"]
        self.children = [Child(role, settings) for role in roles]

    def keep_alive(self) -> None:
        """Start each child that is not running."""
        for child in self.children:
            child.keep_alive()

    def reload(self, file: Path | None) -> None:
        """Read the settings again, and hand on what can change. With a bad file, all goes on as it was."""
        try:
            written = load_settings(file)
            if file and not file.read_bytes().strip():
                raise SetupError(f"{file} is empty")
            settings, need_restart = merge(self._settings, written)
            expiries(settings)  # which loads every certificate
        except (SetupError, OSError) as error:
            log.error("reload_failed", cause=str(error))
            return
        need_restart += [key for key, stamp in _model_stamps(settings).items() if stamp != self._model_stamps[key]]
        if need_restart:
            log.warning("restart_needed", settings=list(dict.fromkeys(need_restart)))
        coordinator, *workers = self.children
        coordinator.reload(settings)
        if settings.http.tls != self._settings.http.tls:  # a worker trusts the daemon by its certificate's path
            for worker in workers:
                worker.stop()
                worker.reload(settings)
        self._settings = settings


def _model_stamps(settings: Settings) -> dict[str, list[float]]:
    """Return when the files of each model in the settings were written. A model is loaded only at the start."""
    sections = {name: section for name, section in settings if isinstance(section, Section)}
    return {
        f"{name}.{key}": _written_at(path)
        for name, section in sections.items()
        for key, path in section
        if key.endswith("model") and isinstance(path, Path)
    }


def _written_at(model: Path) -> list[float]:
    """Return when a model's file, or each file in its folder, was written. One that cannot be read has no times."""
    try:
        files = sorted(model.iterdir()) if model.is_dir() else [model]
        return [file.stat().st_mtime for file in files]
    except OSError:
        return []


@contextmanager
def supervising(settings: Settings, *, is_hurried: bool = False) -> Iterator[Supervisor]:
    """Run the daemon while the block does. The worker stops first, so that running jobs can still be handed in.

    A daemon that `is_hurried` loads its worker beside its coordinator, before it knows that the coordinator can start.
    """
    supervisor = Supervisor(settings)
    try:
        coordinator, *workers = supervisor.children
        coordinator.launch()
        if is_hurried:
            for worker in workers:
                worker.keep_alive()
        coordinator.await_ready()  # images are received even if the worker cannot start
        yield supervisor
    finally:
        for child in reversed(supervisor.children):
            child.stop()


def serve(settings: Settings, file: Path | None = None) -> None:
    """Run until a signal asks to stop. SIGHUP reloads the settings from `file`."""
    stop = StopRequest(hang_up_reloads=True)
    with supervising(settings) as supervisor:
        while not stop.is_made:
            supervisor.keep_alive()
            if stop.wants_reload:
                stop.wants_reload = False
                supervisor.reload(file)
            stop.wait(0.2)
