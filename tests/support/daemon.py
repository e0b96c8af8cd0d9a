"""The daemon under test: as the process that a user runs, or inside the test with a clock to move."""

import json
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from unittest.mock import patch

import httpx
import psutil
import tomli_w
from typer.testing import CliRunner

from senod.cli import app
from senod.jobs.worker_access import daemon_client
from senod.operations.status import read_cases, read_status
from senod.settings.loading import load_settings
from senod_workers import tasks
from senod_workers.jobs.client import claim_next
from support.needs import free_port, until

SENOD = [sys.executable, "-m", "senod"]


def senod(*arguments, **options):
    return subprocess.run([*SENOD, *map(str, arguments)], capture_output=True, text=True, check=False, **options)


@contextmanager
def logging_left_alone():
    """Keep a command from setting up the log. `str` stands in, since the function is pickled for other processes."""
    with patch("senod.commands.analyze.configure_logging", str), patch("senod.logs.configure_logging", str):
        yield


def operate(config, *arguments, **options):
    """Run a command inside the test, which saves the second that Python takes to start."""
    with logging_left_alone():
        return CliRunner().invoke(
            app, [*map(str, arguments), "--config", str(config)], catch_exceptions=False, **options
        )


def get(settings, path):
    return httpx.get(settings.http.url + path, trust_env=False, timeout=60)


def write_settings(folder, **sections):
    """Return a settings file with ports of its own, and with `sections` on top."""
    defaults = {
        "receiver": {"port": free_port(), "quiet_seconds": 0.5},
        "http": {"port": free_port()},
        "workers": {"processes": 1},
    }
    merged = sections | {name: values | sections.get(name, {}) for name, values in defaults.items()}
    folder.mkdir(exist_ok=True)
    (folder / "senod.toml").write_text(tomli_w.dumps(merged))
    return folder / "senod.toml"


class Daemon:
    def __init__(self, folder, **sections):
        self.config = write_settings(folder, **sections)
        self.settings = load_settings(self.config)
        self.port, self.data_dir = self.settings.receiver.port, self.settings.data_dir
        self.log = folder / "senod.log"
        self.log.touch()
        self.process = None

    def start(self, environment=None):
        starts, command = len(self.events("daemon_started")), [*SENOD, "serve", "--config", self.config]
        with self.log.open("a") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log, env=environment)
        until(lambda: self.process.poll() is not None or len(self.events("daemon_started")) > starts)
        assert self.process.poll() is None, self.log.read_text()
        return self

    def stop(self):
        self.process.terminate()
        return self.process.wait(60)

    def kill(self):
        for process in self.family() if self.process.poll() is None else []:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self.process.wait()

    def family(self):
        parent = psutil.Process(self.process.pid)
        return [parent, *parent.children(recursive=True)]

    def child(self, role):
        return next(child for child in psutil.Process(self.process.pid).children() if child.cmdline()[-1:] == [role])

    def events(self, name=None):
        """Every whole line of the log must be JSON."""
        events = [json.loads(line) for line in self.log.read_text().split("\n")[:-1]]
        return [event for event in events if name in (None, event["event"])]

    def status(self):
        return read_status(self.settings, time.time(), limit=100)

    def wait_for(self, name, count=1):
        until(lambda: len(self.events(name)) >= count)
        return self.events(name)


class Clock:
    def __init__(self):
        self.now = float(int(time.time()))

    def __call__(self):
        return self.now


class Coordinator:
    def __init__(self, context, config, logs):
        self.context, self.config, self._logs = context, config, logs
        self.settings, self.clock = context.settings, context.clock
        self.port, self.data_dir = context.settings.receiver.port, context.spool.root

    def events(self, name):
        return [event for event in self._logs if event["event"] == name]

    def status(self):
        return read_status(self.context.settings, self.clock(), limit=100)

    def files(self, folder):
        return [path for path in (self.data_dir / folder).rglob("*") if path.is_file()]

    def job_api(self):
        return daemon_client(self.settings)

    def case(self):
        """Return the story of the latest case."""
        return read_cases(self.settings, self.status()["cases"][0]["id"])["cases"][0]

    def run(self, *arguments, **options):
        return operate(self.config, *arguments, **options)

    def alerts(self):
        response = get(self.settings, "/health")
        reasons = [item["reason"] for item in response.json()["reasons"]]
        assert response.status_code == (503 if reasons else 200)
        return reasons

    def work(self):
        """Stand in for the workers, and let time pass, until no case is in progress."""

        def is_idle():
            while job := claim_next(http):
                tasks.run(job)
            self.clock.now += 1 if (unfinished := self.status()["totals"]["unfinished_cases"]) else 0
            return not unfinished

        with self.job_api() as http:
            until(is_idle)
        return self

    def deliver(self):
        """Work, and wait until every result is acknowledged."""
        until(lambda: not any(queue["waiting"] for queue in self.work().status()["destinations"]))
        return self
