"""What the measures share: servers that end with the measure, DCMTK as the sender, and clocks."""

import os
import random
import statistics
import subprocess
import time
from dataclasses import dataclass
from datetime import datetime
from itertools import count

import psutil

from support.daemon import Daemon
from support.needs import HOST, program, until
from support.servers import Redis, StoreScp

PATIENCE_SECONDS = 900


@dataclass(frozen=True)
class Figure:
    text: str
    target: str = ""
    is_met: bool = True


class Bench:
    def __init__(self, stack, folder, inputs, *, with_redis):
        """`inputs` outlives the measure, so that each is drawn once in a run."""
        self.stack, self.folder, self.inputs, self._serial = stack, folder, inputs, count()
        self._broker = {}
        if with_redis:
            redis = Redis(folder)
            redis.start()
            stack.callback(redis.kill)
            self._broker = {"url": redis.url}

    def daemon(self, processes, *, environment=None, **sections):
        workers = {"processes": processes} | sections.pop("workers", {})
        daemon = Daemon(self.folder / f"daemon-{next(self._serial)}", broker=self._broker, workers=workers, **sections)
        self.stack.callback(daemon.start(environment).kill)
        if processes:
            daemon.wait_for("worker_started")
        return daemon

    def storescp(self, *options):
        server = StoreScp(self.folder / f"storescp-{next(self._serial)}", *options).start()
        self.stack.callback(server.kill)
        return server


def storescu(port, files, *options, **variables):
    """Start sending the files as one new study. Orthanc admits only the title SENOD."""
    command = [program("storescu"), "--aetitle", "SENOD", "--invent-instance", *options, HOST, str(port), *files]
    return subprocess.Popen(command, env=os.environ | variables)


def store(port, files, *options, **variables):
    if storescu(port, files, *options, **variables).wait():
        raise RuntimeError("storescu failed")


def seconds(function, *arguments, **options):
    started = time.perf_counter()
    function(*arguments, **options)
    return time.perf_counter() - started


def family_seconds(function, *arguments):
    """Return the processor time that a call takes in this process and in all below it."""

    def used():
        return sum(sum(each.cpu_times()[:4]) for each in psutil.Process().children(recursive=True))

    theirs, own = used(), time.process_time()
    function(*arguments)
    return time.process_time() - own + used() - theirs


def interleaved(rounds, contenders):
    """Call each once a round, after a first round in order to warm up, and return the median of what each returns.

    The order is shuffled, so that nothing that the machine does at intervals falls on one of them every time.
    """
    taken, dice = {name: [] for name in contenders}, random.Random(0)
    for contender in contenders.values():
        contender()
    for _ in range(rounds):
        for name, contender in dice.sample([*contenders.items()], len(contenders)):
            os.sync()  # nobody pays for what another left unwritten
            taken[name].append(contender())
    return {name: statistics.median(values) for name, values in taken.items()}


def finished(daemon):
    """Cheap enough to poll beside the work that is timed."""
    return daemon.log.read_bytes().count(b'"case_finished"')


def await_finished(daemon, cases):
    until(lambda: finished(daemon) >= cases or time.sleep(0.2), PATIENCE_SECONDS)
    if failures := daemon.status()["totals"]["failures"]:
        raise RuntimeError(f"{failures} failure(s), so the times would mean nothing")


def moment(event):
    return datetime.fromisoformat(event["timestamp"]).timestamp()
