"""What the receiver and the sender share: how senod behaves as a DICOM peer."""

import socket

from pynetdicom import AE, _config, evt

TIMEOUT_SECONDS = 60
MAX_PDU_BYTES = 1 << 20


def application_entity(ae_title: str) -> AE:
    _config.LOG_HANDLER_LEVEL = "none"
    entity = AE(ae_title)
    entity.maximum_pdu_size = MAX_PDU_BYTES
    entity.connection_timeout = 10
    entity.acse_timeout = 30
    entity.dimse_timeout = entity.network_timeout = TIMEOUT_SECONDS
    return entity


def tune_socket(event: evt.Event) -> None:
    """For `EVT_CONN_OPEN`. pynetdicom's own timeout misses a peer that stalls inside a PDU."""
    wrapper = event.assoc.dul.socket
    if wrapper is not None and wrapper.socket is not None:
        wrapper.socket.settimeout(TIMEOUT_SECONDS)
        wrapper.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
