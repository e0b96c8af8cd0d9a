import numpy as np
import pytest
from scipy.stats import kendalltau
from sklearn.metrics import cohen_kappa_score, confusion_matrix
from sklearn.model_selection import StratifiedShuffleSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import check_estimator

from senod_workers.contract.measures import ALL
from senod_workers.learning.grade.ordinal import DataReplication, FrankHall
from senod_workers.learning.grade.svm_search import search_subsets
from senod_workers.learning.stats import agreement_figures
from support.needs import shared

MACHINES = [DataReplication, FrankHall]


def noisy_ranks(count=120):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(count, 2))
    return rows, np.digitize(rows.sum(axis=1) + rng.normal(0, 0.8, count), [-1.8, 0.5, 1.5])


@pytest.mark.parametrize("machine", MACHINES)
def test_machines_are_scikit_learn_estimators(machine):
    unordered = {"check_classifiers_train": "its classes have no order"}
    check_estimator(machine(), expected_failed_checks=unordered, on_skip=None)


def test_replication_equals_one_linear_machine_on_the_extended_rows():
    rows, ranks = noisy_ranks()
    extended = np.vstack([np.column_stack([rows, np.tile(e, (len(rows), 1))]) for e in ([0, 0], [3, 0], [0, 3])])
    plain = SVC(kernel="linear").fit(extended, np.concatenate([ranks > q for q in range(3)]))
    margins = DataReplication(kernel="linear").fit(rows, ranks).margins(rows)
    assert margins.T.ravel() == pytest.approx(plain.decision_function(extended), abs=0.01)


@pytest.mark.parametrize("machine", MACHINES)
def test_rbf_follows_rings_that_no_line_can(machine):
    rows, _ = noisy_ranks(300)
    rings = 10 * np.digitize(np.hypot(*rows.T), [0.8, 1.6])
    rbf, linear = (
        machine(kernel=k).fit(rows[:200], rings[:200]).score(rows[200:], rings[200:]) for k in ("rbf", "linear")
    )
    assert rbf > 0.85 and linear < 0.6


@pytest.mark.parametrize("machine", MACHINES)
def test_costly_class_is_given_more_often(machine):
    rows, ranks = noisy_ranks()
    plain, costly = (machine(class_costs=costs).fit(rows, ranks + 1).predict(rows) for costs in (None, {1: 6}))
    assert (costly == 1).sum() > 1.5 * (plain == 1).sum()


@pytest.mark.parametrize(
    ("machine", "name", "expected", "tolerance"),
    [
        (FrankHall(), "ERA", 1.210, 0.002),
        (FrankHall(), "ESL", 0.315, 0.002),
        (FrankHall(), "LEV", 0.371, 0.002),
        (FrankHall(), "SWD", 0.443, 0.002),
        (DataReplication(kernel="linear"), "ESL", 0.315, 0.04),
    ],
)
def test_benchmark_error_matches_the_reference(machine, name, expected, tolerance):
    table = np.loadtxt(shared(f"data/ordinal/{name}.csv"), delimiter=",")
    splits = StratifiedShuffleSplit(5, test_size=0.25, random_state=0)
    model = make_pipeline(StandardScaler(), machine)
    scores = cross_val_score(model, table[:, :-1], table[:, -1], cv=splits, scoring="neg_mean_absolute_error")
    assert -scores.mean() == pytest.approx(expected, abs=tolerance)


def test_figures_match_the_libraries():
    rows, true = noisy_ranks()
    given = np.digitize(rows[:, 0], [-1, 0, 1])
    kappa = cohen_kappa_score(true, given, weights="linear")
    expected = [(true == given).mean(), np.abs(true - given).mean(), kendalltau(true, given).statistic, kappa]
    assert agreement_figures(confusion_matrix(true, given)) == pytest.approx(expected)


def test_unbounded_search_tries_each_of_the_papers_subsets_but_the_empty_one():
    tried = []
    search_subsets(ALL, lambda subset: tried.append(subset) or 1.0, budget=10**6)
    assert len(set(tried)) == len(tried) == 25_137 - 1


def test_search_finds_the_telling_measures_within_its_budget():
    tried, telling = [], {"pLBC", "pBCE", "cEMDa"}
    subset, error = search_subsets(ALL, lambda each: tried.append(each) or len(telling ^ set(each)), budget=80)
    assert (set(subset), error, len(tried)) == (telling, 0, 80)
