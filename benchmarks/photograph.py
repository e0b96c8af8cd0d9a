"""Time a 12-megapixel photograph and a small one from file to finished results, on one core.

python benchmarks/photograph.py [FILE...]
"""

import multiprocessing
import resource
import statistics
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np

from measures.inputs import PHOTOGRAPH_SHAPE, write_photographs
from senod_workers import pipeline
from senod_workers.pipeline import study_results
from senod_workers.topics.study import Member

ROUNDS = 5


def run(source, folder):
    analysis = pipeline.analyse_image(source, folder / "analysis")
    if analysis.reason:
        raise SystemExit(f"{source.name} was not graded: {analysis.reason.sentence}")
    for result in study_results([Member(analysis, folder / "analysis")], revision=1, predecessors={}):
        pipeline.write_result(result, folder / "result.dcm")


def seconds(function, *arguments):
    start = time.process_time()
    function(*arguments)
    return time.process_time() - start


def measure(source, folder):
    """In a process that has loaded what a worker loads, and done nothing else."""
    import senod.service.worker  # noqa: F401

    pipeline.use_one_core()
    first = seconds(run, source, folder)
    usual = statistics.median(seconds(run, source, folder) for _ in range(ROUNDS))
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    frame = np.random.default_rng(0).random((*PHOTOGRAPH_SHAPE, 3), np.float32)
    blur = statistics.median(seconds(cv2.GaussianBlur, frame, (0, 0), 2) for _ in range(ROUNDS))
    return f"{source.name:20}{first:8.2f} s{usual:8.2f} s{1000 * blur:8.0f} ms{usual / blur:8.1f}{megabytes:8.0f} MB"


def main(folder):
    # This process stays small, because a child starts with its parent's peak.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        sources = [Path(name) for name in sys.argv[1:]] or pool.submit(write_photographs, folder).result()
        print(f"Processor time: a worker's first photograph, then the median of {ROUNDS}. Targets: 2 s and 700 MB.")
        print("The reference is one GaussianBlur of 12 megapixels of 3 floats.")
        print(f"{'':20}{'first':>10}{'median':>10}{'reference':>11}{'ratio':>8}{'peak':>11}")
        for source in sources:
            print(pool.submit(measure, source, folder).result())


if __name__ == "__main__":
    with TemporaryDirectory() as name:
        main(Path(name))
