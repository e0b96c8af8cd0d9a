"""The listening end: who may associate, and the one place that turns exceptions into a status."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple, cast

import structlog
from pydicom import Dataset
from pynetdicom import evt
from pynetdicom.association import Association
from pynetdicom.dimse_primitives import C_STORE
from pynetdicom.sop_class import Verification  # type: ignore[attr-defined]

from senod.context import Context
from senod.dimse import negotiation
from senod.dimse._internals.endings import Ending
from senod.dimse._internals.server import Server, log_rejection
from senod.dimse._internals.sockets import application_entity
from senod.dimse._internals.streaming import Streaming
from senod.dimse.statuses import status_of
from senod.errors import SetupError
from senod.intake.accept import Origin, accept
from senod.intake.incoming import Incoming
from senod.intake.receipts import Receipt
from senod.tls import server_context

log = structlog.get_logger()

_REJECTED_PERMANENT, _BY_SERVICE_USER, _CALLING_AE_NOT_RECOGNISED = 1, 1, 3


class Receiver:
    """The storage SCP. It listens from the moment that it is made."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._settings = settings = context.settings.receiver
        self._entity = application_entity(settings.ae_title, settings.timeout_seconds)
        self._entity.maximum_associations = context.settings.limits.associations
        self._entity.acse_timeout = 10  # the request is here before the association starts
        self._entity.add_supported_context(Verification)
        self._is_stopped = False
        try:
            self._server = self._entity.make_server(
                (settings.host, settings.port),
                server_class=Server,
                tls=settings.tls and server_context(settings.tls, "receiver.tls"),
                attend=self._attend,
                evt_handlers=[
                    (evt.EVT_REQUESTED, self._on_request),
                    (evt.EVT_REJECTED, lambda event: _log_rejection(event.assoc, "too_many_associations")),
                    (evt.EVT_ACCEPTED, _on_accepted),
                    (evt.EVT_SOP_COMMON, lambda e: negotiation.as_storage(e.assoc.acceptor.supported_contexts)),
                    (evt.EVT_C_STORE, self._on_store),
                ],
            )
        except OSError as error:
            where = f"receiver.host {settings.host}, receiver.port {settings.port}"
            raise SetupError(f"cannot listen on {where}: {error.strerror}") from error
        threading.Thread(target=self._server.serve_forever, args=(0.2,), name="accept", daemon=True).start()

    def stop(self) -> None:
        """Abort open associations. Their senders keep whatever was not acknowledged."""
        self._is_stopped = True
        cast(Server, self._server).close()
        for association in self._entity.active_associations:
            association.abort(block=False)

    @contextmanager
    def _attend(self, association: Association) -> Iterator[None]:
        association.dimse = streaming = Streaming(association, self._context, partial(self._note, association))
        ending = Ending(association)
        try:
            yield
        finally:
            self._context.activity.closed(association)
            if streaming.discard_unfinished():
                log.warning("transfer_broken", sender=association.requestor.ae_title)
            if ending.reason and association.accepted_contexts:
                log.warning(
                    "association_aborted",
                    reason="stopping" if self._is_stopped else ending.reason,
                    sender=association.requestor.ae_title,
                    address=association.requestor.address,
                    **({"exc_info": streaming.error} if streaming.error else {}),
                )

    def _on_request(self, event: evt.Event) -> None:
        """Admit or reject a sender. Storage is offered only here, so an error in this handler admits nothing."""
        association, allowed = event.assoc, self._settings.allowed_senders
        peer, request = _peer(association), association.requestor.primitive
        assert request is not None
        if allowed and not any(sender.matches(peer.ae_title, peer.address) for sender in allowed):
            _log_rejection(association, "not_allowed")
            association.acse.send_reject(_REJECTED_PERMANENT, _BY_SERVICE_USER, _CALLING_AE_NOT_RECOGNISED)
            association.kill()
            return
        association.acceptor.supported_contexts = negotiation.contexts_for(request.presentation_context_definition_list)

    def _on_store(self, event: evt.Event) -> Dataset:
        association = event.assoc
        incoming = cast(Streaming, association.dimse).arrived(cast(C_STORE, event.request))
        origin = Origin.of_peer(self._settings, *_peer(association), association)
        receipt = accept(self._context, incoming.received(), origin)
        self._note(association, incoming, receipt)
        answer = Dataset()
        answer.Status = status_of(receipt)
        if receipt.refusal:
            answer.ErrorComment = str(receipt.refusal)
        return answer

    def _note(self, association: Association, incoming: Incoming, receipt: Receipt) -> None:
        self._context.activity.transfer_ended(association)
        receipt.record(association.requestor.ae_title, self._context.clock() - incoming.started_at)


class Peer(NamedTuple):
    """The other end of an association."""

    ae_title: str
    address: str
    called_title: str


def _peer(association: Association) -> Peer:
    request = association.requestor.primitive
    assert request is not None
    return Peer(request.calling_ae_title, association.requestor.address, request.called_ae_title)


def _on_accepted(event: evt.Event) -> None:
    if not event.assoc.accepted_contexts:
        _log_rejection(event.assoc, "no_usable_context")


def _log_rejection(association: Association, reason: str) -> None:
    peer = _peer(association)
    log_rejection(reason, sender=peer.ae_title, address=peer.address)
