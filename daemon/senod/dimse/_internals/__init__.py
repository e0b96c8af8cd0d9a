"""All that reaches inside pynetdicom. Check it whenever that library's version changes.

`server` takes connections, and `sockets` reads from them. `streaming` writes a C-STORE's data set to disk as it comes,
and `getting` does that for a C-GET. `waiting` times a peer's answer, `endings` tells why an association broke off, and
`padding` accepts AE titles that end in NULs.
"""

from senod.dimse._internals.endings import Ending
from senod.dimse._internals.getting import arrived, streamed
from senod.dimse._internals.server import Server
from senod.dimse._internals.sockets import application_entity, tune_socket
from senod.dimse._internals.streaming import Streaming
from senod.dimse._internals.waiting import count_as_progress, hang_up, has_timed_out, wait_on_progress

__all__ = [
    "Ending",
    "Server",
    "Streaming",
    "application_entity",
    "arrived",
    "count_as_progress",
    "hang_up",
    "has_timed_out",
    "streamed",
    "tune_socket",
    "wait_on_progress",
]
