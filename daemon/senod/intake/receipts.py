"""What the intake says of an object. Each way in makes its own status from that."""

from dataclasses import dataclass, field

import structlog

from senod import metrics
from senod.reasons import Dropped, Refusal

log = structlog.get_logger()


@dataclass(frozen=True)
class Receipt:
    """What became of one object."""

    event: str
    """As the log names it."""
    reason: Refusal | Dropped | None = None
    case_id: str | None = None
    fields: dict[str, object] = field(default_factory=dict)
    """More for the log."""

    @property
    def refusal(self) -> Refusal | None:
        """Why the sender must keep the object, or None if it may be told of success."""
        return self.reason if isinstance(self.reason, Refusal) else None

    def record(self, sender: str, duration_s: float) -> None:
        """Log and count the object."""
        case = {"case_id": self.case_id} if self.case_id or not self.refusal else {}
        fields = case | self.fields | ({"reason": self.reason} if self.reason else {})
        (log.error if self.refusal else log.info)(self.event, **fields, sender=sender, duration_s=duration_s)
        metrics.OBJECTS.labels(self.event, self.reason or "").inc()
        metrics.STAGE_SECONDS.labels("receive").observe(duration_s)


def refused(reason: Refusal, **fields: object) -> Receipt:
    """Return the receipt of an object that the sender must keep."""
    return Receipt("image_refused", reason, None, fields)


def log_rejection(reason: str, **fields: object) -> None:
    """Log and count a connection or a request that is turned away."""
    log.warning("sender_rejected", reason=reason, **fields)
    metrics.REJECTIONS.labels(reason).inc()
