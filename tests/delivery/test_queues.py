"""Delivery to a destination that hangs, refuses, was down or was renamed, and of files that were damaged."""

import threading
from contextlib import contextmanager
from copy import deepcopy

import pytest
from pydicom import Dataset, uid

from senod.service.coordinator import running
from senod.settings.loading import load_settings
from support.daemon import Clock, Coordinator, operate, write_settings
from support.images import FOUR_VIEWS, miniature, truncated
from support.needs import until
from support.peers import send


@contextmanager
def started(folder, **sections):
    config = write_settings(folder, **sections)
    with running(load_settings(config), Clock()) as context:
        yield Coordinator(context, config, [])


def test_a_pacs_that_hangs_on_one_patient_holds_up_the_others_for_one_timeout(coordinate, pacs, stack):
    mended = threading.Event()
    stack.callback(mended.set)
    pacs.answer_for = lambda result: result.PatientID == "HANGS" and not mended.wait(100)
    daemon = coordinate(
        destinations=[pacs.destination | {"timeout_seconds": 3}], receiver={"bulk_called_titles": ["BACKLOG"]}
    )
    daemon.run("pause", "pacs")
    send(daemon.port, miniature(PatientID="HANGS"), miniature(PatientID="HANGS"))
    daemon.work()
    send(daemon.port, miniature(PatientID="FRESH"))
    send(daemon.port, miniature(PatientID="BULK"), called="BACKLOG")
    daemon.work().run("resume", "pacs")
    until(lambda: len(pacs.stored) == 4)
    assert [result.PatientID for result in pacs.offered] == ["HANGS", "FRESH", "FRESH", "BULK", "BULK"]

    daemon.clock.now += 4
    until(lambda: len(pacs.offered) == 6)  # and while it hangs again
    send(daemon.port, miniature(PatientID="LATER"))
    daemon.work()
    until(lambda: len(pacs.stored) == 6)
    mended.set()
    daemon.clock.now += 60
    daemon.deliver()


def test_a_refusal_shows_its_comment_to_the_operator_and_not_in_the_log(coordinate, pacs):
    refusal = Dataset()
    refusal.Status, refusal.ErrorComment = 0xA778, "Conflicts with Zwirn^Quendolin"
    pacs.answer_for = lambda _: refusal
    daemon = coordinate(destinations=[pacs.destination])
    send(daemon.port, miniature(AccessionNumber="A1"))
    daemon.work()
    until(lambda: len(daemon.events("delivery_refused")) == 2)
    assert all("Zwirn^Quendolin" in daemon.run("status", *case).stdout for case in ([], ["A1"]))
    assert "refused_A778" in str(logged := daemon.events("delivery_refused")) and "Zwirn" not in str(logged)


@pytest.mark.parametrize("has_changed", [False, True], ids=["same UIDs", "after its image was replaced"])
def test_a_damaged_result_is_never_sent_and_is_made_again(has_changed, coordinate, pacs):
    daemon, image = coordinate(destinations=[pacs.destination]), miniature()
    daemon.run("pause", "pacs")
    send(daemon.port, truncated(deepcopy(image)) if has_changed else image)
    frozen = {row["sop_instance_uid"] for row in daemon.work().case()["deliveries"]}
    overlay, report = sorted(daemon.files("results"))
    overlay.write_bytes(overlay.read_bytes()[:-1000])
    report.unlink()
    if has_changed:
        send(daemon.port, image)
    daemon.work().run("resume", "pacs")
    assert daemon.deliver().case()["state"] == "done"
    assert {result.Modality for result in pacs.offered} == {"OT", "SR"}
    assert all(len(o.PixelData) >= 3 * o.Rows * o.Columns for o in pacs.of("OT"))
    offered = {result.SOPInstanceUID for result in pacs.offered}
    assert offered.isdisjoint(frozen) if has_changed else offered == frozen


def test_revisions_arrive_in_order_after_an_outage(coordinate, new_pacs):
    pacs, study = new_pacs(), uid.generate_uid()
    daemon = coordinate(destinations=[pacs.destination])
    send(daemon.port, miniature(*FOUR_VIEWS[0], study_uid=study))
    daemon.work()
    for attempts in range(1, 7):  # the first revision's wait grows to 32 s
        until(lambda: len(daemon.events("destination_unavailable")) >= attempts)  # noqa: B023
        daemon.clock.now += 2 ** (attempts - 1) * (attempts < 6)
    pacs.start()
    send(daemon.port, miniature(*FOUR_VIEWS[1], study_uid=study))
    daemon.work()
    send(daemon.port, miniature(PatientID="BYSTANDER"))
    daemon.work()
    until(lambda: any(result.PatientID == "BYSTANDER" for result in pacs.stored))
    daemon.clock.now += 60
    daemon.deliver()
    assert [report.InstanceNumber for report in pacs.of("SR") if report.StudyInstanceUID == study] == [1, 2]


def test_a_resend_keeps_the_record_of_the_first_delivery(coordinate, pacs):
    daemon = coordinate(destinations=[pacs.destination])
    send(daemon.port, miniature(AccessionNumber="A1"))
    first = daemon.deliver().case()["deliveries"][0]["delivered_at"]
    daemon.clock.now += 3600
    daemon.run("resend", "A1")
    delivery = daemon.deliver().case()["deliveries"][0]
    times = [each["time"] for each in delivery["acknowledgements"]]
    assert delivery["delivered_at"] == times[0] == first and len(set(times)) == 2


def test_a_retry_with_the_same_outcome_sends_nothing(coordinate, pacs):
    daemon = coordinate(destinations=[pacs.destination])
    send(daemon.port, truncated(miniature(AccessionNumber="A1")))
    assert daemon.deliver().run("retry", "A1").exit_code == 0
    assert (daemon.deliver().case()["state"], len(daemon.events("image_failed")), len(pacs.offered)) == ("failed", 2, 2)


@pytest.mark.parametrize("has_moved", [False, True], ids=["renamed", "renamed and moved"])
def test_results_follow_a_renamed_destination_or_fail_the_check(has_moved, tmp_path, new_pacs):
    old = new_pacs("old")
    with started(tmp_path / "site", destinations=[old.destination]) as daemon:
        send(daemon.port, miniature())
        daemon.work()
    pacs = (new_pacs() if has_moved else old).start()
    renamed = {"destinations": [pacs.destination | {"name": "new"}]}
    checked = operate(config := write_settings(tmp_path / "site", **renamed), "check")
    assert checked.exit_code == has_moved and ("2 for old" if has_moved else "renamed new") in checked.stdout
    if has_moved:
        assert operate(config, "reroute", "old", "new").exit_code == operate(config, "check").exit_code == 0
    with started(tmp_path / "site", **renamed) as daemon:
        daemon.clock.now += 60
        assert daemon.deliver().case()["state"] == "done" and len(pacs.stored) == 2


def test_after_a_restore_a_resend_in_another_encoding_gives_the_same_results(tmp_path, pacs):
    image = miniature()
    for folder in ("lost", "restored"):
        with started(tmp_path / folder, destinations=[pacs.destination]) as daemon:
            send(daemon.port, image)
            daemon.deliver()
        if folder == "lost":
            image.compress(uid.JPEGLSLossless, generate_instance_uid=False)
    assert len(pacs.stored) == 4 and len({result.SOPInstanceUID for result in pacs.stored}) == 2


def test_a_clock_that_is_set_back_a_day_strands_nothing(coordinate, new_pacs):
    pacs = new_pacs()
    daemon = coordinate(destinations=[pacs.destination])
    send(daemon.port, miniature())
    daemon.work()
    until(lambda: daemon.events("destination_unavailable"))
    send(daemon.port, miniature())
    pacs.start()
    daemon.clock.now -= 86_400
    until(lambda: daemon.events("clock_set_back"))
    daemon.clock.now += 400
    assert "jobs_waiting" in daemon.alerts()
    assert [case["state"] for case in daemon.deliver().status()["cases"]] == ["done"] * 2
