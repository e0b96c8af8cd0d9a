"""Commands from a cold start, in processor time of all their processes."""

import os
import resource
import shutil
import subprocess
from functools import partial

from measures.bench import Figure, interleaved
from support.daemon import SENOD
from support.images import miniature, save
from support.needs import ROOT


def images_a_study(bench):
    """The start of Python, which a study of one image shows, is taken off."""
    files, out = [save(miniature(study_uid="2.25.1"), bench.folder) for _ in range(41)], bench.folder / "out"
    runs = {count: partial(analyze_seconds, environment_of(ROOT), files[: count + 1], out) for count in (0, 4, 40)}
    took = interleaved(1, runs)
    ratio = (took[40] - took[0]) / (took[4] - took[0])
    yield Figure(f"40 more images in a study against 4 more: {ratio:.1f} times as long", "at most 12", ratio <= 12)


def environment_of(tree):
    """Return the variables with which Python runs the senod in this folder, with cached bytecode, as a user's would."""
    own = {"PYTHONPATH": f"{tree / 'daemon'}{os.pathsep}{tree / 'workers'}", "PYTHONDONTWRITEBYTECODE": ""}
    return {name: value for name, value in os.environ.items() if not name.endswith("_NUM_THREADS")} | own


def analyze_seconds(environment, files, out):
    shutil.rmtree(out, ignore_errors=True)
    return command_seconds(environment, "analyze", *files, "--out", out)


def command_seconds(environment, *arguments):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([*SENOD, *arguments], env=environment, capture_output=True, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
