"""A seeded run that sends studies while it kills and freezes every process, and then audits the PACS."""

import random
import threading
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from itertools import product

import psutil
from pydicom import dcmread
from pydicom.filereader import read_file_meta_info
from pydicom.uid import generate_uid

from senod.ledger.database import read_only
from support.daemon import Daemon
from support.images import FOUR_VIEWS, miniature
from support.needs import until
from support.peers import associate
from support.reading import CadReport
from support.servers import Redis, StoreScp

LEASE_SECONDS = 2
PATIENCE_SECONDS = 240


@dataclass(frozen=True)
class Audit:
    faults: Counter
    events: Counter
    images: int
    lost: int
    """Images that got Success, and that their study's last report at the PACS does not name."""
    failed: int
    """Images that it names as failed."""
    mixed: int
    """Objects at the PACS that differ from the frozen ones or are missing, and images without exactly one overlay."""
    repeats: int


def fault_run(folder, *, studies, faults, seed, with_redis):
    rng = random.Random(seed)
    exams = [_exam(rng.choice((1, 1, 2, 4))) for _ in range(studies)]
    with ExitStack() as stack:
        site, released = _Site(stack, folder, with_redis), threading.Semaphore(0)
        kinds, plan = [*product(("kill", "freeze"), site.targets), ("kill", "everything")], []
        while len(plan) < faults:
            plan += rng.sample(kinds, len(kinds))
        scanner, is_over = stack.enter_context(ThreadPoolExecutor(1)), threading.Event()
        stack.callback(released.release, studies)
        stack.callback(is_over.set)
        sent = scanner.submit(lambda: [_store(site.daemon.port, exam, is_over) for exam in exams if released.acquire()])
        for number, (harm, target) in enumerate(plan[:faults]):
            if rng.random() < 0.7:  # the rest strike while the last fault is still being repaired
                site.await_recovery()
            for _ in range(studies * (number + 1) // faults - studies * number // faults):
                released.release()
            time.sleep(rng.uniform(0.05, 1.2))
            site.strike(harm, target, rng.uniform(0.5, 2) * LEASE_SECONDS)
        sent.result(PATIENCE_SECONDS)
        until(site.is_idle, PATIENCE_SECONDS)
        return _audit(site, exams, Counter(plan[:faults]))


def _exam(views):
    study = generate_uid()
    return [miniature(side, view, study_uid=study) for side, view in FOUR_VIEWS[:views]]


def _store(port, exam, is_over):
    """As a modality does: offer each image until it gets Success."""
    waiting = list(exam)

    def offer():
        association = associate(port, exam)
        with suppress(RuntimeError):  # the association has ended
            while waiting and association.send_c_store(waiting[0]).get("Status") == 0:
                waiting.pop(0)
        association.release()
        return not waiting or time.sleep(0.3)

    until(lambda: is_over.is_set() or offer(), PATIENCE_SECONDS)


class _Site:
    def __init__(self, stack, folder, with_redis):
        self.pacs = StoreScp(folder / "pacs", "--bit-preserving")
        self._servers = {"pacs": self.pacs} | ({"redis": Redis(folder)} if with_redis else {})
        self.targets = ["coordinator", "worker", "pool child", *self._servers]
        for server in self._servers.values():
            server.start()
            stack.callback(server.kill)
        self.daemon = Daemon(
            folder / "daemon",
            broker={"url": self._servers["redis"].url} if with_redis else {},
            workers={"processes": 2, "lease_seconds": LEASE_SECONDS},
            destinations=[self.pacs.destination],
        ).start()
        stack.callback(self.daemon.kill)
        self._repairs = []
        stack.callback(self._await_repairs)

    def strike(self, harm, target, seconds):
        if target == "everything":
            self.daemon.kill()
            self.daemon.start()
            return
        process = until(lambda: self._find(target))
        with suppress(psutil.NoSuchProcess):
            process.suspend() if harm == "freeze" else process.kill()
        if harm == "freeze":
            self._later(seconds, lambda: _thaw(process))
        elif server := self._servers.get(target):
            server.kill()
            self._later(seconds / 2, server.start)

    def await_recovery(self):
        self._await_repairs()
        assert self.daemon.process.poll() is None, "senod serve has ended"
        until(lambda: self._find("pool child") and self.daemon.status()["daemon_running"])

    def is_idle(self):
        status = self.daemon.status()
        return not status["totals"]["unfinished_cases"] and not status["destinations"][0]["waiting"]

    def _find(self, target):
        """A pool child that is at work is preferred."""
        with suppress(StopIteration, psutil.Error):
            if server := self._servers.get(target):
                return server.process.poll() is None and psutil.Process(server.process.pid)
            if target != "pool child":
                return self.daemon.child(target)
            children = self.daemon.child("worker").children()
            return max(children, key=lambda child: child.status() == psutil.STATUS_RUNNING, default=None)
        return None

    def _later(self, seconds, repair):
        self._repairs.append(threading.Timer(seconds, repair))
        self._repairs[-1].start()

    def _await_repairs(self):
        while self._repairs:
            self._repairs.pop().join()


def _thaw(process):
    with suppress(psutil.NoSuchProcess):
        process.resume()


def _data_set(file):
    return file.read_bytes()[144 + read_file_meta_info(file).FileMetaInformationGroupLength :]


def _audit(site, exams, faults):
    with read_only(site.daemon.data_dir / "ledger.sqlite") as db:
        rows = db.execute("SELECT sop_instance_uid, file FROM results WHERE kind != 'presentation_state'").fetchall()
    frozen = {uid: _data_set(site.daemon.data_dir / file) for uid, file in rows}
    whole, mixed = defaultdict(list), 0
    # A transfer that a fault cut short leaves the beginning of the right object, which was never acknowledged.
    for file in (file for file in site.pacs.folder.iterdir() if file.stat().st_size > 1000):
        uid, data = read_file_meta_info(file).MediaStorageSOPInstanceUID, _data_set(file)
        mixed += not frozen.get(uid, b"").startswith(data)
        if data == frozen.get(uid):
            whole[uid].append(file)
    results = sorted((dcmread(files[0]) for files in whole.values()), key=lambda result: result.InstanceNumber)
    reports = {result.StudyInstanceUID: CadReport(result) for result in results if result.Modality == "SR"}
    overlays = Counter(
        r.SourceImageSequence[0].ReferencedSOPInstanceUID for r in results if len(r.get("SourceImageSequence", [])) == 1
    )
    images = [(image.SOPInstanceUID, reports.get(image.StudyInstanceUID)) for exam in exams for image in exam]
    return Audit(
        faults=faults,
        events=Counter(event["event"] for event in site.daemon.events()),
        images=len(images),
        lost=sum(report is None or uid not in report.succeeded | report.failed for uid, report in images),
        failed=sum(report is not None and uid in report.failed for uid, report in images),
        mixed=mixed + len(frozen.keys() - whole.keys()) + sum(overlays[uid] != 1 for uid, _ in images),
        repeats=sum(len(files) - 1 for files in whole.values()),
    )
