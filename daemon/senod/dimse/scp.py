"""Listen for DICOM associations: decide who may associate, and hand each object that arrives to the intake."""

import ssl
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
from senod.dimse._internals import Ending, Server, Streaming, application_entity
from senod.dimse.commitment import PUSH_MODEL
from senod.dimse.expected import Expected
from senod.dimse.statuses import OUT_OF_RESOURCES, SUCCESS, status_of
from senod.errors import SetupError
from senod.intake.accept import Origin, accept
from senod.intake.incoming import Incoming
from senod.intake.receipts import Receipt, log_rejection, refused
from senod.reasons import Refusal
from senod.tls import server_context

log = structlog.get_logger()

_REJECTED_PERMANENT, _BY_SERVICE_USER, _CALLING_AE_NOT_RECOGNISED = 1, 1, 3


class Caller(NamedTuple):
    """The other end of an association."""

    ae_title: str
    address: str
    called_title: str


class StorageServer:
    """The storage SCP. It listens from the moment that it is made."""

    def __init__(self, context: Context, expected: Expected) -> None:
        self._context, self._expected = context, expected
        self._guests: set[Association] = set()
        """The associations of peers that are no allowed senders, and may bring only what senod has asked for."""
        settings = context.settings.receiver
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
                    (evt.EVT_N_EVENT_REPORT, expected.commitments.on_report),
                ],
            )
        except OSError as error:
            where = f"receiver.host {settings.host}, receiver.port {settings.port}"
            raise SetupError(f"cannot listen on {where}: {error.strerror}") from error
        threading.Thread(target=self._server.serve_forever, args=(0.2,), name="accept", daemon=True).start()

    def use(self, tls: ssl.SSLContext | None) -> None:
        """Secure new connections with this context from now on. Open ones keep theirs."""
        cast(Server, self._server).tls = tls

    def stop(self) -> None:
        """Abort open associations. Their senders keep whatever was not acknowledged."""
        self._is_stopped = True
        cast(Server, self._server).close()
        for association in self._entity.active_associations:
            association.abort(block=False)

    @contextmanager
    def _attend(self, association: Association) -> Iterator[None]:
        """Stream an association's objects to files while it lasts, and log how it ended if that was not well."""
        association.dimse = streaming = Streaming(association, self._context, partial(self._note, association))
        ending = Ending(association)
        try:
            yield
        finally:
            self._guests.discard(association)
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
        """Admit or reject a sender. Storage is offered only here, so an error in this handler admits nothing.

        A destination or an archive that is not among the allowed senders may still bring what senod has asked it for.
        """
        association, settings = event.assoc, self._context.settings
        peer, allowed = _caller(association), settings.receiver.allowed_senders
        request = association.requestor.primitive
        assert request is not None
        is_allowed = not allowed or any(sender.matches(peer.ae_title, peer.address) for sender in allowed)
        may_store = is_allowed or (self._is_archive(peer) and self._expected.moves.is_any_open())
        committers = {destination.ae_title for destination in settings.destinations if destination.commitment}
        has_role = getattr(association.requestor.role_selection.get(PUSH_MODEL), "scp_role", False)
        may_report = peer.ae_title in committers or bool(committers and is_allowed and has_role)
        proposed = request.presentation_context_definition_list
        verdicts = negotiation.commitment_contexts(proposed) if may_report else []
        if not may_store and not verdicts:
            _log_rejection(association, "not_allowed")
            association.acse.send_reject(_REJECTED_PERMANENT, _BY_SERVICE_USER, _CALLING_AE_NOT_RECOGNISED)
            association.kill()
            return
        if not is_allowed:
            self._guests.add(association)
        association.acceptor.supported_contexts = verdicts + (negotiation.contexts_for(proposed) if may_store else [])

    def _on_store(self, event: evt.Event) -> Dataset:
        """Hand an object to the fetch that waits for it, or else to the intake, and return the status."""
        association, request = event.assoc, cast(C_STORE, event.request)
        peer, settings = _caller(association), self._context.settings.receiver
        incoming = cast(Streaming, association.dimse).arrived(request)
        answer = Dataset()
        move = self._expected.moves.of(incoming.sop_instance_uid)
        if move and (move.is_open or self._is_archive(peer)):
            move.is_taken = move.into.take(incoming)
            self._context.activity.transfer_ended(association)
            answer.Status = SUCCESS if move.is_taken else OUT_OF_RESOURCES
            return answer
        # What a fetch asked for before a restart must not pass for a fresh image, whose results would be sent.
        is_moved = request.MoveOriginatorApplicationEntityTitle == settings.ae_title and self._is_archive(peer)
        if is_moved or association in self._guests:
            incoming.discard()
            receipt = refused(Refusal.NOT_EXPECTED)
        else:
            receipt = accept(self._context, incoming.received(), Origin.of_peer(settings, *peer, association))
        self._note(association, incoming, receipt)
        answer.Status = status_of(receipt)
        if receipt.refusal:
            answer.ErrorComment = str(receipt.refusal)
        return answer

    def _is_archive(self, peer: Caller) -> bool:
        return any(archive.ae_title == peer.ae_title for archive in self._context.settings.archives)

    def _note(self, association: Association, incoming: Incoming, receipt: Receipt) -> None:
        self._context.activity.transfer_ended(association)
        receipt.record(association.requestor.ae_title, self._context.clock() - incoming.started_at)


def _caller(association: Association) -> Caller:
    request = association.requestor.primitive
    assert request is not None
    return Caller(request.calling_ae_title, association.requestor.address, request.called_ae_title)


def _on_accepted(event: evt.Event) -> None:
    if not event.assoc.accepted_contexts:
        _log_rejection(event.assoc, "no_usable_context")


def _log_rejection(association: Association, reason: str) -> None:
    peer = _caller(association)
    log_rejection(reason, sender=peer.ae_title, address=peer.address)
