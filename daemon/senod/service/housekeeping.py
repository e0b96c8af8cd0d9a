"""The coordinator's recurring chores: delete what has expired or was withdrawn, and tidy what a crash left."""

import time

import structlog

from senod.context import Context
from senod.ledger.fetching import fetched_cases
from senod.ledger.reading import exams, verdicts
from senod.ledger.studies import retention
from senod.ledger.work import timers
from senod.storage.erasure import empty_trash, finish_erasures, remove_ended_attempts
from senod.storage.spool import remove_older

log = structlog.get_logger()

ABANDONED_SECONDS = 3600.0
BATCH = 20
_PAUSE_SECONDS = 0.02
FETCHED_CASES_KEPT = 100
"""The latest finished cases of fetches keep their pixels, to be looked at. That is about 10 GB."""


def expire_cases(context: Context) -> None:
    """Delete the pixels of cases that are due, in small batches so that the receiver never waits long."""
    keep = FETCHED_CASES_KEPT if context.has_room_to_fetch() else 0
    count = BATCH
    while count == BATCH and not context.stopping.is_set():
        with context.ledger.transaction() as db:
            verdicts.keep_to_quota(db, context.clock(), quota_bytes=context.settings.reading.quota_bytes)
            count = retention.expire(db, context.clock(), days=context.settings.retention.days, limit=BATCH)
            for case_id in fetched_cases.surplus(db, keep=keep, limit=BATCH):
                retention.expire_case(db, case_id, context.clock())
        empty_trash(context.ledger, context.spool)


def recount_exams(context: Context) -> None:
    """After an upgrade, count the stored exams by today's rules, in small batches so that the receiver never waits."""
    count = BATCH
    while count == BATCH and not context.stopping.wait(_PAUSE_SECONDS):
        with context.ledger.transaction() as db:
            count = exams.recount(db, context.clock(), limit=BATCH)


def erase(context: Context) -> None:
    """Delete what ended attempts have left, and go on with the erasure of withdrawn cases."""
    remove_ended_attempts(context.ledger, context.spool)
    finish_erasures(context.ledger, context.spool, context.clock())


def mend_timers(context: Context) -> None:
    """Keep work going after the clock has been set back."""
    with context.ledger.transaction() as db:
        count = timers.pull_back(db, context.clock(), lease_seconds=context.settings.workers.lease_seconds)
    if count:
        log.warning("clock_set_back", count=count)


def remove_abandoned_files(context: Context) -> None:
    """Delete temporary files that nobody has come back for, such as an upload that was never confirmed."""
    for folder in (context.spool.incoming, context.spool.scratch):
        remove_older(folder, than=time.time() - ABANDONED_SECONDS)
