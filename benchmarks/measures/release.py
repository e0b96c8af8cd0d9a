"""Today's code against the last release, which is taken from git, on each path that users have.

The two take turns, with the same libraries and inputs, and are reached only as users reach them: by commands, the
Python API, DICOM and HTTP.
"""

import secrets
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from functools import partial

import httpx
from pydicom import dcmread

from measures.analysis import delivering_daemon
from measures.bench import PATIENCE_SECONDS, Figure, finished, interleaved, moment, seconds, store
from measures.commands import analyze_seconds, command_seconds, environment_of
from measures.inputs import SYNTAXES, write_photographs
from measures.receiving import post_seconds
from support.images import FOUR_VIEWS, miniature, save, stamp
from support.needs import ROOT, until

RELEASE = "85e9022"
MOST_RATIO = 1.1
ROUNDS, MANY_ROUNDS = 7, 21

_CLONE = "import sys; from measures.ledger import clone; clone(sys.argv[1], 100_000)"
"""The release's own benchmark knows the tables of its ledger."""
_CALLER = """
import sys, senod
for line in sys.stdin:
    senod.analyze_image(line.rstrip())
    print(flush=True)
"""


def commands(bench):
    """Each from a cold start, in processor time."""
    environments, exam = _environments(bench), bench.inputs.exam()
    yield _compare("--help", environments, lambda each: command_seconds(each, "--help"), MANY_ROUNDS)
    inputs = {
        "one full-size image": exam[:1],
        "a JPEG 2000 exam": [bench.inputs.compressed(file, "JPEG 2000") for file in exam],
        "a photograph": write_photographs(bench.folder)[:1],
    }
    for title, files in inputs.items():
        yield _compare(f"analyze, {title}", environments, partial(analyze_seconds, files=files, out=bench.folder / "o"))


def calls(bench):
    """`senod.analyze_image`, by the clock: a program's first call, and its later ones."""
    environments, view = _environments(bench), bench.inputs.exam()[0]

    def first_call(environment):
        with _caller(environment) as call:
            return seconds(call, view)

    yield _compare("the first call", environments, first_call, MANY_ROUNDS)
    files = bench.inputs.singles() | {"160 single calcifications": bench.inputs.phantom(singles=160)}
    files |= {syntax: bench.inputs.compressed(view, syntax) for syntax in SYNTAXES}
    files |= {f"photograph {file.name}": file for file in write_photographs(bench.folder)}
    callers = {name: bench.stack.enter_context(_caller(each)) for name, each in environments.items()}
    for title, file in files.items():
        yield _compare(title, callers, lambda call, file=file: seconds(call, file))


def receiving(bench):
    """A daemon with no workers: its start and its intake."""
    environments, token, large = _environments(bench), secrets.token_hex(16), bench.inputs.phantom()

    def start(environment):
        started, daemon = time.time(), bench.daemon(0, environment=environment)
        daemon.stop()
        return moment(daemon.events("daemon_started")[0]) - started

    yield _compare("the daemon's start", environments, start, MANY_ROUNDS)
    receiver = {"web_senders": [{"ae_title": "WEB", "token": token}]}
    daemons = {name: bench.daemon(0, environment=each, receiver=receiver) for name, each in environments.items()}

    def send(daemon, options):
        _delete_inputs(daemon)
        return seconds(store, daemon.port, [large] * 2, *options)

    def post(daemon):
        _delete_inputs(daemon)
        return post_seconds({"url": f"{daemon.settings.http.url}/dicom-web", "token": token}, dataset, bench.folder)

    dataset = dcmread(large)
    paths = {
        "C-STORE, two images": partial(send, options=[]),
        "the same in PDUs of 16 kB": partial(send, options=["--max-send-pdu", "16384"]),
        "STOW-RS, one image": post,
    }
    for title, path in paths.items():
        yield _compare(title, daemons, path, MANY_ROUNDS)


def large_ledger(bench):
    """A daemon with no workers, on a ledger of 100,000 studies that the release wrote."""
    environments, pacs = _environments(bench), bench.storescp("--ignore").destination
    first = bench.daemon(1, environment=environments["released"], receiver={"quiet_seconds": 60}, destinations=[pacs])
    store(first.port, [save(miniature(*view), bench.folder) for view in FOUR_VIEWS])
    first.wait_for("case_finished")
    first.stop()
    cloning = [sys.executable, "-c", _CLONE, first.data_dir / "ledger.sqlite"]
    subprocess.run(cloning, cwd=bench.folder / "released/benchmarks", env=environments["released"], check=True)
    daemons = {
        name: bench.daemon(
            0, environment=each, data_dir=str(shutil.copytree(first.data_dir, bench.folder / f"{name}-data"))
        )
        for name, each in environments.items()
    }
    tiny, each_a_study = [save(stamp(), bench.folder)] * 50, ("--invent-series", "1", "--invent-study", "1")
    http = bench.stack.enter_context(httpx.Client(trust_env=False))
    paths = {
        "C-STORE, 50 tiny studies": lambda daemon: seconds(store, daemon.port, tiny, *each_a_study, TCP_NODELAY="1"),
        "/health": lambda daemon: seconds(http.get, f"{daemon.settings.http.url}/health"),
        "/metrics": lambda daemon: seconds(http.get, f"{daemon.settings.http.url}/metrics"),
    }
    for title, path in paths.items():
        yield _compare(title, daemons, path, MANY_ROUNDS)
    sites = {name: (environments[name], "status", "--config", daemon.config) for name, daemon in daemons.items()}
    yield _compare("status, in processor time", sites, lambda site: command_seconds(*site), MANY_ROUNDS)


def exams(bench):
    """A daemon with two worker processes, from the first byte of some four-view exams to their last result."""
    daemons = {name: delivering_daemon(bench, 2, each) for name, each in _environments(bench).items()}

    def run(daemon, files, count):
        _delete_inputs(daemon)
        due, started = finished(daemon) + count, time.time()
        for _ in range(count):
            store(daemon.port, files)
        until(lambda: finished(daemon) >= due or time.sleep(0.2), PATIENCE_SECONDS)
        if len(daemon.events("image_analysed")) != due * len(files):
            raise RuntimeError("an image was not searched, so the times would mean nothing")
        return moment(daemon.events("result_delivered")[-1]) - started

    exam, marked = bench.inputs.exam(), [bench.inputs.phantom(*view) for view in FOUR_VIEWS]
    yield _compare("one exam", daemons, partial(run, files=exam, count=1))
    yield _compare("one exam of large phantoms, with marks", daemons, partial(run, files=marked, count=1))
    yield _compare("four exams in a row", daemons, partial(run, files=exam, count=4))


def _compare(title, subjects, time_of, rounds=ROUNDS):
    """Time one path. `subjects` has what `time_of` needs for the release, and for today's code."""
    took = interleaved(rounds, {name: partial(time_of, subject) for name, subject in subjects.items()})
    ratio = took["today"] / took["released"]
    text = f"{title}: {1000 * took['today']:.0f} ms, {ratio:.2f} times the release"
    return Figure(text, f"at most {MOST_RATIO}", ratio <= MOST_RATIO)


def _environments(bench):
    archive = subprocess.check_output(["git", "archive", "--prefix=released/", RELEASE], cwd=ROOT)
    subprocess.run(["tar", "-x"], input=archive, cwd=bench.folder, check=True)
    return {"released": environment_of(bench.folder / "released"), "today": environment_of(ROOT)}


@contextmanager
def _caller(environment):
    """Yield a function that has another Python program analyse a file, and waits for that."""
    command = [sys.executable, "-c", _CALLER]
    with subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as caller:

        def call(file):
            print(file, file=caller.stdin, flush=True)
            if not caller.stdout.readline():
                raise RuntimeError(f"{file.name} was not analysed")

        yield call


def _delete_inputs(daemon):
    """Free the last turn's page cache. Memory that a virtual machine has never used can halve the rate of a turn."""
    for folder in (daemon.data_dir / "inputs").iterdir():
        shutil.rmtree(folder)
