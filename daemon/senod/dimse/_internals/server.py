"""Take connections. One becomes an association only when its whole request is here, so silence costs no slot."""

import socket
import ssl
import struct
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from socketserver import BaseServer
from typing import Any

from pynetdicom.association import Association
from pynetdicom.pdu import A_ASSOCIATE_RQ
from pynetdicom.transport import RequestHandler, ThreadedAssociationServer

from senod.dimse._internals.padding import pad_with_spaces
from senod.dimse._internals.sockets import MAX_PDU_BYTES, ReadAheadSocket, read
from senod.intake.receipts import log_rejection

MOST_SILENT = 128
"""Past this many connections that have asked for nothing yet, the oldest is closed."""

_ASSOCIATE_REQUEST, _TLS_HANDSHAKE = 0x01, 0x16
_ABORT_PDU = bytes.fromhex("07000000000400000206")
"""An A-ABORT from the service provider, for an invalid parameter value (PS3.8 Table 9-26)."""


class Server(ThreadedAssociationServer):
    """Accepts connections. `attend` wraps the whole life of each association, however it ends."""

    daemon_threads = True
    request_queue_size = 1024

    def __init__(
        self,
        *arguments: Any,
        tls: ssl.SSLContext | None,
        attend: Callable[[Association], AbstractContextManager[None]],
        **options: Any,
    ) -> None:
        self.tls, self.attend = tls, attend
        self._silent: dict[socket.socket, None] = {}
        self._silent_lock = threading.Lock()
        options["request_handler"] = _Handler
        super().__init__(*arguments, **options)

    def await_request(self, connection: socket.socket) -> bytearray | None:
        """Return the first PDU, which may be cut short, or None for a probe or anything else that is not DICOM."""
        with self._silent_lock:
            self._silent[connection] = None
            if len(self._silent) > MOST_SILENT:
                oldest = next(iter(self._silent))
                del self._silent[oldest]
                with suppress(OSError):
                    socket.socket.shutdown(oldest, socket.SHUT_RDWR)  # below TLS, which its own thread is using
        try:
            if isinstance(connection, ssl.SSLSocket):
                if not socket.socket.recv(connection, 1, socket.MSG_PEEK):
                    return None
                connection.do_handshake()
            head = read(connection, 6)
            kind, length = struct.unpack(">BxI", head)
            if kind == _TLS_HANDSHAKE:
                log_rejection("tls_failed", cause="receiver.tls is not set", address=connection.getpeername()[0])
            if kind != _ASSOCIATE_REQUEST:
                return None
            return head + read(connection, length) if length <= MAX_PDU_BYTES else head
        finally:
            with self._silent_lock:
                self._silent.pop(connection, None)

    def close(self) -> None:
        """Stop accepting. pynetdicom's own `shutdown` is for servers that it started."""
        BaseServer.shutdown(self)
        self.server_close()


class _Handler(RequestHandler):
    """Runs in the connection's own thread. pynetdicom would shake hands in the one that accepts."""

    server: Server

    def handle(self) -> None:
        try:
            self.request.settimeout(self.ae.network_timeout)
            self.request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if self.server.tls:
                self.request = self.server.tls.wrap_socket(self.request, True, do_handshake_on_connect=False)
            if (request := self.server.await_request(self.request)) is None:
                return
            if _is_valid(pad_with_spaces(request)):
                self._associate(request)
            else:
                log_rejection("bad_request", address=self.client_address[0])
                self.request.sendall(_ABORT_PDU)
        except ssl.SSLError as error:
            log_rejection("tls_failed", cause=error.reason, address=self.client_address[0])
        except (OSError, struct.error):
            pass  # it left, or stayed silent for too long
        finally:
            self.request.close()

    def _associate(self, request: bytearray) -> None:
        association = self._create_association()
        association.dul.event_queue.get_nowait()  # "connected", which the new socket says again
        association.dul.socket = ReadAheadSocket(association, self.request, request)
        with self.server.attend(association):
            association.start()
            association.join()


def _is_valid(request: bytearray) -> bool:
    """Return whether pynetdicom can use this A-ASSOCIATE-RQ. It would abort without a word if not."""
    pdu = A_ASSOCIATE_RQ()
    try:
        pdu.decode(bytes(request))
        contexts = pdu.to_primitive().presentation_context_definition_list
    except Exception:  # noqa: BLE001 - a broken PDU raises anything
        return False
    is_whole = len(request) == 6 + int.from_bytes(request[2:6])
    return is_whole and pdu.protocol_version == 1 and all(context.transfer_syntax for context in contexts)
