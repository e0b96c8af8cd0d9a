"""Track what each open association is doing, so that no study is closed while it is still arriving."""

import threading
from collections.abc import Hashable
from dataclasses import dataclass, field

from senod.ledger.cases import Traffic


@dataclass
class _Connection:
    case_keys: set[str] = field(default_factory=set)
    transfer_start: float | None = None


class Activity:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._connections: dict[Hashable, _Connection] = {}

    def transfer_began(self, association: Hashable, now: float) -> None:
        with self._lock:
            self._connections.setdefault(association, _Connection()).transfer_start = now

    def transfer_ended(self, association: Hashable) -> None:
        with self._lock:
            self._connections.get(association, _Connection()).transfer_start = None

    def adds_to(self, association: Hashable, case_key: str) -> None:
        with self._lock:
            self._connections.get(association, _Connection()).case_keys.add(case_key)

    def closed(self, association: Hashable) -> None:
        with self._lock:
            self._connections.pop(association, None)

    def traffic(self) -> Traffic:
        with self._lock:
            connections = self._connections.values()
            return Traffic(
                frozenset(key for connection in connections for key in connection.case_keys),
                tuple(c.transfer_start for c in connections if c.transfer_start is not None),
            )
