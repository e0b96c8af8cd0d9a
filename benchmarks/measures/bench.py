"""What the measures share: servers that end with the measure, full-size images, and DCMTK as the sender."""

import os
import statistics
import subprocess
import time
from dataclasses import dataclass
from datetime import datetime
from itertools import count

import numpy as np

from senod_workers.phantoms.mammograms import draw_phantom, mammogram_dataset
from support.daemon import Daemon
from support.images import FOUR_VIEWS, save
from support.needs import HOST, program, until
from support.servers import Redis, StoreScp

SHAPE, SPACING_MM = (4084, 3328), 0.07
PATIENCE_SECONDS = 900


@dataclass(frozen=True)
class Figure:
    text: str
    target: str = ""
    is_met: bool = True


class Bench:
    def __init__(self, stack, folder, images, *, with_redis):
        """`images` outlives the measure, so that each is drawn once in a run."""
        self.stack, self.folder, self._images, self._serial = stack, folder, images, count()
        self._broker = {}
        if with_redis:
            redis = Redis(folder)
            redis.start()
            stack.callback(redis.kill)
            self._broker = {"url": redis.url}

    def daemon(self, processes, **sections):
        workers = {"processes": processes} | sections.pop("workers", {})
        daemon = Daemon(self.folder / f"daemon-{next(self._serial)}", broker=self._broker, workers=workers, **sections)
        self.stack.callback(daemon.start().kill)
        if processes:
            daemon.wait_for("worker_started")
        return daemon

    def storescp(self, *options):
        server = StoreScp(self.folder / f"storescp-{next(self._serial)}", *options).start()
        self.stack.callback(server.kill)
        return server

    def view(self, side="L", view="MLO"):
        """Return a 27 MB file: a large breast, with a cluster and five single specks."""
        path = self._images / f"{side}-{view}.dcm"
        if not path.exists():
            seed = FOUR_VIEWS.index((side, view))
            drawn = draw_phantom(side, view, seed=seed, singles=5, cluster=12, spacing_mm=SPACING_MM / 1.35).pixels
            rows, columns = np.subtract(SHAPE, drawn.shape)
            pixels = np.pad(drawn, ((0, rows), (0, columns) if side == "L" else (columns, 0)))
            dataset = mammogram_dataset(pixels, side=side, view=view, spacing_mm=SPACING_MM, study_uid="2.25.1")
            save(dataset, self._images, path.name)
        return path

    def exam(self):
        return [self.view(*view) for view in FOUR_VIEWS]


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


def interleaved(rounds, contenders):
    """Call each in turn, after one round to warm up, and return the median of what each returns."""
    taken = {name: [] for name in contenders}
    for _ in range(rounds + 1):
        for name, contender in contenders.items():
            os.sync()  # nobody pays for what another left unwritten
            taken[name].append(contender())
    return {name: statistics.median(values[1:]) for name, values in taken.items()}


def finished(daemon):
    """Cheap enough to poll beside the work that is timed."""
    return daemon.log.read_bytes().count(b'"case_finished"')


def await_finished(daemon, cases):
    until(lambda: finished(daemon) >= cases or time.sleep(0.2), PATIENCE_SECONDS)
    if failures := daemon.status()["totals"]["failures"]:
        raise RuntimeError(f"{failures} failure(s), so the times would mean nothing")


def moment(event):
    return datetime.fromisoformat(event["timestamp"]).timestamp()
