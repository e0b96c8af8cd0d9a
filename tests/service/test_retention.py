"""What is deleted, when, and what never is."""

from zipfile import ZipFile

import pytest
from pydicom.uid import generate_uid

from senod.service import housekeeping
from senod_workers.analysis_file import load_analysis
from senod_workers.mammography.calcifications.answer import MammogramAnswer
from support.images import miniature, truncated
from support.needs import until
from support.peers import send
from support.photographs import form, photograph
from support.reading import CadReport

DAY = 86_400


def pass_days(daemon, days):
    daemon.clock.now += days * DAY
    housekeeping.expire_cases(daemon.context)


def test_pixels_go_the_set_time_after_delivery_and_findings_stay(coordinate, new_pacs):
    pacs, study = new_pacs(), generate_uid()
    daemon = coordinate(destinations=[pacs.destination], retention={"days": 10})
    send(daemon.port, miniature("L", study_uid=study))
    daemon.work()
    pass_days(daemon, 100)
    assert daemon.case()["hold"] == "undelivered" and daemon.files("inputs")

    pacs.start()
    until(lambda: daemon.run("retry", "--all") and len(pacs.stored) == 2)
    pass_days(daemon.deliver(), 9.9)
    assert daemon.files("inputs") and daemon.files("results") and daemon.case()["expires"]
    pass_days(daemon, 0.2)
    assert daemon.files("inputs") == list((daemon.data_dir / "results").iterdir()) == []
    (kept,) = daemon.files("analyses")
    with ZipFile(kept) as bundle:
        assert bundle.namelist() == ["analysis.json"] and load_analysis(kept).answer(MammogramAnswer).findings
    assert daemon.case()["images"][0]["findings"].keys() == {"clusters", "calcifications"}
    assert "deleted" in daemon.run("resend", daemon.case()["id"]).stderr

    send(daemon.port, miniature("R", study_uid=study))
    assert daemon.deliver().case()["expires"]
    assert len(CadReport(pacs.of("SR")[1]).succeeded) == len(pacs.of("OT")[1].SourceImageSequence) == 2


@pytest.mark.parametrize("hold", ["failed", "undelivered", "unsent"])
def test_a_case_that_waits_is_kept_and_raises_an_alert_until_it_is_dismissed(hold, coordinate, new_pacs):
    pacs = new_pacs() if hold == "undelivered" else new_pacs().start()
    route = {"senders": ["ELSEWHERE"]} if hold == "unsent" else {}
    daemon = coordinate(destinations=[pacs.destination | route], retention={"days": 1})
    send(daemon.port, truncated(miniature()) if hold == "failed" else miniature())
    daemon.work()
    until(lambda: daemon.case()["hold"] == hold)
    assert daemon.alerts() == []
    pass_days(daemon, 1000)
    assert "cases_waiting" in daemon.alerts() and daemon.files("inputs") and daemon.files("results")
    until(lambda: daemon.events("alert_raised"))

    assert daemon.run("dismiss", daemon.case()["id"]).exit_code == 0
    assert daemon.alerts() == daemon.status()["failures"] == [] and daemon.files("inputs")
    pass_days(daemon, 1)
    assert daemon.files("inputs") == [] and daemon.case()["state"] == "dismissed"


def test_a_silent_trial_keeps_everything_and_raises_no_alert(coordinate):
    daemon = coordinate()
    send(daemon.port, miniature())
    pass_days(daemon.work(), 1000)
    assert daemon.files("inputs") and daemon.files("results") and daemon.alerts() == []


def test_a_study_with_nothing_to_send_expires_like_a_delivered_one(coordinate):
    daemon = coordinate()
    send(daemon.port, photograph(form()))
    assert daemon.work().case()["state"] == "skipped" and daemon.files("inputs")
    pass_days(daemon, 31)
    assert daemon.files("inputs") == []


def test_work_in_progress_is_kept_and_cannot_be_dismissed_even_if_its_note_is_wrong(coordinate):
    daemon = coordinate(retention={"days": 0})
    send(daemon.port, miniature())
    with daemon.context.ledger.transaction() as db:
        db.execute("UPDATE cases SET hold = NULL")
    pass_days(daemon, 1000)
    assert daemon.run("dismiss", daemon.case()["id"]).exit_code == 1
    assert daemon.files("inputs") and daemon.case()["hold"] == "in_progress"
