"""What the daemon adds to the analysis, and what a second worker gains."""

import multiprocessing
import re
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from pydicom import dcmread
from pydicom.uid import generate_uid

from measures.bench import Figure, await_finished, finished, interleaved, moment, seconds, store
from measures.images import analyse, write_results
from senod_workers.contract import Kind
from support.images import FOUR_VIEWS, changed
from support.peers import send

_USUAL = frozenset({Kind.REPORT, Kind.OVERLAY})
EXAMS = 6
"""Enough that the first image and the last report, which one process works on alone, count for little."""


def latency(bench):
    """The baselines only search the images: they make no report and send nothing."""
    files, daemon = bench.inputs.exam(), delivering_daemon(bench, 2)
    pool = bench.stack.enter_context(ProcessPoolExecutor(2, multiprocessing.get_context("spawn")))
    targets = [bench.folder / f"{file.stem}.zip" for file in files]

    def through_the_daemon(send):
        before = finished(daemon)
        send(daemon.port, files)
        await_finished(daemon, before + 1)
        return moment(daemon.events("result_delivered")[-1]) - moment(daemon.events("image_received")[-1])

    took = interleaved(
        5,
        {
            "at once": partial(through_the_daemon, store),
            "seconds apart": partial(through_the_daemon, _as_a_scanner),
            "all four": partial(seconds, lambda: list(pool.map(analyse, files, targets))),
            "the last": lambda: pool.submit(seconds, analyse, files[-1], targets[-1]).result(),
            "results": lambda: pool.submit(seconds, write_results, targets, bench.folder, kinds=_USUAL).result(),
        },
    )
    for name, floor, most in (("at once", "all four", 1.15), ("seconds apart", "the last", 1.5)):
        ratio = took[name] / took[floor]
        text = f"four views {name}: {took[name]:.2f} s, {ratio:.2f} times the {took[floor]:.2f} s to search {floor}"
        yield Figure(text, f"at most {most}", ratio <= most)
    yield Figure(f"making the results takes {took['results']:.2f} s on one core")


def _as_a_scanner(port, files):
    """Send a new study, with an association for each view and a pause in which the one before is searched."""
    study_uid = generate_uid()
    for dataset in map(dcmread, files):
        time.sleep(1.2)
        send(port, changed(dataset, StudyInstanceUID=study_uid, SOPInstanceUID=generate_uid()))


def scaling(bench):
    """The coordinator and the PACS share the workers' cores. While exams arrive, so do the sender and the receiver."""
    files, daemons = bench.inputs.exam(), {processes: delivering_daemon(bench, processes) for processes in (1, 2)}

    def arriving(daemon):
        _run(daemon, files, exams=EXAMS)
        first = daemon.events("image_received")[-EXAMS * len(files)]
        return (moment(daemon.events("case_finished")[-1]) - moment(first)) / EXAMS

    def waiting(daemon):
        pool, before = daemon.child("worker").children(), finished(daemon)
        for process in pool:
            process.suspend()
        for _ in range(EXAMS):
            store(daemon.port, files)
        started = time.time()
        for process in pool:
            process.resume()
        await_finished(daemon, before + EXAMS)
        return (moment(daemon.events("case_finished")[-1]) - started) / EXAMS

    yield Figure(f"the floor, two bare processes that only search: {_bare_gain(bench, files):.2f} times one")
    for name, exam_seconds in (("on a backlog", waiting), ("while exams arrive", arriving)):
        took = interleaved(3, {processes: partial(exam_seconds, daemon) for processes, daemon in daemons.items()})
        ratio = took[1] / took[2]
        yield Figure(f"{name}: an exam every {took[1]:.2f} s with one worker process, and {took[2]:.2f} s with two")
        text = f"{ratio:.2f} times the throughput"
        yield Figure(text, "at least 1.9", ratio >= 1.9) if exam_seconds is waiting else Figure(text)


def _bare_gain(bench, files):
    """Return what a second core gains on this machine with no daemon. Virtual cores often share a real one."""
    targets, runs = [bench.folder / f"{number}.zip" for number in range(2 * len(files))], {}
    with ExitStack() as stack:
        for count in (1, 2):
            pool = stack.enter_context(ProcessPoolExecutor(count, multiprocessing.get_context("spawn")))
            runs[count] = partial(seconds, lambda pool=pool: list(pool.map(analyse, 2 * files, targets)))
        took = interleaved(3, runs)
    return took[1] / took[2]


def costs(bench):
    """What a four-view exam takes, for capacity planning. The phantoms' breasts are larger than most."""
    yield from _costs(delivering_daemon(bench, 2), bench.inputs.exam(), "the exam")
    yield from _costs(
        delivering_daemon(bench, 2), [bench.inputs.phantom(*view) for view in FOUR_VIEWS], "large phantoms"
    )


def _costs(daemon, files, name):
    _run(daemon, files, exams=1)
    coordinator, pool = daemon.child("coordinator"), daemon.child("worker").children()
    before = _processor_seconds([coordinator]), _processor_seconds(pool)
    _run(daemon, files, exams=EXAMS)
    own, theirs = (
        (_processor_seconds(group) - start) / EXAMS for group, start in zip(([coordinator], pool), before, strict=True)
    )
    yield Figure(f"{name}, processor time: coordinator {own:.2f} s, workers {theirs:.2f} s")
    peak_mb = max(map(_peak_megabytes, pool))
    yield Figure(f"a worker's peak memory: {peak_mb:.0f} MB", "at most 350", peak_mb <= 350)
    sizes = {
        name: sum(file.stat().st_size for file in (daemon.data_dir / name).rglob("*.*")) / 1e6 / finished(daemon)
        for name in ("inputs", "analyses", "results")
    }
    text = "on disk: " + ", ".join(f"{name} {size:.1f} MB" for name, size in sizes.items())
    yield Figure(text, "results at most 6", sizes["results"] <= 6)


def delivering_daemon(bench, processes, environment=None):
    pacs = bench.storescp("--ignore", "--accept-all", "--max-pdu", "131072")
    return bench.daemon(
        processes, environment=environment, receiver={"quiet_seconds": 60}, destinations=[pacs.destination]
    )


def _run(daemon, files, *, exams):
    before = finished(daemon)
    for _ in range(exams):
        store(daemon.port, files)
    await_finished(daemon, before + exams)


def _peak_megabytes(process):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]) / 1024


def _processor_seconds(processes):
    return sum(process.cpu_times().user + process.cpu_times().system for process in processes)
