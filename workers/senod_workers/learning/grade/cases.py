"""Graded measurements, whatever they were read from, and their split by patient."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from senod_workers.arrays import Mask, Values

GRADES = 4
FOLDS = 5


@dataclass(frozen=True)
class Cases:
    """Measures with their grades and patients.

    A row is one measurement. A patient may have several: other annotators, other visits.
    """

    measures: tuple[str, ...]
    values: Values
    """(rows, measures)."""
    grades: Values
    """From 0, excellent, to 3, poor."""
    patients: Values
    """Whole numbers."""
    extractor: str | None = None
    """Which of senod's extractors measured the colour and scar, if one did."""

    def rows(self, chosen: Mask) -> Self:
        """Return the chosen rows."""
        return replace(self, values=self.values[chosen], grades=self.grades[chosen], patients=self.patients[chosen])

    def columns(self, measures: Sequence[str]) -> Self:
        """Return these measures only, in this order."""
        values = self.values[:, [self.measures.index(name) for name in measures]]
        return replace(self, measures=tuple(measures), values=values)

    def medians(self) -> Self:
        """Return one row for each patient and grade."""
        pairs, owners = np.unique(np.column_stack([self.patients, self.grades]), axis=0, return_inverse=True)
        values = [np.median(self.values[owners.ravel() == index], axis=0) for index in range(len(pairs))]
        return replace(self, values=np.array(values), grades=pairs[:, 1], patients=pairs[:, 0])

    @property
    def weights(self) -> Values:
        """The weight of each row. Each patient's rows weigh 1 in all."""
        weights: Values = 1 / np.bincount(self.patients)[self.patients]
        return weights

    def held_out(self, rng: np.random.Generator, folds: int = FOLDS) -> Iterator[Mask]:
        """Yield the rows of each fold. Patients are dealt in order of grade, so every fold gets its share of each."""
        _, first, owners = np.unique(self.patients, return_index=True, return_inverse=True)
        order = np.lexsort((rng.random(len(first)), self.grades[first]))
        fold_of_row = np.argsort(order)[owners] % folds
        for fold in range(folds):
            yield fold_of_row == fold


def confusions(cases: Cases, given: Values, classes: int) -> Values:
    """Return (patients, true, given) confusion matrices that each sum to 1, from (repeats, rows) grades."""
    _, owners = np.unique(cases.patients, return_inverse=True)
    tables = np.zeros((owners.max() + 1, classes, classes))
    for repeat in given:
        np.add.at(tables, (owners, cases.grades, repeat), cases.weights / len(given))
    return tables


def patient_numbers(ids: Sequence[str]) -> Values:
    """Return a whole number for each row's patient, from 0."""
    return np.unique(np.array(ids, dtype=str), return_inverse=True)[1]
