"""Wait for a peer's answer for as long as the request is still moving."""

import queue
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, cast

from pynetdicom import evt
from pynetdicom.association import Association
from pynetdicom.dimse import DIMSEServiceProvider
from pynetdicom.pdu_primitives import P_DATA

PIECE_BYTES = 128 * 1024
"""The largest PDU that is sent, as DCMTK's is. Progress is seen one piece at a time."""

_BUFFERED_BYTES = 10 << 20
"""What a tunnel or proxy can hold unsent: Linux's largest default receive and send buffers, 6 and 4 MiB."""
_LOOK_SECONDS = 0.05


class ProgressTimer(DIMSEServiceProvider):
    """Times out on a lack of progress. pynetdicom's own timer starts before the first byte has left."""

    has_timed_out = False
    is_moving_elsewhere: Callable[[], bool] = bool
    _pieces_received = 0

    @property
    def maximum_pdu_size(self) -> int:
        """The size of the PDUs that are sent."""
        return min(super().maximum_pdu_size or PIECE_BYTES, PIECE_BYTES)

    def receive_primitive(self, primitive: P_DATA) -> None:
        """Take one P-DATA PDU, which counts as progress."""
        self._pieces_received += 1
        super().receive_primitive(primitive)

    def get_msg(self, block: bool = False) -> Any:
        """Return the next message with its context's ID, or two Nones."""
        if block:
            return self._await_answer()
        _, message = self.peek_msg()  # the association's own thread asks, and must not take another's answer
        return super().get_msg() if message and message.MessageIDBeingRespondedTo is None else (None, None)

    def _await_answer(self) -> Any:
        timeout_seconds, received = cast(float, self.dimse_timeout), self._pieces_received
        started = sent_at = moved_at = time.monotonic()
        pieces = unsent = self.dul.to_provider_queue.qsize()
        while True:
            with suppress(queue.Empty):
                return self.msg_queue.get(timeout=_LOOK_SECONDS)
            if not self.dul.is_alive():
                return None, None
            now, left = time.monotonic(), self.dul.to_provider_queue.qsize()
            if left != unsent:
                unsent, sent_at, moved_at = left, now, now
            if received != self._pieces_received or self.is_moving_elsewhere():
                received, moved_at = self._pieces_received, now
            sent_bytes = max(1, (pieces - unsent) * self.maximum_pdu_size)
            draining_seconds = (sent_at - started) * min(1, _BUFFERED_BYTES / sent_bytes)
            if now - moved_at > timeout_seconds + min(draining_seconds, timeout_seconds):
                self.has_timed_out = True
                hang_up(self.assoc)
                return None, None


def wait_on_progress(event: evt.Event) -> None:
    """Make each request wait until nothing has moved for the DIMSE timeout. It handles `EVT_ACCEPTED`."""
    association, timeout_seconds = event.assoc, cast(float, event.assoc.dimse_timeout)
    association.network_timeout = None  # it counts only what is received, so a long transfer would run it out
    association.dimse = ProgressTimer(association)
    if connection := _connection(association):
        with suppress(OSError):  # the peer has closed already
            connection.settimeout(3 * timeout_seconds)  # past the longest wait above, so that one rule decides
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NOTSENT_LOWAT, PIECE_BYTES)


def count_as_progress(association: Association, is_moving: Callable[[], bool]) -> None:
    """Keep waiting while `is_moving` is true, as for a C-MOVE whose image comes on another association."""
    cast(ProgressTimer, association.dimse).is_moving_elsewhere = is_moving


def has_timed_out(association: Association) -> bool:
    """Return whether the association ended because the peer stopped answering."""
    return isinstance(association.dimse, ProgressTimer) and association.dimse.has_timed_out


def hang_up(association: Association) -> None:
    """Close the connection at once. An A-ABORT would wait behind all that the peer has not read."""
    if connection := _connection(association):
        with suppress(OSError):
            socket.socket.shutdown(connection, socket.SHUT_RDWR)  # below TLS, which another thread is using


def _connection(association: Association) -> socket.socket | None:
    return association.dul.socket.socket if association.dul.socket else None
