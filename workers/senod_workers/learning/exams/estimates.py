"""Shares, areas under the ROC curve and their differences, with 95% intervals that count a patient once.

Each estimate is a mean, so its error is a sum with a term for each exam. The terms of one patient are added up before
they are squared (for the area, this is Obuchowski's form of DeLong's method). That gives the variance in one pass,
where a bootstrap of a large trial would take minutes. `patients` always holds a whole number for each exam.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from senod_workers.arrays import Mask, Values

_Z = 1.96
_TRIALS_A_CANCER = 3
"""An area is taken to be no surer than a share of this many trials for each cancer, which is its precision when the
scores are noise. A few cancers that all happen to score high would otherwise promise too much."""

Interval = tuple[float, float]


@dataclass(frozen=True)
class Proportion:
    """How many of some exams, with the share's interval. Without exams, the share and the interval are None."""

    count: int
    total: int
    share: float | None
    interval: Interval | None


@dataclass(frozen=True)
class PairedDifference:
    """The second model's figure less the first's, on the same exams."""

    first: float
    second: float
    difference: float
    interval: Interval
    differs: bool
    """Whether the interval leaves out zero."""


def proportion(hits: Mask, patients: Values) -> Proportion:
    """Return the share of `hits`, with Wilson's interval for as many independent trials as would vary as much."""
    count, total = int(hits.sum()), len(hits)
    if not total:
        return Proportion(0, 0, None, None)
    share = count / total
    variance = _variance((hits - share) / total, patients)
    trials = min(total, share * (1 - share) / variance) if variance > 1e-15 else count_patients(patients)
    return Proportion(count, total, share, _wilson(share, trials))


def area_under_roc(scores: Values, is_cancer: Mask, patients: Values) -> tuple[float, Interval] | None:
    """Return the chance that a cancer outscores another exam, and its interval. None unless there are both."""
    if is_cancer.all() or not is_cancer.any():
        return None
    area, errors = _area_and_errors(scores, is_cancer)
    most = _TRIALS_A_CANCER / (1 / count_patients(patients[is_cancer]) + 1 / count_patients(patients[~is_cancer]))
    variance = _variance(errors, patients)
    return area, _wilson(area, min(most, area * (1 - area) / variance) if variance > 1e-15 else most)


def difference_of_areas(first: Values, second: Values, is_cancer: Mask, patients: Values) -> PairedDifference | None:
    """Compare two models' scores of the same exams. None without two patients on each side."""
    fewest = min(count_patients(patients[is_cancer]), count_patients(patients[~is_cancer]))
    if fewest < 2:
        return None
    (one, its_errors), (other, other_errors) = (_area_and_errors(scores, is_cancer) for scores in (first, second))
    return _difference(one, other, _variance(other_errors - its_errors, patients), fewest)


def difference_of_shares(first: Mask, second: Mask, patients: Values) -> PairedDifference | None:
    """Compare two models' flags on the same exams. None without two patients."""
    if (size := count_patients(patients)) < 2:
        return None
    changes = second.astype(float) - first
    variance = _variance((changes - changes.mean()) / len(changes), patients)
    # As Agresti and Min advise, half a change each way is added: a few exams that agree do not prove that all do.
    return _difference(float(first.mean()), float(second.mean()), variance + 1 / size**2, size)


def roc_curve(scores: Values, is_cancer: Mask) -> tuple[Values, Values]:
    """Return the shares of other exams and of cancers that reach each threshold, from none of them to all."""
    thresholds = np.append(np.unique(scores), np.inf)[::-1]
    others, cancers = np.sort(scores[~is_cancer]), np.sort(scores[is_cancer])
    flagged = 1 - np.searchsorted(others, thresholds) / len(others)
    return flagged, 1 - np.searchsorted(cancers, thresholds) / len(cancers)


def count_patients(patients: Values) -> int:
    """Return how many different patients there are."""
    return int(np.count_nonzero(np.bincount(patients)))


def _area_and_errors(scores: Values, is_cancer: Mask) -> tuple[float, Values]:
    cancers, others = scores[is_cancer], scores[~is_cancer]
    outscored, outscoring = _share_below(cancers, others), 1 - _share_below(others, cancers)
    area = float(outscored.mean())
    errors = np.empty(len(scores))
    errors[is_cancer] = (outscored - area) / len(cancers)
    errors[~is_cancer] = (outscoring - area) / len(others)
    return area, errors


def _share_below(scores: Values, rivals: Values) -> Values:
    """Return the share of `rivals` below each score. A tie counts half."""
    ordered = np.sort(rivals)
    return (np.searchsorted(ordered, scores, "left") + np.searchsorted(ordered, scores, "right")) / (2 * len(rivals))


def _variance(errors: Values, patients: Values) -> float:
    return float(np.square(np.bincount(patients, errors)).sum())


def _wilson(share: float, trials: float) -> Interval:
    pull = _Z**2 / trials
    centre = (share + pull / 2) / (1 + pull)
    reach = math.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    return max(0.0, centre - reach), min(1.0, centre + reach)


def _difference(first: float, second: float, variance: float, size: int) -> PairedDifference:
    """Return Student's interval, for a variance that comes from `size` patients."""
    change = second - first
    reach = float(stdtrit(size - 1, 0.975)) * math.sqrt(variance * size / (size - 1))
    differs = abs(change) > reach + 1e-12
    return PairedDifference(first, second, change, (change - reach, change + reach), differs)
