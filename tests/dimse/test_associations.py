"""Negotiation with peers that bend the standard, and a log line for every association that goes wrong."""

import socket
import ssl

import pytest
from pydicom import uid
from pynetdicom import AE, build_context, evt
from pynetdicom.pdu import A_ASSOCIATE_AC, A_ASSOCIATE_RQ
from pynetdicom.sop_class import Verification

from senod.delivery.transport import Stored
from support.images import stamp
from support.needs import HOST, until
from support.peers import associate
from support.transports import result_file, transport_to

MAMMOGRAM = uid.DigitalMammographyXRayImageStorageForPresentation


def request_bytes(port, **options):
    """Return an A-ASSOCIATE-RQ as pynetdicom writes it."""
    sent, entity = [], AE("SCANNER")
    entity.implementation_version_name = "SCANNER_1______"
    handlers = [(evt.EVT_DATA_SENT, lambda event: sent.append(event.data))]
    entity.associate(HOST, port, [build_context(Verification)], "SENOD", evt_handlers=handlers, **options).release()
    return sent[0]


def answer_to(port, data):
    with socket.create_connection((HOST, port), timeout=30) as connection:
        connection.sendall(data)
        return connection.recv(1)


def test_titles_and_a_version_name_padded_with_nuls_are_accepted_and_matched(coordinate):
    daemon = coordinate(receiver={"allowed_senders": [{"ae_title": "SCANNER"}]})
    request = request_bytes(daemon.port)
    padded = request[:10] + request[10:42].replace(b" ", b"\0") + request[42:].replace(b"______", bytes(6))
    assert padded.count(b"\0") == request.count(b"\0") + 9 + 11 + 6
    assert answer_to(daemon.port, padded) == b"\x02"


def test_a_pacs_whose_version_name_is_padded_with_nuls_gets_results(pacs, tmp_path, monkeypatch):
    encode = A_ASSOCIATE_AC.encode
    monkeypatch.setattr(A_ASSOCIATE_AC, "encode", lambda pdu: encode(pdu).replace(b"PYNETDICOM_", b"PACS" + bytes(7)))
    file = result_file(tmp_path)
    assert list(transport_to(**pacs.destination).store([file])) == [Stored(file)]


@pytest.mark.parametrize("spoil", [(b"SCANNER ", b"SCAN\x01ER "), (b"\x00\x01\x00\x00SENOD", b"\x00\x00\x00\x00SENOD")])
def test_a_request_that_cannot_be_used_is_aborted_and_logged(coordinate, spoil):
    daemon = coordinate()
    request = request_bytes(daemon.port)
    A_ASSOCIATE_RQ().decode(request)
    assert answer_to(daemon.port, request.replace(*spoil)) == b"\x07"
    assert [(e["reason"], e["address"]) for e in daemon.events("sender_rejected")] == [("bad_request", HOST)]


def test_a_sender_that_speaks_tls_to_a_plain_port_is_logged(coordinate):
    daemon = coordinate()
    with socket.create_connection((HOST, daemon.port)) as connection, pytest.raises(OSError, match=r"EOF|reset"):
        ssl.create_default_context().wrap_socket(connection, server_hostname=HOST)
    assert [event["reason"] for event in daemon.events("sender_rejected")] == ["tls_failed"]


@pytest.mark.parametrize(
    ("end", "reasons"),
    [
        (lambda association: association.release(), []),
        (lambda association: association.abort(), ["by_sender"]),
        (lambda association: association.dul.socket.socket.shutdown(socket.SHUT_RDWR), ["connection_lost"]),
        (lambda association: association.dul.socket.send(bytes([9, 0, 0, 0, 0, 0])), ["protocol_error"]),
        (lambda association: None, ["timed_out"]),
    ],
)
def test_every_association_that_is_not_released_is_logged_once_with_why(coordinate, end, reasons):
    daemon = coordinate(receiver={"timeout_seconds": 1.5})
    association = associate(daemon.port, [stamp()])
    end(association)
    until(lambda: not association.is_alive() and len(daemon.events("association_aborted")) >= len(reasons))
    assert [(e["reason"], e["sender"]) for e in daemon.events("association_aborted")] == [
        (r, "SCANNER") for r in reasons
    ]


def test_each_context_gets_the_first_usable_syntax_of_its_own_list(coordinate):
    explicit, implicit, jpeg = uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian, uid.JPEGLosslessSV1
    lists = [explicit, implicit], [uid.MPEG2MPML, jpeg, explicit], [implicit, explicit, jpeg]
    association = AE().associate(HOST, coordinate().port, [build_context(MAMMOGRAM, each) for each in lists])
    association.release()
    assert [context.transfer_syntax[0] for context in association.accepted_contexts] == [explicit, jpeg, implicit]


def test_neither_model_of_storage_commitment_is_taken_for_storage_and_the_refusal_is_logged(coordinate):
    daemon, push, pull = coordinate(), "1.2.840.10008.1.20.1", "1.2.840.10008.1.20.2"
    association = AE().associate(HOST, daemon.port, [build_context(push), build_context(pull)])
    assert len(association.rejected_contexts) == 2
    assert until(lambda: daemon.events("sender_rejected"))[0]["reason"] == "no_usable_context"
