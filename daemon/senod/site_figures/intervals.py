"""95% intervals for sensitivity and false marks, from running totals. The exam is the unit of chance."""

import math
from typing import NamedTuple

_Z = 1.96


class Estimate(NamedTuple):
    """A value with its 95% interval."""

    value: float
    low: float
    high: float


def share(found: int, clusters: int, *, exams: int) -> Estimate | None:
    """Return the share of clusters found, with Wilson's interval.

    Two views show the same cluster, so the number of trials is that of the `exams` that hold the clusters.
    """
    if not clusters:
        return None
    value, pull = found / clusters, _Z**2 / exams
    reach = math.sqrt(pull * value * (1 - value) + pull**2 / 4)
    low, high = ((value + pull / 2 + side * reach) / (1 + pull) for side in (-1, 1))
    return Estimate(value, min(max(low, 0), 1), min(max(high, 0), 1))


def rate(marks: int, images: int, *, exams: int, squares: int) -> Estimate | None:
    """Return the score interval of a Poisson rate, widened where marks crowd into few exams.

    `squares` is the sum of the square of each exam's marks.
    """
    if not images:
        return None
    crowding = max(1.0, squares / marks - marks / exams) if marks else 1.0
    count = marks / crowding
    ends = (count + _Z**2 / 2 + side * _Z * math.sqrt(count + _Z**2 / 4) for side in (-1, 1))
    return Estimate(marks / images, *(max(end, 0) * crowding / images for end in ends))
