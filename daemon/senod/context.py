"""What the parts of a running daemon share."""

import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import structlog

from senod.activity import Activity
from senod.ledger.database import Ledger
from senod.ledger.queries import queues
from senod.settings.loading import Settings
from senod.storage.spool import Spool
from senod_workers.aesthetics.model import GradeModel
from senod_workers.aesthetics.spec import AESTHETICS
from senod_workers.topics.spec import Configuration

log = structlog.get_logger()

PAUSE_AFTER_ERROR_SECONDS = 5.0


@dataclass
class Context:
    """The settings, storage and state of one running daemon."""

    settings: Settings
    """A reload replaces them, so read them at each use."""
    spool: Spool
    ledger: Ledger
    topics: Mapping[str, Configuration] = field(repr=False)
    token: str = field(repr=False)
    """The secret of the job API."""
    clock: Callable[[], float] = time.time
    stopping: threading.Event = field(default_factory=threading.Event)
    broker_down: threading.Event = field(default_factory=threading.Event)
    activity: Activity = field(default_factory=Activity)
    failing_steps: set[str] = field(default_factory=set)
    """The steps of `repeat` whose last run raised."""
    workers_seen: dict[str, float] = field(default_factory=dict)
    """When workers at each address last spoke to the daemon."""
    certificate_expiries: dict[str, float] = field(default_factory=dict)
    """When each certificate that the daemon has loaded expires, by its setting."""

    @property
    def grade_model(self) -> GradeModel:
        """The model with which the console's editor grades."""
        model = self.topics[AESTHETICS].model
        assert isinstance(model, GradeModel)
        return model

    def has_room(self) -> bool:
        """Return whether another image may be taken. Room is kept for the results of those that were."""
        with self.ledger.transaction() as db:
            backlog = queues.backlog(db)
        return self.spool.has_room(self.settings.limits.reserve_mb, backlog=backlog)

    def has_room_to_fetch(self) -> bool:
        """Return whether a past study may be fetched. That leaves a second reserve, for fresh ones."""
        with self.ledger.transaction() as db:
            backlog = queues.backlog(db)
        return self.spool.has_room(self.settings.limits.reserve_mb, share=2, backlog=backlog)

    def has_room_to_work(self) -> bool:
        """Return whether a job may start. Jobs may use most of the reserve, so that what was taken can be finished."""
        return self.spool.has_room(self.settings.limits.reserve_mb, share=0.25)

    def repeat(self, name: str, step: Callable[[], object], *, every_seconds: float) -> threading.Thread:
        """Run `step` in a thread until the daemon stops. No error ends the thread."""

        def loop() -> None:
            pause = 0.0
            while not self.stopping.wait(pause):
                try:
                    step()
                    pause = every_seconds
                    self.failing_steps.discard(name)
                except Exception:
                    log.exception("step_crashed", step=name)
                    self.failing_steps.add(name)
                    pause = PAUSE_AFTER_ERROR_SECONDS

        thread = threading.Thread(target=loop, name=name, daemon=True)
        thread.start()
        return thread
