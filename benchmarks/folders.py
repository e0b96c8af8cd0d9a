"""Measure how `senod analyze` scales: its memory with the images, and its time with the files.

python benchmarks/folders.py [memory] [listing]

Times are processor seconds, summed over all processes, so that other work on the machine hardly moves the ratios.
"""

import json
import os
import resource
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
from pydicom import dcmread, uid

from senod_workers.batch.discovery import walk
from senod_workers.phantoms.datasets import mammogram_dataset
from senod_workers.phantoms.mammograms import draw_phantom

VIEWS = (("R", "CC"), ("L", "CC"), ("R", "MLO"), ("L", "MLO"))
IMAGES = (100, 1_000)
FILES = (20_000, 200_000)
FILES_A_FOLDER = 100


def run(source, out):
    """Return processor seconds, and the peak megabytes of the command's own process and of its largest worker."""
    before, peaks = _children_seconds(), {}
    command = [sys.executable, "-m", "senod", "analyze", source, "--out", out]
    with psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(psutil.Error, OSError, StopIteration):
                for each in (process, *process.children()):
                    status = Path(f"/proc/{each.pid}/status").read_text().splitlines()
                    peaks[each.pid] = next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) / 1024
            time.sleep(0.1)
    assert process.returncode == 0, process.returncode
    return _children_seconds() - before, peaks.pop(process.pid), max(peaks.values(), default=0)


def _children_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def seconds_of(work):
    start = time.process_time()
    work()
    return time.process_time() - start


def write_exams(folder, images):
    """Small breasts, so that a thousand take minutes, and what each leaves behind stands out against the rest."""
    drawn = [draw_phantom(side, view, seed=1, singles=4, cluster=8, spacing_mm=0.4).pixels for side, view in VIEWS]
    for exam in range(images // len(VIEWS)):
        study_uid = uid.generate_uid()
        (folder / str(exam)).mkdir(parents=True)
        for (side, view), pixels in zip(VIEWS, drawn, strict=True):
            dataset = mammogram_dataset(
                pixels, side=side, view=view, spacing_mm=0.12, study_uid=study_uid, patient_id=f"P{exam}"
            )
            dataset.save_as(folder / str(exam) / f"{side}{view}", enforce_file_format=True)


def write_files(folder, count, content):
    """Hard links within each folder keep the disk free."""
    for number in range(count // FILES_A_FOLDER):
        leaf = folder / str(number // 50) / str(number)
        leaf.mkdir(parents=True)
        (leaf / "0").write_bytes(content)
        for name in range(1, FILES_A_FOLDER):
            (leaf / str(name)).hardlink_to(leaf / "0")


def memory(folder):
    print("| Images | Findings | Command, MB | Largest worker, MB | First run, s | Second run, s |")
    rows = []
    for images in IMAGES:
        source, out = folder / f"exams-{images}", folder / f"out-{images}"
        write_exams(source, images)
        seconds, own_mb, worker_mb = run(source, out)
        again = run(source, out)[0]
        entries = json.loads((out / "summary.json").read_text())["images"]
        assert sum(entry["status"] == "analysed" for entry in entries) == images
        findings = len((out / "findings.csv").read_bytes().splitlines()) - 1
        rows.append((images, findings, own_mb, worker_mb, seconds, again))
        print(
            f"| {images:,} | {findings:,} | {own_mb:.0f} | {worker_mb:.0f} | {seconds:.1f} | {again:.1f} |", flush=True
        )
    _print_ratios(rows)


def listing(folder):
    write_exams(folder / "exam", len(VIEWS))
    other = dcmread(folder / "exam/0/RCC", stop_before_pixels=True)
    other.SOPClassUID = other.file_meta.MediaStorageSOPClassUID = uid.CTImageStorage
    other.save_as(folder / "other")
    print("Each folder also holds one exam. The command's time is what the other files add to it.")
    print("| Files | os.walk, s | Listing, s | Reading each plainly, s | Command, s | Command, MB |")
    kinds = {
        "Stray files": (b"some notes\n" * 20, lambda path: path.read_bytes()),
        "DICOM of another kind": ((folder / "other").read_bytes(), dcmread),
    }
    for kind, (content, read) in kinds.items():
        print(kind)
        _print_ratios([_listing_row(folder / f"{kind}-{count}", count, content, read) for count in FILES])


def _listing_row(folder, count, content, read):
    source = folder / "in"
    write_files(source, count, content)
    bare = seconds_of(lambda: sum(len(names) for _, _, names in os.walk(source)))
    ours = seconds_of(lambda: sum(1 for _ in walk([source])))
    plain = seconds_of(lambda: all(read(Path(at, name)) for at, _, names in os.walk(source) for name in names))
    write_exams(source / "exam", len(VIEWS))
    alone = run(source / "exam", folder / "alone")[0]
    seconds, own_mb, _ = run(source, folder / "out")
    print(f"| {count:,} | {bare:.2f} | {ours:.2f} | {plain:.1f} | {seconds - alone:.1f} | {own_mb:.0f} |", flush=True)
    return count, bare, ours, plain, seconds - alone, own_mb


def _print_ratios(rows):
    print("| Ratio", *(f"{large / small:.2f}" for small, large in list(zip(*rows, strict=True))[1:]), "", sep=" | ")


if __name__ == "__main__":
    for part in (memory, listing):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            with TemporaryDirectory() as scratch:
                part(Path(scratch))
