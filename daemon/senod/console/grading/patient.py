"""One patient's grades and measures, from visit to visit."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime
from itertools import pairwise
from statistics import fmean
from typing import Literal

from fastapi import APIRouter, Response

from senod.console.chart import Chart, Value, chart
from senod.console.grading import photographs
from senod.console.grading.photographs import VisitPhotograph
from senod.console.user_request import Clinician, find_case
from senod.ledger.entries import CaseEntry
from senod.ledger.review.reviews import Signed
from senod.ledger.studies import patients
from senod_workers.aesthetics.measuring.noise import exceeds_noise, grade_has_changed
from senod_workers.contract import Measured
from senod_workers.contract.grade import Grade, grade_in_words, named_grades
from senod_workers.contract.measures import ALL, DIMENSIONLESS, GEOMETRY, describe

router = APIRouter()

_COLOUR_TITLES = {"cEMDLab": "Skin colour", "sEMDLab": "Scar"}


@dataclass(frozen=True, eq=False)
class Visit:
    """One of the patient's cases, with the photograph that gives its grade."""

    case: CaseEntry
    views: Sequence[VisitPhotograph]
    photograph: VisitPhotograph

    @property
    def day(self) -> date:
        """The study's date, or failing that the day on which it was received."""
        if self.case.study_date:
            return date.fromisoformat(self.case.study_date)
        return datetime.fromtimestamp(self.case.created_at, UTC).astimezone().date()

    @property
    def measures(self) -> dict[str, float]:
        """The photograph's measures by name: none if it has no landmarks."""
        return measured.measures if (measured := self.photograph.measured) else {}

    @property
    def last_signed(self) -> Signed | None:
        """The visit's latest signature, of any view."""
        return photographs.last_signed(self.views)

    def value(self, number: float, words: str, *, has_changed: bool = False) -> Value:
        """Return a number as this visit's point on a chart."""
        return Value(self.day, number, self.photograph.signed is not None, words, has_changed)


@dataclass(frozen=True)
class VisitChange:
    """What differs by more than noise between two measured visits that follow each other."""

    before: Visit
    after: Visit
    grade: Literal["better", "worse"] | None
    measures: dict[str, tuple[float, float]]
    """By name: the earlier and the later value."""


@router.get("/cases/{case_id}/patient")
def patient_page(user: Clinician, case_id: str) -> Response:
    """Show the grades and measures of all visits of the case's patient."""
    with user.read() as db:
        case = find_case(db, case_id)
        found = [(other, photographs.of_case(db, other.id)) for other in patients.visits(db, case)]
    visits = [Visit(other, views, main) for other, views in found if (main := photographs.representative(views))]
    visits.sort(key=lambda each: each.day)
    user.record_view("viewed", *{case_id, *(each.case.id for each in visits)})
    names = [name for name in ALL if any(name in each.measures for each in visits)]
    changes = [_change(*pair) for pair in pairwise(each for each in visits if each.photograph.measured)]
    return user.page(
        "grading/patient",
        case=case,
        visits=visits,
        changes=changes,
        grades=_grade_chart(visits, changes) if visits else None,
        charts=[_measure_chart(name, visits, changes) for name in (*DIMENSIONLESS, *_COLOUR_TITLES) if name in names],
        measures=[describe(name, 0) for name in names],
    )


def _change(before: Visit, after: Visit) -> VisitChange:
    old, new = before.photograph.measured, after.photograph.measured
    assert old and new
    probabilities = zip(old.probabilities, new.probabilities, strict=True)
    mean_grade_rise = sum(step * (now - then) for step, (then, now) in enumerate(probabilities))
    direction: Literal["better", "worse"] = "worse" if mean_grade_rise > 0 else "better"
    pairs = {name: (old.measures[name], new.measures[name]) for name in DIMENSIONLESS}
    return VisitChange(
        before,
        after,
        direction if grade_has_changed(old.probabilities, new.probabilities) else None,
        {name: pair for name, pair in pairs.items() if exceeds_noise(name, *pair)},
    )


def _height(measured: Measured) -> float:
    """Return a grade's height on the chart. One that reads "fair to poor" lies halfway between the two."""
    return fmean(grade.number for grade in named_grades(measured.probabilities, measured.grade))


def _grade_chart(visits: Sequence[Visit], changes: Sequence[VisitChange]) -> Chart:
    changed = [change.after for change in changes if change.grade]
    series = {
        "machine": [
            each.value(_height(found), grade_in_words(found.probabilities, found.grade), has_changed=each in changed)
            for each in visits
            if (found := each.photograph.measured)
        ],
        "own": [
            each.value(own.grade.number, f"{own.grade.lower()}, by {own.reviewer}")
            for each in visits
            for view in each.views
            for own in view.own_grades
        ],
    }
    levels = {float(grade.number): grade.capitalize() for grade in reversed(Grade)}
    return chart("Grade", series, levels, [each.day for each in visits])


def _measure_chart(name: str, visits: Sequence[Visit], changes: Sequence[VisitChange]) -> Chart:
    is_ratio = name in DIMENSIONLESS
    changed = [change.after for change in changes if name in change.measures]
    step, form = (0.1, "{:.0%}") if is_ratio else (2.0, "{:.1f}")
    values = [
        each.value(each.measures[name], form.format(each.measures[name]), has_changed=each in changed)
        for each in visits
        if name in each.measures
    ]
    top = step * max(1, math.ceil(max(each.value for each in values) / step))
    title = f"{GEOMETRY[name[1:]] if is_ratio else _COLOUR_TITLES[name]} ({name})"
    levels = {level: form.format(level) for level in (0, top / 2, top)}
    return chart(title, {"machine": values}, levels, [each.day for each in visits])
