"""Fit models by nested cross-validation: classifiers on some patients, certainties and limits on others."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
from rich.progress import Progress

from senod_workers.arrays import Values
from senod_workers.learning.calcifications.examples import Example
from senod_workers.learning.calcifications.fitting.batches import gather_windows
from senod_workers.learning.calcifications.fitting.certainties import SpeckEvidence, calibrate, fit_limits
from senod_workers.learning.calcifications.fitting.cluster_network import fit_cluster_network
from senod_workers.learning.calcifications.fitting.score import fit_score
from senod_workers.learning.calcifications.fitting.speck_networks import fit_kind_network, fit_speck_network
from senod_workers.learning.calcifications.fitting.svm import fit_svm
from senod_workers.learning.calcifications.folds import FOLDS, THREADS
from senod_workers.learning.calcifications.simulation import Overlays
from senod_workers.mammography.calcifications.detector import JudgedPlaces, find_places, judge_places
from senod_workers.mammography.calcifications.detector.specks import Specks, weigh
from senod_workers.mammography.calcifications.model import Calibration, ClusterNetwork, Model, Svm, pack, unpack
from senod_workers.mammography.calcifications.shapes import FEATURE_SET

DRAWN_CLUSTERS = 9000
_TURNS = 2
"""A held-out rating has one network, where a model has several. It sees each patch turned this many ways."""
_HELD_OUT = "held-out"

LeftOut = frozenset[int]
"""The folds that a fit does without."""
Rated = list[tuple[Example, JudgedPlaces]]
"""Examples, each with what classifiers that never saw its patient find in it."""
_NONE = LeftOut()
_SINGLES, _PAIRS = ([LeftOut(folds) for folds in combinations(range(FOLDS), count)] for count in (1, 2))


@dataclass(frozen=True)
class Classifiers:
    """An SVM and the three sorts of network, all fitted on the same patients."""

    svm: Svm
    network: Values
    kind_network: Values
    cluster_network: ClusterNetwork


def _fit_classifiers(examples: Sequence[Example], overlays: Overlays, *, seed: int) -> Classifiers:
    """Fit each stage on these examples, and on what the stages before it find in them."""
    svm = fit_svm(examples, seed=seed)
    # Packing rounds the weights, and the next stages must learn from the networks as they will be stored.
    network = unpack(pack(fit_speck_network(examples, svm, seed=seed)))
    kind_network = unpack(pack(fit_kind_network(examples, svm, seed=seed)))
    _, specks = calibrate(
        [SpeckEvidence(one, *weigh(one.candidates, svm, [network]), [kind_network]) for one in examples]
    )
    windows = gather_windows(zip(examples, map(find_places, specks), strict=True), np.random.default_rng(seed))
    return Classifiers(svm, network, kind_network, fit_cluster_network(windows, overlays, seed=seed))


class Fitter:
    """Fits classifiers without some folds, each at most once, and assembles models from them."""

    def __init__(
        self, examples: Sequence[Example], fold_of: dict[str, int], *, is_nested: bool, seed: int, progress: Progress
    ) -> None:
        self._examples, self._fold_of, self._seed, self._is_nested = examples, fold_of, seed, is_nested
        self._progress = progress
        self._overlays = Overlays.draw(examples[0].candidates.spacing_mm, DRAWN_CLUSTERS, seed=seed)
        self._classifiers: dict[LeftOut, Classifiers] = {}

    def model(self, name: str) -> Model:
        """Return the model of all patients."""
        self._fit(_SINGLES)
        return self._assemble(name, *self._rated_by_other_folds, [self._classifiers[one] for one in _SINGLES], _NONE)

    def held_out_models(self) -> list[Model]:
        """Return for each fold a model whose classifiers, scorer and limits have not seen it.

        If the fit is nested, neither have the classifiers whose ratings fit its curves, its scorer and its limits.
        """
        self._fit(_PAIRS if self._is_nested else _SINGLES)
        return [self._held_out(outside) for outside in self._progress.track(_SINGLES, description="Folds   ")]

    def _held_out(self, outside: LeftOut) -> Model:
        if self._is_nested:
            inner = self._blind_to_each_fold(outside)
            return self._assemble(_HELD_OUT, *self._rate(inner), [*inner.values()], outside)
        calibration, rated = self._rated_by_other_folds
        rated = [(example, found) for example, found in rated if self._fold_of[example.patient] not in outside]
        return self._assemble(_HELD_OUT, calibration, rated, [self._classifiers[outside]] * _TURNS, outside)

    def _assemble(
        self, name: str, calibration: Calibration, rated: Rated, members: Sequence[Classifiers], outside: LeftOut
    ) -> Model:
        """Return the model with the networks of `members`, whose limits and score are fitted to the rated examples."""
        known = self._classifiers.get(outside)
        return Model(
            format=3,
            feature_set=FEATURE_SET,
            name=name,
            working_mm=self._examples[0].candidates.spacing_mm,
            operating_points=fit_limits([(example, found.specks) for example, found in rated], calibration),
            calibration=calibration,
            svm=known.svm if known else fit_svm(self._without(outside), seed=self._seed),
            networks=[pack(member.network) for member in members],
            kinds=[pack(member.kind_network) for member in members],
            score=fit_score(rated, [member.cluster_network for member in members]),
        )

    def _fit(self, wanted: Sequence[LeftOut]) -> None:
        """Fit the classifiers without each of these sets of folds, unless that has been done."""
        if wanted[0] in self._classifiers:
            return

        def fit(folds: LeftOut) -> Classifiers:
            seed = self._seed + (*_SINGLES, *_PAIRS).index(folds)
            return _fit_classifiers(self._without(folds), self._overlays, seed=seed)

        with ThreadPoolExecutor(THREADS) as pool:
            fitted = self._progress.track(pool.map(fit, wanted), len(wanted), description="Networks")
            self._classifiers.update(zip(wanted, fitted, strict=True))

    def _blind_to_each_fold(self, outside: LeftOut) -> dict[int, Classifiers]:
        """Return, for each fold that is not outside, the classifiers that have seen neither it nor those outside."""
        return {fold: self._classifiers[outside | {fold}] for fold in range(FOLDS) if fold not in outside}

    @cached_property
    def _rated_by_other_folds(self) -> tuple[Calibration, Rated]:
        return self._rate(self._blind_to_each_fold(_NONE))

    def _rate(self, blind_to: dict[int, Classifiers]) -> tuple[Calibration, Rated]:
        """Rate the examples of these folds with the classifiers that lack them, and fit the certainties."""
        examples, held_out = [e for e in self._examples if self._fold_of[e.patient] in blind_to], []
        for example in examples:
            blind = blind_to[self._fold_of[example.patient]]
            shortlist, evidence = weigh(example.candidates, blind.svm, [blind.network] * _TURNS)
            held_out.append(SpeckEvidence(example, shortlist, evidence, [blind.kind_network] * _TURNS))
        calibration, specks = calibrate(held_out)

        def judge(example: Example, own: Specks) -> tuple[Example, JudgedPlaces]:
            network = blind_to[self._fold_of[example.patient]].cluster_network
            return example, judge_places(example.candidates, own, [network] * _TURNS)

        with ThreadPoolExecutor(THREADS) as pool:
            return calibration, list(pool.map(judge, examples, specks))

    def _without(self, folds: LeftOut) -> list[Example]:
        return [example for example in self._examples if self._fold_of[example.patient] not in folds]
