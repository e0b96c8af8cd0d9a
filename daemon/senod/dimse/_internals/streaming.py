"""Route the data set of each C-STORE to an `Incoming`, past pynetdicom's buffers."""

from collections.abc import Callable
from io import BytesIO

from pynetdicom.association import Association
from pynetdicom.dimse import DIMSEServiceProvider
from pynetdicom.dimse_messages import DIMSEMessage
from pynetdicom.dimse_primitives import C_STORE
from pynetdicom.pdu_primitives import P_DATA

from senod.context import Context
from senod.dimse.statuses import status_of
from senod.intake.incoming import Incoming
from senod.intake.receipts import Receipt, refused

_IS_COMMAND, _IS_LAST = 1, 2
_STORE_REQUEST = 0x0001
_MOST_BUFFERED_BYTES = 1 << 20
_INVALID_PDU = "Evt19"


class Streaming(DIMSEServiceProvider):
    """Writes data sets to disk as they come. A refusal is answered at once, as PS3.7 allows, and the rest dropped."""

    def __init__(self, association: Association, context: Context, note: Callable[[Incoming, Receipt], None]) -> None:
        super().__init__(association)
        self._context, self._activity, self._note = context, context.activity, note
        self._arriving: Incoming | None = None
        self._whole: dict[BytesIO | None, Incoming] = {}
        self._bytes_not_stored = 0
        self.error: Exception | None = None

    def receive_primitive(self, primitive: P_DATA) -> None:
        """Take the fragments of one P-DATA PDU."""
        try:
            for context_id, fragment in primitive.presentation_data_value_list:
                if self._arriving is None:
                    self._take_command(context_id, fragment)
                else:
                    self._take_data(self._arriving, context_id, fragment[0], memoryview(fragment)[1:])
        except Exception as error:  # noqa: BLE001 - a broken message raises anything, and ends only its association
            self.error = error
            self.dul.event_queue.put(_INVALID_PDU)

    def arrived(self, request: C_STORE) -> Incoming:
        """Return the file that holds the data set of this request."""
        return self._whole.pop(request.DataSet)

    def discard_unfinished(self) -> bool:
        """Delete what is left, and return whether the association ended with an object unanswered."""
        left = [*self._whole.values(), *filter(None, [self._arriving])]
        for incoming in left:
            incoming.discard()
        return any(incoming.refusal is None for incoming in left)

    def _take_command(self, context_id: int, fragment: bytes) -> None:
        self._tolerate(len(fragment), _MOST_BUFFERED_BYTES)
        self._pass_on(context_id, fragment)
        if self.message is None:
            self._bytes_not_stored = 0
        elif (command := self.message.command_set).get("CommandField") == _STORE_REQUEST:
            syntax = next(c for c in self.assoc.accepted_contexts if c.context_id == context_id).transfer_syntax[0]
            uids = str(command.AffectedSOPClassUID), str(command.AffectedSOPInstanceUID)
            self._arriving = Incoming(self._context, *uids, syntax)
            self._activity.transfer_began(self.assoc, self._arriving.started_at)

    def _take_data(self, incoming: Incoming, context_id: int, control: int, data: memoryview) -> None:
        message = self.message
        if message is None or control & _IS_COMMAND:
            raise ValueError("a command inside a data set")
        if incoming.refusal:
            self._tolerate(1 + len(data), self._context.settings.limits.object_mb * 1e6)
        else:
            incoming.write(data)
            if incoming.refusal:
                self._answer_early(message, incoming, refused(incoming.refusal), context_id)
        if control & _IS_LAST:
            incoming.close()
            self._arriving, self._bytes_not_stored = None, 0
            if incoming.refusal:
                self.message = None
            else:
                self._whole[message.data_set] = incoming
                self._pass_on(context_id, bytes([control]))

    def _answer_early(self, message: DIMSEMessage, incoming: Incoming, receipt: Receipt, context_id: int) -> None:
        response, command = C_STORE(), message.command_set
        response.MessageIDBeingRespondedTo = command.MessageID
        response.AffectedSOPClassUID = command.AffectedSOPClassUID
        response.AffectedSOPInstanceUID = command.AffectedSOPInstanceUID
        response.Status = status_of(receipt)
        response.ErrorComment = str(receipt.reason)  # type: ignore[assignment]
        self._note(incoming, receipt)
        self.send_msg(response, context_id)

    def _tolerate(self, count: int, limit: float) -> None:
        self._bytes_not_stored += count
        if self._bytes_not_stored > limit:
            raise OverflowError

    def _pass_on(self, context_id: int, fragment: bytes) -> None:
        primitive = P_DATA()
        primitive.presentation_data_value_list.append((context_id, fragment))
        super().receive_primitive(primitive)
