"""Delete what the ledger has given up, and tidy what crashes leave."""

import threading

import structlog

from senod.context import Context
from senod.ledger import retention, trash
from senod.ledger.database import Ledger
from senod.storage.spool import Spool, remove_older

log = structlog.get_logger()

ABANDONED_SECONDS = 3600.0
BATCH = 20

_emptying = threading.Lock()


def expire_cases(context: Context) -> None:
    """Work in small batches, so that the receiver never waits long for the ledger."""
    count = BATCH
    while count == BATCH and not context.stopping.is_set():
        with context.ledger.transaction() as db:
            count = retention.expire(db, context.clock(), days=context.settings.retention.days, limit=BATCH)
        empty_trash(context.ledger, context.spool)


def empty_trash(ledger: Ledger, spool: Spool) -> None:
    with _emptying:  # a rewrite must not bring back a file that a withdrawal is deleting
        with ledger.transaction() as db:
            rows = trash.contents(db)
        for row in rows:
            (spool.strip_pictures if row["keeps_findings"] else spool.discard)(row["file"])
        with ledger.transaction() as db:
            trash.forget(db, rows)


def remove_abandoned_files(context: Context) -> None:
    """Killed workers leave uploads and scratch files that nobody will come back for."""
    for folder in (context.spool.incoming, context.spool.scratch):
        remove_older(folder, than=context.clock() - ABANDONED_SECONDS)


def set_aside_orphans(context: Context, started_at: float) -> None:
    """Move files from before this start that the ledger does not name to `orphans`.

    A crash leaves only files that were never acknowledged. An older ledger, restored from a backup,
    leaves real ones, so none is deleted.
    """
    count = 0
    for name in context.spool.kept_before(started_at):
        if context.stopping.is_set():
            break
        with context.ledger.transaction() as db:
            is_known = trash.is_known(db, name)
        count += not is_known and context.spool.set_aside(name)
    if count:
        log.warning("orphans_set_aside", count=count)
