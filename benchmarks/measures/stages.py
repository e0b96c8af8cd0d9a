"""Where the time of one full-size mammogram goes, and what the paper's own loop takes."""

import time
from collections import defaultdict
from contextlib import ExitStack
from statistics import median
from unittest.mock import patch

from pydicom import dcmread

from measures import images
from measures.bench import Figure
from measures.inputs import SPACING_MM
from senod_workers import pipeline
from senod_workers.images import loaded
from senod_workers.learning.paper.loop import surprise_patches_by_loop
from senod_workers.learning.paper.surprise import surprise_patches
from senod_workers.mammography.calcifications import analyser
from senod_workers.mammography.calcifications.detector import search
from senod_workers.mammography.calcifications.detector.specks import candidates
from senod_workers.mammography.calcifications.model import shipped_model
from senod_workers.mammography.working_image import prepare

STAGES = {
    "read, hash and check": [(pipeline, "_read"), (pipeline, "likeness_of"), (loaded, "read_mammogram")],
    "hot pixels, resample, outlines": [(search, "working_image")],
    "surprise": [(candidates, name) for name in ("fill_air", "scale_space", "find_candidates")],
    "features and patches": [(candidates, name) for name in ("measure", "cut_patches")],
    "SVM, networks, bodies, score": [(search, name) for name in ("rate", "find_clusters", "choose_marks")],
    "cluster networks": [(search, "judge_places")],
    "draw": [(loaded, "read_as_shown"), (analyser, "Shading"), (analyser, "draw_picture"), (pipeline, "save_analysis")],
    "report, overlay, state": [(images, "write_results")],
    "in all": [(images, "file_to_results")],
}


def stages(bench):
    file = bench.inputs.exam()[0]
    rounds = [_stage_seconds(file, bench.folder) for _ in range(images.ROUNDS + 1)][1:]
    took = {stage: median(one[stage] for one in rounds) for stage in STAGES}
    yield from (Figure(f"{stage}: {1000 * seconds:.0f} ms") for stage, seconds in took.items())

    working_mm, frame = shipped_model().working_mm, dcmread(file).pixel_array
    prepared = prepare(frame, spacing_mm=(SPACING_MM, SPACING_MM), working_mm=working_mm, may_show_muscle=True)
    loop, whole = (
        images.own_seconds(method, prepared.image, prepared.tissue, spacing_mm=working_mm)
        for method in (surprise_patches_by_loop, surprise_patches)
    )
    yield Figure(f"the paper's loop: {loop / whole:.0f} times the same sparse grid with whole arrays")
    ratio = loop / took["surprise"]
    yield Figure(f"the paper's loop: {ratio:.0f} times senod's surprise at every pixel", "at least 2", ratio >= 2)


def _stage_seconds(file, folder):
    spent = defaultdict(float)

    def timed(stage, function):
        def call(*arguments, **options):
            started = time.process_time()
            answer = function(*arguments, **options)
            spent[stage] += time.process_time() - started
            return answer

        return call

    with ExitStack() as stack:
        for stage, functions in STAGES.items():
            for module, name in functions:
                stack.enter_context(patch.object(module, name, timed(stage, getattr(module, name))))
        images.file_to_results(file, folder)
    return spent
