"""Run the threads that serve destinations and archives, under settings that may be replaced."""

import threading
from collections.abc import Callable
from functools import partial

from senod.archives.fetcher import Fetcher
from senod.context import Context
from senod.delivery.queue import DeliveryQueue
from senod.dimse.expected import Expected
from senod.operations.links import archive_for, transport_for
from senod.service.pacing import TICK_SECONDS, on_change
from senod.settings.loading import Settings

Steps = dict[str, Callable[[], object]]


class Peers:
    """Keeps one thread for each step's name. A step that is replaced ends its association before the new one starts."""

    def __init__(self, context: Context, expected: Expected, threads: list[threading.Thread]) -> None:
        """Each thread is added to `threads` when it starts."""
        self._context, self._expected, self._threads = context, expected, threads
        self._steps: Steps = {}

    def steps_for(self, settings: Settings) -> Steps:
        """Return the steps that these settings call for, by name, or raise `SetupError`. None of them runs yet."""
        context = self._context
        steps: Steps = {}
        for destination in settings.destinations:
            transport = transport_for(settings, destination, self._expected, context.ledger)
            for word, is_isolated in (("deliver", False), ("redeliver", True)):
                queue = DeliveryQueue(context, destination, transport, is_isolated=is_isolated)
                steps[f"{word} {destination.name}"] = queue.send_due
        for archive in settings.archives:
            steps[f"fetch {archive.name}"] = Fetcher(
                context, archive, archive_for(settings, archive, self._expected)
            ).work
        return steps

    def run(self, steps: Steps) -> None:
        """Run these steps in place of the earlier ones. The thread of a step that is gone stays, and does nothing."""
        new = steps.keys() - self._steps.keys()
        self._steps = dict.fromkeys(self._steps, lambda: None) | steps
        for name in sorted(new):
            paced = on_change(self._context.ledger, partial(self._step, name), or_after_seconds=TICK_SECONDS)
            self._threads.append(self._context.repeat(name, paced, every_seconds=0))

    def _step(self, name: str) -> None:
        self._steps[name]()
