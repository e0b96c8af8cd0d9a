"""What a reading worklist is told, by HL7 and by webhook, as a study is reported, corrected and withdrawn."""

import asyncio
import json
import re
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import replace
from datetime import UTC, datetime

import hl7
import pytest
from hl7.mllp import start_hl7_server
from hypothesis import given
from hypothesis import strategies as st

from senod.delivery.transport import PeerError, Setback
from senod.http_client import WebLink
from senod.ledger.database import read_only
from senod.ledger.results.worklists import finding_numbers
from senod.settings.destinations import Destination
from senod.storage.spool import Spool
from senod.worklists.hl7_v2 import Hl7Messenger, oru
from senod.worklists.notice import Notice, NoticeChange
from senod.worklists.webhook import WebhookMessenger
from senod_workers.contract import WorklistFlag, WorklistState
from support.daemon import operate, write_settings
from support.images import FOUR_VIEWS, changed, mammogram, miniature
from support.needs import HOST, ROOT, free_port, is_listening, until
from support.peers import send
from support.reading import CadReport
from support.web_peers import WebPeer

NOTICE = Notice(
    *("5f0c1e7a9b3d42c86e10", "91b7d0c4e6a2f8135d77", NoticeChange.NEW, WorklistState.MARKED, 0.912, True),
    *(datetime(2027, 1, 5, 9, 30, tzinfo=UTC), "2.25.5678", "P123", "HOSPITAL", "DOE^JANE", "19600102", "F", "A42"),
    *("2.25.1234", "20270105"),
)


class Ris:
    """The MLLP server of python-hl7. Each of the `answers` in turn makes the acknowledgement of a message."""

    def __init__(self, stack, *answers):
        self.messages, self._answers, self._is_stopped = [], list(answers), False
        self.destination = {"name": "ris", "protocol": "hl7", "host": HOST, "port": free_port()}
        thread = threading.Thread(target=lambda: asyncio.run(self._serve()))
        thread.start()
        stack.callback(thread.join)
        stack.callback(setattr, self, "_is_stopped", True)
        until(lambda: is_listening(self.destination["port"]))

    async def _serve(self):
        server = await start_hl7_server(self._talk, HOST, self.destination["port"], encoding="utf-8")
        while not self._is_stopped:
            await asyncio.sleep(0.02)
        server.close()

    async def _talk(self, reader, writer):
        with suppress(asyncio.IncompleteReadError, asyncio.CancelledError), closing(writer):
            while True:
                self.messages.append(message := await reader.readmessage())
                if answer := self._answers.pop(0)(message) if self._answers else message.create_ack():
                    writer.writemessage(answer)


def test_the_manual_shows_the_messages_that_are_sent(stack):
    manual, hook = (ROOT / "docs/connecting.md").read_text(), stack.enter_context(WebPeer(lambda request: (204, b"")))
    assert oru(NOTICE, "SENOD", "RIS", "").replace("\r", "\n") in manual
    WebhookMessenger(WebLink(Destination(name="hook", protocol="webhook", url=hook.url))).send(NOTICE)
    assert json.loads(hook.requests[0].body) == json.loads(manual.partition("```json")[2].partition("```")[0])


@given(st.text(st.sampled_from("|^~\\&\r\n\x0b\x1cAb 1Ü山"), max_size=12))
def test_no_text_of_a_header_becomes_a_field_or_a_segment(text):
    written = oru(replace(NOTICE, patient_id=f"<{text}>", accession=f"<{text}>"), "SENOD", "", "")
    message = hl7.parse(written)
    assert [str(segment[0]) for segment in message] == ["MSH", "PID", "OBR", "OBX", "OBX", "OBX"]
    assert message["PID.F3.R1.C1"] == message["OBR.F18"] == f"<{''.join(filter(str.isprintable, text))}>"
    assert (message["PID.F3.R1.C4"], message["OBR.F25"]) == ("HOSPITAL", "P") and not set(written) & set("\n\x0b\x1c")


@pytest.mark.parametrize(
    ("answer", "reason", "setback"),
    [
        (lambda message: message.create_ack("AE"), "refused_AE", Setback.REFUSED),
        (lambda message: message.create_ack("AR"), "refused_AR", Setback.TRANSIENT),
        (lambda message: hl7.parse("MSH|^~\\&|RIS\rMSA|AA|another"), "not_confirmed", Setback.TRANSIENT),
        (lambda message: "OK", "bad_answer", Setback.TRANSIENT),
        (lambda message: None, "timed_out", Setback.TIMED_OUT),
    ],
)
def test_only_an_acknowledgement_of_this_very_message_delivers_it(stack, answer, reason, setback):
    messenger = Hl7Messenger("SENOD", Destination(**Ris(stack, answer).destination, timeout_seconds=1))
    with pytest.raises(PeerError) as raised:
        messenger.send(NOTICE)
    assert (raised.value.reason, raised.value.setback) == (reason, setback)
    messenger.send(NOTICE)


def test_a_refusal_gives_the_operator_the_words_of_its_error_segment(stack):
    refusal = hl7.parse(
        "MSH|^~\\&|RIS\rMSA|AE|5f0c1e7a9b3d42c86e10\rERR|||204^Unknown^HL70357|E||||There is no order A42"
    )
    with pytest.raises(PeerError) as raised:
        Hl7Messenger("SENOD", Destination(**Ris(stack, lambda _: refusal).destination)).send(NOTICE)
    assert raised.value.comment == "There is no order A42"


def ack(code):
    return f"MSH|^~\\&|RIS\rMSA|{code}|{NOTICE.message_id}|No such order\r".encode()


def framed(code):
    return b"\x0b" + ack(code) + b"\x1c\r"


@pytest.mark.parametrize(
    ("answers", "hangs_up", "reason"),
    [
        ([ack("AA")], True, "not_framed"),
        ([ack("AA")], False, "not_framed"),
        ([framed("CA"), framed("AE")], False, "refused_AE"),
        ([framed("CA") + framed("AE")], True, "refused_AE"),
        ([framed("CA"), framed("AA")], False, None),
        ([framed("CA")], True, None),
        ([framed("CA")], False, None),
    ],
)
def test_the_true_cause_is_shown_for_an_unframed_or_a_second_acknowledgement(answers, hangs_up, reason):
    with socket.create_server((HOST, free_port())) as server, ThreadPoolExecutor() as pool:
        destination = Destination(name="ris", protocol="hl7", host=HOST, port=server.getsockname()[1])
        sent = pool.submit(Hl7Messenger("SENOD", destination).send, NOTICE)
        with server.accept()[0] as connection:
            connection.recv(1 << 16)
            for answer in answers:
                connection.sendall(answer)
            if hangs_up:
                connection.shutdown(socket.SHUT_WR)
            error = sent.exception(30)
    assert (error and error.reason) == reason


@pytest.mark.parametrize(
    ("status", "verdict"), [(204, "ok"), (405, "warn"), (501, "warn"), (500, "FAIL"), (301, "FAIL")]
)
def test_the_check_says_ok_only_to_a_webhook_that_answers_with_success(tmp_path, status, verdict):
    with WebPeer(lambda _: (status, b"")) as hook:
        config = write_settings(tmp_path, destinations=[{"name": "hook", "protocol": "webhook", "url": hook.url}])
        assert f"{verdict:6}to hook" in operate(config, "check").output


def test_an_exam_is_not_marked_until_a_late_view_with_a_cluster_and_each_notice_has_its_reports_score(
    coordinate, stack, pacs
):
    ris, hook = Ris(stack), stack.enter_context(WebPeer(lambda request: (204, b"")))
    webhook = {"name": "hook", "protocol": "webhook", "url": hook.url}
    daemon = coordinate(destinations=[ris.destination, webhook, pacs.destination | {"results": ["report"]}])
    for images in ([miniature(*view, study_uid="2.25.7") for view in FOUR_VIEWS], [mammogram(study_uid="2.25.7")]):
        send(daemon.port, *images)
        daemon.deliver()

    clear, marked = posted = [json.loads(request.body) for request in hook.requests]
    assert (clear["state"], marked["state"], marked["change"]) == ("not_marked", "marked", "corrected")
    assert (clear["flagged"], marked["flagged"]) == (False, True)
    assert 0 <= clear["score"] < marked["score"] <= 1
    for notice, message, report, flag in zip(posted, ris.messages, pacs.stored, ["", "A"], strict=True):
        stated = float(re.search(r"exam (\d\.\d+)", CadReport(report).text)[1])
        assert notice["score"] == pytest.approx(stated, abs=0.006) and notice["words"] in report.SeriesDescription
        assert float(message["OBX2.F5"]) == pytest.approx(notice["score"], abs=0.001)
        assert (message["OBX1.F5"], message["OBX1.F8"], message["OBR.F25"]) == (notice["state"], flag, "P")


def test_each_worklist_flags_from_its_own_score_and_the_status_shows_the_exam(coordinate, stack):
    ris, hook = Ris(stack), stack.enter_context(WebPeer(lambda request: (204, b"")))
    webhook = {"name": "hook", "protocol": "webhook", "url": hook.url, "flag_from": 0}
    daemon = coordinate(destinations=[ris.destination | {"flag_from": 1}, webhook])
    for image in (miniature(study_uid="2.25.7"), mammogram(study_uid="2.25.8")):
        send(daemon.port, image)
        daemon.deliver()

    clear, marked = (json.loads(request.body) for request in hook.requests)
    assert clear["flagged"] and marked["flagged"] and [message["OBX1.F8"] for message in ris.messages] == ["", ""]
    case = daemon.status()["cases"][0]
    assert case["exam"] == {"state": "marked", "score": marked["score"], "has_strong_mark": True}
    assert f"Exam: marked, strong {marked['score']:.2f}" in daemon.run("status", case["id"]).output
    with read_only(Spool(daemon.settings.data_dir).ledger) as db:
        assert [finding_numbers(db, each["images"][0]["id"]) for each in daemon.status()["cases"]] == [[1], []]


@pytest.mark.parametrize(
    ("score", "has_strong_mark", "flag_from", "is_flagged"),
    [
        (0.015, False, None, False),
        (0.9, True, None, True),
        (0.2, False, 0.2, True),
        (0.9, True, 0.95, False),
        (None, False, 0, False),
    ],
)
def test_an_exam_is_flagged_by_a_strong_mark_or_from_the_sites_score(score, has_strong_mark, flag_from, is_flagged):
    flag = WorklistFlag(state=WorklistState.MARKED, score=score, has_strong_mark=has_strong_mark, report_uid="1")
    assert flag.is_flagged(flag_from) is is_flagged


@pytest.mark.parametrize("wrong", [{"flag_from": 20}, {"flag_from": 0.2, "protocol": "dicom", "ae_title": "PACS"}])
def test_flag_from_is_a_score_and_only_for_a_worklist(wrong):
    with pytest.raises(ValueError, match="flag_from"):
        Destination(**{"name": "ris", "protocol": "hl7", "host": HOST, "port": 2575} | wrong)


def test_a_flag_is_sent_corrected_moved_to_the_right_order_and_retracted(coordinate, stack):
    ris = Ris(stack, lambda message: message.create_ack("AR"))
    hook = stack.enter_context(WebPeer(lambda request: (204, b"")))
    daemon = coordinate(destinations=[ris.destination, {"name": "hook", "protocol": "webhook", "url": hook.url}])
    image = miniature(PatientName="Müller^Eva", SpecificCharacterSet="ISO_IR 100", AccessionNumber="FIRST-ORDER")

    def settle():
        def is_settled():
            daemon.work().clock.now += 5
            return not any(queue["waiting"] for queue in daemon.status()["destinations"])

        until(is_settled)

    for correction in ({}, {"ImageLaterality": "R"}, {"AccessionNumber": "SECOND-ORDER"}):
        send(daemon.port, changed(image, **correction))
        settle()
    daemon.run("withdraw", daemon.case()["id"], "--yes")
    settle()

    posted = [json.loads(request.body) for request in hook.requests]
    story = [
        ("FIRST-ORDER", "new"),
        ("FIRST-ORDER", "corrected"),
        ("SECOND-ORDER", "new"),
        ("FIRST-ORDER", "retracted"),
        ("SECOND-ORDER", "retracted"),
    ]
    assert [(notice["accession"], notice["change"]) for notice in posted] == story
    assert [notice["state"] for notice in posted] == ["not_fully_searched"] * 3 + [None] * 2
    assert len({notice["entry_id"] for notice in posted}) == 2

    refused, *messages = ris.messages
    assert str(refused) == str(messages[0]) and messages[0]["PID.F5"] == "Müller"
    assert [(message["OBR.F18"], message["OBX.F11"]) for message in messages] == list(
        zip(["FIRST-ORDER", "FIRST-ORDER", "SECOND-ORDER", "FIRST-ORDER", "SECOND-ORDER"], "PCPWW", strict=True)
    )
    assert len({message["MSH.F10"] for message in messages}) == len({notice["message_id"] for notice in posted}) == 5
    assert "normal" not in f"{posted} {[str(message) for message in messages]}".lower()
    assert "ok    to ris: takes connections\n" in daemon.run("check").output
    until(lambda: not daemon.status()["erasures"])
    assert not any(b"-ORDER" in file.read_bytes() for file in daemon.files("")) and daemon.status()["to_delete"] == []
