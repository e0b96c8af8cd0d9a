"""The socket of an association that senod has accepted."""

import socket
import struct
from collections.abc import Iterator

from pynetdicom.association import Association
from pynetdicom.transport import AssociationSocket

from senod.dimse._internals.sockets import MAX_PDU_BYTES, read

_PDU_HEAD, _FRAGMENT_HEAD = struct.Struct(">BxI"), struct.Struct(">IBB")
"""A PDU's type and length; a fragment's length, presentation context and control byte (PS3.8 Tables 9-22 and 9-23)."""
_DATA_PDU, _MORE_OF_DATA_SET = 0x04, 0x00
_MOST_IN_A_ROW = 64
"""After so many PDUs, pynetdicom gets a turn to see whether it should stop."""
_CONNECTION_CLOSED = "Evt17"


class Wire(AssociationSocket):
    """Replays the request, reads in large pieces, and believes no absurd length."""

    def __init__(self, association: Association, connection: socket.socket, request: bytearray) -> None:
        super().__init__(association, client_socket=connection)
        self._connection, self._unread = connection, request

    @property
    def ready(self) -> bool:
        """Whether there is something to read."""
        return bool(self._unread) or super().ready

    def recv(self, nr_bytes: int) -> bytearray:
        """Read so many bytes, or fewer if the peer has closed."""
        data, self._unread = self._unread[:nr_bytes], self._unread[nr_bytes:]
        rest = read(self.socket, nr_bytes - len(data)) if self.socket else bytearray()
        return data + rest if data else rest

    def middle_fragments(self, context_id: int) -> Iterator[bytearray]:
        """Yield the data of the waiting PDUs that only continue a data set. pynetdicom would copy each four times.

        The first PDU of any other sort, such as the data set's last, is left for pynetdicom.
        """
        provider = self.assoc.dul
        try:
            for _ in range(_MOST_IN_A_ROW):
                # A PDU that pynetdicom has read ahead comes first, and so does one that it has to send.
                is_next = not self._unread and provider._recv_pdu.empty() and provider.to_provider_queue.empty()
                if not (is_next and self.ready) or (size := self._middle_fragment_size(context_id)) is None:
                    return
                if len(data := read(self._connection, size)) < size:
                    raise ConnectionError
                provider._idle_timer.restart()
                yield data
        except (OSError, struct.error):
            self.event_queue.put(_CONNECTION_CLOSED)

    def _middle_fragment_size(self, context_id: int) -> int | None:
        """Read the next PDU's head, and return the size of its data. Put the head back if it is of another sort."""
        head = read(self._connection, _PDU_HEAD.size)
        kind, length = _PDU_HEAD.unpack(head)
        if kind == _DATA_PDU and _FRAGMENT_HEAD.size <= length <= MAX_PDU_BYTES:
            head += read(self._connection, _FRAGMENT_HEAD.size)
            if _FRAGMENT_HEAD.unpack_from(head, _PDU_HEAD.size) == (length - 4, context_id, _MORE_OF_DATA_SET):
                return int(length - _FRAGMENT_HEAD.size)
        self._unread = head
        return None
