"""The paper's search for an ordinal SVM: first a subset of the measures and then the machine's settings."""

import heapq
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from senod_workers.arrays import Values
from senod_workers.contract.measures import COLOUR, DIMENSIONLESS, FOREIGN, SCALED, SCAR
from senod_workers.learning.grade.cases import Cases
from senod_workers.learning.grade.ordinal import DataReplication, FrankHall, Kernel, OrdinalSvm

Subset = tuple[str, ...]

BUDGET = 80
"""How many subsets a search tries."""
INNER_FOLDS = 3

_PENALTIES = (1.0, 0.3, 3.0, 10.0)
_WIDTHS = (1.0, 0.25)
"""Gamma times the number of measures, which are standardised."""
_FAMILIES = ((SCALED, DIMENSIONLESS), (COLOUR[:4], COLOUR[4:]), (SCAR[:4], SCAR[4:]))
"""For each of asymmetry, colour and scar, its two families of measures."""
_PLACES = {name: (kind, family) for kind, pair in enumerate(_FAMILIES) for family in (0, 1) for name in pair[family]}


@dataclass(frozen=True)
class Method:
    """An ordinal machine with its kernel, and the measures that it sees."""

    title: str
    machine: type[OrdinalSvm]
    kernel: Kernel
    subset: Subset | None = None
    """Searched for, if None."""


METHODS = (
    Method("Data replication, RBF", DataReplication, "rbf"),
    Method("Data replication, linear", DataReplication, "linear"),
    Method("Frank and Hall, RBF", FrankHall, "rbf"),
    Method("Frank and Hall, linear", FrankHall, "linear"),
)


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

    subset = method.subset or search_subsets(cases.measures, lambda each: error(each, machine(each)), budget=budget)[0]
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


def search_subsets(measures: Sequence[str], error: Callable[[Subset], float], *, budget: int) -> tuple[Subset, float]:
    """Return the subset with the least error of at most `budget` tried, and that error. A tie goes to the smaller.

    A subset has up to two measures each of asymmetry, colour and scar, each pair from one family. The best
    subset not yet extended is extended by one measure at a time, so a large budget tries all of the paper's.
    """
    tried: dict[Subset, float] = {}
    waiting: list[tuple[float, Subset]] = [(0.0, ())]
    while waiting and len(tried) < budget:
        _, parent = heapq.heappop(waiting)
        for name in measures:
            subset = tuple(sorted((*parent, name)))
            if len(tried) < budget and _may_join(name, parent) and subset not in tried:
                tried[subset] = error(subset)
                heapq.heappush(waiting, (tried[subset], subset))
    return min(tried.items(), key=lambda item: (item[1], len(item[0])))


def _may_join(name: str, subset: Subset) -> bool:
    """Tell whether a measure may be added: it is the first of its kind, or the second and of the first's family."""
    kind, family = _PLACES[name.removeprefix(FOREIGN)]
    places = (_PLACES[other.removeprefix(FOREIGN)] for other in subset)
    families_of_kind = [its_family for its_kind, its_family in places if its_kind == kind]
    return name not in subset and families_of_kind in ([], [family])
