"""Completion, leases, revisions and back-off, on a clock that the test moves."""

import sqlite3
from contextlib import closing
from itertools import count

import pytest

from senod.errors import SetupError
from senod.ledger.database import Ledger
from senod.ledger.migrations import FORMAT
from senod.ledger.results import deliveries
from senod.ledger.results.revisions import SpooledResult
from senod.ledger.studies import arrivals, cases
from senod.ledger.studies.arrivals import Arrival, Intake
from senod.ledger.studies.cases import Traffic
from senod.ledger.work import jobs
from senod.settings.destinations import Destination
from senod_workers.contract import (
    STANDARD_VIEWS,
    CopyOutcome,
    ImageOutcome,
    Kind,
    ResultEntry,
    Setup,
    StudyOutcome,
)
from senod_workers.reasons import Reason

PACS = Destination(name="pacs", ae_title="PACS", host="localhost", port=104)
IDLE = Traffic()
serial = count()

SETUP = Setup()


@pytest.fixture
def db(tmp_path):
    with closing(Ledger(tmp_path / "ledger.sqlite")) as ledger, ledger.transaction() as db:
        yield db


def arrive(db, now, *, uid=None):
    n = str(next(serial))
    return arrivals.enter(
        db, Arrival(lambda _issuer: "key", "SCANNER", uid or n, f"digest {n}", f"file {n}"), now, most_images=5
    )[1]


def claim(db, now):
    claimed = jobs.claim(db, now, lease_seconds=30, setup=SETUP)
    return jobs.current(db, claimed.job_id, claimed.attempt), claimed.job


def analysed(db, view, now, *, uid=None, reason=None):
    arrive(db, now, uid=uid)
    jobs.finish_image(db, claim(db, now)[0], ImageOutcome(reason=reason, view=view), "analysis", now)


def is_complete(db, now, traffic=IDLE):
    cases.complete_studies(db, traffic, now, quiet_seconds=60)
    return any(job.image_id is None for job in jobs.next_in_line(db, now, limit=9))


def report(db, now, kinds=(Kind.REPORT,)):
    assert is_complete(db, now)
    job, order = claim(db, now)
    entries = [
        ResultEntry(
            kind=k,
            topic="calcifications",
            sop_class_uid="1",
            series_instance_uid="2",
            sop_instance_uid=f"{k} {order.revision}",
        )
        for k in kinds
    ]
    jobs.finish_study(db, job, StudyOutcome(results=entries), [SpooledResult(k, "") for k in kinds], [PACS], now)
    return order


def test_a_study_is_complete_a_quiet_period_after_its_last_image(db):
    analysed(db, "L CC", 0)
    analysed(db, "R CC", 50)
    assert not is_complete(db, 109)
    assert is_complete(db, 110)


def test_a_transfer_that_began_in_the_quiet_period_keeps_the_study_waiting(db):
    analysed(db, "L CC", 0)
    assert not is_complete(db, 200, Traffic(transfer_starts=(59,)))
    assert is_complete(db, 200, Traffic(transfer_starts=(199,)))


def test_four_views_go_as_soon_as_their_association_ends(db):
    for view in STANDARD_VIEWS:
        assert not is_complete(db, 0)
        analysed(db, view, 0)
    assert not is_complete(db, 1, Traffic(connected_cases=frozenset(db.execute("SELECT id FROM cases").fetchone())))
    assert is_complete(db, 1)


def test_a_magnification_view_does_not_count_as_a_standard_one(db):
    for view in STANDARD_VIEWS:
        analysed(db, view, 0, reason=Reason.MAGNIFICATION if view == "L CC" else None)
    assert not is_complete(db, 1)


def test_a_study_waits_for_the_analysis_of_each_image(db):
    arrive(db, 0)
    assert not is_complete(db, 1000)


def test_a_job_is_claimed_once_and_an_expired_attempt_can_change_nothing(db):
    arrive(db, 0)
    job, _ = claim(db, 0)
    assert jobs.claim(db, 1, lease_seconds=30, setup=SETUP) is None
    jobs.renew(db, job, 50)
    jobs.expire_leases(db, 49)
    assert jobs.current(db, job.id, 1)
    jobs.expire_leases(db, 51)
    assert claim(db, 60)[0].attempt == 2
    with pytest.raises(jobs.StaleAttemptError):
        jobs.current(db, job.id, 1)


def test_an_image_that_loses_its_worker_each_time_is_reported_as_failed(db):
    arrive(db, 0)
    for attempt in range(jobs.MAX_FAILURES):
        claim(db, 100 * attempt)
        jobs.expire_leases(db, 100 * attempt + 31)
    assert [image.failure for image in report(db, 1000).images] == [Reason.WORKER_LOST]


def test_a_late_view_yields_one_report_that_names_its_predecessor(db):
    analysed(db, "L CC", 0)
    report(db, 60)
    assert not is_complete(db, 500)
    analysed(db, "R CC", 500)
    order = report(db, 560)
    assert (order.revision, order.predecessors["calcifications"].sop_instance_uid) == (2, "report 1")
    assert [image.is_new for image in order.images] == [False, True]


def test_a_view_that_arrives_during_assembly_cancels_it(db):
    analysed(db, "L CC", 0)
    assert is_complete(db, 60)
    job, _ = claim(db, 60)
    analysed(db, "R CC", 61)
    with pytest.raises(jobs.StaleAttemptError):
        jobs.current(db, job.id, job.attempt)
    order = report(db, 121)
    assert (order.revision, len(order.images)) == (1, 2)


def test_sending_a_failed_image_again_replaces_it(db):
    analysed(db, "L CC", 0, uid="same", reason=Reason.TRUNCATED)
    report(db, 60)
    assert arrive(db, 100, uid="same") is Intake.COPY
    jobs.finish_copy(db, claim(db, 100)[0], CopyOutcome(likeness=None), 100)
    jobs.finish_image(db, claim(db, 100)[0], ImageOutcome(reason=None, view="L CC"), "analysis", 100)
    assert [image.is_new for image in report(db, 160).images] == [True]


def test_a_restart_of_the_daemon_is_not_held_against_a_job_until_it_looks_like_the_cause(db):
    arrive(db, 0)
    for attempt in range(1, jobs.MAX_RESTARTS + jobs.MAX_FAILURES):
        assert claim(db, 100 * attempt)[0].attempt == attempt
        jobs.resume(db, 100 * attempt)
    assert [image.failure for image in report(db, 9000).images] == [Reason.WORKER_LOST]


def test_a_study_takes_a_limited_number_of_images(db):
    intakes = [arrive(db, 0) for _ in range(6)]
    assert intakes == [Intake.NEW] * 5 + [Intake.STUDY_FULL]


def test_a_delivery_waits_twice_as_long_each_time_and_stays_until_acknowledged(db):
    analysed(db, "L CC", 0)
    report(db, 60, kinds=(Kind.REPORT, Kind.PRESENTATION_STATE))
    now, waits = 60, []
    for _ in range(8):
        (delivery,) = deliveries.due(db, "pacs", now, limit=9)
        waits.append(deliveries.postpone(db, delivery, "aborted", now, refused=False))
        now += waits[-1]
        assert deliveries.due(db, "pacs", now - 0.5, limit=9) == []
    assert waits == [1, 2, 4, 8, 16, 32, 60, 60]
    deliveries.acknowledge(db, delivery, now, warning=None)
    assert deliveries.due(db, "pacs", now + 1e6, limit=9) == []


def test_a_ledger_of_a_later_format_is_refused(tmp_path):
    with closing(sqlite3.connect(tmp_path / "ledger.sqlite")) as later:
        later.execute(f"PRAGMA user_version={FORMAT + 1}")
    with pytest.raises(SetupError, match=f"has format {FORMAT + 1}"):
        Ledger(tmp_path / "ledger.sqlite")
