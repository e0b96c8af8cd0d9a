"""The paper's three- and four-class experiments, with the subset and the machine's settings chosen inside each fold."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import sklearn
from rich.progress import Progress

from senod_workers.arrays import Values
from senod_workers.contract.measures import FOREIGN
from senod_workers.learning.grade.cases import Cases, confusions
from senod_workers.learning.grade.ordinal import DataReplication, FrankHall, Kernel, OrdinalSvm
from senod_workers.learning.grade.search import Subset, search
from senod_workers.learning.markdown import markdown_table
from senod_workers.learning.stats import AGREEMENT_FIGURES, agreement_cells, confusion_table

BUDGET = 80
INNER_FOLDS = 3

_PENALTIES = (1.0, 0.3, 3.0, 10.0)
_WIDTHS = (1.0, 0.25)
"""Gamma times the number of measures, which are standardised."""
_PAPER_SUBSET = ("pLBC", "pBCE", "cEMDa", "sX2Lab")
_NAMES = ("Excellent", "Good", "Fair", "Poor")


@dataclass(frozen=True)
class Experiment:
    """One of the paper's tasks: its classes, and what an error in each costs."""

    title: str
    classes: tuple[str, ...]
    costs: tuple[float, ...] = ()


@dataclass(frozen=True)
class Method:
    """An ordinal machine with its kernel, and the measures that it sees."""

    title: str
    machine: type[OrdinalSvm]
    kernel: Kernel
    subset: Subset | None = None
    """Searched for, if None."""


@dataclass(frozen=True)
class ExperimentResult:
    """The held-out grade of each row, and the measures that each fold chose."""

    given: Values
    subsets: list[Subset]
    search_mad: float
    """What the winners scored on the patients who chose them, which is how the paper scores."""


EXPERIMENTS = (
    Experiment("Three classes", ("Excellent or good", *_NAMES[2:])),
    Experiment("Four classes", _NAMES),
    Experiment("Four classes, with costs 2.5, 1, 1 and 2", _NAMES, (2.5, 1, 1, 2)),
)
METHODS = (
    Method("Data replication, RBF", DataReplication, "rbf"),
    Method("Data replication, linear", DataReplication, "linear"),
    Method("Frank and Hall, RBF", FrankHall, "rbf"),
    Method("Frank and Hall, linear", FrankHall, "linear"),
)


def run_experiments(
    cases: Cases, *, seed: int, progress: Progress, budget: int = BUDGET, methods: Sequence[Method] = METHODS
) -> str:
    """Return a table of figures and a confusion matrix for each method, as Markdown, for each experiment."""
    paper_subset = tuple(name for name in cases.measures if name.removeprefix(FOREIGN) in _PAPER_SUBSET)
    if len(paper_subset) == len(_PAPER_SUBSET):
        methods = [*methods, Method("Data replication, RBF, the paper's four", DataReplication, "rbf", paper_subset)]
    parts = []
    for experiment in EXPERIMENTS:
        merged = replace(cases, grades=np.maximum(cases.grades - (len(_NAMES) - len(experiment.classes)), 0))
        rows, matrices = [], []
        for method in progress.track(methods, description=experiment.title):
            outcome = nested_experiment(merged, method, costs=experiment.costs, budget=budget, seed=seed)
            tables = confusions(merged, outcome.given[None], len(experiment.classes))
            chosen = Counter(name.removeprefix(FOREIGN) for subset in outcome.subsets for name in subset)
            usual = ", ".join(name for name, count in chosen.most_common() if 2 * count > len(outcome.subsets))
            rows.append(
                [method.title, *agreement_cells(tables, seed=seed), f"{outcome.search_mad:.3f}", usual or "none"]
            )
            matrices.append(f"{method.title}:\n\n{confusion_table(tables, experiment.classes)}")
        header = ["Method", *AGREEMENT_FIGURES, "MAD in the search", "Chosen in most folds"]
        parts += [f"## {experiment.title}", markdown_table(header, rows), *matrices]
    return "\n\n".join(parts)


def nested_experiment(
    cases: Cases, method: Method, *, costs: Sequence[float], budget: int, seed: int
) -> ExperimentResult:
    """Train on each patient's median, and grade every row of the patients held out."""
    rng = np.random.default_rng(seed)
    given = np.empty_like(cases.grades)
    subsets, errors = [], []
    with sklearn.config_context(assume_finite=True, skip_parameter_validation=True):
        for fold in cases.held_out(rng):
            train = cases.rows(~fold).medians()
            subset, machine, error = choose_machine(train, method, costs=costs, budget=budget, rng=rng)
            given[fold] = predict(machine, train.columns(subset), cases.rows(fold).columns(subset))
            subsets.append(subset)
            errors.append(error)
    return ExperimentResult(given, subsets, float(np.mean(errors)))


def choose_machine(
    cases: Cases, method: Method, *, costs: Sequence[float], budget: int, rng: np.random.Generator
) -> tuple[Subset, OrdinalSvm, float]:
    """Return the best subset, an unfitted machine with the best settings, and its MAD in the inner folds.

    The subset is searched for at the first settings. Errors count as their class costs.
    """
    folds = list(cases.held_out(rng, INNER_FOLDS))
    row_costs = np.array(costs)[cases.grades] if costs else None

    def machine(subset: Subset, penalty: float = _PENALTIES[0], width: float = _WIDTHS[0]) -> OrdinalSvm:
        gamma = width / len(subset)
        return method.machine(C=penalty, kernel=method.kernel, gamma=gamma, class_costs=dict(enumerate(costs)))

    def error(subset: Subset, candidate: OrdinalSvm, weights: Values | None = row_costs) -> float:
        part, given = cases.columns(subset), np.empty_like(cases.grades)
        for fold in folds:
            given[fold] = predict(candidate, part.rows(~fold), part.rows(fold))
        return float(np.average(np.abs(given - cases.grades), weights=weights))

    subset = method.subset or search(cases.measures, lambda each: error(each, machine(each)), budget=budget)[0]
    grid = product(_PENALTIES, _WIDTHS if method.kernel == "rbf" else _WIDTHS[:1])
    best = min((machine(subset, *settings) for settings in grid), key=lambda each: error(subset, each))
    return subset, best, error(subset, best, None)


def standardiser(cases: Cases) -> tuple[Values, Values]:
    """Return each measure's mean and its standard deviation, which is never 0."""
    return cases.values.mean(axis=0), np.maximum(cases.values.std(axis=0), 1e-9)


def predict(machine: OrdinalSvm, train: Cases, test: Cases) -> Values:
    """Fit the machine to the standardised `train`, and return its grade for each row of `test`."""
    mean, spread = standardiser(train)
    return machine.fit((train.values - mean) / spread, train.grades).predict((test.values - mean) / spread)
