"""Choose whether a destination gets an overlay as JPEG-LS, as it is kept, or with plain pixels."""

import math
import time
from collections.abc import Callable

from senod.delivery.transport import PeerError, ResultFile, Setback, Stored, Undelivered
from senod_workers.reports.compression import is_compressed

PAUSE_SECONDS = 3600
"""How long overlays go plain after a compressed one has failed. No answer says for sure that its syntax was why."""


class Compression:
    """The choice for one destination. A PACS may accept JPEG-LS when it is asked, and then fail on it in any way."""

    def __init__(self, *, is_allowed: bool) -> None:
        self._on_from = -math.inf if is_allowed else math.inf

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
        if self.is_on:
            try:
                outcome = send(False)
            except PeerError as error:
                if not error.is_outage:
                    self.pause()
                raise
            if isinstance(outcome, Stored):
                return outcome
            self.pause()
            if outcome.setback is not Setback.REFUSED:
                return outcome
        return send(True)
