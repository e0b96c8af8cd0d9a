"""Run a call in a helper: a fresh Python process that has one thread, prints nothing, and is kept for the next call.

`multiprocessing` cannot do this. It would run the caller's main script again, and refuses inside a pool's process.
"""

import atexit
import os
import pickle
import resource
import signal
import subprocess
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from typing import Any, TypeVar

Answer = TypeVar("Answer")

_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


class HelperLostError(Exception):
    """The helper could not be started, or ended before it answered."""


class _Helper:
    def __init__(self) -> None:
        self.connection, other_end = Pipe()
        with other_end:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"],
                stdin=other_end.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env=os.environ | _ONE_THREAD | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
            )

    def stop(self) -> None:
        self.connection.close()
        self.process.kill()
        self.process.wait()


_idle: list[_Helper] = []
_is_helper = False


def in_helper(function: Callable[[], Answer]) -> Answer:
    """Return what `function` returns in a helper, or raise what it raises. Both must survive pickling.

    Calls from several threads at once each get a helper of their own. Within a helper, the call is made directly.
    """
    if _is_helper:
        return function()
    request, helper, is_sound = pickle.dumps(function, pickle.HIGHEST_PROTOCOL), None, False
    try:
        helper = _take_idle() or _Helper()
        helper.connection.send_bytes(request)
        reply, is_sound = helper.connection.recv_bytes(), True
    except (EOFError, OSError) as error:
        raise HelperLostError from error
    finally:
        if helper and is_sound:
            _idle.append(helper)
        elif helper:  # also after Ctrl-C, when its answer would reach the next caller
            helper.stop()
    answer: Answer
    answer, raised = pickle.loads(reply)
    if raised:
        raise raised
    return answer


def serve() -> None:
    """Answer the calls that come on standard input, until the caller has gone."""
    global _is_helper
    _is_helper = True
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the caller to act on
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a core file would hold the patient's data
    with suppress(EOFError, OSError), Connection(0) as connection:
        while True:
            connection.send_bytes(pickle.dumps(_attempt(connection.recv_bytes()), pickle.HIGHEST_PROTOCOL))


def _attempt(request: bytes) -> tuple[Any, Exception | None]:
    try:
        return pickle.loads(request)(), None
    except Exception as error:  # noqa: BLE001 - the caller raises it
        error.add_note("In the helper process:\n" + "".join(traceback.format_tb(error.__traceback__)))
        return None, error


def _take_idle() -> _Helper | None:
    """Return an idle helper that still runs. Taking from a list is atomic, so threads need no lock."""
    with suppress(IndexError):
        while (helper := _idle.pop()).process.poll() is not None:
            helper.stop()
        return helper
    return None


@atexit.register
def _let_go() -> None:
    """Stop the idle helpers. In a forked child they are the parent's: `poll` finds no child, so none is killed."""
    while _idle:
        _idle.pop().stop()


os.register_at_fork(after_in_child=_let_go)
