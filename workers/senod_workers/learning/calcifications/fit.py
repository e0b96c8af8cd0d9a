"""Fit models by nested cross-validation: classifiers on some patients, certainties and limits on others."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from rich.progress import Progress

from senod_workers.arrays import Values
from senod_workers.learning.calcifications.calibration import Weighed, calibrate_and_limit
from senod_workers.learning.calcifications.examples import Example
from senod_workers.learning.calcifications.fit_network import fit_network
from senod_workers.learning.calcifications.fit_svm import fit_svm
from senod_workers.learning.datasets.marked import MarkedImage
from senod_workers.mammography.calcifications.model import Model, Svm, pack, unpack
from senod_workers.mammography.calcifications.rating import weigh
from senod_workers.mammography.calcifications.shapes import FEATURE_SET

FOLDS = 5
THREADS = min(8, os.cpu_count() or 1)


def assign_folds(images: Sequence[MarkedImage], *, seed: int) -> dict[str, int]:
    """Return each patient's fold. Patients with the same kinds of image are dealt out evenly."""
    kinds: dict[str, set[str]] = {}
    for image in images:
        kinds.setdefault(image.row.patient_id, set()).add(image.row.labels)
    patients = sorted(kinds)
    shuffled = [patients[index] for index in np.random.default_rng(seed).permutation(len(patients))]
    shuffled.sort(key=lambda patient: ("normal" in kinds[patient], "complete" in kinds[patient]))
    return {patient: place % FOLDS for place, patient in enumerate(shuffled)}


@dataclass(frozen=True)
class Classifiers:
    """An SVM and a network that were fitted on the same patients."""

    svm: Svm
    network: Values


class Fitter:
    """Fits classifiers without each fold and without each pair of folds, and assembles models from them."""

    def __init__(self, examples: Sequence[Example], fold_of: dict[str, int], *, seed: int, progress: Progress) -> None:
        self._examples, self._fold_of, self._seed = examples, fold_of, seed
        left_out = [frozenset(folds) for count in (2, 1) for folds in combinations(range(FOLDS), count)]
        svms = [fit_svm(self._without(folds), seed=seed) for folds in progress.track(left_out, description="SVMs    ")]

        def fit(index: int) -> Classifiers:
            network = fit_network(self._without(left_out[index]), svms[index], seed=seed + index)
            return Classifiers(svms[index], unpack(pack(network)))

        with ThreadPoolExecutor(THREADS) as pool:
            fitted = progress.track(pool.map(fit, range(len(svms))), len(svms), description="Networks")
            self._classifiers = dict(zip(left_out, fitted, strict=True))

    def model(self, name: str, *, without: int | None = None) -> Model:
        """Assemble a model that has not seen fold `without`. Each network lacks one more fold, which calibrates it."""
        outside = frozenset(() if without is None else {without})
        inner = {fold: self._classifiers[outside | {fold}] for fold in range(FOLDS) if fold != without}
        held_out = []
        for example in self._without(outside):
            blind = inner[self._fold_of[example.patient]]
            held_out.append(Weighed(example, *weigh(example.candidates, blind.svm, [blind.network] * len(inner))))
        calibration, limits = calibrate_and_limit(held_out)
        return Model(
            format=1,
            feature_set=FEATURE_SET,
            name=name,
            working_mm=self._examples[0].candidates.spacing_mm,
            operating_points=limits,
            calibration=calibration,
            svm=self._classifiers[outside].svm if outside else fit_svm(self._examples, seed=self._seed),
            networks=[pack(classifiers.network) for classifiers in inner.values()],
        )

    def _without(self, folds: frozenset[int]) -> list[Example]:
        return [example for example in self._examples if self._fold_of[example.patient] not in folds]
