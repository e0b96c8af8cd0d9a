"""How well reviewers agree with each other, with their consensus and with the machine."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from fastapi import APIRouter, Response

from senod.console.grading import photographs
from senod.console.grading.photographs import consensus
from senod.console.user_request import Clinician
from senod.ledger.queries import case_lists
from senod.ledger.review import blind_grades
from senod_workers.contract.grade import Grade
from senod_workers.learning.stats import agreement_cells, agreement_figures

router = APIRouter()

FEWEST_PATIENTS_FOR_INTERVALS = 10
"""Resampling fewer patients gives intervals that are far too narrow."""

MACHINE, _CONSENSUS = "The machine", "The consensus"
"""Graders beside the reviewers. No account has a space in its name."""

Graders = tuple[str, ...]
"""Whom a row is about: one grader, or two."""


@dataclass(frozen=True)
class Votes:
    """The grades of one photograph."""

    patient: Hashable
    machine: Grade | None
    reviewers: Mapping[str, Grade]
    """By account."""

    @property
    def consensus(self) -> Grade | None:
        """The grade on which the reviewers agree."""
        return consensus(list(self.reviewers.values()))


@dataclass(frozen=True)
class Agreement:
    """How well two graders agree on the photographs that both have graded."""

    photographs: int
    same_grade: str
    """The share with the same grade. Like the next two, it has its 95% interval once there are enough patients."""
    mean_difference: str
    """In grades."""
    kappa: str
    """Cohen's, with linear weights. It is blank while only one grade has been given at all."""


@dataclass(frozen=True)
class Panel:
    """All that the page of agreement reports."""

    shared: int
    """Photographs with two or more reviewers."""
    agreed: int
    """Those of them with a consensus."""
    between_reviewers: dict[Graders, Agreement]
    with_consensus: dict[Graders, Agreement]
    """The machine comes first."""
    with_machine: dict[Graders, Agreement]


_Pair = tuple[Hashable, Grade | None, Grade | None]
"""A patient, and what two graders gave one photograph of her."""


@router.get("/panel/agreement")
def agreement_page(user: Clinician, blind: bool = False) -> Response:
    """Show consensus and agreement, of all own grades or of the blind ones. No visit is named, so blindness lasts."""
    votes: list[Votes] = []
    names: dict[str, str] = {}
    with user.read() as db:
        for case in blind_grades.with_own_grades(db):
            for photograph in photographs.of_case(db, case.id):
                names |= {own.account: own.reviewer for own in photograph.own_grades}
                given = {own.account: own.blind_grade if blind else own.grade for own in photograph.own_grades}
                if grades := {account: grade for account, grade in given.items() if grade}:
                    machine = photograph.measured.grade if photograph.measured else None
                    votes.append(Votes(case_lists.patient_key(case), machine, grades))
    return user.page(
        "grading/agreement",
        panel=summarise(votes),
        graded=len(votes),
        names=names,
        blind=blind,
        fewest_patients=FEWEST_PATIENTS_FOR_INTERVALS,
    )


def summarise(votes: Sequence[Votes]) -> Panel:
    """Return the consensus and every agreement that the photographs allow."""
    accounts = sorted({account for each in votes for account in each.reviewers})
    grades = [{MACHINE: each.machine, _CONSENSUS: each.consensus, **each.reviewers} for each in votes]

    def compare(graders: Iterable[Graders], *against: str) -> dict[Graders, Agreement]:
        """Compare the two graders of each pair, or each single grader with the one in `against`."""
        found = {}
        for who in graders:
            first, second = *who, *against
            pairs = zip(votes, grades, strict=True)
            if agreement := _agreement((each.patient, given.get(first), given.get(second)) for each, given in pairs):
                found[who] = agreement
        return found

    return Panel(
        shared=sum(len(each.reviewers) > 1 for each in votes),
        agreed=sum(given[_CONSENSUS] is not None for given in grades),
        between_reviewers=compare(combinations(accounts, 2)),
        with_consensus=compare(combinations([MACHINE, *accounts], 1), _CONSENSUS),
        with_machine=compare(combinations(accounts, 1), MACHINE),
    )


def _agreement(pairs: Iterable[_Pair]) -> Agreement | None:
    by_patient: dict[Hashable, np.ndarray] = defaultdict(lambda: np.zeros((len(Grade), len(Grade))))
    for patient, first, second in pairs:
        if first and second:
            by_patient[patient][first.number - 1, second.number - 1] += 1
    if not by_patient:
        return None
    tables = np.array(list(by_patient.values()))
    total = tables.sum(axis=0)
    has_intervals = len(tables) >= FEWEST_PATIENTS_FOR_INTERVALS
    cells = (
        agreement_cells(tables, seed=0) if has_intervals else [f"{value:z.2f}" for value in agreement_figures(total)]
    )
    same_grade, mean_difference, _, kappa = cells
    has_one_grade = total.diagonal().max() == total.sum()
    return Agreement(int(total.sum()), same_grade, mean_difference, "" if has_one_grade else kappa)
