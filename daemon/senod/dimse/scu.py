"""Open associations with one destination, and say why when that fails."""

import socket
from collections.abc import Iterable

from pydicom.uid import ExplicitVRLittleEndian, ImplicitVRLittleEndian
from pynetdicom import build_context, evt
from pynetdicom.association import Association

from senod.dimse._internals.sockets import application_entity, tune_socket
from senod.reasons import DeliveryFailure
from senod.settings.destinations import Destination
from senod.tls import client_context


class Link:
    def __init__(self, own_title: str, destination: Destination) -> None:
        self._destination, self._entity = destination, application_entity(own_title)
        self._tls = None
        if tls := destination.tls:
            self._tls = (
                client_context(tls, f"destinations.tls of {destination.name}"),
                tls.server_name or destination.host,
            )

    def associate(self, sop_classes: Iterable[str]) -> Association | DeliveryFailure:
        """An association is returned if the destination has answered on the classes, even by refusing them all."""
        destination, syntaxes = self._destination, [ExplicitVRLittleEndian, ImplicitVRLittleEndian]
        contexts = [build_context(sop_class, list(syntaxes)) for sop_class in dict.fromkeys(sop_classes)]
        try:
            association = self._entity.associate(
                destination.host,
                destination.port,
                contexts,
                ae_title=destination.ae_title,
                tls_args=self._tls,
                evt_handlers=[(evt.EVT_CONN_OPEN, tune_socket)],
            )
        except (OSError, UnicodeError):  # the host name did not resolve
            return DeliveryFailure.UNREACHABLE
        if association.is_established or len(association.rejected_contexts) == len(contexts):
            return association
        if association.is_rejected:
            return DeliveryFailure.REJECTED
        return DeliveryFailure.TLS_FAILED if self._tls and self._is_listening() else DeliveryFailure.UNREACHABLE

    def _is_listening(self) -> bool:
        """pynetdicom keeps to itself why a connection failed."""
        try:
            socket.create_connection((self._destination.host, self._destination.port), timeout=5).close()
        except OSError:
            return False
        return True
