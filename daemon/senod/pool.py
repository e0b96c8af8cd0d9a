"""Run calls in other processes, so that a file that crashes its decoder costs only its own result."""

import multiprocessing
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import AbstractContextManager
from typing import TypeVar

import structlog

from senod.logs import configure_logging
from senod_workers.reasons import Reason

log = structlog.get_logger()

Item = TypeVar("Item")
Answer = TypeVar("Answer")


class Pool(AbstractContextManager["Pool"]):
    """One executor a process: when a process dies, it is plain which call killed it."""

    def __init__(self, processes: int) -> None:
        self._executors = [_executor() for _ in range(processes)]

    def __exit__(self, *_: object) -> None:
        for executor in self._executors:
            executor.shutdown(cancel_futures=True)

    def map(self, function: Callable[[Item], Answer], items: Sequence[Item]) -> Iterator[tuple[Item, Answer | Reason]]:
        """Yield each item with its answer, or with why it has none, in the order that they finish."""
        waiting, idle = deque(items), list(range(len(self._executors)))
        running: dict[Future[Answer], tuple[int, Item]] = {}
        while waiting or running:
            while waiting and idle:
                slot, item = idle.pop(), waiting.popleft()
                running[self._executors[slot].submit(function, item)] = slot, item
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                slot, item = running.pop(future)
                idle.append(slot)
                error = future.exception()
                if error is None:
                    yield item, future.result()
                elif isinstance(error, BrokenProcessPool):
                    self._executors[slot].shutdown()
                    self._executors[slot] = _executor()
                    yield item, Reason.WORKER_LOST
                else:
                    log.error("job_crashed", exc_info=error)
                    yield item, Reason.INTERNAL_ERROR


def _executor() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), initializer=configure_logging)
