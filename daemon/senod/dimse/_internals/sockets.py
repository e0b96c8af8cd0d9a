"""What the receiver and the sender share: how senod behaves as a DICOM peer."""

import socket
from functools import partial

from pynetdicom import AE, _config, evt

from senod.dimse._internals.padding import tolerate_padding

MAX_PDU_BYTES = 1 << 20

_LONGEST_PDU_BYTES = 16 * MAX_PDU_BYTES
"""Some peers overstep the size that was agreed."""
_QUICK_ACK: int | None = getattr(socket, "TCP_QUICKACK", None)


def application_entity(ae_title: str, timeout_seconds: float = 60) -> AE:
    """Return an entity that logs nothing, and gives up on a peer that is silent for `timeout_seconds`."""
    _config.LOG_HANDLER_LEVEL = "none"
    _config.LOG_REQUEST_IDENTIFIERS = _config.LOG_RESPONSE_IDENTIFIERS = False
    entity = AE(ae_title)
    entity.maximum_pdu_size = MAX_PDU_BYTES
    entity.connection_timeout = min(10, timeout_seconds)
    entity.acse_timeout = min(30, timeout_seconds)
    entity.dimse_timeout = entity.network_timeout = timeout_seconds
    return entity


def tune_socket(event: evt.Event) -> None:
    """Give a new connection a timeout, as pynetdicom's misses a stall inside a PDU. It handles `EVT_CONN_OPEN`."""
    tolerate_padding(event.assoc)
    wrapper = event.assoc.dul.socket
    if wrapper is not None and wrapper.socket is not None:
        wrapper.socket.settimeout(event.assoc.dimse_timeout)
        wrapper.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        wrapper.recv = partial(read, wrapper.socket)  # type: ignore[method-assign]


def read(connection: socket.socket, count: int) -> bytearray:
    """Read `count` bytes. Return fewer only if the peer has closed, and none for an absurd count.

    DCMTK writes a PDU in two parts, and by default holds back the second until the first is acknowledged. Linux would
    delay that acknowledgement by 40 ms, for every object.
    """
    data, filled = bytearray(count if count <= _LONGEST_PDU_BYTES else 0), 0
    with memoryview(data) as view:
        while filled < len(view):
            if _QUICK_ACK is not None:
                connection.setsockopt(socket.IPPROTO_TCP, _QUICK_ACK, 1)
            if not (got := connection.recv_into(view[filled:])):
                break
            filled += got
    return data if filled == len(data) else data[:filled]
