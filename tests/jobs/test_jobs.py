"""The job API and delivery, with the test in the worker's place."""

import httpx
import pytest
from pydicom.uid import MammographyCADSRStorage

from senod_workers.contract import Commit, ImageOutcome
from senod_workers.jobs.client import JobTakenError, claim_next
from support.images import stamp
from support.needs import until
from support.peers import ABORT, send


def work_through_a_study(daemon):
    """The image fails for its size, and still gets a report, an overlay and a state."""
    send(daemon.port, stamp())
    daemon.work()


def delivery_failures(daemon):
    return [failure["reason"] for failure in daemon.status()["failures"] if " to " in failure["subject"]]


@pytest.mark.parametrize("headers", [{}, {"Authorization": "Bearer"}, {"Authorization": "Bearer wrong"}])
def test_the_job_api_answers_nothing_without_its_token(headers, coordinate):
    daemon = coordinate()
    send(daemon.port, stamp())
    with httpx.Client(base_url=daemon.context.settings.http.url, headers=headers, trust_env=False) as http:
        assert http.post("/jobs/claim").status_code == 401
        with daemon.job_api() as worker:
            assert claim_next(worker).claim.attempt == 1
        assert http.get("/jobs/1/attempts/1/inputs/0").status_code == 401
        assert http.put("/jobs/1/attempts/1/outputs/0", content=b"x").status_code == 401


def test_a_worker_that_lost_its_lease_cannot_commit(coordinate):
    daemon = coordinate()
    send(daemon.port, stamp())
    with daemon.job_api() as http:
        job = claim_next(http)
        job.upload(0, daemon.files("inputs")[0])
        daemon.clock.now += 31
        until(lambda: daemon.events("job_retried"))
        with pytest.raises(JobTakenError):
            job.commit(Commit(outcome=ImageOutcome(reason=None, view=None)))
    assert daemon.files("analyses") == [] and daemon.status()["totals"]["images"] == {"pending": 1}


def test_with_no_destination_results_are_only_kept(coordinate):
    daemon = coordinate()
    work_through_a_study(daemon)
    assert len(daemon.files("results")) == 3 and daemon.events("case_finished")


def test_each_destination_gets_the_kinds_that_it_asks_for(coordinate, new_pacs):
    usual, choosy = new_pacs("usual").start(), new_pacs("choosy", implicit_only=True).start()
    daemon = coordinate(destinations=[usual.destination, choosy.destination | {"results": ["presentation_state"]}])
    work_through_a_study(daemon)
    until(lambda: daemon.events("case_finished"))
    assert [[result.Modality for result in pacs.stored] for pacs in (usual, choosy)] == [["OT", "SR"], ["PR"]]


def test_a_destination_that_is_down_holds_up_no_other_and_catches_up(coordinate, new_pacs):
    down, up = new_pacs("down"), new_pacs("up").start()
    daemon = coordinate(destinations=[down.destination, up.destination])
    work_through_a_study(daemon)
    until(lambda: len(up.stored) == 2 and daemon.events("destination_unavailable"))
    assert delivery_failures(daemon) == ["unreachable"]
    down.start()
    daemon.clock.now += 1
    until(lambda: daemon.events("case_finished"))
    assert down.stored == up.stored and delivery_failures(daemon) == []


@pytest.mark.parametrize(
    ("answer", "reason", "wait"), [(0xA700, "out_of_resources", 1), (ABORT, "aborted", 1), (0xC000, "refused_C000", 60)]
)
def test_a_result_is_resent_unchanged_until_acknowledged(answer, reason, wait, coordinate, new_pacs):
    pacs = new_pacs(answers=[answer]).start()
    daemon = coordinate(destinations=[pacs.destination | {"results": ["report"]}])
    work_through_a_study(daemon)
    assert until(lambda: delivery_failures(daemon)) == [reason]
    daemon.clock.now += wait
    until(lambda: daemon.events("case_finished"))
    assert pacs.offered == pacs.stored * 2


def test_a_warning_counts_as_delivered(coordinate, new_pacs):
    pacs = new_pacs(answers=[0xB000]).start()
    daemon = coordinate(destinations=[pacs.destination])
    work_through_a_study(daemon)
    until(lambda: daemon.events("case_finished"))
    assert [event.get("reason") for event in daemon.events("result_delivered")] == ["warning_B000", None]


def test_a_pacs_that_refuses_cad_reports_still_gets_the_overlay(coordinate, new_pacs):
    pacs = new_pacs(refused_class=MammographyCADSRStorage).start()
    daemon = coordinate(destinations=[pacs.destination])
    work_through_a_study(daemon)
    assert until(lambda: delivery_failures(daemon)) == ["class_refused"]
    assert [result.Modality for result in pacs.stored] == ["OT"]
