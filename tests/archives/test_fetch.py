"""`senod fetch` and polling, against Orthanc and against an archive that misbehaves."""

import csv
import shutil
import signal
import subprocess
from contextlib import closing
from datetime import UTC, date, datetime, timedelta
from itertools import repeat

import pytest
from pydicom import Dataset, uid

from senod.archives import fetcher
from senod.archives.lookup import look_up
from senod.ledger.database import Ledger
from senod.ledger.fetching import fetches
from senod.service import housekeeping
from senod.settings.archives import is_within
from support.daemon import SENOD, operate, senod, write_settings
from support.encodings import as_bytes
from support.fetching import JANUARY, fetched, old, visit
from support.images import FOUR_VIEWS, changed, miniature, save, stamp
from support.needs import HOST, free_port, until
from support.peers import send
from support.servers import orthanc_in
from support.web_peers import WebPeer


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    """Six mammography studies in January, which is past its limit on matches, and others that must be left."""
    with orthanc_in(tmp_path_factory.mktemp("archive"), "OrthancDicomWeb", LimitFindResults=5) as orthanc:
        orthanc.images = [visit(0, make=miniature, view=view) for view in FOUR_VIEWS[:2]]
        orthanc.keep(*orthanc.images, *(visit(n, f"202301{5 * n:02}") for n in range(1, 6)), visit(6, "20230201"))
        ultrasound = {"SOPClassUID": uid.UltrasoundImageStorage, "Modality": "US"}
        volume = {"SOPClassUID": uid.BreastTomosynthesisImageStorage, "NumberOfFrames": 40}
        orthanc.keep(visit(7, **ultrasound), visit(1, "20230105", **ultrasound), visit(2, **volume))
        yield orthanc


def rows(table):
    with table.open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("way", ["get", "move", "web"])
def test_a_month_is_fetched_past_the_limit_with_only_its_breast_images_and_nothing_is_sent(
    coordinate, archive, pacs, way
):
    archives = old(archive.web) if way == "web" else old(archive.destination, retrieve=way)
    receiver = {"quiet_seconds": 3600, "allowed_senders": [{"ae_title": "SCANNER"}]}
    daemon = coordinate(
        archives=archives, destinations=[pacs.destination], receiver=receiver, limits={"study_age_days": 7}
    )
    archive.know_senod_at(daemon.port)
    assert fetched(daemon, *JANUARY) == [f"A{number}" for number in range(6)]
    assert len(daemon.events("image_received")) == 7 and daemon.events("object_ignored") == []
    assert {event["trigger"] for event in daemon.events("study_completed")} == {"fetched"}
    assert pacs.offered == [] and daemon.status()["destinations"][0]["waiting"] == 0
    assert "ok    from old: answers" in daemon.run("check").output
    assert not any(word in str(daemon._logs) for word in ("'P1'", "'A1'", "2.25.2'"))


def test_with_no_daemon_the_command_gives_the_tables_of_senod_analyze(archive, tmp_path):
    config, numbers = write_settings(tmp_path / "site", archives=old(archive.destination)), tmp_path / "numbers.csv"
    numbers.write_bytes(b'\xef\xbb\xbf"A0"\r\n\r\n A99 \r\n')
    done = senod("fetch", "old", "--accessions", numbers, "--out", tmp_path / "fetched", "--config", config)
    assert done.returncode == 1 and "not listed: A99: the archive has no such study" in done.stdout
    assert "1 of 1 studies fetched" in done.stdout
    for image in archive.images:
        save(image, tmp_path / "files")
    assert operate(config, "analyze", tmp_path / "files", "--out", tmp_path / "analysed").exit_code == 0

    def table(folder, name):
        own = {"image", "file_sha256", "path", "report", "preview"}
        return sorted([cell for cell in row.items() if cell[0] not in own] for row in rows(tmp_path / folder / name))

    for name in ("exams.csv", "images.csv", "findings.csv"):
        assert table("fetched", name) == table("analysed", name)
    assert [(row["path"], row["status"]) for row in rows(tmp_path / "fetched/images.csv")] == [("A0", "analysed")] * 2


def test_it_waits_for_its_hours_is_stopped_by_ctrl_c_and_resumes_without_fetching_twice(
    coordinate, archive, monkeypatch
):
    monkeypatch.setattr(fetcher, "MOST_UNFINISHED", 2)
    daemon = coordinate(archives=old(archive.web))
    hour = datetime.fromtimestamp(daemon.clock.now, UTC).astimezone().hour
    command = [*SENOD, "fetch", "old", *JANUARY, "--hours", f"{(hour + 2) % 24}-{(hour + 4) % 24}"]
    with subprocess.Popen([*command, "--config", daemon.config], stderr=subprocess.PIPE, text=True) as process:
        assert "Waiting: it is outside the hours" in process.stderr.readline()
        assert daemon.status()["cases"] == [] and "Fetch from old: running" in daemon.run("status").output
        daemon.clock.now += 2 * 3600
        until(lambda: len(daemon.events("study_fetched")) == 2)
        assert len(daemon.events("study_fetched")) == 2 == daemon.status()["totals"]["cases"]
        assert daemon.status()["jobs"]["waiting"] == daemon.status()["jobs"]["bulk_waiting"] > 0
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130
    daemon.work()
    assert [(each["state"], each["studies"]["waiting"]) for each in daemon.status()["fetches"]] == [("stopped", 4)]
    assert len(fetched(daemon, *JANUARY)) == 6 and daemon.events("image_repeated") == []


@pytest.mark.parametrize("keeps_pixels", [True, False])
def test_a_study_that_was_fetched_is_reported_when_it_is_wanted_after_all(
    coordinate, archive, pacs, monkeypatch, keeps_pixels
):
    monkeypatch.setattr(housekeeping, "FETCHED_CASES_KEPT", int(keeps_pixels))
    daemon = coordinate(archives=old(archive.destination), destinations=[pacs.destination])
    fetched(daemon, "--accession", "A0")
    until(lambda: bool(daemon.files("inputs")) == keeps_pixels)
    assert (
        "2 analysed" in daemon.run("fetch", "old", "--accession", "A0", "--out", daemon.data_dir.parent / "out").output
    )
    if keeps_pixels:
        send(daemon.port, *archive.images)
    else:
        fetched(daemon, "--accession", "A0", "--send")
    daemon.deliver()
    assert sorted(result.Modality for result in pacs.offered) == ["OT", "SR"]


def test_a_study_that_was_dropped_as_too_old_is_not_sent_when_it_is_fetched(coordinate, archive, pacs):
    daemon = coordinate(archives=old(archive.web), destinations=[pacs.destination], limits={"study_age_days": 7})
    send(daemon.port, *archive.images)
    fetched(daemon, "--accession", "A0")
    assert len(daemon.deliver().events("image_analysed")) == 2 and pacs.offered == []


def test_it_leaves_twice_the_reserve_free(coordinate, archive, tmp_path):
    reserve_mb = shutil.disk_usage(tmp_path).free * 0.7 / 1e6
    daemon = coordinate(archives=old(archive.web), limits={"reserve_mb": reserve_mb})
    daemon.run("fetch", "old", *JANUARY, "--detach")
    until(lambda: daemon.status()["fetches"][0]["reason"] == "no_room")
    assert daemon.status()["cases"] == [] and send(daemon.port, stamp()) == [0]


def test_a_study_that_does_not_arrive_is_tried_three_times(coordinate, archive):
    daemon = coordinate(archives=old(archive.destination, retrieve="move"))
    archive.know_senod_at(free_port())
    assert fetched(daemon, "--accession", "A1", seconds_a_look=10) == []
    assert len(daemon.events("fetch_postponed")) == 2 and len(daemon.events("fetch_failed")) == 1


def test_an_archive_that_does_not_know_the_wildcard_for_syntaxes_is_asked_without_it(coordinate, stack):
    image = visit(1)
    match = {tag: value for tag, value in image.to_json_dict().items() if tag[:4] in ("0008", "0020")}

    def answer(request):
        if "offset=" in request.path:
            return 200, [match] * ("offset=0" in request.path)
        if "transfer-syntax" in request.headers["Accept"]:
            return 400, b""
        return 200, b"--b\r\n\r\n" + as_bytes(image) + b"\r\n--b--", {"Content-Type": "multipart/related; boundary=b"}

    daemon = coordinate(archives=old({"url": stack.enter_context(WebPeer(answer)).url}))
    assert fetched(daemon, "--accession", "A1") == ["A1"]


def test_a_look_up_that_is_cut_short_says_so_and_does_not_pass_for_an_unknown_patient():
    found = look_up({"lax": lambda _: repeat(changed(Dataset(), PatientID="OTHER"))}, "P1")
    assert found.matches == [] and found.problems == ["lax gave more than 500 matches, and the rest were not read."]


def test_a_poll_brings_new_studies_late_views_and_corrections_once_and_sends_their_results(
    coordinate, stack, tmp_path, monkeypatch
):
    monkeypatch.setattr(fetches, "RELIST_SECONDS", 60)
    orthanc = stack.enter_context(orthanc_in(tmp_path, OverwriteInstances=True))
    orthanc.keep(visit(1))
    daemon = coordinate(archives=old(orthanc.destination, poll_seconds=1), destinations=[orthanc.destination])
    today = f"{datetime.fromtimestamp(daemon.clock.now, UTC).astimezone():%Y%m%d}"
    images = [visit(2, today, miniature, view) for view in FOUR_VIEWS[:2]]
    for count, image in enumerate(images, start=1):
        orthanc.keep(image)
        until(lambda count=count: len(daemon.events("study_fetched")) == count)
        daemon.deliver()
    assert sorted(each.Modality for each in orthanc.studies()["2.25.3"]) == ["MG", "MG", "OT", "OT", "SR", "SR"]

    def corrected(count):
        daemon.work().clock.now += 5
        return len(daemon.events("image_corrected")) == count and daemon.deliver()

    orthanc.delete_everything()
    orthanc.keep(*(changed(image, PatientName="Lind^Eva") for image in images))
    until(lambda: corrected(2))
    assert {str(each.PatientName) for each in orthanc.studies()["2.25.3"] if each.Modality == "SR"} == {"Lind^Eva"}

    orthanc.keep(changed(images[0], ImageLaterality="L"))  # the study's own record stays as it is
    until(lambda: corrected(3))
    assert [event["fields"] for event in daemon.events("image_corrected")] == [["patient_name"]] * 2 + [["side"]]
    assert [len(daemon.events(f"{name}_received")) for name in ("image", "copy")] == [2, 3]
    assert daemon.events("image_repeated") == daemon.events("object_ignored") == []
    assert [each["state"] for each in daemon.status()["fetches"]] == ["polling"]


def test_a_poll_lists_an_unchanged_study_again_only_after_a_while_and_behind_new_ones(tmp_path):
    day = date(2023, 1, 1)
    with closing(Ledger(tmp_path / "ledger.sqlite")) as ledger, ledger.transaction() as db:
        fetches.start_poll(db, "old", (day, day), 0)
        (poll,) = fetches.running(db, "old")

        def retrieved_at(now, *uids):
            fetches.add_studies(db, poll, [(each, day, 4, "details") for each in uids], now)
            while study := fetches.next_study(db, poll.id, now):
                fetches.retrieved(db, study.id, now)
                yield study.uid

        assert [*retrieved_at(1000, "1")] == ["1"] and [*retrieved_at(2000, "1")] == []
        assert [*retrieved_at(3000, "1", "2")] == ["2", "1"]


def test_a_poll_that_keeps_failing_turns_health_red_and_catches_up_afterwards(coordinate):
    peer = WebPeer(lambda request: (204, b""))
    daemon = coordinate(archives=old({"url": peer.url}, poll_seconds=1))
    first = datetime.fromtimestamp(daemon.clock.now - 86_400, UTC).astimezone()
    until(lambda: daemon.events("fetch_postponed"))
    daemon.clock.now += 10 * 86_400
    assert daemon.alerts() == ["poll_failing"]
    last = datetime.fromtimestamp(daemon.clock.now, UTC).astimezone() + timedelta(days=1)  # for a scanner further east
    with peer:
        until(lambda: any(f"StudyDate={first:%Y%m%d}-{last:%Y%m%d}" in request.path for request in peer.requests))
        assert daemon.alerts() == []


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["new", *JANUARY], "no archive has that name; the settings have old"),
        (["old"], "give either --from and --to, or accession numbers"),
        (["old", "--from", "2023-02-01", "--to", "2023-01-01"], "--from must lie between"),
        (["old", "--accession", "A*"], "the accession number A* must have 1 to 64 characters, and none of * ?"),
        (["old", *JANUARY, "--hours", "nights"], "--hours must look like 20:00-06:00"),
        (["old", *JANUARY], "the archive old does not answer"),
    ],
)
def test_a_fetch_that_cannot_start_says_why(tmp_path, arguments, words):
    config = write_settings(tmp_path, archives=old({"ae_title": "OLD", "host": HOST, "port": free_port()}))
    done = operate(config, "fetch", *arguments, "--out", tmp_path / "out")
    assert done.exit_code == 2 and words in done.output


def test_hours_may_cross_midnight():
    times = [datetime(2023, 1, 1, hour, tzinfo=UTC).time() for hour in (5, 6, 19, 20)]
    assert [is_within("20:00-06:00", each) for each in times] == [True, False, False, True]
    assert [is_within("6-20", each) for each in times] == [False, True, True, False]
