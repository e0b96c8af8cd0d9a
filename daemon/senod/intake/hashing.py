"""Hash an object on another core while it is being received and written. Without that, STOW-RS takes a fifth longer."""

import hashlib
from concurrent.futures import Future, ThreadPoolExecutor

_BATCH_BYTES = 1 << 19

_pool = ThreadPoolExecutor(4, "hash")


class BackgroundHash:
    """The SHA-256 of pieces in their order. It holds two batches at most, and a piece must not change meanwhile."""

    def __init__(self) -> None:
        self._hash = hashlib.sha256()
        self._waiting: list[memoryview | bytes] = []
        self._waiting_bytes = 0
        self._running: Future[None] | None = None

    def update(self, piece: memoryview | bytes) -> None:
        """Add the next piece."""
        self._waiting.append(piece)
        self._waiting_bytes += len(piece)
        if self._waiting_bytes >= _BATCH_BYTES:
            self._running = _pool.submit(self._add, self._take_batch())

    def hexdigest(self) -> str:
        """Return the hash of all pieces so far."""
        self._add(self._take_batch())
        return self._hash.hexdigest()

    def _take_batch(self) -> list[memoryview | bytes]:
        """Return the waiting pieces, once those before them have been hashed."""
        if self._running:
            self._running.result()
        batch, self._waiting, self._waiting_bytes = self._waiting, [], 0
        return batch

    def _add(self, batch: list[memoryview | bytes]) -> None:
        for piece in batch:
            self._hash.update(piece)
