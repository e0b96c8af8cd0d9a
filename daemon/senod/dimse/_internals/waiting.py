"""Wait for a peer's answer for as long as the request is still moving."""

import queue
import socket
import time
from contextlib import suppress
from typing import Any, cast

from pynetdicom import evt
from pynetdicom.association import Association
from pynetdicom.dimse import DIMSEServiceProvider

PIECE_BYTES = 128 * 1024
"""The largest PDU that is sent, as DCMTK's is. Progress is seen one piece at a time."""

_BUFFERED_BYTES = 10 << 20
"""What a tunnel or proxy can hold unsent: Linux's largest default receive and send buffers, 6 and 4 MiB."""
_LOOK_SECONDS = 0.05


class _ProgressTimer(DIMSEServiceProvider):
    """Times out on a lack of progress. pynetdicom's own timer starts before the first byte has left."""

    def __init__(self, association: Association, timeout_seconds: float) -> None:
        super().__init__(association)
        self._timeout_seconds = timeout_seconds
        self.has_timed_out = False

    @property
    def maximum_pdu_size(self) -> int:
        return min(super().maximum_pdu_size or PIECE_BYTES, PIECE_BYTES)

    def get_msg(self, block: bool = False) -> Any:
        if block:
            return self._await_answer()
        _, message = self.peek_msg()  # the association's own thread asks, and must not take another's answer
        return super().get_msg() if message and message.MessageIDBeingRespondedTo is None else (None, None)

    def _await_answer(self) -> Any:
        started = moved_at = time.monotonic()
        pieces = unsent = self.dul.to_provider_queue.qsize()
        while True:
            with suppress(queue.Empty):
                return self.msg_queue.get(timeout=_LOOK_SECONDS)
            if not self.dul.is_alive():
                return None, None
            now, left = time.monotonic(), self.dul.to_provider_queue.qsize()
            if left != unsent:
                unsent, moved_at = left, now
            sent_bytes = max(1, (pieces - unsent) * self.maximum_pdu_size)
            draining_seconds = (moved_at - started) * min(1, _BUFFERED_BYTES / sent_bytes)
            if now - moved_at > self._timeout_seconds + min(draining_seconds, self._timeout_seconds):
                self.has_timed_out = True
                hang_up(self.assoc)
                return None, None


def wait_on_progress(event: evt.Event) -> None:
    """Make each request wait until nothing has moved for the DIMSE timeout. It handles `EVT_ACCEPTED`."""
    association, timeout_seconds = event.assoc, cast(float, event.assoc.dimse_timeout)
    association.network_timeout = None  # it counts only what is received, so a long transfer would run it out
    association.dimse = _ProgressTimer(association, timeout_seconds)
    if connection := _connection(association):
        with suppress(OSError):  # the peer has closed already
            connection.settimeout(3 * timeout_seconds)  # past the longest wait above, so that one rule decides
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NOTSENT_LOWAT, PIECE_BYTES)


def has_timed_out(association: Association) -> bool:
    """Return whether the association ended because the peer stopped answering."""
    return isinstance(association.dimse, _ProgressTimer) and association.dimse.has_timed_out


def hang_up(association: Association) -> None:
    """Close the connection at once. An A-ABORT would wait behind all that the peer has not read."""
    if connection := _connection(association):
        with suppress(OSError):
            socket.socket.shutdown(connection, socket.SHUT_RDWR)  # below TLS, which another thread is using


def _connection(association: Association) -> socket.socket | None:
    return association.dul.socket.socket if association.dul.socket else None
