"""Run calls in other processes, so that a file that crashes or hangs its decoder costs only its own result."""

import asyncio
import multiprocessing
import os
import signal
import threading
from collections.abc import Awaitable, Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import AbstractContextManager
from multiprocessing.connection import Connection
from typing import TypeVar

import structlog

from senod.logs import configure_logging
from senod.storage.spool import is_disk_full
from senod_workers.jobs.broker import TASK_TIME_LIMIT_SECONDS
from senod_workers.reasons import Reason

ATTEMPTS = 2
"""A process may die of no fault of its call, as when the machine runs out of memory."""

log = structlog.get_logger()

Item = TypeVar("Item")
Answer = TypeVar("Answer")


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Processes(AbstractContextManager["Processes"]):
    """One executor a process: when a process dies, it is plain which call killed it. Each starts when needed."""

    def __init__(self, count: int, *, cpu_seconds_a_call: float = TASK_TIME_LIMIT_SECONDS) -> None:
        self._cpu_seconds = cpu_seconds_a_call
        self._lifeline, self._held_end = multiprocessing.Pipe(duplex=False)
        self._executors = [self._executor() for _ in range(count)]
        self._idle: asyncio.LifoQueue[int] = asyncio.LifoQueue()
        for slot in range(count):
            self._idle.put_nowait(slot)

    def __exit__(self, *_: object) -> None:
        self._held_end.close()
        for executor in self._executors:
            executor.shutdown(cancel_futures=True)
        self._lifeline.close()

    async def call(self, function: Callable[[], Answer]) -> Answer | Reason:
        """Return the answer, or why there is none. A full disk raises, since every other call would meet it too."""
        slot, loop = await self._idle.get(), asyncio.get_running_loop()
        try:
            for _ in range(ATTEMPTS):
                try:
                    return await loop.run_in_executor(self._executors[slot], _limited, function, self._cpu_seconds)
                except BrokenProcessPool:
                    self._executors[slot].shutdown()
                    self._executors[slot] = self._executor()
            return Reason.WORKER_LOST
        except Exception as error:
            if is_disk_full(error):
                raise
            log.error("job_crashed", exc_info=error)
            return Reason.INTERNAL_ERROR
        finally:
            self._idle.put_nowait(slot)

    async def each(self, work: Callable[[Item], Awaitable[Answer]], items: Iterable[Item]) -> list[Answer]:
        """Return the answers in order. One item more than there are processes is under way, so that none idles."""
        waiting, answers = enumerate(items), dict[int, Answer]()

        async def lane() -> None:
            for index, item in waiting:
                answers[index] = await work(item)

        await asyncio.gather(*(lane() for _ in range(len(self._executors) + 1)))
        return [answers[index] for index in range(len(answers))]

    def _executor(self) -> ProcessPoolExecutor:
        return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _start, (self._lifeline,))


def _start(lifeline: Connection) -> None:
    """The process ends when its parent lets go of the lifeline, which a parent that is killed does too."""

    def watch() -> None:
        lifeline.poll(None)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    configure_logging()
    threading.Thread(target=watch, daemon=True).start()


def _limited(function: Callable[[], Answer], cpu_seconds: float) -> Answer:
    """The timer's signal ends the process, even in native code. A slow disk or a sleeping laptop does not count."""
    signal.setitimer(signal.ITIMER_PROF, cpu_seconds)
    return function()
