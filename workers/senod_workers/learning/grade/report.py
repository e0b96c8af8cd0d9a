"""The grade's figures as Markdown: of a model as it stands, of a new fit, and of every candidate on the same folds."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from rich.progress import Progress

from senod_workers.aesthetics.model import GradeModel
from senod_workers.arrays import Values
from senod_workers.contract.grade import Grade
from senod_workers.learning.grade.cases import FOLDS, GRADES, Cases, confusions
from senod_workers.learning.grade.fit import CANDIDATES, Chooser, FitRecipe, choose_fit, cross_validate, fit_candidate
from senod_workers.learning.grade.svm_search import METHODS, Method, choose_machine, predict
from senod_workers.learning.markdown import markdown_table
from senod_workers.learning.stats import AGREEMENT_FIGURES, agreement_cells, confusion_table

REPEATS = 10

_HEADER = ("Model", *AGREEMENT_FIGURES, "Mean probability of the grade given")
_PLAIN = FitRecipe(1.0, is_pruned=False)

Learner = Callable[[Cases, Cases], Values]
"""Learns from the first cases, and returns a grade for each row of the second."""


def nested_report(
    cases: Cases,
    measure_sets: Mapping[str, Sequence[str]],
    *,
    repeats: int,
    seed: int,
    progress: Progress,
    choose: Chooser = choose_fit,
) -> str:
    """Return the held-out figures of a fit on each set of measures."""
    held_out = {}
    for title, names in measure_sets.items():
        rounds = progress.track(range(repeats), description=title)
        held_out[title] = [
            cross_validate(cases.columns(names), np.random.default_rng([seed, at]), choose) for at in rounds
        ]
    method = f"Nested {FOLDS}-fold cross-validation by patient. Repeats: {repeats}."
    return f"{method}\n\n{_tables(cases, held_out, seed=seed)}"


def fixed_model_report(cases: Cases, model: GradeModel, *, seed: int) -> str:
    """Return the figures of a model as it stands, with no fitting."""
    fit = model.fit_for(dict.fromkeys(cases.measures, 0.0))
    values = cases.columns(fit.measures).values
    answers = {model.version: [(fit.grades(values), fit.probabilities(values))]}
    caution = "These figures flatter the model if it was trained on any of these patients."
    return f"{caution}\n\n{_tables(cases, answers, seed=seed)}"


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
        excellent, good, fair, _ = tables.sum(axis=0)
        shares = excellent[0] / excellent.sum(), good[0] / good.sum(), fair[:2].sum() / fair.sum()
        rows.append([title, *agreement_cells(tables, seed=seed), *(f"{share:.0%}" for share in shares)])
    return markdown_table(
        ["Candidate", *AGREEMENT_FIGURES, "Excellent found", "Good called excellent", "Fair called better"], rows
    )


def _tables(cases: Cases, answers: Mapping[str, Sequence[tuple[Values, Values]]], *, seed: int) -> str:
    """Return tables of agreement and confusion. `answers` has each method's grades and probabilities, by repeat."""
    rows, matrices = [], []
    for title, each in answers.items():
        tables = confusions(cases, np.array([grades for grades, _ in each]), GRADES)
        given = [probabilities[np.arange(len(grades)), grades] for grades, probabilities in each]
        confidence = np.average(np.mean(given, axis=0), weights=cases.weights)
        rows.append([title, *agreement_cells(tables, seed=seed), f"{confidence:.3f}"])
        matrices.append(f"{title}:\n\n{confusion_table(tables, [grade.capitalize() for grade in Grade])}")
    commonest = np.bincount(cases.grades, cases.weights).argmax()
    constant = confusions(cases, np.full((1, len(cases.grades)), commonest), GRADES)
    rows.append([f"Always {list(Grade)[commonest].lower()}", *agreement_cells(constant, seed=seed), ""])
    return "\n\n".join([markdown_table(_HEADER, rows), *matrices])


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
    fixed = replace(method, subset=train.measures)
    medians = train.medians()
    _, machine, _ = choose_machine(medians, fixed, costs=(), budget=0, rng=np.random.default_rng(seed))
    return predict(machine, medians, test)
