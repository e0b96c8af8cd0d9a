"""What the daemon adds to the analysis, and what a second worker gains."""

import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial

from measures.bench import Figure, await_finished, finished, interleaved, moment, seconds, store
from senod_workers import pipeline
from senod_workers.analysis import load_analysis
from senod_workers.contract import Kind
from senod_workers.pipeline import study_results
from senod_workers.topics.study import Member

EXAMS = 6
"""Enough that the first image and the last report, which one process works on alone, count for little."""


def latency(bench):
    """The target's baseline only searches the four images: it makes no report and sends nothing."""
    files, daemon = bench.exam(), _daemon(bench, 2)
    pool = bench.stack.enter_context(ProcessPoolExecutor(2, multiprocessing.get_context("spawn")))

    def through_the_daemon():
        _run(daemon, files, exams=1)
        return moment(daemon.events("result_delivered")[-1]) - moment(daemon.events("image_received")[-1])

    def alone():
        return seconds(lambda: list(pool.map(partial(_analyse, bench.folder), files)))

    def reporting():
        return pool.submit(_report_seconds, bench.folder, files).result()

    took = interleaved(5, {"daemon": through_the_daemon, "alone": alone, "reporting": reporting})
    ratio = took["daemon"] / took["alone"]
    yield Figure(f"last image in to last result out {took['daemon']:.2f} s, the analysis alone {took['alone']:.2f} s")
    yield Figure(f"{ratio:.2f} times the analysis alone", "at most 1.3", ratio <= 1.3)
    ratio = took["daemon"] / (took["alone"] + took["reporting"])
    yield Figure(f"making the results takes {took['reporting']:.2f} s more: {ratio:.2f} times the two together")


def scaling(bench):
    """The coordinator and the PACS share the workers' cores. While exams arrive, so do the sender and the receiver."""
    files, daemons = bench.exam(), {processes: _daemon(bench, processes) for processes in (1, 2)}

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

    for name, exam_seconds in (("on a backlog", waiting), ("while exams arrive", arriving)):
        took = interleaved(3, {processes: partial(exam_seconds, daemon) for processes, daemon in daemons.items()})
        ratio = took[1] / took[2]
        yield Figure(f"{name}: an exam every {took[1]:.2f} s with one worker process, and {took[2]:.2f} s with two")
        yield Figure(f"{ratio:.2f} times the throughput", "at least 1.6", ratio >= 1.6)
    yield from _costs(daemons[2], files)


def _costs(daemon, files):
    """What one more exam takes, for capacity planning."""
    coordinator, pool = daemon.child("coordinator"), daemon.child("worker").children()
    before = _processor_seconds([coordinator]), _processor_seconds(pool)
    _run(daemon, files, exams=EXAMS)
    own, theirs = (
        (_processor_seconds(group) - start) / EXAMS for group, start in zip(([coordinator], pool), before, strict=True)
    )
    yield Figure(f"processor time an exam: coordinator {own:.2f} s, workers {theirs:.2f} s")
    yield Figure(f"memory of a worker process between jobs: {max(p.memory_info().rss for p in pool) / 1e6:.0f} MB")
    sizes = {
        name: sum(file.stat().st_size for file in (daemon.data_dir / name).rglob("*.*")) / 1e6 / finished(daemon)
        for name in ("inputs", "analyses", "results")
    }
    yield Figure("disk an exam: " + ", ".join(f"{name} {size:.1f} MB" for name, size in sizes.items()))


def _daemon(bench, processes):
    pacs = bench.storescp("--ignore", "--max-pdu", "131072")
    return bench.daemon(processes, receiver={"quiet_seconds": 60}, destinations=[pacs.destination])


def _run(daemon, files, *, exams):
    before = finished(daemon)
    for _ in range(exams):
        store(daemon.port, files)
    await_finished(daemon, before + exams)


def _analyse(folder, file):
    pipeline.use_one_core()
    if pipeline.analyse_image(file, folder / f"{file.stem}.zip").reason:
        raise RuntimeError("the image was not searched")


def _report_seconds(folder, files):
    def report():
        analyses = [folder / f"{file.stem}.zip" for file in files]
        members = [Member(load_analysis(file), file) for file in analyses]
        for result in study_results(members, revision=1, predecessors={}, kinds={Kind.REPORT, Kind.OVERLAY}):
            pipeline.write_result(result, folder / "result.dcm")

    return seconds(report)


def _processor_seconds(processes):
    return sum(process.cpu_times().user + process.cpu_times().system for process in processes)
