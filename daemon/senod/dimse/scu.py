"""Open associations with one destination, and say why when that fails."""

import socket

from pynetdicom import evt
from pynetdicom.association import Association
from pynetdicom.presentation import PresentationContext

from senod.dimse._internals.sockets import application_entity, tune_socket
from senod.dimse._internals.waiting import wait_on_progress
from senod.reasons import DeliveryFailure
from senod.settings.destinations import Destination
from senod.tls import client_context


class Link:
    """The way to one DIMSE peer. Several threads may associate at once."""

    def __init__(self, own_title: str, destination: Destination) -> None:
        self._destination, self._entity = destination, application_entity(own_title, destination.timeout_seconds)
        self._tls = None
        if tls := destination.tls:
            self._tls = (
                client_context(tls, f"destinations.tls of {destination.name}"),
                tls.server_name or destination.host,
            )

    def associate(self, contexts: list[PresentationContext]) -> Association | DeliveryFailure:
        """Return an association if the peer answered on the contexts, even by refusing them all, or else why not."""
        destination = self._destination
        try:
            association = self._entity.associate(
                destination.host,
                destination.port,
                contexts,
                ae_title=destination.ae_title,
                tls_args=self._tls,
                evt_handlers=[(evt.EVT_CONN_OPEN, tune_socket), (evt.EVT_ACCEPTED, wait_on_progress)],
            )
        except (OSError, UnicodeError):  # the host name did not resolve
            return DeliveryFailure.UNREACHABLE
        if association.is_established or len(association.rejected_contexts) == len(contexts):
            return association
        if association.is_rejected:
            return DeliveryFailure.REJECTED
        return DeliveryFailure.TLS_FAILED if self._tls and self._is_listening() else DeliveryFailure.UNREACHABLE

    def _is_listening(self) -> bool:
        """Return whether the port takes connections. pynetdicom keeps to itself why one failed."""
        try:
            socket.create_connection((self._destination.host, self._destination.port), timeout=5).close()
        except OSError:
            return False
        return True
