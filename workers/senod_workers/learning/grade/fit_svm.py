"""Fit the paper's model for a site: data replication with an RBF kernel, on the subset that its search finds."""

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import expit

from senod_workers.aesthetics.model import Machine, SvmFit
from senod_workers.arrays import Values
from senod_workers.learning import DatasetError
from senod_workers.learning.grade.cases import GRADES, Cases
from senod_workers.learning.grade.fit import limited_terms
from senod_workers.learning.grade.ordinal import DataReplication
from senod_workers.learning.grade.svm_search import BUDGET, METHODS, choose_machine, standardiser

_LEAST_STEP = 1e-3
"""Between two boundaries, in margins. The machine may leave a grade no room, and thresholds must rise."""
_SLOPES = (0.1, 20.0)
"""The range of log odds for each unit of margin. The upper end keeps a perfect split from claiming certainty."""


def choose_svm(cases: Cases, rng: np.random.Generator) -> tuple[str, SvmFit]:
    """Return a description and the fit. It learns from each patient's median, as the paper's experiments do."""
    train = cases.medians()
    if len(set(train.grades)) < GRADES:
        raise DatasetError("the paper's SVM needs each grade among the training patients of every fold")
    subset, machine, _ = choose_machine(train, METHODS[0], costs=(), budget=BUDGET, rng=rng)
    assert isinstance(machine, DataReplication)
    train = train.columns(subset)
    mean, spread = standardiser(train)
    rows = (train.values - mean) / spread
    slope = _slope(machine, rows, train, rng)
    machine.fit(rows, train.grades)
    thresholds = np.sort(-machine.offsets_) + _LEAST_STEP * np.arange(GRADES - 1)
    return f"data replication, RBF, C = {machine.C:g}", SvmFit(
        terms=limited_terms(cases, np.zeros(len(cases.measures))),
        power=1,
        thresholds=tuple((slope * thresholds).tolist()),
        allows_for_noise=True,
        machine=Machine(
            measures=subset,
            mean=mean.tolist(),
            spread=spread.tolist(),
            gamma=machine.gamma_,
            vectors=machine.support_vectors_.tolist(),
            weights=(slope * machine.dual_coef_).tolist(),
        ),
    )


def _slope(machine: DataReplication, rows: Values, cases: Cases, rng: np.random.Generator) -> float:
    """Return the factor that best turns held-out margins into log odds (Platt's scaling, with no offset)."""
    signed = []
    for fold in cases.held_out(rng):
        machine.fit(rows[~fold], cases.grades[~fold])
        is_above = cases.grades[fold, None] > machine.classes_[:-1]
        signed.append((machine.margins(rows[fold]) * np.where(is_above, 1, -1)).ravel())
    margins = np.concatenate(signed)
    return float(minimize_scalar(lambda slope: -np.log(expit(slope * margins) + 1e-12).sum(), bounds=_SLOPES).x)
