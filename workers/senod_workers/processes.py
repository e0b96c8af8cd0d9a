"""The one way to run code in another process: a *helper*, which is another Python that answers calls.

- `in_helper` makes a call in a helper that is kept for the next, with all that it has imported.
- `in_new_process` has a helper fork for one call, so that the call can crash, hang or swell and harm no other.
- `HelperPool` keeps several helpers busy at once.

A call, and what it returns, must survive pickling. `multiprocessing` cannot do these jobs: it would run the caller's
main script again, it refuses inside a pool's process, and its pools cannot tell which call killed a process.
"""

import asyncio
import atexit
import gc
import os
import pickle
import resource
import select
import signal
import subprocess
import sys
import threading
import traceback
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from io import BytesIO
from multiprocessing.connection import Connection, Pipe
from multiprocessing.reduction import recv_handle, send_handle
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, BinaryIO, NoReturn, Self, TypeVar

from senod_workers.start_up import start_lightly

Answer = TypeVar("Answer")

_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
_OWN_FAULTS = {signal.SIGABRT, signal.SIGBUS, signal.SIGFPE, signal.SIGILL, signal.SIGSEGV}


class HelperLostError(Exception):
    """The process could not be started, or ended before it answered. That need be no fault of the call."""


class CallFailedError(Exception):
    """A call in a new process raised, crashed or ran out of time."""


class CallTimedOutError(CallFailedError):
    """A call in a new process ran out of time."""


class _RequestWriter(pickle.Pickler):
    """Pickles a call, and writes only a name for the object that the helper holds already."""

    held: object = None

    def persistent_id(self, obj: object) -> str | None:
        return "held" if obj is self.held and obj is not None else None


class _RequestReader(pickle.Unpickler):
    """Unpickles a call in a helper, with the object that it holds in place of that name."""

    held: object = None

    def persistent_load(self, pid: object) -> object:
        return self.held


class Helper:
    """One process. It answers each `ask` in turn, and ends when its caller has gone."""

    def __init__(self, *, may_fork: bool = False, is_silent: bool = True) -> None:
        """A fork saves the new process its imports. It is made only from a process that has one thread."""
        self.is_busy = False
        self.held: object = None
        """An object of which the process has a copy, so that calls need not carry it."""
        self.connection, other_end = Pipe()
        with other_end:
            if not (may_fork and _has_one_thread()):
                self._started = subprocess.Popen(
                    [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"],
                    stdin=other_end.fileno(),
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL if is_silent else None,
                    env=os.environ | _ONE_THREAD | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
                )
                self.pid = self._started.pid
            elif pid := os.fork():
                self.pid = pid
            else:
                _serve_in_fork(other_end.fileno(), is_silent=is_silent)

    def ask(self, function: Callable[..., object], *descriptors: int) -> None:
        """Have the helper call `function`, which must survive pickling, with its own copies of open files."""
        writer = _RequestWriter(request := BytesIO(), pickle.HIGHEST_PROTOCOL)
        writer.held = self.held
        writer.dump(function)
        self.is_busy = True
        with _lost_on_error():
            self.connection.send(len(descriptors))
            self.connection.send_bytes(request.getbuffer())
            for descriptor in descriptors:
                send_handle(self.connection, descriptor, self.pid)

    def reply(self) -> Any:
        """Wait for the call to end, and return or raise as it did."""
        with _lost_on_error():
            reply = self.connection.recv_bytes()
        answer, raised = pickle.loads(reply)
        self.is_busy = False
        if raised:
            raise raised
        return answer

    def stop(self) -> None:
        """End the process, even in the middle of a call."""
        self.connection.close()
        with suppress(ChildProcessError):  # this is a fork of its parent, and must leave it alone
            if os.waitpid(self.pid, os.WNOHANG)[0] == 0:
                os.kill(self.pid, signal.SIGKILL)
                os.waitpid(self.pid, 0)
        if hasattr(self, "_started"):
            self._started.poll()  # so that it knows


class _OwnHelper:
    """A helper with one thread needs no other: it makes its calls itself, when their replies are due."""

    def ask(self, function: Callable[..., object], *descriptors: int) -> None:
        self._call = partial(function, *map(os.dup, descriptors))

    def reply(self) -> Any:
        return self._call()


_idle: list[Helper] = []
_is_helper = False


class HelperPool:
    """Helpers for an event loop, each with one call at a time, so that it is plain which call killed one.

    Each starts when it is needed: fastest while the caller has one thread, since it is then a fork of the caller.
    """

    def __init__(self, size: int, set_up: Callable[[], None], held: object = None) -> None:
        """`set_up` runs first in each helper.

        `held` is a large object that never changes. Each helper gets it once, however many calls refer to it.
        """
        self._set_up, self._held = set_up, held
        self._helpers: dict[int, Helper] = {}
        self._free_slots: asyncio.LifoQueue[int] = asyncio.LifoQueue()
        for slot in range(size):
            self._free_slots.put_nowait(slot)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        for helper in self._helpers.values():
            if error_type is None:
                with suppress(HelperLostError):  # it waits for its own helper, which leaves no orphan
                    helper.ask(_let_helpers_go)
                    helper.reply()
            helper.stop()

    async def call(self, function: Callable[[], Answer], *, cpu_seconds: float) -> Answer:
        """Return or raise as `function` does. Raise `HelperLostError` if it dies, or takes more processor time."""
        slot = await self._free_slots.get()
        try:
            if slot not in self._helpers:
                self._helpers[slot] = Helper(may_fork=True, is_silent=False)
                await _awaited(self._helpers[slot], partial(_join_pool, self._set_up, self._held))
                self._helpers[slot].held = self._held
            return await _awaited(self._helpers[slot], partial(_limited, function, cpu_seconds))
        except HelperLostError:
            self._helpers.pop(slot).stop()
            raise
        finally:
            self._free_slots.put_nowait(slot)


def by_name(function: str, *arguments: object, **keywords: object) -> Callable[[], Any]:
    """Return a call of `module:function` that imports the module only in the process which makes it."""
    return partial(_call_by_name, function, *arguments, **keywords)


def in_helper(function: Callable[[], Answer]) -> Answer:
    """Return what `function` returns in a helper, or raise what it raises."""
    with _borrowed_helper() as helper:
        helper.ask(function)
        answer: Answer = helper.reply()
    return answer


def in_new_process(function: Callable[[], Answer], *, seconds: int) -> tuple[Answer, str]:
    """Return what `function` returns in a process of its own, and all that it printed or warned of.

    Raises `CallFailedError`, or `HelperLostError` if the process lacked memory or was stopped from outside. A helper
    does the forking, since the caller may have threads.
    """
    answers: list[Answer] = []
    with _lost_on_error():
        answer_in, answer_out = os.pipe()
        with (
            os.fdopen(answer_in, "rb") as receiver,
            os.fdopen(answer_out, "wb") as sender,
            _borrowed_helper() as helper,
        ):
            helper.ask(partial(_fork_for, function, seconds), sender.fileno())
            child, printed_in = helper.reply()
            sender.close()
            helper.ask(partial(_wait_for, child, printed_in))
            with suppress(EOFError, pickle.UnpicklingError):  # the way that it ended will say why
                answers.append(pickle.load(receiver))
            receiver.close()
            status, printed = helper.reply()
    if status == -signal.SIGALRM:
        raise CallTimedOutError
    if status < 0 and -status not in _OWN_FAULTS:
        raise HelperLostError
    if status or not answers:
        raise CallFailedError
    return answers[0], printed


@contextmanager
def _borrowed_helper() -> Iterator[Helper | _OwnHelper]:
    """Yield a helper for one thread. Several threads at once each get their own."""
    if _is_helper and not _idle and threading.active_count() == 1:
        yield _OwnHelper()
        return
    with _lost_on_error():
        helper = _take_idle() or Helper()
    try:
        yield helper
    finally:
        if helper.is_busy:  # as after Ctrl-C, when its answer would reach the next caller
            helper.stop()
        else:
            _idle.append(helper)


def fork_helper() -> None:
    """Make a helper now. While this process is small and has one thread, that takes milliseconds and little memory."""
    if not _idle and _has_one_thread():
        _idle.append(Helper(may_fork=True))


def serve() -> None:
    """Answer the calls that come on standard input, until the caller has gone."""
    global _is_helper
    _is_helper = True
    start_lightly()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the caller to act on
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a core file would hold the patient's data
    with suppress(EOFError, OSError), Connection(0) as connection:
        while True:
            count, request = connection.recv(), connection.recv_bytes()
            descriptors = [recv_handle(connection) for _ in range(count)]
            connection.send_bytes(pickle.dumps(_attempt(request, descriptors), pickle.HIGHEST_PROTOCOL))


def _serve_in_fork(connection: int, *, is_silent: bool) -> NoReturn:
    """Let go of the parent's files, locks and signal handlers, as a new program would, and then serve."""
    try:
        gc.freeze()  # a collection would touch, and so copy, all that is shared with the parent
        signal.set_wakeup_fd(-1)
        for number in signal.valid_signals():
            if callable(signal.getsignal(number)):
                signal.signal(number, signal.SIG_DFL)
        os.dup2(connection, 0)
        nothing = os.open(os.devnull, os.O_RDWR)
        # Closing them would let new files take numbers that the parent's objects still hold.
        for descriptor in {*map(int, os.listdir("/dev/fd"))} - ({0} if is_silent else {0, 2}):  # noqa: PTH208
            os.dup2(nothing, descriptor)
        sys.stdout, sys.stderr = sys.__stdout__, sys.__stderr__
        serve()
    finally:
        os._exit(0)


def _call_by_name(function: str, /, *arguments: object, **keywords: object) -> object:
    return resolve_name(function)(*arguments, **keywords)


def _fork_for(function: Callable[[], object], seconds: int, answer_out: int) -> tuple[int, int]:
    """Fork a process that answers straight to the caller. Return its number, and the pipe with what it prints."""
    printed_in, printed_out = os.pipe()
    os.set_blocking(printed_out, False)  # what does not fit into the pipe is dropped, and stalls no call
    with os.fdopen(answer_out, "wb") as sender, os.fdopen(printed_out, "wb"):
        if (child := os.fork()) == 0:
            _answer_and_exit(function, seconds, sender, printed_out)
    return child, printed_in


def _answer_and_exit(function: Callable[[], object], seconds: int, sender: BinaryIO, printed: int) -> NoReturn:
    try:
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(seconds)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)  # in place of the helper's line to its caller
        os.dup2(printed, 1)
        os.dup2(printed, 2)
        with warnings.catch_warnings(record=True, action="always") as warned:
            answer = function()
        os.write(2, "\n".join(str(warning.message) for warning in warned or ()).encode(errors="replace"))
        pickle.dump(answer, sender, pickle.HIGHEST_PROTOCOL)
        sender.close()
        os._exit(0)
    except MemoryError:
        signal.raise_signal(signal.SIGKILL)  # as the system does to a process that takes too much
    finally:
        os._exit(1)


def _wait_for(child: int, printed_in: int) -> tuple[int, str]:
    """Return a forked process's exit status, which is negative for a signal, and what it printed."""
    with os.fdopen(printed_in, "rb") as printed:
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), printed.read().decode(errors="replace")


async def _awaited(helper: Helper, function: Callable[[], Answer]) -> Answer:
    loop, has_replied = asyncio.get_running_loop(), asyncio.Event()
    helper.ask(function)
    loop.add_reader(descriptor := helper.connection.fileno(), has_replied.set)
    try:
        await has_replied.wait()
    finally:
        if not helper.connection.closed:
            loop.remove_reader(descriptor)
    answer: Answer = helper.reply()
    return answer


def _join_pool(set_up: Callable[[], None], held: object) -> None:
    """Set up a pool's helper. It ends as soon as its caller's end of their connection closes, even within a call."""

    def watch() -> None:
        hang_up = select.poll()
        hang_up.register(0, select.POLLHUP)
        hang_up.poll()
        os._exit(1)

    _RequestReader.held = held
    set_up()
    fork_helper()
    threading.Thread(target=watch, daemon=True).start()


def _limited(function: Callable[[], Answer], cpu_seconds: float) -> Answer:
    """Call the function, and end the process if that takes more than this much processor time.

    The timer's signal works even in native code. A slow disk or a sleeping laptop does not count.
    """
    signal.setitimer(signal.ITIMER_PROF, cpu_seconds)
    return function()


def _has_one_thread() -> bool:
    """Count the threads of native libraries too: a fork would wait for ever for OpenCV's. Only Linux lists them."""
    return len(list(Path("/proc/self/task").glob("*"))) == 1


def _attempt(request: bytes, descriptors: list[int]) -> tuple[Any, Exception | None]:
    try:
        return _RequestReader(BytesIO(request)).load()(*descriptors), None
    except Exception as error:  # noqa: BLE001 - the caller raises it
        error.add_note("In the helper process:\n" + "".join(traceback.format_tb(error.__traceback__)))
        return None, error


@contextmanager
def _lost_on_error() -> Iterator[None]:
    try:
        yield
    except (EOFError, OSError) as error:
        raise HelperLostError from error


def _take_idle() -> Helper | None:
    """Return an idle helper that still runs. Taking from a list is atomic, so threads need no lock."""
    with suppress(IndexError):
        while (helper := _idle.pop()).connection.poll():  # all that an idle one can say is that it has ended
            helper.stop()
        return helper
    return None


@atexit.register
def _let_helpers_go() -> None:
    """Stop the idle helpers. In a forked child they are the parent's, so none is killed."""
    while _idle:
        _idle.pop().stop()


os.register_at_fork(after_in_child=_let_helpers_go)
