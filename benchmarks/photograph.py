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
import PIL.Image
from pydicom import dcmread
from pydicom.encaps import encapsulate
from pydicom.uid import JPEGBaseline8Bit, generate_uid

from senod_workers import pipeline
from senod_workers.phantoms.datasets import photograph_dataset
from senod_workers.phantoms.torso import draw_torso
from senod_workers.pipeline import study_results
from senod_workers.topics.study import Member

SHAPE = (3000, 4000)
ROUNDS = 5


def write_phantoms(folder):
    """With a sensor's noise in every pixel, since a smooth picture decodes faster than a real one."""
    noise = np.random.default_rng(0).integers(0, 7, (*SHAPE, 3), np.uint8)
    rgb = cv2.add(draw_torso(0, size=SHAPE).rgb, noise)
    jpeg, png, dicom = (folder / name for name in ("phantom.jpg", "phantom.png", "uncompressed.dcm"))
    PIL.Image.fromarray(rgb).save(jpeg, quality=95)
    PIL.Image.fromarray(rgb).save(png, compress_level=1)
    photograph_dataset(rgb, study_uid=generate_uid()).save_as(dicom, enforce_file_format=True)
    PIL.Image.fromarray(draw_torso(0).rgb).save(small := folder / "small.jpg", quality=95)
    wrapped = dcmread(dicom)
    wrapped.file_meta.TransferSyntaxUID, wrapped.PhotometricInterpretation = JPEGBaseline8Bit, "YBR_FULL_422"
    wrapped.PixelData = encapsulate([jpeg.read_bytes()])
    wrapped.save_as(folder / "jpeg.dcm")
    return [jpeg, png, dicom, folder / "jpeg.dcm", small]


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
    frame = np.random.default_rng(0).random((*SHAPE, 3), np.float32)
    blur = statistics.median(seconds(cv2.GaussianBlur, frame, (0, 0), 2) for _ in range(ROUNDS))
    return f"{source.name:20}{first:8.2f} s{usual:8.2f} s{1000 * blur:8.0f} ms{usual / blur:8.1f}{megabytes:8.0f} MB"


def main(folder):
    # This process stays small, because a child starts with its parent's peak.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        sources = [Path(name) for name in sys.argv[1:]] or pool.submit(write_phantoms, folder).result()
        print(f"Processor time: a worker's first photograph, then the median of {ROUNDS}. Targets: 2 s and 700 MB.")
        print(f"The reference is one GaussianBlur of {SHAPE[1]} x {SHAPE[0]} x 3 floats.")
        print(f"{'':20}{'first':>10}{'median':>10}{'reference':>11}{'ratio':>8}{'peak':>11}")
        for source in sources:
            print(pool.submit(measure, source, folder).result())


if __name__ == "__main__":
    with TemporaryDirectory() as name:
        main(Path(name))
