"""Wait for a request to stop."""

import signal
import time
from math import inf


class StopRequest:
    """Notes SIGTERM, SIGINT and SIGHUP. It takes no lock, so its handler is safe at any moment."""

    def __init__(self) -> None:
        self.is_made = False
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            if signal.getsignal(number) is not signal.SIG_IGN or number != signal.SIGHUP:  # under nohup
                signal.signal(number, self._note)

    def _note(self, *_: object) -> None:
        self.is_made = True

    def wait(self, seconds: float = inf) -> bool:
        """Wait for a request, at most this long, and return whether one has been made."""
        deadline = time.monotonic() + seconds
        while not self.is_made and time.monotonic() < deadline:
            time.sleep(0.05)
        return self.is_made
