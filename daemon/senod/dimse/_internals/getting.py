"""Stream the images of a C-GET to the spool, as the receiver does with those of a C-STORE."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import cast

from pynetdicom import evt
from pynetdicom.association import Association
from pynetdicom.dimse_primitives import C_STORE

from senod.context import Context
from senod.dimse._internals.streaming import Streaming
from senod.dimse._internals.waiting import ProgressTimer
from senod.intake.incoming import Incoming
from senod.intake.receipts import Receipt


class _Getting(ProgressTimer, Streaming):
    """Streams what arrives, and waits for as long as anything does."""


@contextmanager
def streamed(association: Association, context: Context) -> Iterator[None]:
    """Write data sets to disk while the block runs, and then delete any that is not whole."""

    def note_refusal(incoming: Incoming, receipt: Receipt) -> None:
        receipt.record(association.acceptor.ae_title, context.clock() - incoming.started_at)

    association.dimse = provider = _Getting(association, context, note_refusal)
    try:
        yield
    finally:
        context.activity.closed(association)
        provider.discard_unfinished()


def arrived(event: evt.Event) -> Incoming:
    """Return the file that holds the data set of an `EVT_C_STORE`."""
    return cast(Streaming, event.assoc.dimse).arrived(cast(C_STORE, event.request))
