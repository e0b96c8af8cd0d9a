"""The listening end: who may connect, and the one place that turns exceptions into a status."""

import tempfile
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import cast

import structlog
from pydicom import Dataset
from pynetdicom import _config, evt
from pynetdicom.dimse_primitives import C_STORE
from pynetdicom.pdu import P_DATA_TF
from pynetdicom.sop_class import Verification  # type: ignore[attr-defined]

from senod.context import Context
from senod.errors import SetupError
from senod.network import application_entity, tune_socket
from senod.receive import negotiation
from senod.receive.activity import Activity
from senod.receive.intake import Receipt, Received, Status, take_in

log = structlog.get_logger()

MAX_ASSOCIATIONS = 32

_REJECTED_PERMANENT, _BY_SERVICE_USER, _CALLING_AE_NOT_RECOGNISED = 1, 1, 3


class Receiver:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._settings = context.settings.receiver
        self._entity = application_entity(self._settings.ae_title)
        self._entity.maximum_associations = MAX_ASSOCIATIONS
        self._entity.add_supported_context(Verification)
        self.activity = Activity()

    def start(self) -> None:
        # pynetdicom streams to the process's temporary directory, and a rename must stay on one disk.
        _config.STORE_RECV_CHUNKED_DATASET = True
        tempfile.tempdir = str(self._context.spool.incoming)
        host, port = self._settings.host, self._settings.port
        try:
            self._entity.start_server(
                (host, port),
                block=False,
                evt_handlers=[
                    (evt.EVT_CONN_OPEN, tune_socket),
                    (evt.EVT_REQUESTED, self._on_request),
                    (evt.EVT_SOP_COMMON, lambda e: negotiation.as_storage(e.assoc.acceptor.supported_contexts)),
                    (evt.EVT_PDU_RECV, self._on_pdu),
                    (evt.EVT_C_ECHO, self._on_echo),
                    (evt.EVT_C_STORE, self._on_store),
                    (evt.EVT_CONN_CLOSE, self._on_close),
                ],
            )
        except OSError as error:
            raise SetupError(
                f"cannot listen on receiver.host {host}, receiver.port {port}: {error.strerror}"
            ) from error

    def stop(self) -> None:
        """Abort open associations. Their senders keep whatever was not acknowledged."""
        self._entity.shutdown()

    def _on_request(self, event: evt.Event) -> None:
        """Storage is offered only here, so an error in this handler admits nothing."""
        association, allowed = event.assoc, self._settings.allowed_senders
        request, address = association.requestor.primitive, association.requestor.address
        assert request is not None
        if allowed and not any(sender.matches(request.calling_ae_title, address) for sender in allowed):
            log.warning("sender_rejected", sender=request.calling_ae_title, address=address)
            association.acse.send_reject(_REJECTED_PERMANENT, _BY_SERVICE_USER, _CALLING_AE_NOT_RECOGNISED)
            association.kill()
            return
        association.acceptor.supported_contexts = negotiation.contexts_for(request.presentation_context_definition_list)

    def _on_pdu(self, event: evt.Event) -> None:
        if isinstance(event.pdu, P_DATA_TF):
            self.activity.data_arrived(event.assoc, self._context.clock())

    def _on_echo(self, event: evt.Event) -> int:
        self.activity.transfer_ended(event.assoc, self._context.clock())
        return Status.SUCCESS

    def _on_store(self, event: evt.Event) -> Dataset:
        request, sender = cast(C_STORE, event.request), event.assoc.requestor.ae_title
        try:
            received = Received(
                event.dataset_path, str(request.AffectedSOPClassUID), str(request.AffectedSOPInstanceUID), sender
            )
            receipt = take_in(self._context, received, partial(self.activity.adds_to, event.assoc))
        except Exception as error:  # noqa: BLE001 - whatever went wrong, the sender must keep the image
            receipt = Receipt(
                "image_refused", {"reason": "not_stored", "exc_info": error}, Status.OUT_OF_RESOURCES, "error"
            )
        duration_s = self.activity.transfer_ended(event.assoc, self._context.clock())
        getattr(log, receipt.level)(receipt.event, **receipt.fields, sender=sender, duration_s=duration_s)
        answer = Dataset()
        answer.Status = int(receipt.status)
        if receipt.status != Status.SUCCESS:
            answer.ErrorComment = str(receipt.fields["reason"])
        return answer

    def _on_close(self, event: evt.Event) -> None:
        """pynetdicom leaves the partial file of a broken transfer behind."""
        self.activity.closed(event.assoc)
        partial_file = getattr(event.assoc.dimse.message, "_data_set_file", None)
        if partial_file is not None:
            Path(partial_file.name).unlink(missing_ok=True)
            with suppress(OSError):  # on a full disk, closing tries to write
                partial_file.close()
            log.warning("transfer_broken", sender=event.assoc.requestor.ae_title)
