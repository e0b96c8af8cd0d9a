"""Log each alert when it begins and when it ends."""

import structlog

from senod.context import Context
from senod.operations.alerts import current_alerts
from senod.reasons import Alert

log = structlog.get_logger()


class Announcer:
    """Logs each alert when it begins and when it ends."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._raised: set[Alert] = set()

    def announce_changes(self) -> None:
        """Log the alerts that have begun or ended since the last call."""
        raised = set(current_alerts(self._context))
        for alert in sorted(raised - self._raised):
            log.error("alert_raised", reason=alert)
        for alert in sorted(self._raised - raised):
            log.info("alert_cleared", reason=alert)
        self._raised = raised
