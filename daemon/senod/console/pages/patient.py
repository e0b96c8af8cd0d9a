"""One patient's grades and measures, from visit to visit."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime

from fastapi import APIRouter, Response

from senod.console import readings
from senod.console.chart import Chart, Value, chart
from senod.console.readings import Reading
from senod.console.user_request import Clinician, find_case
from senod.ledger import patients
from senod.ledger.database import Row
from senod_workers.aesthetics.grade import Grade
from senod_workers.aesthetics.measures import ALL, DIMENSIONLESS, GEOMETRY, describe

router = APIRouter()

_COLOUR_TITLES = {"cEMDLab": "Skin colour", "sEMDLab": "Scar"}


@dataclass(frozen=True)
class Encounter:
    case: Row
    reading: Reading

    @property
    def day(self) -> date:
        """The day on which it was received stands in for a missing study date."""
        if self.case["study_date"]:
            return date.fromisoformat(self.case["study_date"])
        return datetime.fromtimestamp(self.case["created_at"], UTC).astimezone().date()

    @property
    def measures(self) -> dict[str, float]:
        return measured.measures if (measured := self.reading.measured) else {}

    def value(self, number: float, words: str) -> Value:
        return Value(self.day, number, self.reading.signed is not None, words)


@router.get("/cases/{case_id}/patient")
def patient_page(visit: Clinician, case_id: str) -> Response:
    with visit.read() as db:
        case = find_case(db, case_id)
        found = [(other, readings.standing(readings.of_case(db, other["id"]))) for other in patients.visits(db, case)]
    encounters = sorted((Encounter(other, reading) for other, reading in found if reading), key=lambda each: each.day)
    visit.record_view("viewed", *{case_id, *(each.case["id"] for each in encounters)})
    names = [name for name in ALL if any(name in each.measures for each in encounters)]
    return visit.page(
        "patient",
        case=case,
        encounters=encounters,
        grades=_grade_chart(encounters) if encounters else None,
        charts=[_measure_chart(name, encounters) for name in (*DIMENSIONLESS, *_COLOUR_TITLES) if name in names],
        measures=[describe(name, 0) for name in names],
    )


def _grade_chart(encounters: Sequence[Encounter]) -> Chart:
    machine = [(each, measured.grade) for each in encounters if (measured := each.reading.measured)]
    opinions = [(each, each.reading.signed.review.opinion) for each in encounters if each.reading.signed]
    own = [(each, opinion.own_grade) for each, opinion in opinions if opinion.own_grade]
    series = {
        name: [each.value(grade.number, grade.lower()) for each, grade in grades]
        for name, grades in (("machine", machine), ("own", own))
    }
    levels = {float(grade.number): grade.capitalize() for grade in reversed(Grade)}
    return chart("Grade", series, levels, [each.day for each in encounters])


def _measure_chart(name: str, encounters: Sequence[Encounter]) -> Chart:
    is_ratio = name in DIMENSIONLESS
    step, form = (0.1, "{:.0%}") if is_ratio else (2.0, "{:.1f}")
    values = [
        each.value(each.measures[name], form.format(each.measures[name]))
        for each in encounters
        if name in each.measures
    ]
    top = step * max(1, math.ceil(max(each.value for each in values) / step))
    title = f"{GEOMETRY[name[1:]] if is_ratio else _COLOUR_TITLES[name]} ({name})"
    levels = {level: form.format(level) for level in (0, top / 2, top)}
    return chart(title, {"machine": values}, levels, [each.day for each in encounters])
