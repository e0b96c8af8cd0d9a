"""Choose whether a destination gets an overlay as JPEG-LS, as it is kept, or with plain pixels."""

import math
import time
from collections.abc import Callable

from senod.delivery.transport import PeerError, ResultFile, Setback, Stored, Undelivered
from senod_workers.reports.compression import is_compressed

PAUSE_SECONDS = 3600
"""How long overlays go plain after a compressed one has failed. No answer says for sure that its syntax was why."""
MOST_UNANSWERED = 3
"""A server that fails to answer this often may be failing on the syntax."""


class Compression:
    """The choice for one destination. A PACS may accept JPEG-LS when it is asked, and then fail on it in any way."""

    def __init__(self, *, is_allowed: bool, repeats_unanswered: bool = False) -> None:
        """With `repeats_unanswered`, an overlay that got no answer is sent again in the same form.

        That is for DICOMweb, whose server may have stored it, and then refuses other bytes under its UID.
        """
        self._on_from = -math.inf if is_allowed else math.inf
        self._repeats_unanswered = repeats_unanswered
        self._unanswered: dict[str, tuple[bool, int]] = {}
        """By UID, whether the overlay went compressed, and how often."""

    @property
    def is_on(self) -> bool:
        """Whether an overlay is tried compressed now."""
        return time.monotonic() >= self._on_from

    def pause(self) -> None:
        """Have overlays go plain for a while."""
        self._on_from = max(self._on_from, time.monotonic() + PAUSE_SECONDS)

    def send(self, file: ResultFile, send: Callable[[bool], Stored | Undelivered]) -> Stored | Undelivered:
        """Send any result with a function that is told whether to expand it.

        A compressed overlay that is refused goes again at once, plain. After any other failure, its retry is plain.
        """
        if not is_compressed(file.path):
            return send(False)
        is_on, attempts = self._unanswered.pop(file.sop_instance_uid, (self.is_on, 0))
        try:
            if is_on:
                outcome = send(False)
                if isinstance(outcome, Stored):
                    return outcome
                self.pause()
                if outcome.setback is not Setback.REFUSED:
                    return outcome
                is_on = False
            return send(True)
        except PeerError as error:
            attempts += not error.is_outage
            if self._repeats_unanswered and attempts < MOST_UNANSWERED:
                self._unanswered[file.sop_instance_uid] = is_on, attempts
            elif is_on and not error.is_outage:
                self.pause()
            raise
