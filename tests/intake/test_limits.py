"""Limits give a quick refusal, and no peer can take more than its share."""

import socket
import struct
import subprocess
import zlib
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from pydicom import dcmread, uid
from pydicom.encaps import encapsulate
from pynetdicom import AE, AllStoragePresentationContexts, build_context, evt
from pynetdicom.sop_class import Verification

from senod.dimse._internals import server
from senod_workers.images.headers import reading, stated_pixels
from senod_workers.reasons import NotSearchedError, Reason
from support.images import changed, mammogram, miniature, save, stamp
from support.needs import HOST, program, until
from support.peers import associate, send, store_pdus


def encoded(dataset, syntax):
    dataset.file_meta.TransferSyntaxUID = syntax
    return dataset


def answers_to(association):
    """Return a list that fills with the status and comment of each response."""
    answers = []

    def note(event):
        answers.append((event.message.command_set.Status, event.message.command_set.get("ErrorComment")))

    association.bind(evt.EVT_DIMSE_RECV, note)
    return answers


def reasons(daemon):
    return [event["reason"] for event in daemon.events("image_refused")]


def test_an_object_over_the_size_limit_is_refused_and_the_association_goes_on(coordinate):
    daemon = coordinate(limits={"object_mb": 2})
    assert send(daemon.port, mammogram(), stamp()) == [0xC001, 0]
    assert len(daemon.files("inputs")) == 1 and reasons(daemon) == ["object_too_large"]


def test_the_refusal_comes_before_the_object_ends_and_a_sender_that_goes_on_is_cut_off(coordinate):
    daemon, image = coordinate(limits={"object_mb": 0.1}), stamp()
    association = associate(daemon.port, [image])
    answers, pdus = answers_to(association), store_pdus(association, image.SOPClassUID, bytes(1_000_000))
    for pdu in pdus[:9]:
        association.dul.send_pdu(pdu)
    assert until(lambda: answers, 10) == [(0xC001, "object_too_large")]
    assert daemon.files("incoming") == []
    for pdu in pdus[9:17]:
        association.dul.send_pdu(pdu)
    until(lambda: association.is_aborted, 10)


def test_dcmtk_understands_an_early_refusal(coordinate, tmp_path):
    daemon = coordinate(limits={"object_mb": 2})
    files = save(mammogram(), tmp_path), save(stamp(), tmp_path)
    command = [program("storescu"), "--verbose", "--no-halt", HOST, str(daemon.port), *files]
    said = subprocess.run(command, capture_output=True, text=True, check=False).stderr
    assert "Error: CannotUnderstand" in said and "(Success)" in said


def test_a_class_that_is_dropped_may_be_of_any_size(coordinate):
    daemon = coordinate(limits={"object_mb": 0.1})
    assert send(daemon.port, mammogram(SOPClassUID=uid.BreastTomosynthesisImageStorage)) == [0]


def test_a_deflated_image_is_kept_inflated(coordinate):
    daemon, image = coordinate(), mammogram()
    assert send(daemon.port, encoded(image, uid.DeflatedExplicitVRLittleEndian)) == [0]
    assert dcmread(daemon.files("inputs")[0]).PixelData == image.PixelData


@pytest.mark.parametrize(
    ("data", "answer"),
    [
        (zlib.compress(bytes(20_000_000), wbits=-15), (0xC001, "object_too_large")),
        (b"\xff" * 99, (0xC000, "bad_deflate")),
    ],
    ids=["huge", "damaged"],
)
def test_a_small_deflated_object_that_inflates_hugely_or_not_at_all_is_refused(data, answer, coordinate):
    daemon, image = coordinate(limits={"object_mb": 5}), encoded(stamp(), uid.DeflatedExplicitVRLittleEndian)
    association = associate(daemon.port, [image])
    answers = answers_to(association)
    for pdu in store_pdus(association, image.SOPClassUID, data):
        association.dul.send_pdu(pdu)
    assert until(lambda: answers, 10) == [answer]
    association.abort()
    assert daemon.files("incoming") == daemon.files("inputs") == []


def test_a_deflated_file_on_disk_is_measured_before_it_is_read(tmp_path, monkeypatch):
    file = save(encoded(stamp(PixelData=bytes(3_000_000)), uid.DeflatedExplicitVRLittleEndian), tmp_path)
    assert reading.read_identifying(file)
    monkeypatch.setattr(reading, "MAX_OBJECT_MB", 2)
    with pytest.raises(NotSearchedError, match=Reason.TOO_LARGE):
        reading.read_identifying(file)


@pytest.mark.parametrize("claim", [{"Rows": 60_000, "Columns": 60_000}, {"NumberOfFrames": 10_000_000}])
def test_a_header_that_states_too_many_pixels_is_refused(claim, coordinate):
    daemon = coordinate()
    assert send(daemon.port, stamp(**claim)) == [0xC001]
    assert reasons(daemon) == ["too_many_pixels"] and daemon.files("inputs") == []


@pytest.mark.parametrize(
    ("syntax", "marker", "offset", "size"),
    [
        (uid.JPEGLSLossless, b"\xff\xf7", 5, struct.pack(">HH", 60_000, 50_000)),
        (uid.JPEG2000Lossless, b"\xff\x4f\xff\x51", 8, struct.pack(">II", 60_000, 50_000)),
    ],
    ids=["JPEG-LS", "JPEG 2000"],
)
def test_the_size_in_a_compressed_stream_counts_whatever_the_header_says(syntax, marker, offset, size, tmp_path):
    image = miniature()
    image.compress(syntax)
    assert stated_pixels(save(image, tmp_path)) == np.prod(image.pixel_array.shape)
    stream = bytearray(image.PixelData[image.PixelData.index(marker) - 2 * (syntax == uid.JPEGLSLossless) :])
    at = stream.index(marker) + offset
    stream[at : at + len(size)] = size
    assert stated_pixels(save(changed(image, PixelData=encapsulate([bytes(stream)])), tmp_path)) == 3_000_000_000


def test_a_full_study_takes_no_more_images(coordinate):
    daemon, study = coordinate(limits={"images_a_study": 2}), uid.generate_uid()
    assert send(daemon.port, *(stamp(study_uid=study) for _ in range(3))) == [0, 0, 0xC001]
    assert reasons(daemon) == ["study_full"] and len(daemon.files("inputs")) == 2


def test_a_prefetched_prior_is_skipped_visibly_unless_it_is_sent_to_the_bulk_title(coordinate):
    daemon = coordinate(limits={"study_age_days": 7}, receiver={"bulk_called_titles": ["BACKLOG"]})
    prior = stamp(StudyDate=f"{datetime.now(UTC) - timedelta(days=700):%Y%m%d}")
    assert send(daemon.port, prior, prior) == [0, 0]
    assert [image["reason"] for image in daemon.case()["images"]] == ["too_old"] and daemon.files("inputs") == []
    assert send(daemon.port, stamp(), stamp(StudyDate="00000000"), stamp(StudyDate=None)) == [0] * 3
    assert send(daemon.port, prior, called="BACKLOG") == [0]
    assert daemon.status()["totals"]["images"] == {"pending": 4}


def test_a_peer_that_proposes_128_contexts_is_served(coordinate):
    classes = [stamp().SOPClassUID, *(context.abstract_syntax for context in AllStoragePresentationContexts[:127])]
    association = AE().associate(HOST, coordinate().port, [build_context(sop_class) for sop_class in classes])
    assert len(association.accepted_contexts) == 128 and association.send_c_store(stamp()).Status == 0
    association.release()


@pytest.mark.parametrize("last_words", [b"", b"\x04\0\0\0\x10\0abc"], ids=["never releases", "stalls in a PDU"])
def test_a_peer_that_falls_silent_loses_its_slot(last_words, coordinate):
    daemon = coordinate(receiver={"timeout_seconds": 2}, limits={"associations": 1})
    silent = associate(daemon.port, [stamp()])
    silent.dul.socket.socket.sendall(last_words)
    assert associate(daemon.port, [stamp()]).is_rejected
    assert until(lambda: daemon.events("sender_rejected"))[0]["reason"] == "too_many_associations"
    until(lambda: not silent.is_established, 30)
    until(lambda: (next_one := associate(daemon.port, [stamp()])).is_established and not next_one.release(), 30)


def test_a_pdu_of_absurd_length_ends_its_association(coordinate):
    association = associate(coordinate().port, [stamp()])
    association.dul.socket.socket.sendall(b"\x04\0\xff\xff\xff\xff")
    until(lambda: not association.is_established, 30)


def test_silent_connections_take_no_slot_and_the_oldest_give_way(coordinate, stack, monkeypatch):
    monkeypatch.setattr(server, "MOST_SILENT", 10)
    daemon = coordinate(limits={"associations": 1})
    silent = [stack.enter_context(socket.create_connection((HOST, daemon.port), timeout=30)) for _ in range(40)]
    silent[-1].sendall(b"\x01\0\0")
    assert send(daemon.port, stamp()) == [0]
    assert silent[0].recv(1) == b""


def test_a_thousand_probes_leave_nothing_behind_and_nothing_in_the_log(serve):
    daemon = serve(workers={"processes": 0}, log={"level": "debug"})
    process = daemon.child("coordinator")

    def probe(count):
        for index in range(count):
            with socket.create_connection((HOST, daemon.port)) as connection:
                connection.sendall(b"GET / HTTP/1.0\r\n\r\n" if index % 2 else b"")
        association = AE().associate(HOST, daemon.port, [build_context(Verification)])
        assert association.send_c_echo().Status == 0
        association.release()

    probe(100)
    threads, descriptors, memory = process.num_threads(), process.num_fds(), process.memory_info().rss
    probe(1000)
    until(lambda: process.num_threads() <= threads and process.num_fds() <= descriptors, 10)
    assert process.memory_info().rss < memory + 15e6
    assert [event["event"] for event in daemon.events()] == ["daemon_started"]


def test_a_long_error_still_gets_its_response(coordinate, monkeypatch):
    daemon, image = coordinate(), stamp()

    def fail(*_):
        raise OSError("an error text far longer than the 64 characters that a comment may have, " * 9)

    monkeypatch.setattr("senod.storage.spool.Spool.keep", fail)
    association = associate(daemon.port, [image])
    answer = association.send_c_store(image)
    association.release()
    assert (answer.Status, answer.ErrorComment) == (0xA700, "not_stored")
