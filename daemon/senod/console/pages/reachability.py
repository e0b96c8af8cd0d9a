"""Whether each destination answers. An empty queue says nothing about that, so the overview asks."""

import math
import threading
from dataclasses import dataclass

from pydicom.uid import SecondaryCaptureImageStorage

from senod.context import Context
from senod.delivery import ClassesRefusedError
from senod.errors import SetupError
from senod.operations.links import transport_for
from senod.settings.destinations import Destination

EVERY_SECONDS = 30
"""A destination is asked at most this often, and only while someone has the overview open."""
_PATIENCE_SECONDS = 0.5
"""How long a page waits for an answer. A PACS on the same network needs a few milliseconds."""


@dataclass(frozen=True)
class Contact:
    """What came of asking a destination."""

    time: float
    problem: str | None


class Reachability:
    """Asks in the background, so that a destination that hangs holds up no page."""

    def __init__(self, context: Context) -> None:
        self._context, self._lock = context, threading.Lock()
        self._contacts: dict[str, Contact] = {}
        self._asking: dict[str, threading.Thread] = {}

    def contacts(self, destinations: list[Destination]) -> dict[str, Contact]:
        """Return the last contact with each destination by name, and ask again where that is old."""
        with self._lock:
            due = [each for each in destinations if self._is_due(each.name)]
            for destination in due:
                thread = threading.Thread(target=self._ask, args=(destination,), name="reachability", daemon=True)
                self._asking[destination.name] = thread
                thread.start()
        for destination in due:
            self._asking[destination.name].join(_PATIENCE_SECONDS / len(due))
        return self._contacts.copy()

    def _is_due(self, name: str) -> bool:
        last = self._contacts.get(name, Contact(-math.inf, None))
        is_being_asked = name in self._asking and self._asking[name].is_alive()
        return not is_being_asked and self._context.clock() - last.time >= EVERY_SECONDS

    def _ask(self, destination: Destination) -> None:
        problem = None
        try:
            transport_for(self._context.settings, destination).check([SecondaryCaptureImageStorage])
        except ClassesRefusedError:
            pass  # it answered, and what it refuses shows when there is a result to send
        except SetupError as error:
            problem = str(error)
        self._contacts[destination.name] = Contact(self._context.clock(), problem)
