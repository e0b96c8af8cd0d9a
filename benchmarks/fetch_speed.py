"""Compare a fetch that sends nothing with `senod analyze --tables-only`, on the same images and two processes.

python benchmarks/fetch_speed.py [--images 114] [--rounds 3]

The images are INbreast's from ../shared, in exams of four. The archive is Orthanc, by C-GET and by DICOMweb.
Each fetch starts its own daemon, on a new data directory. Processor time leaves out Orthanc's.
"""

import argparse
import os
import time
from itertools import cycle
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import cv2
import numpy as np

from measures.inputs import SHARED
from senod_workers.phantoms.datasets import mammogram_dataset
from support.daemon import senod, write_settings
from support.images import FOUR_VIEWS, changed, save
from support.servers import orthanc_in


def exams(count):
    files = sorted((SHARED / "inbreast/images").iterdir())[:count]
    for number, (file, (side, view)) in enumerate(zip(files, cycle(FOUR_VIEWS))):
        pixels = cv2.imread(str(file), cv2.IMREAD_GRAYSCALE).astype(np.uint16) << 4
        pixels = pixels if f"_{side}_" in file.name else pixels[:, ::-1]
        image = mammogram_dataset(pixels, side=side, view=view, spacing_mm=0.114, study_uid=f"2.25.{number // 4 + 2}")
        yield changed(image, StudyDate="20230110", AccessionNumber=f"A{number // 4}", PatientID=f"P{number // 4}")


def timed(*arguments):
    """Return the seconds that a command takes, and the processor time of all its processes."""
    started, before = time.monotonic(), sum(os.times()[2:4])
    done = senod(*arguments, "--tables-only")
    if done.returncode:
        raise RuntimeError(done.stdout + done.stderr)
    return time.monotonic() - started, sum(os.times()[2:4]) - before


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=114)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    times = {"analyze": [], "C-GET": [], "DICOMweb": []}
    with TemporaryDirectory() as name, orthanc_in(folder := Path(name), "OrthancDicomWeb") as orthanc:
        for image in exams(options.images):
            orthanc.upload(save(image, folder / "images"))
        for turn in range(options.rounds):
            site = folder / f"analyze{turn}"
            config = write_settings(site, workers={"processes": 2})
            times["analyze"].append(timed("analyze", folder / "images", "--out", site / "out", "--config", config))
            for way, peer in (("C-GET", orthanc.destination), ("DICOMweb", orthanc.web)):
                site = folder / f"{way}{turn}"
                config = write_settings(site, archives=[peer], workers={"processes": 2})
                days = "--from", "2023-01-01", "--to", "2023-01-31"
                times[way].append(timed("fetch", "orthanc", *days, "--out", site / "out", "--config", config))
    medians = {way: [median(each) for each in zip(*runs, strict=True)] for way, runs in times.items()}
    print("| Way | Time | Ratio | Processor time | Ratio |\n|---|---|---|---|---|")
    for way, figures in medians.items():
        cells = (f"{own:.1f} s | {own / base:.2f}" for own, base in zip(figures, medians["analyze"], strict=True))
        print(f"| {way} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
