"""Commands from a cold start, in processor time of all their processes, against release 0.1.0 from git."""

import os
import resource
import shutil
import subprocess
import sys
from functools import partial

from measures.bench import Figure, interleaved
from support.daemon import write_settings
from support.images import miniature, save
from support.needs import ROOT, is_listening, until

RELEASE = "0413097"


def cold(bench):
    """Both versions run with cached bytecode, and with the same libraries."""
    trees, exam = {"released": _released(bench.folder), "today": ROOT}, bench.inputs.exam()
    configs = {name: _with_a_ledger(tree, bench.folder / f"site-{name}") for name, tree in trees.items()}
    packed = [bench.inputs.compressed(file, "JPEG 2000") for file in exam]
    rows = {
        "--help": (["--help"], 2.5),
        "status": (["status"], 2.5),
        "analyze, one full-size image": (["analyze", exam[0], "--out", bench.folder / "out"], 2.5),
        "analyze, a JPEG 2000 exam": (["analyze", *packed, "--out", bench.folder / "out"], 2),
    }
    for title, (arguments, least) in rows.items():
        runs = {
            name: partial(_seconds, tree, arguments, bench.folder / "out", SENOD_CONFIG=str(configs[name]))
            for name, tree in trees.items()
        }
        took = interleaved(5, runs)
        ratio = took["released"] / took["today"]
        text = f"{title}: {took['today']:.2f} s against {took['released']:.2f} s, {ratio:.2f} times less"
        yield Figure(text, f"at least {least}", ratio >= least)


def images_a_study(bench):
    """The start of Python, which a study of one image shows, is taken off."""
    files, out = [save(miniature(study_uid="2.25.1"), bench.folder) for _ in range(41)], bench.folder / "out"
    runs = {count: partial(_seconds, ROOT, ["analyze", *files[: count + 1], "--out", out], out) for count in (0, 4, 40)}
    took = interleaved(1, runs)
    ratio = (took[40] - took[0]) / (took[4] - took[0])
    yield Figure(f"40 more images in a study against 4 more: {ratio:.1f} times as long", "at most 12", ratio <= 12)


def _released(folder):
    archive = subprocess.check_output(["git", "archive", "--prefix=released/", RELEASE, "daemon", "workers"], cwd=ROOT)
    subprocess.run(["tar", "-x"], input=archive, cwd=folder, check=True)
    return folder / "released"


def _environment(tree):
    own = {"PYTHONPATH": f"{tree / 'daemon'}{os.pathsep}{tree / 'workers'}", "PYTHONDONTWRITEBYTECODE": ""}
    return {name: value for name, value in os.environ.items() if not name.endswith("_NUM_THREADS")} | own


def _with_a_ledger(tree, folder):
    config = write_settings(folder, workers={"processes": 0})
    port = int(config.read_text().split("port = ")[1].split()[0])
    command = [sys.executable, "-m", "senod", "serve", "--config", config]
    with subprocess.Popen(command, env=_environment(tree), stderr=subprocess.DEVNULL) as daemon:
        until(lambda: is_listening(port))
        daemon.terminate()
    config.write_text("")
    return config


def _seconds(tree, arguments, out, **variables):
    shutil.rmtree(out, ignore_errors=True)
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    command = [sys.executable, "-m", "senod", *arguments]
    subprocess.run(command, env=_environment(tree) | variables, capture_output=True, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
