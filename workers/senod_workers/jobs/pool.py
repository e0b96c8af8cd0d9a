"""A pool of worker processes that outlives the death of any of them.

With the embedded broker, Celery's processes share two pipes, each behind a semaphore. An idle process holds one of
those, so if it is killed, as when memory runs out, the others would wait for ever.
"""

import fcntl
from tempfile import TemporaryFile
from typing import Any

from billiard.pool import Pool
from celery.concurrency.prefork import TaskPool


class _FileLock:
    """A lock between forked processes, which the system frees when its holder dies."""

    def __init__(self) -> None:
        self._file = TemporaryFile()  # noqa: SIM115 - it lives as long as the pool

    def acquire(self) -> None:
        fcntl.lockf(self._file, fcntl.LOCK_EX)

    def release(self, *_: object) -> None:
        fcntl.lockf(self._file, fcntl.LOCK_UN)

    __enter__, __exit__ = acquire, release


class _Pool(Pool):
    _inqueue: Any
    _outqueue: Any

    def _setup_queues(self) -> None:
        super()._setup_queues()  # type: ignore[misc]
        self._inqueue._rlock, self._outqueue._wlock = _FileLock(), _FileLock()


class SturdyPool(TaskPool):
    """Celery's prefork pool. With Redis it gives each process its own pipes, and so needs no such care."""

    BlockingPool: Any = _Pool
