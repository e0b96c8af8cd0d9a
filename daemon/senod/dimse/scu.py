"""Open associations with one peer, and say why when that fails."""

import socket
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from pydicom.uid import ExplicitVRLittleEndian, ImplicitVRLittleEndian
from pynetdicom import evt
from pynetdicom.association import Association
from pynetdicom.presentation import PresentationContext

from senod.delivery import PeerError
from senod.dimse._internals import application_entity, hang_up, tune_socket, wait_on_progress
from senod.reasons import DeliveryFailure
from senod.settings.peers import Peer
from senod.tls import peer_context

PLAIN_SYNTAXES: list[str] = [ExplicitVRLittleEndian, ImplicitVRLittleEndian]


class DimseLink:
    """The way to one DIMSE peer. Several threads may associate at once."""

    def __init__(self, own_title: str, peer: Peer) -> None:
        """Raise `SetupError` if a certificate cannot be loaded."""
        self._peer, self._entity = peer, application_entity(own_title, peer.timeout_seconds)
        self._tls = None
        if tls := peer.tls:
            self._tls = peer_context(peer), tls.server_name or peer.socket_address[0]

    @contextmanager
    def session(self, contexts: list[PresentationContext], roles: Sequence[Any] = ()) -> Iterator[Association]:
        """Yield an association if the peer answers on the contexts, even by refusing them all, or raise `PeerError`.

        It is released afterwards. After an error it is cut off, since a request may still be under way.
        """
        association = self._associate(contexts, roles)
        try:
            yield association
        except BaseException as error:
            has_ended = not association.is_established
            hang_up(association)
            association.abort()
            if has_ended and isinstance(error, RuntimeError):  # pynetdicom's word for a request that came too late
                raise PeerError(DeliveryFailure.ABORTED) from None
            raise
        association.release()

    def _associate(self, contexts: list[PresentationContext], roles: Sequence[Any]) -> Association:
        try:
            association = self._entity.associate(
                *self._peer.socket_address,
                contexts,
                ae_title=self._peer.ae_title or "",
                ext_neg=list(roles),
                tls_args=self._tls,
                evt_handlers=[(evt.EVT_CONN_OPEN, tune_socket), (evt.EVT_ACCEPTED, wait_on_progress)],
            )
        except (OSError, UnicodeError):  # the host name did not resolve
            raise PeerError(DeliveryFailure.UNREACHABLE, is_outage=True) from None
        if association.is_established or len(association.rejected_contexts) == len(contexts):
            return association
        if association.is_rejected:
            raise PeerError(DeliveryFailure.REJECTED, is_outage=True)
        is_tls = self._tls and self._is_listening()
        raise PeerError(DeliveryFailure.TLS_FAILED if is_tls else DeliveryFailure.UNREACHABLE, is_outage=True)

    def _is_listening(self) -> bool:
        """Return whether the port takes connections. pynetdicom keeps to itself why one failed."""
        try:
            socket.create_connection(self._peer.socket_address, timeout=5).close()
        except OSError:
            return False
        return True
