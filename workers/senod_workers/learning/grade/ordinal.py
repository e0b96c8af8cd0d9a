"""The paper's two ordinal support vector machines, as scikit-learn estimators. Labels sort in class order."""

from collections.abc import Mapping
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from senod_workers.arrays import Values

Kernel = Literal["linear", "rbf"]


class OrdinalSvm(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Asks of each boundary whether a row lies above it, and counts the answers.

    `C`, `kernel` and `gamma` are as in `SVC`. `class_costs` multiplies `C` for the rows of a label.
    """

    def __init__(
        self,
        *,
        C: float = 1.0,  # noqa: N803
        kernel: Kernel = "rbf",
        gamma: float | Literal["scale"] = "scale",
        class_costs: Mapping[Any, float] | None = None,
    ) -> None:
        self.C = C
        self.kernel = kernel
        self.gamma = gamma
        self.class_costs = class_costs

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:  # noqa: N803
        """Fit the boundaries to (rows, features) `X` and ordered labels `y`."""
        rows, labels = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(labels)
        self.classes_, ranks = np.unique(labels, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("the labels hold one class only")
        if self.kernel not in ("linear", "rbf"):
            raise ValueError("kernel must be linear or rbf")
        costs = np.array([(self.class_costs or {}).get(label, 1.0) for label in self.classes_])
        if not (costs > 0).all():
            raise ValueError("class costs must be positive")
        self.gamma_ = 1 / (rows.shape[1] * rows.var() or 1) if self.gamma == "scale" else self.gamma
        self._fit_boundaries(rows, ranks > np.arange(len(self.classes_) - 1)[:, None], costs[ranks])
        return self

    def margins(self, X: ArrayLike) -> Values:  # noqa: N803
        """Return (rows, classes - 1) signed distances, positive above each boundary."""
        check_is_fitted(self)
        return self._margins(validate_data(self, X, dtype=np.float64, reset=False))

    def predict(self, X: ArrayLike) -> Values:  # noqa: N803
        """Return each row's label: the lowest, raised by one for each boundary that it lies above."""
        ranks = (self.margins(X) > 0).sum(axis=1)
        labels: Values = self.classes_[ranks]
        return labels

    def _fit_boundaries(self, rows: Values, is_above: Values, costs: Values) -> None:
        """`is_above` is (boundaries, rows)."""
        raise NotImplementedError

    def _margins(self, rows: Values) -> Values:
        raise NotImplementedError


class FrankHall(OrdinalSvm):
    """Frank and Hall's method: one machine for each boundary. The boundaries may cross."""

    def _fit_boundaries(self, rows: Values, is_above: Values, costs: Values) -> None:
        self.machines_ = [
            SVC(C=self.C, kernel=self.kernel, gamma=self.gamma_).fit(rows, side, sample_weight=costs)
            for side in is_above
        ]

    def _margins(self, rows: Values) -> Values:
        return np.column_stack([machine.decision_function(rows) for machine in self.machines_])


class DataReplication(OrdinalSvm):
    """Cardoso's data replication: one machine on a copy of the rows for each boundary, so the boundaries are parallel.

    The kernel matrix has (rows * (classes - 1))² entries.
    """

    _HEIGHT = 3.0
    """The paper's h, the coordinate that tells the copies apart. The larger, the less a boundary's offset costs."""

    def _fit_boundaries(self, rows: Values, is_above: Values, costs: Values) -> None:
        copies, count = is_above.shape
        gram = np.tile(self._kernel(rows, rows), (copies, copies))
        for start in range(count, copies * count, count):
            gram[start : start + count, start : start + count] += self._HEIGHT**2
        machine = SVC(C=self.C, kernel="precomputed").fit(gram, is_above.ravel(), sample_weight=np.tile(costs, copies))
        duals = np.zeros(is_above.shape)
        duals.flat[machine.support_] = machine.dual_coef_[0]
        is_support = duals.any(axis=0)
        self.support_vectors_, self.dual_coef_ = rows[is_support], duals.sum(axis=0)[is_support]
        self.offsets_ = machine.intercept_[0] + np.append(0, self._HEIGHT**2 * duals[1:].sum(axis=1))

    def _margins(self, rows: Values) -> Values:
        margins: Values = (self._kernel(rows, self.support_vectors_) @ self.dual_coef_)[:, None] + self.offsets_
        return margins

    def _kernel(self, first: Values, second: Values) -> Values:
        gram: Values = first @ second.T if self.kernel == "linear" else rbf_kernel(first, second, gamma=self.gamma_)
        return gram
