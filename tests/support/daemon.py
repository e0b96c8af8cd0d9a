"""The daemon under test: as the process that a user runs, or inside the test with a clock to move."""

import json
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import tomli_w

from senod.settings import load_settings
from senod.status import read_status
from senod_workers.client import connect
from support.needs import free_port, until

SENOD = [sys.executable, "-m", "senod"]


def senod(*arguments, **options):
    return subprocess.run([*SENOD, *map(str, arguments)], capture_output=True, text=True, check=False, **options)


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

    def start(self):
        starts = len(self.events("daemon_started"))
        with self.log.open("a") as log:
            self.process = subprocess.Popen([*SENOD, "serve", "--config", self.config], stdout=log, stderr=log)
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
        self.now = 1_000_000.0

    def __call__(self):
        return self.now


class Coordinator:
    def __init__(self, context, clock, logs):
        self.context, self.clock, self._logs = context, clock, logs
        self.port, self.data_dir = context.settings.receiver.port, context.spool.root

    def events(self, name):
        return [event for event in self._logs if event["event"] == name]

    def status(self):
        return read_status(self.context.settings, self.clock(), limit=100)

    def files(self, folder):
        return [path for path in (self.data_dir / folder).rglob("*") if path.is_file()]

    def job_api(self):
        return connect(self.context.settings.http.url, self.context.token)
