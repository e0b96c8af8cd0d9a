"""How senod sets up its DICOM connections and reads from them, as a receiver and as a sender."""

import socket
from functools import partial

from pynetdicom import AE, _config, evt
from pynetdicom.association import Association
from pynetdicom.transport import AssociationSocket

from senod.dimse._internals.padding import tolerate_padding

MAX_PDU_BYTES = 1 << 20

_LONGEST_PDU_BYTES = 16 * MAX_PDU_BYTES
"""Some peers overstep the size that was agreed."""
_READ_AHEAD_BYTES = 1 << 19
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
    """Read `count` bytes. Return fewer only if the peer has closed, and none for an absurd count."""
    data, filled = bytearray(count if count <= _LONGEST_PDU_BYTES else 0), 0
    with memoryview(data) as view:
        while filled < len(view):
            _acknowledge_at_once(connection)
            if not (got := connection.recv_into(view[filled:])):
                break
            filled += got
    return data if filled == len(data) else data[:filled]


class ReadAheadSocket(AssociationSocket):
    """The socket of an association that senod has accepted. It takes several waiting PDUs in one read."""

    def __init__(self, association: Association, connection: socket.socket, request: bytearray) -> None:
        """`request` is the first PDU, which has been read already. pynetdicom gets it first."""
        super().__init__(association, client_socket=connection)
        self._connection, self._unread = connection, memoryview(request)
        self._buffer = memoryview(bytearray(_READ_AHEAD_BYTES))

    @property
    def ready(self) -> bool:
        """Whether there is something to read."""
        return bool(self._unread) or super().ready

    def recv(self, nr_bytes: int) -> bytearray | memoryview:  # type: ignore[override]  # pynetdicom only copies it
        """Return so many bytes, as `read` does. They are valid only until the next call."""
        if not self._unread and 0 < nr_bytes <= _READ_AHEAD_BYTES:
            _acknowledge_at_once(self._connection)
            self._unread = self._buffer[: self._connection.recv_into(self._buffer)]
        data, self._unread = self._unread[:nr_bytes], self._unread[nr_bytes:]
        if len(data) == nr_bytes:
            return data
        return bytearray().join([data, read(self._connection, nr_bytes - len(data))])


def _acknowledge_at_once(connection: socket.socket) -> None:
    """Keep Linux from delaying its next acknowledgement by 40 ms, which would happen for every object.

    DCMTK writes a PDU in two parts, and by default holds back the second until the first is acknowledged.
    """
    if _QUICK_ACK is not None:
        connection.setsockopt(socket.IPPROTO_TCP, _QUICK_ACK, 1)
