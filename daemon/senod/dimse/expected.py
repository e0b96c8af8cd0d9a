"""What peers are to bring on associations of their own: commitment verdicts, and the images of a C-MOVE."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from senod.archives import FetchIntake
from senod.dimse.commitment import Commitments

_LATE_SECONDS = 3600
"""How long after a C-MOVE has failed its image is still known as fetched, and so is not sent on as a fresh one."""


@dataclass
class Move:
    """One image that an archive has been asked to send."""

    into: FetchIntake
    is_taken: bool = False
    forget_at: float = float("inf")

    @property
    def is_open(self) -> bool:
        """Whether its C-MOVE is still under way."""
        return self.forget_at == float("inf")


class Moves:
    """The images that are on their way, by SOP Instance UID."""

    def __init__(self) -> None:
        self._moves: dict[str, Move] = {}
        self._lock = threading.Lock()

    @contextmanager
    def expecting(self, uid: str, into: FetchIntake) -> Iterator[Move]:
        """Have the receiver hand this image to `into`."""
        move, now = Move(into), time.monotonic()
        with self._lock:
            self._moves = {key: each for key, each in self._moves.items() if each.forget_at > now} | {uid: move}
        try:
            yield move
        finally:
            move.forget_at = 0 if move.is_taken else time.monotonic() + _LATE_SECONDS

    def is_any_open(self) -> bool:
        """Return whether a C-MOVE is under way."""
        return any(move.is_open for move in self._moves.values())

    def of(self, uid: str) -> Move | None:
        """Return the move that an arriving object answers, if there is one."""
        move = self._moves.get(uid)
        return move if move and move.forget_at > time.monotonic() else None


@dataclass(frozen=True)
class Expected:
    """Shared by the receiver and all that calls peers. It outlives a reload of the settings."""

    commitments: Commitments = field(default_factory=Commitments)
    moves: Moves = field(default_factory=Moves)
