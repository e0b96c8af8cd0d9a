"""The paper's three- and four-class experiments, with the subset and the machine's settings chosen inside each fold."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import sklearn
from rich.progress import Progress

from senod_workers.arrays import Values
from senod_workers.contract.measures import FOREIGN
from senod_workers.learning.grade.cases import Cases, confusions
from senod_workers.learning.grade.ordinal import DataReplication
from senod_workers.learning.grade.svm_search import METHODS, Method, Subset, choose_machine, predict
from senod_workers.learning.markdown import markdown_table
from senod_workers.learning.stats import AGREEMENT_FIGURES, agreement_cells, confusion_table

_PAPER_SUBSET = ("pLBC", "pBCE", "cEMDa", "sX2Lab")
_NAMES = ("Excellent", "Good", "Fair", "Poor")


@dataclass(frozen=True)
class Experiment:
    """One of the paper's tasks: its classes, and what an error in each costs."""

    title: str
    classes: tuple[str, ...]
    costs: tuple[float, ...] = ()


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


def run_experiments(cases: Cases, *, seed: int, progress: Progress, budget: int) -> str:
    """Return a table of figures and a confusion matrix for each method, as Markdown, for each experiment."""
    paper_subset = tuple(name for name in cases.measures if name.removeprefix(FOREIGN) in _PAPER_SUBSET)
    methods = list(METHODS)
    if len(paper_subset) == len(_PAPER_SUBSET):
        methods.append(Method("Data replication, RBF, the paper's four", DataReplication, "rbf", paper_subset))
    parts = []
    for experiment in EXPERIMENTS:
        lost = len(_NAMES) - len(experiment.classes)  # with fewer classes, the best grades become one
        merged = replace(cases, grades=np.maximum(cases.grades - lost, 0))
        rows, matrices = [], []
        for method in progress.track(methods, description=experiment.title):
            result = nested_experiment(merged, method, costs=experiment.costs, budget=budget, seed=seed)
            tables = confusions(merged, result.given[None], len(experiment.classes))
            chosen = Counter(name.removeprefix(FOREIGN) for subset in result.subsets for name in subset)
            usual = ", ".join(name for name, count in chosen.most_common() if 2 * count > len(result.subsets))
            rows.append(
                [method.title, *agreement_cells(tables, seed=seed), f"{result.search_mad:.3f}", usual or "none"]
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
