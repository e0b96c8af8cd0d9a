"""Send frozen results to one destination until it acknowledges each."""

import structlog
from pydicom import dcmread
from pydicom.errors import InvalidDicomError
from pynetdicom.association import Association
from pynetdicom.status import STATUS_SUCCESS, STATUS_WARNING, code_to_category

from senod import metrics
from senod.context import Context
from senod.dimse.scu import Link
from senod.ledger import cases, deliveries
from senod.ledger.database import Row
from senod.reasons import DeliveryFailure
from senod.settings.destinations import Destination

log = structlog.get_logger()

BATCH = 50

_OUT_OF_RESOURCES = range(0xA700, 0xA800)


class DeliveryQueue:
    def __init__(self, context: Context, destination: Destination) -> None:
        self._context, self._destination = context, destination
        self._link = Link(context.settings.receiver.ae_title, destination)

    def send_due(self) -> None:
        """Send, over one association, a batch of what is due."""
        with self._context.ledger.transaction() as db:
            batch = deliveries.due(db, self._destination.name, self._context.clock(), limit=BATCH)
        association = self._associate(batch) if batch else None
        if association is None:
            return
        accepted = {context.abstract_syntax for context in association.accepted_contexts}
        try:
            for delivery in batch:
                if delivery["sop_class_uid"] not in accepted:
                    self._postpone(delivery, DeliveryFailure.CLASS_REFUSED, self._context.clock(), refused=True)
                elif association.is_established and not self._context.stopping.is_set():
                    self._store(association, delivery)
        finally:
            association.release()

    def _associate(self, batch: list[Row]) -> Association | None:
        """Return None, with the deliveries postponed, if the destination gave no answer on the classes."""
        destination, started = self._destination, self._context.clock()
        reason = self._link.associate(delivery["sop_class_uid"] for delivery in batch)
        if isinstance(reason, Association):
            return reason
        metrics.DELIVERY_FAILURES.labels(destination.name, reason).inc()
        now = self._context.clock()
        with self._context.ledger.transaction() as db:
            count = deliveries.postpone_all(db, destination.name, reason, now)
        log.warning(
            "destination_unavailable",
            case_id=batch[0]["case_id"],
            destination=destination.name,
            reason=reason,
            postponed=count,
            duration_s=now - started,
        )
        return None

    def _store(self, association: Association, delivery: Row) -> None:
        started = self._context.clock()
        with self._context.ledger.transaction() as db:
            if not deliveries.offer(db, delivery):  # withdrawn, dismissed or paused since the batch was read
                return
        try:
            status = association.send_c_store(dcmread(self._context.spool.root / delivery["file"])).get("Status")
        except RuntimeError:  # the association ended just now
            status = None
        except (OSError, InvalidDicomError, AttributeError, ValueError):
            self._postpone(delivery, DeliveryFailure.RESULT_UNREADABLE, started, refused=True)
            return
        if status is None:
            self._postpone(delivery, DeliveryFailure.ABORTED, started, refused=False)
            association.abort()
        elif code_to_category(status) in (STATUS_SUCCESS, STATUS_WARNING):
            warning, now = f"warning_{status:04X}" if status else None, self._context.clock()
            with self._context.ledger.transaction() as db:
                deliveries.acknowledge(db, delivery, now, warning=warning)
                write = log.bind(reason=warning).warning if warning else log.info
                write("result_delivered", **_fields(delivery), duration_s=now - started)
                cases.wrap_up(db, delivery["case_id"], now)
            metrics.DELIVERED.labels(delivery["destination"]).inc()
            metrics.STAGE_SECONDS.labels("deliver").observe(now - started)
        elif status in _OUT_OF_RESOURCES:
            self._postpone(delivery, DeliveryFailure.OUT_OF_RESOURCES, started, refused=False)
        else:
            self._postpone(delivery, f"refused_{status:04X}", started, refused=True)

    def _postpone(self, delivery: Row, reason: str, started: float, *, refused: bool) -> None:
        now = self._context.clock()
        with self._context.ledger.transaction() as db:
            wait = deliveries.postpone(db, delivery, reason, now, refused=refused)
        write, event = (log.error, "delivery_refused") if refused else (log.warning, "delivery_postponed")
        write(event, **_fields(delivery), reason=reason, retry_in_s=wait, duration_s=now - started)
        label = reason if isinstance(reason, DeliveryFailure) else "refused"
        metrics.DELIVERY_FAILURES.labels(delivery["destination"], label).inc()


def _fields(delivery: Row) -> dict[str, object]:
    names = ("case_id", "result_id", "kind", "destination")
    return {name: delivery[name] for name in names} | {"attempt": delivery["attempts"] + 1}
