"""The grade model's figures, as Markdown."""

from collections.abc import Mapping, Sequence

import numpy as np
from rich.progress import Progress

from senod_workers.aesthetics.model import GradeModel
from senod_workers.arrays import Values
from senod_workers.contract.grade import Grade
from senod_workers.learning.grade.cases import FOLDS, GRADES, Cases, confusions
from senod_workers.learning.grade.fit import Chooser, choose_fit, cross_validate
from senod_workers.learning.markdown import markdown_table
from senod_workers.learning.stats import AGREEMENT_FIGURES, agreement_cells, confusion_table

REPEATS = 10

_HEADER = ("Model", *AGREEMENT_FIGURES, "Mean probability of the grade given")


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


def _tables(cases: Cases, answers: Mapping[str, Sequence[tuple[Values, Values]]], *, seed: int) -> str:
    """Return the figures and confusion matrices of each title's repeats, which are grades with their probabilities."""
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
