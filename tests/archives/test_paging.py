"""Listing every study on a server that limits its answers."""

from datetime import date, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydicom import Dataset

from senod.archives.archive import Archive, Query, StudyRecord, TooManyMatchesError
from senod.archives.paging import SMALLEST_SILENT_LIMIT, Pager

FIRST = date(2023, 1, 1)
MONTH = Query((FIRST, FIRST + timedelta(days=30)))


class Limited(Archive):
    """Has studies as (day, hour or None, Patient ID), and gives no more than `limit` of them."""

    search = download = check = None

    def __init__(self, studies, limit, *, says_so, ignores=()):
        self._limit, self._says_so, self._ignores, self.queries = limit, says_so, ignores, 0
        self._studies = [
            (hour, patient, self._record(n, day, patient)) for n, (day, hour, patient) in enumerate(studies)
        ]

    def _record(self, number, day, patient_id):
        patient = Dataset()
        patient.PatientID = patient_id
        return StudyRecord(str(number), FIRST + timedelta(days=day), patient=patient)

    def find(self, query):
        self.queries += 1
        matches = [
            record
            for hour, patient, record in self._studies
            if ("days" in self._ignores or query.days[0] <= record.day <= query.days[1])
            and ("hour" in self._ignores or query.hour in (None, hour))
            and ("patient" in self._ignores or patient.startswith(query.patient_id_prefix))
        ]
        yield from matches[: self._limit]
        if self._says_so and len(matches) > self._limit:
            raise TooManyMatchesError


@settings(max_examples=40)
@given(
    st.lists(st.tuples(st.sampled_from([0, 1, 30, 31]), st.sampled_from([None, 9, 9, 23])), max_size=40),
    st.integers(SMALLEST_SILENT_LIMIT, 12),
    st.booleans(),
    st.sampled_from([(), ("hour",)]),
)
def test_every_study_in_the_range_is_found_whatever_the_limit(visits, limit, says_so, ignores):
    studies = [(day, hour if says_so else hour or 0, f"P{number:03}") for number, (day, hour) in enumerate(visits)]
    found = {study.uid for study in Pager(Limited(studies, limit, says_so=says_so, ignores=ignores)).find_all(MONTH)}
    assert found == {str(number) for number, (day, _, _) in enumerate(studies) if day <= 30}


def test_a_server_with_no_limit_is_asked_three_times():
    archive = Limited([(day % 31, 9, f"P{day}") for day in range(300)], 1000, says_so=False)
    assert len({study.uid for study in Pager(archive).find_all(MONTH)}) == 300 and archive.queries == 3


def test_studies_that_no_narrower_query_reaches_are_an_error_and_not_left_out():
    archive = Limited([(0, 9, f"P{n}") for n in range(9)], 5, says_so=True, ignores=("hour", "patient"))
    with pytest.raises(TooManyMatchesError):
        list(Pager(archive).find_all(MONTH))
    assert archive.queries < 200


def test_a_server_that_ignores_the_date_gives_no_study_outside_the_range():
    archive = Limited([(0, 9, "A"), (40, 9, "B")], 5, says_so=True, ignores=("days",))
    assert [study.uid for study in Pager(archive).find_all(MONTH)] == ["0"]
