"""Run a step as soon as the ledger changes, so that a study does not wait for a tick at each of its stages."""

import threading
import time
from collections.abc import Callable

from senod.ledger.database import Ledger

TICK_SECONDS = 0.1
"""How often a step runs while the ledger does not change."""
REST_FACTOR = 4
"""A step rests this many times as long as it computed, so a stream of changes cannot crowd out the receiver."""


def on_change(ledger: Ledger, step: Callable[[], object], *, or_after_seconds: float) -> Callable[[], None]:
    """Return a function that runs `step`, and then waits until it is worth running again."""
    changed = threading.Event()
    ledger.watchers.append(changed)

    def paced() -> None:
        changed.clear()
        started = time.thread_time()
        step()
        rest = min(or_after_seconds, REST_FACTOR * (time.thread_time() - started))
        time.sleep(rest)
        changed.wait(or_after_seconds - rest)

    return paced
