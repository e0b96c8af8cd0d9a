"""Send a notice as an HL7 v2.5.1 ORU^R01, over MLLP."""

import socket
import ssl
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress

import hl7

from senod.delivery import PeerError, Setback
from senod.reasons import DeliveryFailure
from senod.settings.destinations import Destination
from senod.tls import peer_context
from senod.worklists.notice import Notice, NoticeChange

_START, _END = b"\x0b", b"\x1c\r"
_MOST_ANSWER_BYTES = 1 << 16
_FOLLOW_UP_SECONDS = 2
"""How long to wait for the rest of an answer, or for a second one."""
_RESULT_STATUS = {NoticeChange.NEW: "P", NoticeChange.CORRECTED: "C", NoticeChange.RETRACTED: "W"}
"""OBX-11, from HL7 table 0085: preliminary, corrected, and posted as wrong."""
_PRELIMINARY = "P"
"""OBR-25, always. In table 0123 a C is "corrected, final", on which a RIS may take the exam off its worklist."""
_SYNTAX = hl7.parse("MSH|^~\\&|")


class Hl7Messenger:
    """The `Messenger` for `protocol = "hl7"`. Each notice has a connection of its own."""

    def __init__(self, own_title: str, destination: Destination) -> None:
        self._own_title, self._destination = own_title, destination
        self._tls = peer_context(destination) if destination.tls else None

    def send(self, notice: Notice) -> None:
        """Return when an acknowledgement has accepted this very message."""
        message = oru(notice, self._own_title, self._destination.application, self._destination.facility)
        with self._connection() as connection:
            connection.sendall(_START + message.encode() + _END)
            answers = _Answers(connection)
            if _accepting_code(answers.next(self._destination.timeout_seconds), notice) == "CA":
                # That says only that it has arrived. The application's own refusal may follow.
                with suppress(OSError):
                    _accepting_code(answers.next(_FOLLOW_UP_SECONDS), notice)

    def check(self) -> str:
        """Say that the receiver takes connections. HL7 has no message that is sure to change nothing."""
        with self._connection():
            return "takes connections"

    @contextmanager
    def _connection(self) -> Iterator[socket.socket]:
        destination = self._destination
        try:
            connection = socket.create_connection(destination.socket_address, min(10, destination.timeout_seconds))
            if self._tls and destination.tls:
                name = destination.tls.server_name or destination.host
                connection = self._tls.wrap_socket(connection, server_hostname=name)
        except (OSError, UnicodeError) as error:
            reason = DeliveryFailure.TLS_FAILED if isinstance(error, ssl.SSLError) else DeliveryFailure.UNREACHABLE
            raise PeerError(reason, is_outage=True) from None
        with connection:
            try:
                yield connection
            except TimeoutError:
                raise PeerError(DeliveryFailure.TIMED_OUT, Setback.TIMED_OUT) from None
            except OSError:
                raise PeerError(DeliveryFailure.ABORTED) from None


def oru(notice: Notice, sender: str, application: str, facility: str) -> str:
    """Return the message. Its codes are senod's own, so that no RIS takes it for the radiologist's report."""
    made_at, status = f"{notice.made_at:%Y%m%d%H%M%S%z}", _RESULT_STATUS[notice.change]
    alphabetic_name = notice.patient_name.partition("=")[0]
    family, given, middle, prefix, suffix = [*alphabetic_name.split("^"), "", "", "", ""][:5]
    header = {3: sender, 5: application, 6: facility, 7: made_at, 9: ("ORU", "R01", "ORU_R01"), 10: notice.message_id}
    patient = {1: "1", 3: (notice.patient_id, "", "", notice.issuer), 5: (family, given, middle, suffix, prefix)}
    order = {1: "1", 3: notice.accession, 4: ("CALC", "Computer search for calcifications", "99SENOD")}
    order |= {7: notice.study_date, 18: notice.accession, 20: notice.entry_id, 22: made_at, 25: _PRELIMINARY}
    state = (notice.state, notice.state.words, "99SENOD") if notice.state else ""
    flag = "A" if notice.is_flagged else ""  # never N, which means normal
    score = "" if notice.score is None else f"{notice.score:.3f}"
    observations: list[dict[int, Sequence[str]]] = [
        {2: "CWE", 3: ("STATE", "Calcification marks", "99SENOD"), 5: state, 8: flag},
        {2: "NM", 3: ("SCORE", "Calcification score", "99SENOD"), 5: score},
        {2: "ST", 3: ("113014", "DICOM Study", "DCM"), 5: notice.study_uid, 11: "O"},  # as in IHE RAD-128
    ]
    segments = [
        "MSH|^~\\&" + _fields(header | {11: "P", 12: "2.5.1", 18: "UNICODE UTF-8"}, first=3),
        "PID" + _fields(patient | {7: notice.birth_date, 8: notice.sex}),
        "OBR" + _fields(order),
        *("OBX" + _fields({1: str(number), 11: status} | each) for number, each in enumerate(observations, start=1)),
    ]
    return "".join(f"{segment}\r" for segment in segments)


def _accepting_code(answer: str, notice: Notice) -> str:
    """Return `AA` or `CA`, or raise `PeerError` unless the answer accepts this very message."""
    try:
        code, about, words = _acknowledgement(hl7.parse(answer))
    except Exception:  # noqa: BLE001 - text that is no HL7 raises anything
        raise PeerError(DeliveryFailure.BAD_ANSWER) from None
    if code not in ("AA", "CA", "AE", "AR", "CE", "CR"):
        raise PeerError(DeliveryFailure.BAD_ANSWER)
    if code[1] != "A":  # AR and CE may be for a passing cause (HL7 2.5.1, 2.9.2.2 and 2.9.3.2)
        raise PeerError(f"refused_{code}", Setback.TRANSIENT if code in ("AR", "CE") else Setback.REFUSED, words[:200])
    if about != notice.message_id:
        raise PeerError(DeliveryFailure.NOT_CONFIRMED)
    return code


def _acknowledgement(answer: hl7.Message) -> tuple[str, str, str]:
    """Return its code, the ID of the message that it answers, and its words: in MSA-3, or since HL7 2.5 in ERR."""
    code, about, words = [*map(str, answer.segment("MSA")[1:4]), ""][:3]
    errors = (str(field) for segment in answer if str(segment[0]) == "ERR" for field in segment[3:9])
    return code, about, words or max(errors, key=len, default="")


def _fields(values: Mapping[int, Sequence[str]], first: int = 1) -> str:
    """Return a segment's fields from their numbers. A tuple holds the components of one."""
    segment = ""
    for number in range(first, max(values) + 1):
        field = values.get(number, "")
        components = [field] if isinstance(field, str) else field
        segment += "|" + "^".join(map(_escaped, components)).rstrip("^")
    return segment


def _escaped(text: str) -> str:
    """Return text in which nothing is a delimiter. The library would also escape every letter outside ASCII."""
    return "".join(_SYNTAX.escape(each) if each.isascii() else each for each in text if each.isprintable())


class _Answers:
    """The framed messages that come back on one connection."""

    def __init__(self, connection: socket.socket) -> None:
        self._connection, self._unread = connection, b""

    def next(self, seconds: float) -> str:
        """Return the next one. Raise `OSError` if none comes in time, or `PeerError` if something else does."""
        deadline = time.monotonic() + seconds
        try:
            while _END not in self._unread:
                if self._unread.strip() and _START not in self._unread:
                    deadline = min(deadline, time.monotonic() + _FOLLOW_UP_SECONDS)
                self._receive(deadline)
        except OSError:
            if b"MSA" in self._unread:
                raise PeerError(DeliveryFailure.NOT_FRAMED, Setback.REFUSED) from None
            raise
        answer, _, self._unread = self._unread.partition(_END)
        return answer.rpartition(_START)[2].decode(errors="replace").replace("\n", "\r").replace("\r\r", "\r")

    def _receive(self, deadline: float) -> None:
        self._connection.settimeout(max(0.001, deadline - time.monotonic()))
        if not (data := self._connection.recv(4096)):
            raise ConnectionResetError
        self._unread += data
        if len(self._unread) > _MOST_ANSWER_BYTES:
            raise PeerError(DeliveryFailure.BAD_ANSWER)
