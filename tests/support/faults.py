"""A seeded run that sends, corrects and withdraws studies while it harms every part, and then audits the PACS."""

import os
import queue
import random
import re
import shutil
import subprocess
import sys
import threading
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from io import BytesIO
from itertools import chain, cycle, product
from unittest.mock import patch

import httpx
import psutil
from pydicom import Dataset, dcmread

from senod.delivery.transport import FILING_KEYWORDS
from senod.ledger.database import read_only
from senod.operations.status import read_cases
from senod.storage.spool import OPERATOR_TOKEN, Spool
from support.archives import StandIn
from support.daemon import Daemon
from support.fault_audit import audit
from support.images import changed
from support.needs import program, until
from support.peers import Pacs, associate, matches
from support.plots import plots
from support.servers import Redis, StoreScp
from support.web_peers import HANG, WebPeer, listing

LEASE_SECONDS = 2
TIMEOUT_SECONDS = 3
PATIENCE_SECONDS = 240
RESERVE_MB = 100
DISK_FULL = ("ENOSPC", "SQLITE_FULL", "SQLITE_IOERR_SHMSIZE")

# Every process of the daemon reads the clock's offset from a file.
_SITECUSTOMIZE = """
import mmap, pathlib, struct, time

with (pathlib.Path(__file__).parent / "offset").open("rb") as file:
    offset = mmap.mmap(file.fileno(), 8, prot=mmap.PROT_READ)
time.time = lambda real=time.time: real() - struct.unpack("Q", offset)[0]
"""


def fault_run(folder, *, studies, faults, seed, with_redis, only=None, progress=lambda number: None):
    """Deal `faults` faults, or with None each kind once. `only` names the kinds, in place of all."""
    rng = random.Random(seed)
    stories = plots(studies, rng)
    with ExitStack() as stack:
        site, released = _Site(stack, folder, stories, with_redis), threading.Semaphore(0)
        kinds, plan = only or site.kinds, []
        faults = faults or len(kinds)
        while len(plan) < faults:
            plan += rng.sample(kinds, len(kinds))
        people, orders = stack.enter_context(ThreadPoolExecutor(2)), queue.Queue()
        stack.callback(released.release, studies)
        stack.callback(site.is_over.set)
        sent = people.submit(_scan, site, stories, released, orders, random.Random(seed))
        operated = people.submit(lambda: [site.operate(plot) for plot in iter(orders.get, None)])
        for number, (harm, target) in enumerate(plan[:faults]):
            if rng.random() < 0.7:  # the rest strike while the last fault is still being repaired
                site.await_recovery()
                until(site.has_caught_up, PATIENCE_SECONDS)
            for _ in range(studies * (number + 1) // faults - studies * number // faults):
                released.release()
            time.sleep(rng.uniform(0.05, 1.2))
            site.strike(harm, target, rng.uniform(0.5, 2) * LEASE_SECONDS)
            progress(number + 1)
        site.await_recovery()
        patience = PATIENCE_SECONDS + 2 * studies
        sent.result(patience)
        operated.result(patience)
        until(site.is_idle, patience)
        return audit(
            site.daemon.data_dir,
            site.pacs.folder,
            [site.other.offered, site.cloud.stored],
            stories,
            Counter(plan[:faults]),
            site.events(),
        )


def _scan(site, stories, released, orders, rng):
    """Send each study. Its twist comes at once or a few studies later, so that it meets its results at every stage."""
    pending = defaultdict(list)
    try:
        for plot in stories:
            released.acquire()
            _store(site.daemon.port, plot.first(), site.is_over)
            pending[plot.number + rng.choice((0, 2, 6, 12, 25))].append(plot)
            for due in pending.pop(plot.number, []):
                _twist(site, due, orders)
        for due in chain.from_iterable(pending.values()):
            _twist(site, due, orders)
    finally:
        orders.put(None)


def _twist(site, plot, orders):
    """senod knows the truth once the first image that tells it is stored, or under a new UID once that is decoded."""
    for sender, words in plot.story.sendings:
        images = plot.again(words)
        _store(site.daemon.port, images[:1], site.is_over, sender)
        if words in (plot.story.truth, "note") and "UIDs" not in words:
            plot.offered_before = site.offered(plot)
        _store(site.daemon.port, images[1:], site.is_over, sender)
    if "fetch" in plot.story.orders:
        site.archive.keep(*plot.again("name side"))
    plot.exam = None
    orders.put(plot)


def _store(port, exam, is_over, sender="SCANNER"):
    """As a modality does: offer each image until it gets Success."""
    waiting = list(exam)

    def offer():
        association = associate(port, exam, ae_title=sender)
        with suppress(RuntimeError):  # the association has ended
            while waiting and association.send_c_store(waiting[0]).get("Status") == 0:
                waiting.pop(0)
        association.release()
        return not waiting or time.sleep(0.3)

    until(lambda: is_over.is_set() or not waiting or offer(), PATIENCE_SECONDS)


class _Cloud(WebPeer):
    """A DICOMweb destination. It fails the first offer of every third result, in each of these ways in turn."""

    def __init__(self):
        super().__init__(self._store)
        self.stored, self._seen = [], set()
        self._failures = cycle([(202, {}), (429, b""), "unconfirmed", (401, b""), HANG, (500, b""), "full"])

    def _store(self, request):
        self.requests.clear()
        if request.method == "GET":
            return 200, self._search(request.path)
        result = dcmread(BytesIO(request.files[0]))
        uid = result.SOPInstanceUID
        failure = next(self._failures) if uid not in self._seen and len(self._seen) % 3 == 0 else None
        self._seen.add(uid)
        if failure in (None, "unconfirmed", HANG):  # it has the result, whatever it says
            self.stored.append(result)
        answers = {None: (200, listing(uid)), "unconfirmed": (502, b""), "full": (409, listing(uid, failure=0xA700))}
        return failure if isinstance(failure, tuple) or failure == HANG else answers[failure]

    def _search(self, path):
        study_uid = re.search(r"(?:/studies/|StudyInstanceUID=)([\d.]+)", path)[1]
        keys = ["SOPInstanceUID"] if "/instances" in path else FILING_KEYWORDS
        query = changed(Dataset(), QueryRetrieveLevel="IMAGE" if "/instances" in path else "STUDY")
        changed(query, StudyInstanceUID=study_uid, **dict.fromkeys(keys, ""))
        return [match.to_json_dict() for match in matches(self.stored, query)]


class _Archive(StandIn):
    def __init__(self):
        super().__init__(images=[])

    def keep(self, image):
        self.images.append(image)
        self.studies += StandIn(images=[image]).studies


class _Site:
    def __init__(self, stack, folder, stories, with_redis):
        self.is_over, self._repairs, self._while_full = threading.Event(), [], set()
        self.pacs = StoreScp(folder / "pacs", "--bit-preserving")
        self._servers = {"pacs": self.pacs} | ({"redis": Redis(folder)} if with_redis else {})
        for server in self._servers.values():
            server.start()
            stack.callback(server.kill)
        self._hangs = {plot.study_uid for plot in stories if plot.twist == "hang"}
        self.other = Pacs("reports").start()
        self.other.answer_for = self._hang_once
        stack.callback(self.other.stop)
        self.cloud = _Cloud().start()
        stack.callback(self.cloud.stop)
        self.archive = _Archive()
        archive = stack.enter_context(WebPeer(self.archive.answer))
        self._disk = _mount_disk(stack, folder, megabytes=400 + 20 * len(stories))
        self._offset = _skew_clock(stack, folder / "clock")
        targets = ["coordinator", "worker", "pool child", *self._servers]
        self.kinds = [*product(("kill", "freeze"), targets), ("kill", "everything"), ("hang", "pacs")]
        self.kinds += [("set back", "clock"), *[("fill", "disk")] * bool(self._disk)]
        patience = {"timeout_seconds": TIMEOUT_SECONDS}
        self.daemon = Daemon(
            folder / "daemon",
            data_dir=str((self._disk or folder) / "data"),
            broker={"url": self._servers["redis"].url} if with_redis else {},
            workers={"processes": 2, "lease_seconds": LEASE_SECONDS},
            limits={"reserve_mb": RESERVE_MB},
            archives=[{"name": "old", "url": archive.url} | patience],
            destinations=[
                self.pacs.destination | patience,
                self.other.destination | patience | {"results": ["report"]},
                {"name": "cloud", "url": self.cloud.url, "token": "secret", "results": ["report"]} | patience,
            ],
        ).start()
        stack.callback(self.daemon.kill)
        stack.callback(self._await_repairs)

    def strike(self, harm, target, seconds):
        if target == "everything":
            until(lambda: not (self._disk and (self._disk / "ballast").exists()))  # it could not start on a full disk
            self.daemon.kill()
            self.daemon.start()
        elif target == "clock":  # it stays wrong until the next such fault puts it forward again
            back = 0 if any(self._offset.read_bytes()) else 86_400
            with self._offset.open("r+b") as file:
                file.write(back.to_bytes(8, sys.byteorder))
        elif target == "disk":
            self._fill_disk(seconds)
        else:
            self._harm_process(harm, target, seconds + 2 * TIMEOUT_SECONDS * (harm == "hang"))

    def operate(self, plot):
        """As an operator does: look at the case, give each order, and do both again until it has taken effect."""

        def look(is_done):
            cases = []

            def has_looked():
                cases[:] = read_cases(self.daemon.settings, f"A{plot.number}")["cases"]
                return self.is_over.is_set() or is_done(cases) or time.sleep(0.5)

            until(has_looked, 10 * PATIENCE_SECONDS)
            return cases

        def is_decoded(cases):
            return not {"pending", "copy"} & {image["state"] for case in cases for image in case["images"]}

        if "UIDs" in plot.story.truth and plot.offered_before is None:
            look(is_decoded)
            plot.offered_before = self.offered(plot)
        for action in plot.story.orders:
            if action == "fetch":
                look(lambda _: self._order(action="fetch", archive="old", accessions=[f"A{plot.number}"]))
            elif action == "withdraw":
                case_ids = [case["id"] for case in look(bool)]
                look(lambda cases: not cases or self._order(action="withdraw", case_id=cases[-1]["id"]))
                plot.offered_before = self.offered(plot, case_ids)
            else:
                look(lambda cases: is_decoded(cases) and any(case["conflicts"] for case in cases))
                look(
                    lambda cases, keep=action: (
                        not cases[0]["conflicts"] or self._order(action=keep, case_id=cases[0]["id"])
                    )
                )

    def offered(self, plot, case_ids=()):
        query = f"""SELECT sop_instance_uid FROM cases JOIN results ON case_id = cases.id
                    JOIN deliveries ON result_id = results.id
                    WHERE (accession = ? OR cases.id IN ({", ".join("?" * len(case_ids))})) AND was_offered"""
        with read_only(self.daemon.data_dir / "ledger.sqlite") as db:
            return {uid for (uid,) in db.execute(query, (f"A{plot.number}", *case_ids))}

    def events(self):
        """Count the log's events. Only an error that says that the disk is full is excused, and only while it was."""
        lines = enumerate(self.daemon.events())
        return Counter(e["event"] for n, e in lines if not (n in self._while_full and e.get("error_code") in DISK_FULL))

    def _order(self, **order):
        headers = {"Authorization": f"Bearer {Spool(self.daemon.data_dir).token(OPERATOR_TOKEN)}"}
        try:
            url = f"{self.daemon.settings.http.url}/operator/orders"
            httpx.post(url, json=order, headers=headers, trust_env=False, timeout=60).raise_for_status()
        except httpx.HTTPError:
            return False
        return True

    def _hang_once(self, result):
        if result.StudyInstanceUID in self._hangs:
            self._hangs.discard(result.StudyInstanceUID)
            time.sleep(2 * TIMEOUT_SECONDS)

    def _fill_disk(self, seconds):
        ballast = self._disk / "ballast"
        if ballast.exists():
            return
        first = self.daemon.log.read_bytes().count(b"\n")
        with ballast.open("wb") as file, suppress(OSError):
            os.posix_fallocate(file.fileno(), 0, shutil.disk_usage(self._disk).free - 1_000_000)

        def empty():
            ballast.unlink()
            time.sleep(0.5)
            self._while_full.update(range(first, self.daemon.log.read_bytes().count(b"\n")))

        self._later(seconds, empty)

    def _harm_process(self, harm, target, seconds):
        process = until(lambda: self._find(target))
        with suppress(psutil.NoSuchProcess):
            process.kill() if harm == "kill" else process.suspend()
        if harm != "kill":
            self._later(seconds, lambda: _thaw(process))
        elif server := self._servers.get(target):
            server.kill()
            self._later(seconds / 2, server.start)
            if target == "pacs":
                self.cloud.stop()
                self._later(seconds / 2, self.cloud.start)

    def await_recovery(self):
        self._await_repairs()
        assert self.daemon.process.poll() is None, "senod serve has ended"
        until(lambda: self._find("pool child") and self.daemon.status()["daemon_running"])

    def has_caught_up(self):
        """Behind a long backlog, every twist would come before any result has left."""
        return self.daemon.status()["totals"]["unfinished_cases"] <= 12 or time.sleep(0.5)

    def is_idle(self):
        status = self.daemon.status()
        waiting = any(destination["waiting"] for destination in status["destinations"])
        is_busy = status["totals"]["unfinished_cases"] or waiting or status["erasures"] or status["fetches"]
        return not is_busy or time.sleep(0.5)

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


def _mount_disk(stack, folder, *, megabytes):
    """Return a file system of its own that can be filled, or None if this user may not mount one."""
    disk, image = folder / "disk", folder / "disk.img"
    disk.mkdir()
    with image.open("wb") as file:
        file.truncate(megabytes * 10**6)
    made = subprocess.run([program("mkfs.ext4"), "-q", "-m", "0", image], capture_output=True, check=False)
    if made.returncode or subprocess.run([program("mount"), "-o", "loop", image, disk], check=False).returncode:
        return None
    stack.callback(subprocess.run, [program("umount"), "--lazy", disk], check=True)
    return disk


def _skew_clock(stack, folder):
    """Return the file with the number of seconds by which the daemon's clock is behind."""
    folder.mkdir()
    (folder / "sitecustomize.py").write_text(_SITECUSTOMIZE)
    (folder / "offset").write_bytes(bytes(8))
    path = os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))
    stack.enter_context(patch.dict(os.environ, PYTHONPATH=path))
    return folder / "offset"
