"""Tell why an association ended without a release, from pynetdicom's state machine."""

from pynetdicom import evt
from pynetdicom.association import Association

_REASONS = {"Evt15": "timed_out", "Evt16": "by_sender", "Evt17": "connection_lost"}
"""By the event of PS3.8 Table 9-10 that ended it. Any other is a PDU that is invalid or out of turn."""


class Ending:
    """Watches one association. `reason` stays None unless it is aborted."""

    def __init__(self, association: Association) -> None:
        self.reason: str | None = None
        association.bind(evt.EVT_FSM_TRANSITION, self._note)

    def _note(self, event: evt.Event) -> None:
        if self.reason is None and event.action.startswith("AA-") and event.current_state != "Sta13":
            self.reason = _REASONS.get(event.fsm_event, "protocol_error")
