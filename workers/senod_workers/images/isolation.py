"""Run a native decoder in a child process.

On damaged bytes such decoders abort the process, or print a complaint and carry on with invented pixels.
"""

import faulthandler
import os
import resource
import signal
import warnings
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from tempfile import TemporaryFile
from typing import NoReturn, TypeVar

from senod_workers.reasons import NotSearchedError, Reason

DECODER_SECONDS = 120

_OWN_FAULTS = {signal.SIGABRT, signal.SIGALRM, signal.SIGBUS, signal.SIGFPE, signal.SIGILL, signal.SIGSEGV}

Answer = TypeVar("Answer")


def isolated(decoder: Callable[[], Answer]) -> tuple[Answer, str]:
    """Return what `decoder` returns, and all that it printed or warned of.

    A decoder that raises, crashes or runs out of time gives `NotSearchedError`. One that is stopped from outside or
    lacks memory gives `MemoryError`, since that says nothing about the file.
    """
    receiver, sender = Pipe(duplex=False)
    with TemporaryFile() as printed, receiver:
        with sender, warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            child = os.fork()
            if child == 0:
                receiver.close()
                _serve(decoder, sender, printed.fileno())
        answer: Answer | Reason | None = None
        try:
            with suppress(EOFError, OSError):
                answer = receiver.recv()
        finally:
            receiver.close()
            ending = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        if answer is None and ending <= 0 and -ending not in _OWN_FAULTS:
            raise MemoryError
        if answer is None or isinstance(answer, Reason):
            raise NotSearchedError(answer or Reason.UNDECODABLE)
        printed.seek(0)
        return answer, printed.read(100_000).decode(errors="replace")


def _serve(decoder: Callable[[], object], sender: Connection, printed: int) -> NoReturn:
    try:
        faulthandler.disable()
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a core file would hold the patient's data
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(DECODER_SECONDS)
        os.dup2(printed, 1)
        os.dup2(printed, 2)
        with warnings.catch_warnings(record=True, action="always") as warned:
            answer = decoder()
        os.write(2, "\n".join(str(warning.message) for warning in warned or ()).encode(errors="replace"))
        sender.send(answer)
    except MemoryError:
        pass
    except Exception:  # noqa: BLE001 - each decoder has its own exceptions
        sender.send(Reason.UNDECODABLE)
    finally:
        os._exit(0)
