"""All that reaches inside pynetdicom. Check it whenever that library's version changes."""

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
