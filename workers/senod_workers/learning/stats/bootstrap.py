"""Intervals that treat the patient, not the image or the speck, as the unit of chance."""

import math
from collections.abc import Sequence

import numpy as np

from senod_workers.arrays import Values

RESAMPLES = 2000
TAIL = 0.025


def interval(counts: Values, patients: Sequence[str], *, is_share: bool, seed: int) -> tuple[float, float] | None:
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
    drawn = np.random.default_rng(seed).multinomial(size, np.full(size, 1 / size), RESAMPLES) @ sums
    low, high = np.quantile(drawn[:, 0] / drawn[:, 1], [TAIL, 1 - TAIL])
    return float(low), float(high)
