"""Fetch many tiny studies from a stand-in DICOMweb archive, and show the memory of the daemon and of the command.

python benchmarks/fetching.py [--studies 10000]

Each study is a specimen of a few pixels. It goes all the way from the archive to the tables, but is not searched.
"""

import argparse
import os
import re
import subprocess
import time
from datetime import date, timedelta
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import parse_qsl, urlsplit

import httpx
import psutil

import measures  # noqa: F401 - puts tests/ on the path
from support.daemon import SENOD, Daemon
from support.images import stamp
from support.web_peers import WebPeer

FIRST_DAY, STUDIES_A_DAY, FIRST_NUMBER = date(2023, 1, 1), 40, 1_000_000


class Archive(WebPeer):
    """Each study is one image of a few pixels, made by writing its number into a template."""

    def __init__(self, studies):
        super().__init__(self._answer)
        image = stamp(study_uid="2.25.9999999", SOPInstanceUID="2.25.9999999.1.1", PatientID="P9999999")
        image.ViewCodeSequence[0].update({"CodeValue": "127457009", "CodeMeaning": "tissue specimen from breast"})
        image.save_as(file := BytesIO(), enforce_file_format=True)
        self._template = file.getvalue()
        self._days = [f"{FIRST_DAY + timedelta(days=n // STUDIES_A_DAY):%Y%m%d}" for n in range(studies)]

    def _answer(self, request):
        self.requests.clear()
        url = urlsplit(request.path)
        query, parts = dict(parse_qsl(url.query)), url.path.split("/")[2:]
        if len(parts) == 5:
            file = self._template.replace(b"9999999", parts[0].removeprefix("2.25.").encode())
            return 200, b"--b\r\n\r\n" + file + b"\r\n--b--", {"Content-Type": "multipart/related; boundary=b"}
        if parts:
            matches = [{"0020000E": f"{parts[0]}.1", "00080060": "MG", "00080018": f"{parts[0]}.1.1"}]
        else:
            days = query.get("StudyDate", "").split("-")
            numbers = (n for n, day in enumerate(self._days) if days[0] <= day <= days[-1])
            matches = [{"0020000D": f"2.25.{FIRST_NUMBER + n}"} for n in numbers]
        page = matches[int(query["offset"]) :][: int(query["limit"])]
        return 200, [{tag: {"vr": "LO", "Value": [value]} for tag, value in match.items()} for match in page]


def fetched(daemon):
    metrics = httpx.get(f"{daemon.settings.http.url}/metrics", trust_env=False, timeout=60).text
    return int(float(re.search(r'^senod_\w*fetched\w*_total\{archive="old"\} (\S+)', metrics, re.M)[1]))


def megabytes(*processes):
    return round(max(process.memory_info().rss for process in processes) / 1e6)


def follow(daemon, command, studies):
    """Print the resident memory after each tenth of the studies, and the most that the command takes for the tables."""
    coordinator, workers, own = daemon.child("coordinator"), daemon.child("worker"), psutil.Process(command.pid)
    print("| Studies | Coordinator | Worker | Command |\n|---|---|---|---|")
    for due in (studies // 100, *range(studies // 10, studies + 1, studies // 10)):
        while (count := fetched(daemon)) < due:
            if command.poll() is not None:
                raise RuntimeError("the fetch has ended early")
            time.sleep(1)
        sizes = megabytes(coordinator), megabytes(workers, *workers.children()), megabytes(own)
        print(f"| {count:,} | {' | '.join(f'{size} MB' for size in sizes)} |", flush=True)
    _, status, usage = os.wait4(command.pid, 0)
    print(f"The command's exit status: {os.waitstatus_to_exitcode(status)}")
    print(f"Its most memory, with the writing of the tables: {usage.ru_maxrss * 1024 / 1e6:.0f} MB")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=10_000)
    studies = parser.parse_args().studies
    last_day = FIRST_DAY + timedelta(days=studies // STUDIES_A_DAY)
    with TemporaryDirectory() as folder, Archive(studies) as archive:
        daemon = Daemon(Path(folder), archives=[{"name": "old", "url": archive.url}]).start()
        arguments = ["fetch", "old", "--from", str(FIRST_DAY), "--to", str(last_day), "--out", f"{folder}/out"]
        with subprocess.Popen([*SENOD, *arguments, "--config", daemon.config]) as command:
            try:
                follow(daemon, command, studies)
                print(f"Processor time of the daemon: {sum(sum(p.cpu_times()[:4]) for p in daemon.family()):.0f} s")
            finally:
                command.kill()
                daemon.kill()


if __name__ == "__main__":
    main()
