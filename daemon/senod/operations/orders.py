"""Carry out an operator's order on a ledger whose lock is held: by the daemon, or by the command itself."""

from typing import Literal

import structlog
from pydantic import BaseModel

from senod.errors import SetupError
from senod.ledger import accounts, audit, case_actions, deliveries, retention
from senod.ledger.accounts import AccountOrder
from senod.ledger.database import Db, Ledger, Row
from senod.service.housekeeping import empty_trash
from senod.settings.destinations import Destination
from senod.settings.loading import Settings
from senod.storage.spool import Spool

log = structlog.get_logger()

Action = Literal["retry", "resend", "dismiss", "keep_old", "keep_new", "withdraw", "pause", "resume"]


class Order(BaseModel, frozen=True, extra="forbid"):
    """It names a case by its ID only, so that no accession number travels or is logged."""

    action: Action
    case_id: str | None = None
    destination: str | None = None


def carry_out(
    order: Order | AccountOrder, ledger: Ledger, settings: Settings, now: float, account: str | None = None
) -> str:
    """Return what was done, or raise `SetupError` with nothing changed. `account` gave the order in the console."""
    if isinstance(order, AccountOrder):
        with ledger.transaction() as db:
            answer = accounts.carry_out(db, order)
            audit.record(db, account, order.action, now, subject=order.name)
        return answer
    spool = Spool(settings.data_dir)
    with ledger.transaction() as db:
        jobs = [job_id for (job_id,) in db.execute("SELECT id FROM jobs WHERE case_id = ?", (order.case_id,))]
        on_queue = order.action in ("pause", "resume")
        answer = (_on_destination if on_queue else _on_case)(db, order, settings, now)
        audit.record(db, account, order.action, now, case_id=order.case_id, subject=order.destination)
    log.info("operator_acted", **order.model_dump(exclude_none=True))
    if order.action == "withdraw":
        spool.discard_uploads(jobs)
        empty_trash(ledger, spool)
        ledger.erase_history()
    return answer


def _on_destination(db: Db, order: Order, settings: Settings, now: float) -> str:
    name = _named(order.destination, settings).name
    if order.action == "pause":
        deliveries.pause(db, name)
        return "paused: its results wait, also across restarts"
    deliveries.unpause(db, name, now)
    return "resumed"


def _on_case(db: Db, order: Order, settings: Settings, now: float) -> str:
    case = db.execute("SELECT * FROM cases WHERE id = ?", (order.case_id,)).fetchone()
    if case is None:
        raise SetupError("no such case")
    answer = _mend(db, case, order, settings, now)
    retention.update_hold(db, case["id"], now)
    return answer


def _mend(db: Db, case: Row, order: Order, settings: Settings, now: float) -> str:
    match order.action:
        case "retry":
            return case_actions.retry(db, case, now)
        case "resend" if order.destination:
            return case_actions.resend(db, case, [_named(order.destination, settings)], now)
        case "resend":
            return case_actions.resend(db, case, deliveries.routes(db, case["id"], settings.destinations), now)
        case "dismiss":
            return case_actions.dismiss(db, case)
        case "withdraw":
            return case_actions.withdraw(db, case, now)
    return case_actions.resolve(db, case, now, keep_new=order.action == "keep_new")


def _named(name: str | None, settings: Settings) -> Destination:
    for destination in settings.destinations:
        if destination.name == name:
            return destination
    names = ", ".join(destination.name for destination in settings.destinations) or "none"
    raise SetupError(f"no destination has that name; the settings have {names}")
