"""Send frozen results to one destination until it acknowledges each."""

from functools import partial
from pathlib import Path

import structlog
from pydicom import dcmread
from pydicom.dataelem import RawDataElement

from senod import metrics
from senod.context import Context
from senod.delivery import note_check
from senod.delivery.transport import AskableTransport, PeerError, ResultFile, Setback, Stored, Transport, Undelivered
from senod.ledger.results import deliveries, remakes
from senod.ledger.results.deliveries import Delivery
from senod.ledger.results.notes import NOTE
from senod.ledger.studies import cases
from senod.reasons import DeliveryFailure
from senod.settings.destinations import Destination
from senod_workers.images.headers import file_digest

log = structlog.get_logger()

BATCH = 50

_UNDEFINED_LENGTH = 0xFFFF_FFFF
_LAST_ATTRIBUTES = ("PixelData", "ContentSequence", "PresentationLUTShape")
"""How an image, a report and a presentation state of format 1 end."""


class DeliveryQueue:
    """Hands what is due to a destination's transport, and records what became of it.

    A destination has two queues. If it stops answering on a result, all of that patient's results move to the one that
    `is_isolated`, so that they hold up nobody else.
    """

    def __init__(
        self, context: Context, destination: Destination, transport: Transport, *, is_isolated: bool = False
    ) -> None:
        self._context, self._destination, self._transport = context, destination, transport
        self._is_isolated = is_isolated

    def send_due(self) -> None:
        """Send a batch of what is due."""
        name, started = self._destination.name, self._context.clock()
        with self._context.ledger.transaction() as db:
            batch = deliveries.due(db, name, started, limit=BATCH, is_isolated=self._is_isolated)
        batch = self._without_harmful_notes(batch, started)
        if not batch:
            return
        files = {self._file(delivery): delivery for delivery in batch}
        for outcome in self._transport.store(list(files)):
            if isinstance(outcome, Stored):
                self._acknowledge(files[outcome.file], outcome.warning, started)
            elif outcome.file is None:
                self._postpone_all(batch[0], outcome.reason, started)
            else:
                self._postpone(files[outcome.file], outcome, started)
            started = self._context.clock()

    def _without_harmful_notes(self, batch: list[Delivery], started: float) -> list[Delivery]:
        """Return what may leave, after asking a PACS about each note. A worklist files nothing, and is not asked."""
        context, transport, passed = self._context, self._transport, []
        if not isinstance(transport, AskableTransport):
            return batch
        for delivery in batch:
            needs_check = delivery.kind == NOTE and delivery.reason != DeliveryFailure.AWAITING_COMMITMENT
            try:
                if not needs_check or note_check.may_leave(context, transport, delivery):
                    passed.append(delivery)
            except PeerError as error:
                self._postpone(delivery, Undelivered(None, error.reason, comment=error.comment), started)
                return passed
        return passed

    def _file(self, delivery: Delivery) -> ResultFile:
        path = self._context.spool.root / delivery.file
        return ResultFile(path, delivery.sop_class_uid, delivery.sop_instance_uid, partial(self._offer, delivery))

    def _offer(self, delivery: Delivery) -> bool:
        """Return whether the file may leave now, and if so record that it has been offered.

        It may not if its case or destination has changed since the batch was read. A damaged file is made again.
        """
        context = self._context
        if context.stopping.is_set() or self._destination not in context.settings.destinations:
            return False
        if _is_intact(context.spool.root / delivery.file, delivery.digest):
            with context.ledger.transaction() as db:
                return deliveries.offer(db, delivery)
        with context.ledger.transaction() as db:
            will_be_remade = remakes.order(db, delivery.result_id, delivery.file, context.clock())
        if not will_be_remade:
            failure = Undelivered(None, DeliveryFailure.RESULT_UNREADABLE, Setback.REFUSED)
            self._postpone(delivery, failure, context.clock())
        return False

    def _acknowledge(self, delivery: Delivery, warning: str | None, started: float) -> None:
        now = self._context.clock()
        with self._context.ledger.transaction() as db:
            deliveries.acknowledge(db, delivery, now, warning=warning)
            write = log.bind(reason=warning).warning if warning else log.info
            write("result_delivered", **_fields(delivery), duration_s=now - started)
            cases.wrap_up(db, delivery.case_id, now)
        metrics.DELIVERED.labels(delivery.destination).inc()
        metrics.STAGE_SECONDS.labels("deliver").observe(now - started)

    def _postpone_all(self, first: Delivery, reason: str, started: float) -> None:
        name, now = self._destination.name, self._context.clock()
        metrics.DELIVERY_FAILURES.labels(name, reason).inc()
        with self._context.ledger.transaction() as db:
            count = deliveries.postpone_all(db, name, reason, now, is_isolated=self._is_isolated)
        log.warning(
            "destination_unavailable",
            case_id=first.case_id,
            destination=name,
            reason=reason,
            postponed=count,
            duration_s=now - started,
        )

    def _postpone(self, delivery: Delivery, outcome: Undelivered, started: float) -> None:
        now, reason, refused = self._context.clock(), outcome.reason, outcome.setback is Setback.REFUSED
        with self._context.ledger.transaction() as db:
            wait = deliveries.postpone(db, delivery, reason, now, refused=refused, comment=outcome.comment)
            if outcome.setback is Setback.TIMED_OUT:  # a destination with one slot is then free half of the time
                wait = max(wait, self._destination.timeout_seconds)
                deliveries.isolate(db, delivery, now + wait)
        if outcome.setback is Setback.AWAITING:
            return
        write, event = (log.error, "delivery_refused") if refused else (log.warning, "delivery_postponed")
        write(event, **_fields(delivery), reason=reason, retry_in_s=wait, duration_s=now - started)
        label = reason if isinstance(reason, DeliveryFailure) else "refused"
        metrics.DELIVERY_FAILURES.labels(delivery.destination, label).inc()


def _fields(delivery: Delivery) -> dict[str, object]:
    names = ("case_id", "result_id", "kind", "destination")
    return {name: getattr(delivery, name) for name in names} | {"attempt": delivery.attempts + 1}


def _is_intact(path: Path, digest: str | None) -> bool:
    """Return whether a frozen result still has its digest. Format 1 kept none, so such a file need only be whole."""
    try:
        return file_digest(path) == digest if digest else _is_whole(path)
    except Exception:  # noqa: BLE001 - a missing file raises OSError, and damaged bytes anything
        return False


def _is_whole(path: Path) -> bool:
    dataset = dcmread(path)
    raw = [element for element in dataset.elements() if isinstance(element, RawDataElement)]
    is_cut = any(element.length not in (_UNDEFINED_LENGTH, len(element.value or b"")) for element in raw)
    return not is_cut and any(keyword in dataset for keyword in _LAST_ATTRIBUTES)
