"""Fit certainties and operating points, on evidence from classifiers that never saw the patient."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.linear_model import LogisticRegression

from senod_workers.arrays import Values
from senod_workers.contract import OperatingPoint
from senod_workers.learning import DatasetError
from senod_workers.learning.calcifications.examples import NEGATIVE, POSITIVE, UNKNOWN, Example, negative_weight
from senod_workers.learning.calcifications.fitting.score import first_refused
from senod_workers.mammography.calcifications.detector import choose_marks, free_chains, group_certainty
from senod_workers.mammography.calcifications.detector.specks import (
    Specks,
    neighbour_evidence,
    separate,
    with_neighbours,
)
from senod_workers.mammography.calcifications.model import Calibration, CertaintyLimits, logistic

_BUDGETS = {
    OperatingPoint.SPECIFIC: (1.0, 0.05),
    OperatingPoint.BALANCED: (3.0, 0.14),
    OperatingPoint.SENSITIVE: (10.0, 0.5),
}
"""Calcifications, and benign groups, that may be reported on a normal image on average."""

MEMBERS_A_NORMAL_IMAGE = 3.0
CERTAINTY_RANGE = (0.01, 0.95)
"""Of a limit. However clean the normal images, a mark needs some certainty; however noisy, it stays possible."""
LEAST_GROUP_CERTAINTY = 0.25
"""Three doubtful specks side by side are no group. They are still reported one by one."""


@dataclass(frozen=True)
class SpeckEvidence:
    """An example's shortlist, with the evidence and the kind networks of classifiers that never saw its patient."""

    example: Example
    shortlist: Values
    evidence: Values
    kind_networks: Sequence[Values]

    @property
    def labels(self) -> Values:
        """The labels of the shortlisted candidates."""
        labels: Values = self.example.labels[self.shortlist]
        return labels


def calibrate(held_out: Sequence[SpeckEvidence]) -> tuple[Calibration, list[Specks]]:
    """Fit the curves from evidence to certainty, and return them with each example's specks.

    One curve is for a speck by itself, and one adds its neighbours. Both are fitted on the fully marked real images.
    """
    whole = [at for at, one in enumerate(held_out) if one.example.image.row.is_fully_marked and not one.example.is_copy]
    has_normal = any(held_out[at].example.image.row.labels == "normal" for at in whole)
    has_marks = any(POSITIVE in held_out[at].labels for at in whole)
    if not (has_normal and has_marks):
        raise DatasetError("training needs `normal` images of two patients or more, and `complete` ones likewise")

    own_curve = _curve([(held_out[at].evidence, held_out[at].labels) for at in whole])
    apart = [
        separate(one.example.candidates, one.shortlist, logistic(own_curve, one.evidence), one.kind_networks)
        for one in held_out
    ]
    labels = {at: held_out[at].example.labels[apart[at].indices] for at in whole}
    neighbours_curve = _curve([(neighbour_evidence(apart[at]), labels[at]) for at in whole])
    calibration = Calibration.model_validate({"alone": own_curve, "in_company": neighbours_curve, "cluster": (1, 0)})
    return calibration, [with_neighbours(specks, neighbours_curve) for specks in apart]


def fit_limits(
    rated: Sequence[tuple[Example, Specks]], calibration: Calibration
) -> dict[OperatingPoint, CertaintyLimits]:
    """Return each operating point's least certainties, from the specks of the normal images."""
    normal = [specks for example, specks in rated if example.image.row.labels == "normal" and not example.is_copy]
    member = _limit([own.certainties for own in normal], MEMBERS_A_NORMAL_IMAGE)
    return {point: _limits(normal, calibration, member, *budget) for point, budget in _BUDGETS.items()}


def _curve(parts: Sequence[tuple[Values, Values]]) -> tuple[float, ...]:
    """Fit a logistic curve to each image's evidence and labels. A first fit finds the images that lack marks."""
    known = [(evidence[labels != UNKNOWN], labels[labels != UNKNOWN]) for evidence, labels in parts]
    rows, truth = (np.concatenate(column) for column in zip(*known, strict=True))
    first = LogisticRegression(max_iter=1000).fit(rows, truth)
    chances = np.split(first.predict_proba(rows)[:, 1], np.cumsum([len(labels) for _, labels in known])[:-1])
    weights = [
        np.where(labels == NEGATIVE, negative_weight(own[labels == NEGATIVE]), 1)
        for own, (_, labels) in zip(chances, known, strict=True)
    ]
    fitted = LogisticRegression(max_iter=1000).fit(rows, truth, np.concatenate(weights))
    return tuple(np.append(fitted.coef_[0], fitted.intercept_).round(4).tolist())


def _limits(
    normal: Sequence[Specks], calibration: Calibration, member: float, marks: float, groups: float
) -> CertaintyLimits:
    """Return the limits that keep to a budget. Members of groups use it up first, and single marks get the rest."""
    of_groups = []
    for specks in normal:
        all_groups = free_chains(specks, np.ones(len(specks.own_certainties), dtype=bool), member)
        of_groups.append(np.array([group_certainty(specks, group, calibration) for group in all_groups]))
    least_for_group = max(LEAST_GROUP_CERTAINTY, _limit(of_groups, groups))
    limits = CertaintyLimits(single=member, member=member, cluster=least_for_group)
    certainties = []
    for specks in normal:
        certainties.append(specks.certainties.copy())
        for group in choose_marks(specks, (), calibration, limits, least_score=1).groups:
            certainties[-1][group.members] = 1
    return limits.model_copy(update={"single": _limit(certainties, marks)})


def _limit(certainties: Sequence[Values], marks_an_image: float) -> float:
    """Return the certainty that lets about this many of these false marks through, and no more."""
    return round(float(np.clip(first_refused(certainties, marks_an_image) + 1e-4, *CERTAINTY_RANGE)), 4)
