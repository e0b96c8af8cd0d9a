"""Time one 3328 x 4084 mammogram from file to finished results, on one core.

python benchmarks/mammogram.py [FILE.dcm]
"""

import multiprocessing
import resource
import statistics
import sys
import time
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import cv2
import numpy as np
from pydicom import dcmread
from pydicom.uid import generate_uid

from senod_workers import pipeline
from senod_workers.images import loaded
from senod_workers.learning.paper.loop import surprise_patches_by_loop
from senod_workers.learning.paper.surprise import surprise_patches
from senod_workers.mammography.calcifications import analyser, candidates, detect
from senod_workers.mammography.calcifications.model import shipped_model
from senod_workers.mammography.prepare import prepare
from senod_workers.phantoms.mammograms import draw_phantom, mammogram_dataset
from senod_workers.pipeline import study_results
from senod_workers.topics.study import Member

SHAPE, SPACING_MM = (4084, 3328), 0.07
ROUNDS = 7
STAGES = {
    "read and decode": [(pipeline, "_read"), (pipeline, "likeness"), (loaded, "read_mammogram")],
    "resample, breast, muscle": [(analyser, "working_image")],
    "surprise": [(candidates, name) for name in ("fill_air", "scale_space", "find_candidates")],
    "features and patches": [(candidates, name) for name in ("measure", "cut_patches", "_bodies")],
    "SVM and networks": [(detect, "rate")],
    "draw": [(analyser, "Shading"), (analyser, "draw_picture"), (pipeline, "save_analysis")],
    "report, overlay, state": [(sys.modules[__name__], "write_results")],
}


def write_phantom(path):
    """A large breast, 225 mm high, with a muscle, a cluster and five single specks."""
    drawn = draw_phantom("L", "MLO", seed=0, singles=5, cluster=12, spacing_mm=SPACING_MM / 1.35).pixels
    pixels = np.zeros(SHAPE, np.uint16)
    pixels[: drawn.shape[0], : drawn.shape[1]] = drawn
    dataset = mammogram_dataset(pixels, side="L", view="MLO", spacing_mm=SPACING_MM, study_uid=generate_uid())
    dataset.save_as(path, enforce_file_format=True)


def write_results(member):
    for result in study_results([member], revision=1, predecessors={}):
        pipeline.write_result(result, member.file.with_name("result.dcm"))


def run(source, folder):
    analysis = pipeline.analyse_image(source, folder / "analysis")
    assert analysis.reason is None, analysis.reason
    write_results(Member(analysis, folder / "analysis"))


def peak_megabytes(source, folder):
    """In a process that has loaded what a worker loads, and done nothing else."""
    import senod.service.worker  # noqa: F401

    pipeline.use_one_core()
    for _ in range(3):
        run(source, folder)
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def seconds(function, *arguments, **options):
    start = time.process_time()
    function(*arguments, **options)
    return time.process_time() - start


def stage_seconds(source, folder):
    spent = defaultdict(float)

    def timed(stage, function):
        def call(*arguments, **options):
            start = time.process_time()
            answer = function(*arguments, **options)
            spent[stage] += time.process_time() - start
            return answer

        return call

    with ExitStack() as stack:
        for stage, functions in STAGES.items():
            for module, name in functions:
                stack.enter_context(patch.object(module, name, timed(stage, getattr(module, name))))
        spent["in all"] = seconds(run, source, folder)
    return spent


def main(folder):
    source = Path(sys.argv[1]) if len(sys.argv) > 1 else folder / "phantom.dcm"
    # Before this process grows: a child starts with its parent's peak.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        if len(sys.argv) == 1:
            pool.submit(write_phantom, source).result()
        megabytes = pool.submit(peak_megabytes, source, folder).result()

    pipeline.use_one_core()
    dataset = dcmread(source)
    frame = dataset.pixel_array.astype(np.float32)
    run(source, folder)
    rounds = [
        stage_seconds(source, folder) | {"one GaussianBlur": seconds(cv2.GaussianBlur, frame, (0, 0), 2)}
        for _ in range(ROUNDS)
    ]
    median = {name: statistics.median(one[name] for one in rounds) for name in rounds[0]}
    print(f"{frame.shape[1]} x {frame.shape[0]} pixels; processor time, median of {ROUNDS} rounds")
    for name, value in median.items():
        print(f"  {name:28}{1000 * value:6.0f} ms")
    print(f"Ratio to one GaussianBlur: {median['in all'] / median['one GaussianBlur']:.1f} (target: 25 or less)")
    print(f"A worker's peak memory: {megabytes:.0f} MB (target: under 700)")

    working_mm, spacing_mm = shipped_model().working_mm, tuple(map(float, dataset.ImagerPixelSpacing))
    prepared = prepare(frame, spacing_mm=spacing_mm, working_mm=working_mm, may_show_muscle=True)
    loop, vectorised = (
        seconds(method, prepared.image, prepared.tissue, spacing_mm=working_mm)
        for method in (surprise_patches_by_loop, surprise_patches)
    )
    print(f"The paper's surprise, patch by patch: {loop:.1f} s")
    print(f"  {loop / vectorised:.0f} times the same sparse grid, vectorised")
    print(f"  {loop / median['surprise']:.0f} times senod's surprise, at every pixel")


if __name__ == "__main__":
    with TemporaryDirectory() as name:
        main(Path(name))
