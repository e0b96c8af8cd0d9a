"""How well ordered grades agree, with intervals that treat the patient as the unit of chance."""

from collections.abc import Sequence

import numpy as np

from senod_workers.arrays import Values
from senod_workers.learning.grade.cases import Cases
from senod_workers.learning.markdown import markdown_table
from senod_workers.learning.stats.bootstrap import RESAMPLES, TAIL

FIGURES = ("Accuracy", "MAD", "Tau-b", "Weighted kappa")


def confusions(cases: Cases, given: Values, classes: int) -> Values:
    """Return (patients, true, given) tables that each sum to 1, from (repeats, rows) grades."""
    _, owners = np.unique(cases.patients, return_inverse=True)
    tables = np.zeros((owners.max() + 1, classes, classes))
    for repeat in given:
        np.add.at(tables, (owners, cases.grades, repeat), cases.weights / len(given))
    return tables


def figures(table: Values) -> Values:
    """Return the `FIGURES` of (..., true, given) tables. Kappa's weights are linear; tau-b is 0 for a constant."""
    shares = table / table.sum(axis=(-2, -1), keepdims=True)
    steps = np.subtract.outer(np.arange(table.shape[-1]), np.arange(table.shape[-1]))
    true, given, order = shares.sum(axis=-1), shares.sum(axis=-2), np.sign(steps)
    mad = (shares * np.abs(steps)).sum(axis=(-2, -1))
    concordance = (shares * (order @ shares @ order.T)).sum(axis=(-2, -1))
    untied = (1 - (true**2).sum(axis=-1)) * (1 - (given**2).sum(axis=-1))
    chance_mad = (true @ np.abs(steps) * given).sum(axis=-1)
    tau = concordance / np.sqrt(np.maximum(untied, 1e-12))
    kappa = (chance_mad - mad) / np.maximum(chance_mad, 1e-12)
    return np.stack([np.trace(shares, axis1=-2, axis2=-1), mad, tau, kappa], axis=-1)


def figure_cells(tables: Values, *, seed: int) -> list[str]:
    """Return each figure with its 95% interval, from resampling the patients of `confusions`."""
    count = len(tables)
    draws = np.random.default_rng(seed).multinomial(count, np.full(count, 1 / count), RESAMPLES)
    lows, highs = np.quantile(figures(np.tensordot(draws, tables, axes=1)), [TAIL, 1 - TAIL], axis=0)
    values = figures(tables.sum(axis=0))
    return [f"{value:z.3f} [{low:z.2f}, {high:z.2f}]" for value, low, high in zip(values, lows, highs, strict=True)]


def confusion_table(tables: Values, names: Sequence[str]) -> str:
    """Return the patients' summed `confusions` as a Markdown table."""
    counts = tables.sum(axis=0)
    rows = [[name, *(f"{count:.1f}" for count in row)] for name, row in zip(names, counts, strict=True)]
    return markdown_table(["True \\ given", *names], rows)
