"""Learn the cluster networks and the score from one collection alone, and measure them on the others.

python benchmarks/other_source.py REPORT COLLECTION FOLDER...

This is for a collection with no marked specks, from which `senod train calcifications` cannot learn. The specks come
from the fold models in REPORT, where `senod evaluate calcifications` cross-validated on the folders with seed 0. So
every patient meets an SVM and speck networks that have not seen her, though they have seen her scanner.
"""

import argparse
from pathlib import Path

import numpy as np

from senod_workers.learning.calcifications.altered_copies import training_copy
from senod_workers.learning.calcifications.evaluation.cluster_tables import summary_table
from senod_workers.learning.calcifications.examples import make_example
from senod_workers.learning.calcifications.fitting.batches import gather_windows
from senod_workers.learning.calcifications.fitting.cluster_network import fit_cluster_network
from senod_workers.learning.calcifications.fitting.fitter import DRAWN_CLUSTERS
from senod_workers.learning.calcifications.fitting.score import fit_score
from senod_workers.learning.calcifications.folds import FOLDS, assign_folds
from senod_workers.learning.calcifications.scored_images import score_image
from senod_workers.learning.calcifications.simulation import Overlays
from senod_workers.learning.calcifications.training import FOLD_FILE
from senod_workers.learning.datasets import read_datasets
from senod_workers.mammography.calcifications.detector.cluster_score import judge_places
from senod_workers.mammography.calcifications.detector.places import find_places
from senod_workers.mammography.calcifications.detector.specks.rating import rate
from senod_workers.mammography.calcifications.model import load_model
from senod_workers.pipeline import use_one_core


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("report", type=Path)
    parser.add_argument("collection")
    parser.add_argument("folders", nargs="+", type=Path)
    arguments = parser.parse_args()
    use_one_core()
    images, rng = read_datasets(arguments.folders), np.random.default_rng(0)
    fold_of = assign_folds(images, seed=0)
    models = [load_model(arguments.report / FOLD_FILE.format(fold)) for fold in range(FOLDS)]
    working_mm = models[0].working_mm

    def with_specks(example):
        return example, rate(example.candidates, models[fold_of[example.patient]])

    own = [make_example(image, working_mm=working_mm) for image in images if image.collection == arguments.collection]
    own += filter(None, [training_copy(example, (), rng) for example in own])
    halves = [[with_specks(one) for one in own if fold_of[one.patient] % 2 == half] for half in (0, 1)]
    overlays, networks, judged = Overlays.draw(working_mm, DRAWN_CLUSTERS, seed=0), [], []
    for seed, (learnt, held_out) in enumerate([halves, halves[::-1]]):
        windows = gather_windows(((one, find_places(specks)) for one, specks in learnt), rng)
        networks.append(fit_cluster_network(windows, overlays, seed=seed))
        judged += [(one, judge_places(one.candidates, specks, networks[-1:] * 2)) for one, specks in held_out]
    score, scored = fit_score(judged, networks), []
    for image in images:
        if image.collection != arguments.collection and (image.is_benign or len(image.clusters)):
            example, specks = with_specks(make_example(image, working_mm=working_mm))
            scored.append(score_image(example, judge_places(example.candidates, specks, networks), score))
    print(summary_table(scored))


if __name__ == "__main__":
    main()
