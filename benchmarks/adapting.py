"""Show accuracy against the number of exams judged, with INbreast under another processing as "the site".

python benchmarks/adapting.py FOLDER... [--cache FILE]

The folders are marked data sets, whose known marks stand in for a reader's verdicts. A patient's images are one exam.
"""

import argparse
import pickle
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np

from senod_workers.contract import OperatingPoint
from senod_workers.learning.calcifications.adapt import adapt
from senod_workers.learning.calcifications.adapting import search_judged
from senod_workers.learning.calcifications.comparison import compare, count_marks
from senod_workers.learning.calcifications.processing import FOR_TRAINING, Exposure
from senod_workers.learning.datasets.dataset import DatasetError, read_datasets
from senod_workers.learning.markdown import markdown_table
from senod_workers.mammography.calcifications.model import shipped_model

STEPS = ("Half the dose", "Sharpening")
"""The shipped model has met each of these, but never one on top of the other."""
EXAMS_JUDGED = (0, 6, 12, 24, 48)
FOLDS, SHUFFLES = 4, 3
POINT = OperatingPoint.BALANCED


def at_the_site(images, folder):
    """Yield each image that says something of clusters, as the site's machine would have made it."""
    for number, image in enumerate(images):
        if image.is_benign or image.row.is_fully_marked or len(image.clusters):
            exposure, rng = (
                Exposure(cv2.imread(image.path, cv2.IMREAD_ANYDEPTH), image.row.spacing_mm),
                np.random.default_rng(number),
            )
            for step in STEPS:
                exposure = FOR_TRAINING[step](exposure, rng)
            cv2.imwrite(
                folder / "image.png",
                np.rint(16.0 * exposure.pixels).astype(np.uint16),
                [cv2.IMWRITE_PNG_COMPRESSION, 0],
            )
            yield replace(image, path=folder / "image.png")


def learning_curve(judged, triage):
    """Return a row for each number of exams judged. Every figure is from patients that were held out."""
    patients = sorted({each.image.row.patient_id for each in judged})
    totals = {count: np.zeros(4) for count in EXAMS_JUDGED if count <= len(patients) * (FOLDS - 1) // FOLDS}
    for shuffle in range(SHUFFLES):
        order = np.random.default_rng(shuffle).permutation(patients).tolist()
        for held_out in (order[fold::FOLDS] for fold in range(FOLDS)):
            others = np.random.default_rng([shuffle, 1]).permutation([p for p in order if p not in held_out])
            for count, total in totals.items():
                read = [each for each in judged if each.image.row.patient_id in others[:count]]
                adapted = adapt(triage, read) if read else triage
                for each in (each for each in judged if each.image.row.patient_id in held_out):
                    total += count_marks(each, adapted, POINT)
    return [
        [str(count), f"{found / SHUFFLES:.1f} of {clusters / SHUFFLES:.0f}", f"{false_marks / images:.2f}"]
        for count, (clusters, found, false_marks, images) in totals.items()
    ]


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--cache", type=Path, help="Keep the searches in this file, or take them from it.")
    arguments, model = parser.parse_args(), shipped_model()
    if arguments.cache and arguments.cache.exists():
        judged = pickle.loads(arguments.cache.read_bytes())
    else:
        with TemporaryDirectory() as folder:
            judged = []
            for image in at_the_site(read_datasets(arguments.folders), Path(folder)):
                try:
                    judged += search_judged([image], arguments.folders, model)
                except DatasetError as error:
                    print(f"Not searched: {error}")
        if arguments.cache:
            arguments.cache.write_bytes(pickle.dumps(judged))
    patients = {each.image.row.patient_id for each in judged}
    print(f"{len(judged)} images of {len(patients)} patients, model {model.version}\n")
    print(
        markdown_table(
            ["Exams judged", "Clusters found", "False marks an image"], learning_curve(judged, model.triage_in_use)
        )
    )
    comparison = compare(model.triage_in_use, judged, POINT, seed=0)
    print(f"\nWhat `senod adapt` says of them all:\n\n{comparison.table}\n\n{comparison.verdict}")


if __name__ == "__main__":
    main()
