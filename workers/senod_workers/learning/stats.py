"""Bootstrap intervals for a ratio and for the agreement of grades. Patients are resampled, not images or specks.

A trial of exams is too large to bootstrap, and has formulas of its own in `exams/estimates.py`.
"""

import math
from collections.abc import Sequence

import numpy as np

from senod_workers.arrays import Values
from senod_workers.learning.markdown import markdown_table

AGREEMENT_FIGURES = ("Accuracy", "MAD", "Tau-b", "Weighted kappa")
RESAMPLES = 2000
TAIL = 0.025
"""The share that lies beyond each end of a 95% interval."""


def bootstrap_interval(
    counts: Values, patients: Sequence[str], *, is_share: bool, seed: int
) -> tuple[float, float] | None:
    """Return the 95% interval of a ratio of sums, from (images, 2) counts and totals and each image's patient.

    Only patients with a total are drawn, and one such patient gives no interval. Resampling cannot vary a result
    of all or none, so that gets the exact binomial or Poisson bound for as many trials as there are patients.
    """
    names, owners = np.unique(np.array(patients, dtype=str), return_inverse=True)
    sums = np.zeros((len(names), 2))
    np.add.at(sums, owners, counts)
    sums = sums[sums[:, 1] > 0]
    size = len(sums)
    if size < 2:
        return None
    count, total = sums.sum(axis=0)
    if count == 0:
        return 0.0, (1 - TAIL ** (1 / size) if is_share else -math.log(TAIL) / size)
    if is_share and count == total:
        return TAIL ** (1 / size), 1.0
    drawn = _resamples(size, seed) @ sums
    low, high = np.quantile(drawn[:, 0] / drawn[:, 1], [TAIL, 1 - TAIL])
    return float(low), float(high)


def agreement_figures(table: Values) -> Values:
    """Return the `AGREEMENT_FIGURES` of (..., true, given) confusion matrices.

    MAD is the mean absolute difference, in grades. Kappa's weights are linear, and tau-b is 0 for a constant.
    """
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


def agreement_cells(tables: Values, *, seed: int) -> list[str]:
    """Return each figure with its 95% interval, from (patients, true, given) confusion matrices."""
    resampled = np.tensordot(_resamples(len(tables), seed), tables, axes=1)
    lows, highs = np.quantile(agreement_figures(resampled), [TAIL, 1 - TAIL], axis=0)
    values = agreement_figures(tables.sum(axis=0))
    return [f"{value:z.3f} [{low:z.2f}, {high:z.2f}]" for value, low, high in zip(values, lows, highs, strict=True)]


def confusion_table(tables: Values, names: Sequence[str]) -> str:
    """Return the sum of the patients' confusion matrices as a Markdown table."""
    counts = tables.sum(axis=0)
    rows = [[name, *(f"{count:.1f}" for count in row)] for name, row in zip(names, counts, strict=True)]
    return markdown_table(["True \\ given", *names], rows)


def _resamples(patients: int, seed: int) -> Values:
    """Return how often each resample draws each patient, as (resamples, patients)."""
    return np.random.default_rng(seed).multinomial(patients, np.full(patients, 1 / patients), RESAMPLES)
