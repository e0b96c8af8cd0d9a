"""Storage commitment as SCU (PS3.4 Annex J): ask a PACS to commit results, and take its verdict on any association.

What was asked is kept only in memory. After a restart a result is still due, so it is sent and asked about again.
"""

import threading
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from pydicom import Dataset
from pydicom.uid import UID, generate_uid
from pynetdicom import evt
from pynetdicom.association import Association

from senod.delivery import PeerError, ResultFile, Setback, Stored, Undelivered
from senod.reasons import DeliveryFailure

PUSH_MODEL, _WELL_KNOWN_INSTANCE = UID("1.2.840.10008.1.20.1"), UID("1.2.840.10008.1.20.1.1")

ASK_AGAIN_SECONDS = 300
"""After this long a silence the question is put again. A late answer to the earlier one still counts."""

_FORGET_SECONDS = 86_400
_REQUEST_ACTION, _COMMITTED, _PROCESSING_FAILURE, _UNKNOWN_ARGUMENT = 1, 0, 0x0110, 0x0115


@dataclass
class _Question:
    """What was asked about one result."""

    stored: Stored
    transactions: set[str] = field(default_factory=set)
    asked_at: float = 0.0
    has_arrived: bool = True
    """False if the association ended before the destination had answered the request."""
    verdict: int | None = None
    """0 if it is committed, or else the Failure Reason."""


class Commitments:
    """The open questions to every destination. The transports ask, and they and the receiver take the answers."""

    def __init__(self) -> None:
        self._questions: dict[tuple[str, str], _Question] = {}
        self._changed = threading.Condition()

    def is_open(self, destination: str, file: ResultFile) -> bool:
        """Return whether the file was stored there already, and asked about."""
        with self._changed:
            return (destination, file.sop_instance_uid) in self._questions

    def should_ask_again(self, destination: str, file: ResultFile) -> bool:
        """Return whether an open question has had no answer for too long, or may not have arrived."""
        with self._changed:
            question = self._questions.get((destination, file.sop_instance_uid))
            if question is None or question.verdict is not None:
                return False
            return not question.has_arrived or _age(question) > ASK_AGAIN_SECONDS

    def ask(self, destination: str, association: Association, stored: Sequence[Stored]) -> PeerError | None:
        """Send the N-ACTION. Return why it failed, or None if it has arrived."""
        request = Dataset()
        request.TransactionUID = generate_uid(None)
        request.ReferencedSOPSequence = [_reference(each.file) for each in stored]
        keys = [(destination, each.file.sop_instance_uid) for each in stored]
        with self._changed:  # first, since the verdict may overtake the response
            self._questions = {key: q for key, q in self._questions.items() if _age(q) < _FORGET_SECONDS}
            questions = [self._questions.setdefault(k, _Question(each)) for k, each in zip(keys, stored, strict=True)]
            for question in questions:
                question.transactions.add(request.TransactionUID)
                question.asked_at, question.has_arrived = time.monotonic(), True
        try:
            answer, _ = association.send_n_action(request, _REQUEST_ACTION, PUSH_MODEL, _WELL_KNOWN_INSTANCE)
        except RuntimeError:  # the association has ended
            answer = Dataset()
        if answer.get("Status") == 0:
            return None
        with self._changed:
            if "Status" not in answer:  # the files are stored, so only the question has to be put again
                for question in questions:
                    question.has_arrived = False
                return PeerError(DeliveryFailure.ABORTED)
            for key in keys:
                self._questions.pop(key, None)
        comment = f"{answer.Status:04X} {answer.get('ErrorComment', '')}".strip()
        return PeerError(DeliveryFailure.COMMITMENT_REFUSED, Setback.REFUSED, comment)

    def wait(self, destination: str, files: Sequence[ResultFile], seconds: float) -> None:
        """Return when each of the files has its verdict, or after `seconds`."""
        with self._changed:
            questions = [self._questions.get((destination, file.sop_instance_uid)) for file in files]
            self._changed.wait_for(lambda: all(q is None or q.verdict is not None for q in questions), seconds)

    def outcome(self, destination: str, file: ResultFile) -> Stored | Undelivered:
        """Return where a file that was asked about stands. A verdict closes the question."""
        with self._changed:
            question = self._questions.get((destination, file.sop_instance_uid))
            if question is None or question.verdict is None:
                return Undelivered(file, DeliveryFailure.AWAITING_COMMITMENT, Setback.AWAITING)
            del self._questions[destination, file.sop_instance_uid]
        if question.verdict == _COMMITTED:
            return Stored(file, question.stored.warning)
        return Undelivered(file, DeliveryFailure.NOT_COMMITTED, comment=f"Failure Reason {question.verdict:04X}")

    def on_report(self, event: evt.Event) -> tuple[int, None]:
        """Take an N-EVENT-REPORT. It counts only for the results of a transaction that senod has opened."""
        report = event.event_information
        if not (transaction := report.get("TransactionUID")):
            return _UNKNOWN_ARGUMENT, None
        verdicts = dict(_verdicts(report))
        with self._changed:
            for (_, uid), question in self._questions.items():
                if transaction in question.transactions and uid in verdicts:
                    question.verdict = verdicts[uid]
            self._changed.notify_all()
        return 0, None


def _verdicts(report: Dataset) -> Iterator[tuple[str, int]]:
    """Yield each instance's verdict. Failures come last, so that they count if an instance is listed twice."""
    for item in report.get("ReferencedSOPSequence") or []:
        yield item.get("ReferencedSOPInstanceUID"), _COMMITTED
    for item in report.get("FailedSOPSequence") or []:
        yield item.get("ReferencedSOPInstanceUID"), item.get("FailureReason") or _PROCESSING_FAILURE


def _reference(file: ResultFile) -> Dataset:
    item = Dataset()
    item.ReferencedSOPClassUID, item.ReferencedSOPInstanceUID = file.sop_class_uid, file.sop_instance_uid
    return item


def _age(question: _Question) -> float:
    return time.monotonic() - question.asked_at
