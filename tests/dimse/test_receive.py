"""The storage SCP, over real sockets."""

import os
import random
import struct
import subprocess
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from itertools import pairwise

import pytest
from pydicom import dcmread, uid
from pynetdicom import AE, build_context
from pynetdicom.sop_class import StudyRootQueryRetrieveInformationModelFind

from senod_workers.analyses import input_classes
from senod_workers.contract import DECODABLE_SYNTAXES
from support.images import mammogram, stamp
from support.needs import HOST, program, until
from support.peers import associate, send, store_pdus


def test_dcmtk_gets_an_echo(coordinate):
    assert subprocess.run([program("echoscu"), HOST, str(coordinate().port)], check=False).returncode == 0


def test_success_means_that_the_image_is_in_the_spool_and_the_ledger(coordinate, monkeypatch):
    daemon, image, synced, fsync = coordinate(), mammogram(), [], os.fsync
    monkeypatch.setattr(os, "fsync", lambda descriptor: (synced.append(os.fstat(descriptor).st_ino), fsync(descriptor)))
    assert send(daemon.port, image) == [0]
    (file,) = daemon.files("inputs")
    assert dcmread(file).PixelData == image.PixelData
    assert {file.stat().st_ino, file.parent.stat().st_ino} <= set(synced)
    assert daemon.status()["totals"]["images"] == {"pending": 1}


def test_an_image_that_cannot_be_stored_is_not_acknowledged(coordinate):
    daemon = coordinate()
    (daemon.data_dir / "inputs").rmdir()
    assert send(daemon.port, stamp()) == [0xA700]
    assert daemon.status()["totals"]["cases"] == 0


def test_each_kept_class_is_accepted_in_each_syntax_that_can_be_decoded_and_nothing_else(coordinate):
    every = [(sop_class, syntax) for sop_class in input_classes() for syntax in DECODABLE_SYNTAXES]
    unwanted = [(input_classes()[0], uid.MPEG2MPML), (StudyRootQueryRetrieveInformationModelFind, every[0][1])]
    port, mostly_dropped = coordinate().port, (uid.BreastTomosynthesisImageStorage, uid.JPEG2000MC)
    for wanted in (every[::2], [*every[1::2], mostly_dropped]):  # an association has 128 contexts at most
        association = AE().associate(HOST, port, [build_context(*pair) for pair in wanted + unwanted])
        accepted = {(context.abstract_syntax, context.transfer_syntax[0]) for context in association.accepted_contexts}
        association.release()
        assert accepted == set(wanted)


def test_other_storage_classes_succeed_and_are_dropped(coordinate):
    daemon = coordinate()
    classes = uid.BreastTomosynthesisImageStorage, uid.UltrasoundImageStorage, uid.EncapsulatedPDFStorage
    study = uid.generate_uid()
    others = [stamp(study_uid=study, SOPClassUID=other) for other in (*classes, uid.BasicTextSRStorage, "1.2.3.4.5")]
    assert send(daemon.port, *others[:2], stamp(study_uid=study), *others[2:]) == [0] * 6
    assert daemon.status()["totals"]["ignored"] == {"other_class": 5}
    assert len(daemon.events("object_ignored")) == 5
    until(lambda: len(daemon.files("inputs")) == 1 and not daemon.files("incoming"), 10)


def test_the_same_image_from_eight_senders_at_once_is_kept_once(coordinate):
    daemon, image = coordinate(), mammogram()
    with ThreadPoolExecutor(8) as senders:
        assert list(senders.map(lambda _: send(daemon.port, deepcopy(image)), range(8))) == [[0]] * 8
    (file,) = daemon.files("inputs")
    assert dcmread(file).PixelData == image.PixelData


def test_one_study_uid_under_two_patients_is_two_cases(coordinate):
    daemon, study = coordinate(), uid.generate_uid()
    send(daemon.port, stamp(study_uid=study, PatientID="A"), stamp(study_uid=study, PatientID="B"))
    assert daemon.status()["totals"]["cases"] == 2


def test_no_received_value_becomes_part_of_a_path(coordinate):
    daemon = coordinate()
    assert send(daemon.port, stamp(study_uid="../odd", SOPInstanceUID="../odd", PatientID="odd")) == [0]
    assert len(daemon.files("inputs")) == 1
    assert list(daemon.data_dir.parent.rglob("*odd*")) == []


@pytest.mark.parametrize(
    ("allowed", "is_admitted"),
    [
        ({"ae_title": "SCANNER"}, True),
        ({"ae_title": "SCANNER", "address": "127.0.0.0/8"}, True),
        ({"ae_title": "OTHER"}, False),
        ({"ae_title": "SCANNER", "address": "192.0.2.7"}, False),
    ],
)
def test_only_allowed_senders_are_admitted(allowed, is_admitted, coordinate):
    daemon = coordinate(receiver={"allowed_senders": [allowed]})
    association = associate(daemon.port, [stamp()])
    assert association.is_established == is_admitted
    association.release()
    assert len(daemon.events("sender_rejected")) == (not is_admitted)


def test_a_transfer_is_under_way_until_it_breaks_off_and_then_leaves_nothing(coordinate):
    daemon, image = coordinate(), stamp()
    association = associate(daemon.port, [image])
    for pdu in store_pdus(association, image.SOPClassUID, bytes(100_000))[:-1]:
        association.dul.send_pdu(pdu)
    until(lambda: daemon.files("incoming"), 10)
    association.abort()
    until(lambda: daemon.events("transfer_broken"), 10)
    assert daemon.files("incoming") == [] and daemon.status()["totals"]["cases"] == 0


@pytest.mark.parametrize("seed", range(3))
def test_a_data_set_is_kept_byte_for_byte_however_it_is_cut_into_fragments_and_pdus(seed, coordinate):
    daemon, image, rng = coordinate(), stamp(), random.Random(seed)
    association, data = associate(daemon.port, [image]), rng.randbytes(400_000)
    ((context_id, command),) = store_pdus(association, image.SOPClassUID, data)[0].presentation_data_value_list
    cuts = [0, *sorted(rng.choices(range(len(data)), k=300)), len(data)]
    pieces = [data[start:end] for start, end in pairwise(cuts)]
    fragments = [command, *(b"\0" + piece for piece in pieces[:-1]), b"\2" + pieces[-1]]
    items, pdus = [struct.pack(">IB", 1 + len(each), context_id) + each for each in fragments], []
    while items:
        count = rng.choice([1, 1, 1, 1, 2, 3])
        body, items = b"".join(items[:count]), items[count:]
        pdus.append(struct.pack(">BxI", 4, len(body)) + body)
    association.dul.socket.socket.sendall(b"".join(pdus))
    until(lambda: daemon.events("image_received"), 10)
    association.abort()
    assert daemon.files("inputs")[0].read_bytes().endswith(data)


def test_bytes_that_are_no_data_set_are_kept_for_a_job_to_fail_on(coordinate):
    daemon, image = coordinate(), stamp()
    association = associate(daemon.port, [image])
    for pdu in store_pdus(association, image.SOPClassUID, b"not a data set" * 10):
        association.dul.send_pdu(pdu)
    until(lambda: daemon.events("image_received"), 10)
    association.abort()
    assert daemon.files("inputs")[0].read_bytes().endswith(b"not a data set")
