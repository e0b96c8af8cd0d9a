"""A list of studies is complete, or says which days are not."""

from datetime import date, timedelta
from unittest.mock import patch

import httpx
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from pydicom import Dataset

from senod.archives.archive import ArchiveClient, Query, TooManyMatchesError
from senod.archives.listing import IncompleteListError, Lister
from senod.delivery.transport import PeerError, Setback
from senod.dicomweb.archive import WebArchive
from senod.http_client import WebLink
from senod.operations.links import archive_for
from senod.settings import archives
from senod.settings.loading import Settings
from support.archives import RefusedError, StandIn, as_json
from support.needs import HOST

FIRST = date(2023, 1, 1)
DAYS = Query((FIRST, FIRST + timedelta(days=2)), modality="MG")


def study(number, day=0, time="000000", patient=None, modality="MG"):
    return {
        "StudyInstanceUID": f"2.25.{number + 10}",
        "StudyDate": f"{FIRST + timedelta(days=day):%Y%m%d}",
        "StudyTime": time,
        "PatientID": f"P{number:03}" if patient is None else patient,
        "AccessionNumber": f"A{number}",
        "ModalitiesInStudy": modality,
    }


class Unpaged(ArchiveClient):
    """Searches a stand-in as C-FIND does, with no socket."""

    download = None

    def __init__(self, stand_in):
        self._stand_in = stand_in

    def search(self, _level, keys):
        try:
            found, has_more = self._stand_in.find(keys)
        except RefusedError:
            raise PeerError("refused_C000", Setback.REFUSED) from None
        yield from (Dataset.from_json(as_json(each)) for each in found)
        if has_more:
            raise TooManyMatchesError


def by_web(stand_in):
    with patch.object(WebLink, "connect", lambda _: httpx.Client(transport=stand_in.transport)):
        return WebArchive(WebLink(archives.Archive(name="old", url=f"http://{HOST}")), ["MG"])


def listed(archive, query=DAYS):
    """Return the UIDs, and the days in doubt."""
    uids = set()
    try:
        uids.update(each.uid for each in Lister(archive).find_all(query))
    except IncompleteListError as error:
        return uids, error.days
    return uids, None


def uids_of(studies):
    return {each["StudyInstanceUID"] for each in studies}


KEYS = st.sets(st.sampled_from(["StudyTime", "PatientID", "AccessionNumber", "ModalitiesInStudy", "offset"])).map(tuple)
QUIRKS = st.fixed_dictionaries(
    {
        "limit": st.sampled_from([5, 6, 8, None]),
        "past_limit": st.sampled_from(["cuts", "says", "refuses"]),
        "refused": KEYS,
        "ignored": KEYS | st.just(("StudyDate",)),
        "wildcards": st.sampled_from(["work", "literal", "refused", "trailing"]),
        "page": st.sampled_from([7, 200]),
        "decodes": st.booleans(),
        "cuts_before_modality": st.booleans(),
    }
)
VISITS = st.lists(
    st.tuples(st.sampled_from([0, 0, 0, 2, 3]), st.sampled_from([0, 0, 7, 9, 23])), min_size=6, max_size=24
)


@settings(max_examples=120)
@given(VISITS, st.sampled_from([0, 3, 12]), QUIRKS, st.sampled_from([Unpaged, by_web]))
@example([(0, 0)] * 20, 0, {"limit": 5, "refused": ("StudyTime",), "ignored": ("offset",)}, by_web)
def test_every_study_is_found_or_its_day_is_named(visits, ultrasounds, quirks, way):
    studies = [study(n, day, f"{hour:02}{n * hour % 60:02}00") for n, (day, hour) in enumerate(visits)]
    others = [study(100 + n, day, f"{n:02}3000", modality="US") for n, (day, _) in enumerate(visits[:ultrasounds])]
    found, in_doubt = listed(way(StandIn([*others, *studies], **quirks)))
    found -= uids_of(others)
    wanted = [each for each in studies if each["StudyDate"] <= "20230103"]
    assert found <= uids_of(wanted)
    for missed in (each for each in wanted if each["StudyInstanceUID"] not in found):
        assert in_doubt and in_doubt[0] <= date.fromisoformat(missed["StudyDate"]) <= in_doubt[1]
    unusable = {*quirks.get("refused", ()), *quirks.get("ignored", ())}
    if "PatientID" not in unusable and quirks.get("wildcards", "work") in ("work", "trailing"):
        assert in_doubt is None


@pytest.mark.parametrize("past_limit", ["cuts", "says", "refuses"])
@pytest.mark.parametrize("odd_one", [{"time": ""}, {"patient": ""}, {"patient": "Ö"}, {"patient": "P00"}])
def test_a_study_that_one_key_cannot_reach_is_found_by_the_other(past_limit, odd_one):
    studies = [study(number, time=f"{number:02}0000") for number in range(12)] + [study(12, **odd_one)]
    assert listed(Unpaged(StandIn(studies, limit=5, past_limit=past_limit))) == (uids_of(studies), None)


def test_parts_that_total_less_than_their_whole_prove_nothing():
    studies = [
        study(0, time=""),
        *(study(number, time=f"{number:02}0000") for number in range(1, 12)),
        study(12, time=""),
    ]
    found, in_doubt = listed(Unpaged(StandIn(studies, limit=5, wildcards="literal")))
    assert (found, in_doubt) == (uids_of(studies[:12]), (FIRST, FIRST))


def test_anonymised_studies_of_one_patient_and_time_are_found_by_their_accession_numbers():
    studies = [study(number, patient="ANON") for number in range(12)]
    assert listed(Unpaged(StandIn(studies, limit=5))) == (uids_of(studies), None)


def test_the_days_after_one_in_doubt_are_listed_at_little_cost():
    studies = [*(study(number, day=1) for number in range(9)), study(9, day=2)]
    stand_in = StandIn(studies, limit=5, ignored=("StudyTime", "PatientID", "AccessionNumber"))
    assert listed(Unpaged(stand_in)) == (uids_of([*studies[:5], studies[9]]), (date(2023, 1, 2),) * 2)
    assert stand_in.queries < 40


@pytest.mark.parametrize("past_limit", ["cuts", "says"])
@pytest.mark.parametrize("mammograms", [0, 2])
def test_studies_behind_a_limit_full_of_other_modalities_are_found(past_limit, mammograms):
    studies = [study(number, modality="MG" if number >= 9 else "US") for number in range(9 + mammograms)]
    stand_in = StandIn(studies, limit=5, past_limit=past_limit, cuts_before_modality=True)
    assert listed(by_web(stand_in)) == (uids_of(studies[9:]), None)


def test_an_archive_with_no_limit_is_asked_for_the_whole_and_its_halves_with_and_without_the_modality():
    stand_in = StandIn([study(number, day=number % 3) for number in range(90)])
    assert listed(Unpaged(stand_in)) == (uids_of(stand_in.studies), None) and stand_in.queries == 6


def test_a_busy_day_needs_no_other_key_where_the_archive_can_give_a_longer_answer():
    studies = [*(study(number) for number in range(70)), study(70, day=-300)]
    stand_in = StandIn(studies, refused=("StudyTime",), wildcards="literal")
    assert listed(by_web(stand_in)) == (uids_of(studies[:70]), None)


def test_an_archive_that_refuses_every_query_is_not_asked_in_parts():
    stand_in = StandIn(refused=("StudyDate", "StudyInstanceUID"))
    with pytest.raises(PeerError, match="C000"):
        listed(Unpaged(stand_in))
    assert stand_in.queries == 2


def test_a_broad_c_find_that_is_refused_before_any_match_is_split():
    stand_in = StandIn([study(number, day=number % 3) for number in range(12)], limit=5, past_limit="refuses")
    with stand_in.serving_c_find() as peer:
        assert listed(archive_for(Settings(), archives.Archive(**peer))) == (uids_of(stand_in.studies), None)
