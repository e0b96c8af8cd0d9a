"""One image in a process that has already started, from its file to its results: by the pipeline and by the API."""

import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import cv2
import numpy as np
from imagecodecs import dicomrle_decode, jpeg2k_decode, jpeg8_decode, jpegls_decode
from pydicom import dcmread

import senod
from measures.bench import Figure, family_seconds, interleaved
from measures.inputs import SYNTAXES
from senod_workers import pipeline
from senod_workers.analysis_file import load_analysis
from senod_workers.images.decoding import compressed_stream
from senod_workers.processes import fork_helper
from senod_workers.topics.study import Member

ROUNDS = 7

_BARE_DECODERS = {
    "JPEG Lossless": jpeg8_decode,
    "JPEG-LS": jpegls_decode,
    "RLE": partial(dicomrle_decode, dtype="<u2"),
    "JPEG 2000": jpeg2k_decode,
}


def warm(bench):
    """The results are the report, the overlay and the presentation state."""
    for name, file in bench.inputs.singles().items():
        took = _in_own_process(_against_a_blur, file, bench.folder)
        ratio = took["all"] / took["blur"]
        text = f"{name}: {took['all']:.3f} s, {ratio:.1f} blurs of {1000 * took['blur']:.0f} ms"
        yield Figure(text, "10 blurs", ratio <= 10) if "4084" in name else Figure(text)


def syntaxes(bench):
    """The floor is the fastest decoder alone, in this process and with no check for damage."""
    for file in (bench.inputs.exam()[0], *([*bench.inputs.singles().values()][2:])):
        files = {syntax: bench.inputs.compressed(file, syntax) for syntax in SYNTAXES}
        took = _in_own_process(_against_the_decode, file, files, bench.folder)
        yield Figure(f"{file.stat().st_size / 1e6:.0f} MB uncompressed: {took['plain']:.3f} s")
        for syntax in SYNTAXES:
            bare, ratio = took[syntax, "bare"], (took[syntax] - took[syntax, "bare"]) / took["plain"]
            text = f"{syntax}: {took[syntax]:.3f} s, the bare decode of {bare:.3f} s and {ratio:.2f} times that"
            yield Figure(text, "at most 1.1", ratio <= 1.1)


def api(bench):
    """The floor is the pipeline in the caller's own process, which the API leaves alone."""
    for name, file in bench.inputs.singles().items():
        took = _in_own_process(_against_the_pipeline, file, bench.folder)
        yield Figure(f"{name}: {took['api']:.3f} s, {took['api'] / took['pipeline']:.2f} times the pipeline")


def marks(bench):
    """An image with many marks must cost no more than in proportion."""
    files = {count: bench.inputs.phantom(singles=count) for count in (5, 160)}
    took, found = _in_own_process(_each, files, bench.folder)
    ratio = took[160] / took[5]
    text = f"{found[160]} calcifications against {found[5]}: {ratio:.2f} times as long"
    yield Figure(text, "at most in proportion", ratio <= found[160] / found[5])


def analyse(file, target):
    pipeline.use_one_core()
    if reason := pipeline.analyse_image(file, target).reason:
        raise RuntimeError(f"the image was not searched: {reason}")


def write_results(analyses, folder, **options):
    members = [Member(load_analysis(file), file) for file in analyses]
    for result in pipeline.study_results(members, revision=1, predecessors={}, **options):
        pipeline.write_result(result, folder / "result.dcm")


def file_to_results(file, folder):
    analyse(file, folder / "analysis")
    write_results([folder / "analysis"], folder)


def _in_own_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), fork_helper) as pool:
        return pool.submit(function, *arguments).result()


def own_seconds(function, *arguments, **options):
    started = time.process_time()
    function(*arguments, **options)
    return time.process_time() - started


def _against_a_blur(file, folder):
    frame = dcmread(file).pixel_array.astype(np.float32)
    whole, blur = partial(file_to_results, file, folder), partial(cv2.GaussianBlur, frame, (0, 0), 2)
    return interleaved(ROUNDS, {"all": partial(own_seconds, whole), "blur": partial(own_seconds, blur)})


def _against_the_decode(plain, files, folder):
    contenders = {
        name: partial(family_seconds, file_to_results, file, folder)
        for name, file in ({"plain": plain} | files).items()
    }
    for syntax, file in files.items():
        contenders[syntax, "bare"] = partial(own_seconds, _BARE_DECODERS[syntax], compressed_stream(dcmread(file)))
    return interleaved(5, contenders)


def _against_the_pipeline(file, folder):
    calls = {"api": partial(senod.analyze_image, file), "pipeline": partial(file_to_results, file, folder)}
    return interleaved(5, {name: partial(family_seconds, call) for name, call in calls.items()})


def _each(files, folder):
    found = {}
    for key, file in files.items():
        analyse(file, folder / "analysis")
        found[key] = len(load_analysis(folder / "analysis").answers["calcifications"].findings.specks)
    return interleaved(3, {k: partial(own_seconds, file_to_results, file, folder) for k, file in files.items()}), found
