"""Fit certainties and operating points, on evidence from classifiers that never saw the patient."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.linear_model import LogisticRegression

from senod_workers.arrays import Values
from senod_workers.contract import OperatingPoint
from senod_workers.learning.calcifications.examples import POSITIVE, UNKNOWN, Example
from senod_workers.learning.calcifications.scoring import CLUSTER_TOLERANCE_MM
from senod_workers.learning.datasets.marked import DatasetError, distances_to_boxes
from senod_workers.mammography.calcifications.clusters import MIN_MEMBERS
from senod_workers.mammography.calcifications.detect import Group, choose_marks, find_groups
from senod_workers.mammography.calcifications.model import Calibration, Limits, logistic
from senod_workers.mammography.calcifications.rating import Specks, calibrate, in_company

BUDGETS = {
    OperatingPoint.SPECIFIC: (1.0, 0.05),
    OperatingPoint.BALANCED: (4.0, 0.14),
    OperatingPoint.SENSITIVE: (10.0, 0.5),
}
"""Marks, and cluster marks, that a normal image may get on average."""

MEMBERS_A_NORMAL_IMAGE = 4.0
CERTAINTY_RANGE = (0.01, 0.95)
"""Of a limit. However clean the normal images, a mark needs some certainty; however noisy, it stays possible."""
MIN_GROUPS = 5


@dataclass(frozen=True)
class Weighed:
    """An example's shortlist, with the evidence of classifiers that never saw its patient."""

    example: Example
    shortlist: Values
    evidence: Values


def calibrate_and_limit(held_out: Sequence[Weighed]) -> tuple[Calibration, dict[OperatingPoint, Limits]]:
    """Fit the curves from evidence to certainty, and the limits of each operating point."""
    whole = [w for w in held_out if w.example.image.row.labels != "partial"]
    is_normal = [w.example.image.row.labels == "normal" for w in whole]
    if not any(is_normal) or not any(POSITIVE in w.example.labels[w.shortlist] for w in whole):
        raise DatasetError("training needs `normal` images of two patients or more, and `complete` ones likewise")
    alone = _curve([(w.evidence, w.example.labels[w.shortlist]) for w in whole])
    contexts = [in_company(w.example.candidates, w.shortlist, logistic(alone, w.evidence)) for w in whole]
    company = _curve([(context, w.example.labels[kept]) for w, (kept, context) in zip(whole, contexts, strict=True)])
    calibration = Calibration.model_validate({"alone": alone, "in_company": company, "cluster": (1, 0)})

    specks = [calibrate(w.example.candidates, w.shortlist, w.evidence, calibration) for w in whole]
    member = _limit([s.certainties for s, n in zip(specks, is_normal, strict=True) if n], MEMBERS_A_NORMAL_IMAGE)
    spacing_mm = whole[0].example.candidates.spacing_mm
    groups = [find_groups(s, spacing_mm=spacing_mm, least=member) for s in specks]
    judged = [(_odds(g), _are_clusters(w.example, s, g)) for w, s, g in zip(whole, specks, groups, strict=True)]
    if np.bincount(np.concatenate([truth for _, truth in judged]), minlength=2).min() >= MIN_GROUPS:
        calibration = calibration.model_copy(update={"cluster": _curve(judged)})
    normal = [(s, g) for s, g, n in zip(specks, groups, is_normal, strict=True) if n]
    return calibration, {point: _limits(normal, calibration, member, *budget) for point, budget in BUDGETS.items()}


def _curve(parts: Sequence[tuple[Values, Values]]) -> tuple[float, ...]:
    evidence, labels = (np.concatenate(column) for column in zip(*parts, strict=True))
    fitted = LogisticRegression(max_iter=1000).fit(evidence[labels != UNKNOWN], labels[labels != UNKNOWN])
    return tuple(np.append(fitted.coef_[0], fitted.intercept_).round(4).tolist())


def _odds(groups: Sequence[Group]) -> Values:
    return np.reshape([group.odds for group in groups], (-1, 1))


def _are_clusters(example: Example, specks: Specks, groups: Sequence[Group]) -> Values:
    """Flag each group that is a marked cluster, or of which enough members are marked."""
    centres_mm = example.in_mm(np.array([group.centre for group in groups]))
    is_marked = (distances_to_boxes(centres_mm, example.image.clusters) <= CLUSTER_TOLERANCE_MM).any(axis=1)
    marked = np.array([(example.labels[specks.indices[group.members]] == POSITIVE).sum() for group in groups])
    right: Values = (is_marked | (marked >= MIN_MEMBERS)).astype(int)
    return right


def _limits(
    normal: Sequence[tuple[Specks, list[Group]]], calibration: Calibration, member: float, marks: float, clusters: float
) -> Limits:
    """Return the limits that keep to a budget.

    The members of false clusters use up the budget first, and single marks get the rest.
    """
    cluster = _limit([logistic(calibration.cluster, _odds(groups)) for _, groups in normal], clusters)
    limits = Limits(single=member, member=member, cluster=cluster)
    certainties = []
    for specks, groups in normal:
        certainties.append(specks.certainties.copy())
        for group, _ in choose_marks(specks, groups, calibration, limits)[0]:
            certainties[-1][group.members] = 1
    return Limits(single=_limit(certainties, marks), member=member, cluster=cluster)


def _limit(certainties: Sequence[Values], marks_an_image: float) -> float:
    """Return the certainty that lets about this many of these false marks through, and no more."""
    falling, allowed = np.sort(np.concatenate(certainties))[::-1], int(marks_an_image * len(certainties))
    first_refused = falling[allowed] if allowed < len(falling) else 0
    return round(float(np.clip(first_refused + 1e-4, *CERTAINTY_RANGE)), 4)
