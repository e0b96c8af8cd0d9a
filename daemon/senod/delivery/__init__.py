"""Send each destination its results. There is no networking here.

`queue` takes what is due from the ledger, and records what became of it. It hands the files to a transport, which
`dimse`, `dicomweb` and `worklists` each provide in the form that `transport` lays down. `note_check` stops a rejection
note that would do harm, and `compression` chooses the form in which an overlay goes.
"""

from senod.delivery.compression import Compression
from senod.delivery.queue import DeliveryQueue
from senod.delivery.transport import (
    NO_STUDY_UID,
    AskableTransport,
    ClassesRefusedError,
    PeerError,
    ResultFile,
    Setback,
    Stored,
    Transport,
    Undelivered,
    failure_of,
    one_at_a_time,
    outcome_of,
)

__all__ = [
    "NO_STUDY_UID",
    "AskableTransport",
    "ClassesRefusedError",
    "Compression",
    "DeliveryQueue",
    "PeerError",
    "ResultFile",
    "Setback",
    "Stored",
    "Transport",
    "Undelivered",
    "failure_of",
    "one_at_a_time",
    "outcome_of",
]
