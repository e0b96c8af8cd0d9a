"""Every candidate for the grade model on the same folds: proportional odds, and the paper's ordinal SVMs."""

from collections.abc import Callable
from functools import partial

import numpy as np
from rich.progress import Progress

from senod_workers.arrays import Values
from senod_workers.learning.grade.cases import GRADES, Cases, confusions
from senod_workers.learning.grade.experiments import METHODS, Method, choose_machine, predict
from senod_workers.learning.grade.fit import CANDIDATES, FitRecipe, fit_candidate
from senod_workers.learning.markdown import markdown_table
from senod_workers.learning.stats import AGREEMENT_FIGURES, agreement_cells

_PLAIN = FitRecipe(1.0, is_pruned=False)

Learner = Callable[[Cases, Cases], Values]
"""Learns from the first cases, and returns a grade for each row of the second."""


def compare_candidates(cases: Cases, *, repeats: int, seed: int, progress: Progress) -> str:
    """Return each candidate's held-out figures, as a Markdown table. The folds are those of `nested_report`."""
    learners: dict[str, Learner] = {f"Proportional odds, {each}": partial(_odds, each) for each in CANDIDATES}
    learners |= {"Linear, unpruned, with class weights": _weighted, "Linear, unpruned, with cut points": _cut}
    learners |= {method.title: partial(_svm, method, seed) for method in METHODS}
    rows = []
    for title, learner in progress.track(learners.items(), description="Candidates"):
        given = np.empty((repeats, len(cases.grades)), int)
        for repeat in range(repeats):
            for fold in cases.held_out(np.random.default_rng([seed, repeat])):
                given[repeat, fold] = learner(cases.rows(~fold), cases.rows(fold))
        tables = confusions(cases, given, GRADES)
        counts = tables.sum(axis=0)
        found, flattered = counts[0, 0] / counts[0].sum(), counts[2, :2].sum() / counts[2].sum()
        shares = found, counts[1, 0] / counts[1].sum(), flattered
        rows.append([title, *agreement_cells(tables, seed=seed), *(f"{share:.0%}" for share in shares)])
    return markdown_table(
        ["Candidate", *AGREEMENT_FIGURES, "Excellent found", "Good called excellent", "Fair called better"], rows
    )


def _odds(candidate: FitRecipe, train: Cases, test: Cases) -> Values:
    return fit_candidate(train, candidate).grades(test.values)


def _weighted(train: Cases, test: Cases) -> Values:
    """Favour the rare grades: divide each probability by the square root of its grade's share in training."""
    shares = np.bincount(train.grades, train.weights, GRADES) + 1e-9
    return np.asarray((fit_candidate(train, _PLAIN).probabilities(test.values) / np.sqrt(shares)).argmax(axis=1))


def _cut(train: Cases, test: Cases) -> Values:
    """Cut the score so that each grade is given as often in training as the experts gave it."""
    fit = fit_candidate(train, _PLAIN)
    shares = np.bincount(train.grades, train.weights, GRADES).cumsum()[:-1] / train.weights.sum()
    cuts = np.quantile(fit.scores(train.values), shares.clip(0, 1), weights=train.weights, method="inverted_cdf")
    return np.asarray(np.searchsorted(cuts, fit.scores(test.values)))


def _svm(method: Method, seed: int, train: Cases, test: Cases) -> Values:
    """Grade with all of the measures, after tuning C and gamma on the training patients."""
    fixed = Method(method.title, method.machine, method.kernel, train.measures)
    medians = train.medians()
    _, machine, _ = choose_machine(medians, fixed, costs=(), budget=0, rng=np.random.default_rng(seed))
    return predict(machine, medians, test)
