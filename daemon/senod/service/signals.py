"""Learn from signals that a process is to stop, or to reload its settings."""

import signal
import time
from math import inf


class StopRequest:
    """Notes SIGTERM and SIGINT, and SIGHUP too unless that means a reload.

    It sets plain flags and takes no lock, so that its handlers are safe at any moment.
    """

    def __init__(self, *, hang_up_reloads: bool = False) -> None:
        self.is_made = self.wants_reload = False
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, self._note)
        if hang_up_reloads:
            signal.signal(signal.SIGHUP, self._note_reload)
        elif signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:  # as under nohup
            signal.signal(signal.SIGHUP, self._note)

    def _note(self, *_: object) -> None:
        self.is_made = True

    def _note_reload(self, *_: object) -> None:
        self.wants_reload = True

    def wait(self, seconds: float = inf) -> bool:
        """Wait for a request, at most this long, and return whether one has been made."""
        deadline = time.monotonic() + seconds
        while not self.is_made and time.monotonic() < deadline:
            time.sleep(0.05)
        return self.is_made
