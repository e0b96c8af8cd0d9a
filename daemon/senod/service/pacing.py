"""Run a step as soon as the ledger changes, so that a study does not wait for a tick at each of its stages."""

import threading
import time
from collections.abc import Callable
from functools import partial

from senod.context import Context
from senod.ledger.database import Ledger

TICK_SECONDS = 0.1
"""How often a step runs while the ledger does not change."""
REST_FACTOR = 4
"""A step rests this many times as long as it computed, so a stream of changes cannot crowd out the receiver."""


Steps = dict[str, Callable[[], object]]
"""Functions to call again and again, by the names that the log gives them."""


class PacedSteps:
    """Runs each step in a thread of its own, whenever the ledger changes and at every tick.

    A step that is replaced keeps its thread, so it has ended its association before the new one starts.
    """

    def __init__(self, context: Context, threads: list[threading.Thread]) -> None:
        """Each thread is added to `threads` when it starts."""
        self._context, self._threads = context, threads
        self._steps: Steps = {}

    def run(self, steps: Steps) -> None:
        """Run these steps in place of the earlier ones. The thread of a step that is gone stays, and does nothing."""
        new = steps.keys() - self._steps.keys()
        self._steps = dict.fromkeys(self._steps, lambda: None) | steps
        for name in sorted(new):
            paced = on_change(self._context.ledger, partial(self._step, name), or_after_seconds=TICK_SECONDS)
            self._threads.append(self._context.repeat(name, paced, every_seconds=0))

    def _step(self, name: str) -> None:
        self._steps[name]()


def on_change(ledger: Ledger, step: Callable[[], object], *, or_after_seconds: float) -> Callable[[], None]:
    """Return a function that runs `step`, and then waits until the ledger changes or the time is up."""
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
