"""Archives as they really behave: a real Orthanc, and stand-ins built from the reports of others."""

from datetime import date

import pytest
from pynetdicom import AE, evt

from senod.archives.archive import Query, StudyRecord
from senod.archives.listing import Lister
from senod.archives.lookup import look_up
from senod.dimse.query import MODALITY_WORKLIST_FIND, STUDY_ROOT_FIND
from senod.operations.links import archive_for, lookup_sources
from senod.settings.archives import Archive
from senod.settings.loading import Settings
from support.archives import StandIn
from support.daemon import operate, write_settings
from support.encodings import as_bytes
from support.fetching import JANUARY, fetch_to_the_end, fetched, old, visit
from support.images import stamp
from support.needs import HOST, free_port
from support.servers import orthanc_in
from support.web_peers import WebPeer

ODD_NUMBERS = ["23/0042", "A 1", "A&1", "A+1", "A#1", "Ä1", "A=1,2"]


@pytest.fixture(scope="module")
def orthanc(tmp_path_factory):
    """It has 70 studies of one day and time, gives 50 matches, and lets senod use no C-GET."""
    folder = tmp_path_factory.mktemp("archive")
    with orthanc_in(folder, "OrthancDicomWeb", LimitFindResults=50, LimitFindInstances=5) as orthanc:
        orthanc.keep(*(visit(number, StudyTime="000000") for number in range(70)))
        latin = {"SpecificCharacterSet": "ISO_IR 100"}
        orthanc.keep(*(visit(100 + n, "20220101", AccessionNumber=a, **latin) for n, a in enumerate(ODD_NUMBERS)))
        orthanc.keep(*(visit(200, "20220102", SeriesInstanceUID="2.25.2001") for _ in range(8)))
        for patient_id, name in (("PL", "Łęcka^Żaneta"), ("DE", "Müller^Eva Maria")):
            orthanc.keep(stamp(PatientID=patient_id, PatientName=name, SpecificCharacterSet="ISO_IR 192"))
        yield orthanc


def without_c_get(orthanc, port):
    orthanc.put("/modalities/senod", {"AET": "SENOD", "Host": HOST, "Port": port, "AllowGet": False})
    return old(orthanc.destination)


def linked(peer):
    return archive_for(Settings(), Archive(**peer))


@pytest.mark.parametrize("way", ["web", "destination"])
def test_orthanc_gives_all_70_studies_of_one_day_and_time_past_its_limit(orthanc, way):
    day = date(2023, 1, 10)
    found = Lister(linked(getattr(orthanc, way))).find_all(Query((day, day), modality="MG"))
    assert {study.accession for study in found} == {f"A{number}" for number in range(70)}


def test_orthanc_finds_accession_numbers_whose_escapes_it_does_not_decode(orthanc):
    lister = Lister(linked(orthanc.web))
    for number in ODD_NUMBERS:
        assert {study.accession for study in lister.find_all(Query(accession=number))} == {number}


@pytest.mark.parametrize("way", ["web", "destination"])
def test_a_series_that_orthanc_cuts_short_is_known_to_be(orthanc, way):
    images, is_whole = linked(getattr(orthanc, way)).breast_images(StudyRecord("2.25.201"))
    assert 5 <= len(images) < 8 and not is_whole


@pytest.mark.parametrize("way", ["web", "destination"])
def test_a_name_that_orthanc_garbles_comes_with_a_warning(orthanc, way):
    sources = lookup_sources(Settings(archives=[getattr(orthanc, way)]))
    (problem,) = look_up(sources, "PL").problems
    assert "gives the name as cka^aneta, which seems to have lost letters" in problem
    intact = look_up(sources, "DE")
    assert (intact.problems, intact.matches[0].patient_name) == ([], "Müller^Eva Maria")


def test_c_move_is_tried_when_c_get_is_accepted_and_then_refused(coordinate, orthanc):
    daemon = coordinate(archives=old(orthanc.destination), receiver={"allowed_senders": [{"ae_title": "SCANNER"}]})
    without_c_get(orthanc, daemon.port)
    checked = daemon.run("check").output
    assert "warn  from old: answers C-FIND, and offers C-MOVE, by which an image arrived; C-GET fails" in checked
    assert daemon.status()["cases"] == daemon.files("incoming") == []
    assert fetched(daemon, "--accession", "A1", "--accession", "A2") == ["A1", "A2"]


def test_the_check_tries_a_c_move_with_no_daemon_and_fails_if_no_image_arrives(orthanc, tmp_path):
    port = free_port()
    config = write_settings(tmp_path, archives=without_c_get(orthanc, port), receiver={"port": port})
    assert "C-MOVE, by which an image arrived" in operate(config, "check").output
    without_c_get(orthanc, free_port())
    checked = operate(config, "check")
    assert checked.exit_code == 1 and "FAIL  from old: it answers C-FIND, but C-GET fails" in checked.output
    assert not (tmp_path / "senod-data").exists()


def test_the_check_fails_an_archive_that_searches_and_does_not_retrieve(tmp_path):
    stand_in = StandIn(images=[visit(1)])
    stand_in.send = lambda *_: (501, b"")
    with WebPeer(stand_in.answer) as peer:
        config = write_settings(tmp_path, archives=old({"url": peer.url}))
        assert "FAIL  from old: it answers a DICOMweb search, but WADO-RS fails" in operate(config, "check").output
        stand_in.studies.clear()
        assert "warn  from old: answers a DICOMweb search, but lists no MG image" in operate(config, "check").output


def test_the_check_takes_an_answer_that_is_cut_before_its_first_match_for_an_answer(tmp_path, stack):
    entity = AE("OLD")
    for model in (STUDY_ROOT_FIND, MODALITY_WORKLIST_FIND):
        entity.add_supported_context(model)
    cancelled = [(evt.EVT_C_FIND, lambda _: iter([(0xFE00, None)]))]
    server = entity.start_server((HOST, 0), block=False, evt_handlers=cancelled)
    stack.callback(server.shutdown)
    worklist = {"name": "ris", "ae_title": "OLD", "host": HOST, "port": server.server_address[1]}
    cut = stack.enter_context(WebPeer(lambda _: (200, [], {"Warning": "299 old: There are additional results"})))
    config = write_settings(tmp_path, archives=old({"url": cut.url}), modality_worklists=[worklist])
    said = operate(config, "check").output
    assert "warn  from old: answers a DICOMweb search, but lists no MG image" in said
    assert "ok    worklist ris: answers a query" in said


def test_an_incomplete_fetch_keeps_what_was_listed_and_names_the_day(coordinate, stack, tmp_path):
    images = [*(visit(number) for number in range(6)), visit(6, "20230120")]
    stand_in = StandIn(images=images, limit=5, refused=("StudyTime", "PatientID", "AccessionNumber"))
    daemon = coordinate(archives=old({"url": stack.enter_context(WebPeer(stand_in.answer)).url}))
    done = fetch_to_the_end(daemon, *JANUARY, "--out", tmp_path / "out", seconds_a_look=10)
    assert sorted(case["accession"] for case in daemon.status()["cases"]) == ["A0", "A1", "A2", "A3", "A4", "A6"]
    assert done.returncode == 1 and "not listed: 2023-01-10 to 2023-01-10: the archive may have more" in done.stdout
    assert "6 of 6 studies fetched, and the archive may have more" in done.stdout


@pytest.mark.parametrize("accepts", ["multipart/related", "application/dicom"])
def test_an_image_with_no_multipart_around_it_is_read(coordinate, stack, accepts):
    stand_in = StandIn(images=[visit(1)])
    bare = 200, as_bytes(stand_in.images[0]), {"Content-Type": "application/dicom"}
    stand_in.send = lambda _image, accept: bare if accept.startswith(accepts) else (406, b"")
    daemon = coordinate(archives=old({"url": stack.enter_context(WebPeer(stand_in.answer)).url}))
    assert fetched(daemon, "--accession", "A1") == ["A1"]


@pytest.mark.parametrize(
    "element", [{"vr": "IS", "Value": ["4,0"]}, {"vr": "IS", "Value": 4}, {"Value": [[]]}, None, "4", {"vr": "??"}]
)
def test_a_malformed_element_is_ignored(element):
    match = {"0020000D": {"Value": ["2.25.2"]}, "00201208": element, "00100010": element}
    with WebPeer(lambda request: (200, [match] * ("offset=0" in request.path))) as peer:
        assert [study.uid for study in linked({"name": "old", "url": peer.url}).find(Query())] == ["2.25.2"]


def test_the_query_of_the_url_is_kept_and_a_busy_token_server_is_waited_for(coordinate, stack):
    peer = stack.enter_context(WebPeer(StandIn(images=[visit(1)]).answer))
    tokens = stack.enter_context(WebPeer(lambda _: (200, {"access_token": "t"}), answers=[(503, b""), (502, b"")]))
    oauth2 = {"token_url": tokens.url, "client_id": "senod", "client_secret": "secret"}
    daemon = coordinate(archives=old({"url": f"{peer.url}/web/?key=a%2Fb", "oauth2": oauth2}))
    assert fetched(daemon, "--accession", "A1") == ["A1"]
    assert all(request.path.startswith("/web/studies") and "?key=a%2Fb" in request.path for request in peer.requests)


def test_a_token_is_read_from_a_file_that_another_program_renews(coordinate, stack, tmp_path):
    stand_in, file = StandIn(images=[visit(1), visit(2)]), tmp_path / "token"
    valid = "first"

    def answer(request):
        return stand_in.answer(request) if request.headers["Authorization"] == f"Bearer {valid}" else (401, b"")

    daemon = coordinate(archives=old({"url": stack.enter_context(WebPeer(answer)).url, "token_file": "../token"}))
    assert "FAIL  from old: senod has no token: check oauth2 or token_file" in daemon.run("check").output
    file.write_text("first\n")
    assert fetched(daemon, "--accession", "A1") == ["A1"]
    file.write_text(valid := "second")
    assert fetched(daemon, "--accession", "A2") == ["A1", "A2"]
