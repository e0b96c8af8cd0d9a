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

from senod_workers.batch.host import Host
from senod_workers.jobs.broker import TASK_TIME_LIMIT_SECONDS
from senod_workers.reasons import Reason

ATTEMPTS = 2
"""How often a call is tried. A process may die of no fault of its call, as when the machine runs out of memory."""

log = structlog.get_logger()

Item = TypeVar("Item")
Answer = TypeVar("Answer")


class Processes(AbstractContextManager["Processes"]):
    """A pool with one executor for each process, so that it is plain which call killed one. Each starts when needed."""

    def __init__(self, host: Host, *, cpu_seconds_a_call: float = TASK_TIME_LIMIT_SECONDS) -> None:
        self._host, self._cpu_seconds = host, cpu_seconds_a_call
        self._lifeline, self._held_end = multiprocessing.Pipe(duplex=False)
        self._executors = [self._executor() for _ in range(host.processes)]
        self._idle: asyncio.LifoQueue[int] = asyncio.LifoQueue()
        for slot in range(host.processes):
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
            if self._host.is_disk_full(error):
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
        arguments = self._lifeline, self._host.set_up_logging
        return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _start, arguments)


def _start(lifeline: Connection, set_up_logging: Callable[[], None]) -> None:
    """Set up a new process. It ends when its parent lets go of the lifeline, as one that is killed does too."""

    def watch() -> None:
        lifeline.poll(None)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    set_up_logging()
    threading.Thread(target=watch, daemon=True).start()


def _limited(function: Callable[[], Answer], cpu_seconds: float) -> Answer:
    """Call the function, and end the process if that takes more than this much processor time.

    The timer's signal works even in native code. A slow disk or a sleeping laptop does not count.
    """
    signal.setitimer(signal.ITIMER_PROF, cpu_seconds)
    return function()
