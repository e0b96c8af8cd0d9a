"""One patient's grades and measures, from visit to visit."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime

from fastapi import APIRouter, Response

from senod.console import photographs
from senod.console.chart import Chart, Value, chart
from senod.console.photographs import Photograph
from senod.console.user_request import Clinician, find_case
from senod.ledger import patients
from senod.ledger.database import Row
from senod_workers.aesthetics.grade import Grade
from senod_workers.aesthetics.measures import ALL, DIMENSIONLESS, GEOMETRY, describe

router = APIRouter()

_COLOUR_TITLES = {"cEMDLab": "Skin colour", "sEMDLab": "Scar"}


@dataclass(frozen=True)
class Visit:
    """One of the patient's cases, with the photograph that speaks for it."""

    case: Row
    photograph: Photograph

    @property
    def day(self) -> date:
        """The study's date, or failing that the day on which it was received."""
        if self.case["study_date"]:
            return date.fromisoformat(self.case["study_date"])
        return datetime.fromtimestamp(self.case["created_at"], UTC).astimezone().date()

    @property
    def measures(self) -> dict[str, float]:
        """The photograph's measures by name: none if it has no landmarks."""
        return measured.measures if (measured := self.photograph.measured) else {}

    def value(self, number: float, words: str) -> Value:
        """Return a number as this visit's point on a chart."""
        return Value(self.day, number, self.photograph.signed is not None, words)


@router.get("/cases/{case_id}/patient")
def patient_page(user: Clinician, case_id: str) -> Response:
    """Show the grades and measures of all visits of the case's patient."""
    with user.read() as db:
        case = find_case(db, case_id)
        found = [
            (other, photographs.representative(photographs.of_case(db, other["id"])))
            for other in patients.visits(db, case)
        ]
    visits = sorted((Visit(other, photograph) for other, photograph in found if photograph), key=lambda each: each.day)
    user.record_view("viewed", *{case_id, *(each.case["id"] for each in visits)})
    names = [name for name in ALL if any(name in each.measures for each in visits)]
    return user.page(
        "patient",
        case=case,
        visits=visits,
        grades=_grade_chart(visits) if visits else None,
        charts=[_measure_chart(name, visits) for name in (*DIMENSIONLESS, *_COLOUR_TITLES) if name in names],
        measures=[describe(name, 0) for name in names],
    )


def _grade_chart(visits: Sequence[Visit]) -> Chart:
    machine = [(each, measured.grade) for each in visits if (measured := each.photograph.measured)]
    opinions = [(each, each.photograph.signed.review.opinion) for each in visits if each.photograph.signed]
    own = [(each, opinion.own_grade) for each, opinion in opinions if opinion.own_grade]
    series = {
        name: [each.value(grade.number, grade.lower()) for each, grade in grades]
        for name, grades in (("machine", machine), ("own", own))
    }
    levels = {float(grade.number): grade.capitalize() for grade in reversed(Grade)}
    return chart("Grade", series, levels, [each.day for each in visits])


def _measure_chart(name: str, visits: Sequence[Visit]) -> Chart:
    is_ratio = name in DIMENSIONLESS
    step, form = (0.1, "{:.0%}") if is_ratio else (2.0, "{:.1f}")
    values = [
        each.value(each.measures[name], form.format(each.measures[name])) for each in visits if name in each.measures
    ]
    top = step * max(1, math.ceil(max(each.value for each in values) / step))
    title = f"{GEOMETRY[name[1:]] if is_ratio else _COLOUR_TITLES[name]} ({name})"
    levels = {level: form.format(level) for level in (0, top / 2, top)}
    return chart(title, {"machine": values}, levels, [each.day for each in visits])
