"""Carry out an operator's order. The caller holds the ledger's lock: it is the daemon, or a command while none runs."""

import sqlite3
from collections.abc import Sequence
from typing import Literal

import structlog
from pydantic import BaseModel

from senod.errors import SetupError
from senod.ledger.access import accounts, audit
from senod.ledger.access.accounts import AccountOrder
from senod.ledger.database import Db, Ledger
from senod.ledger.entries import CaseEntry
from senod.ledger.fetching.fetches import FetchOrder
from senod.ledger.queries import case_lists
from senod.ledger.results import deliveries, destinations
from senod.ledger.studies import histories, retention, withdrawals
from senod.ledger.studies.reconcile import reconcile
from senod.operations import case_actions, conflicts
from senod.operations.fetch_orders import carry_out_fetch
from senod.reasons import Remains
from senod.settings.destinations import Destination
from senod.settings.loading import Settings
from senod.settings.peers import peer_named
from senod.storage.backup import hold_if_restored
from senod.storage.erasure import finish_erasures
from senod.storage.spool import Spool
from senod_workers.words import counted

log = structlog.get_logger()

CaseAction = Literal[
    "retry",
    "reanalyze",
    "resend",
    "dismiss",
    "keep",
    "keep_old",
    "keep_new",
    "withdraw",
    "withdraw_for_good",
    "lift_withdrawal",
    "tick_off",
]
Action = Literal[CaseAction, "pause", "resume", "reroute"]

_DECISIONS = ("keep", "keep_old", "keep_new")
_WITHDRAWALS = ("withdraw", "withdraw_for_good")


class Order(BaseModel, frozen=True, extra="forbid"):
    """One action on a case or a destination. It names a case by its ID, so that no accession number is logged."""

    action: Action
    case_id: str | None = None
    destination: str | None = None
    earlier_name: str | None = None
    """For `reroute`: the name under which the results wait."""
    choice: int | None = None
    """For `keep`: the number of the patient, among those of the conflict."""
    seen: str | None = None
    """The `case_actions.fingerprint` of what the operator was shown. If that has changed, nothing is done."""


class ChangedError(SetupError):
    """The case is no longer as the operator saw it."""


AnyOrder = Order | AccountOrder | FetchOrder


def carry_out(order: AnyOrder, ledger: Ledger, settings: Settings, now: float, account: str | None = None) -> str:
    """Return what was done, or raise `SetupError` with nothing changed. `account` gave the order in the console."""
    if isinstance(order, FetchOrder):
        with ledger.transaction() as db:
            return carry_out_fetch(db, order, settings, now)
    if isinstance(order, AccountOrder):
        with ledger.transaction() as db:
            answer = accounts.carry_out(db, order)
            audit.record(db, account, order.action, now, subject=order.name)
        return answer
    if order.action == "resume":  # so that the first start after a restore does not pause it again
        hold_if_restored(ledger, settings, now)
    with ledger.transaction() as db:
        destinations.register(db, settings.destinations, now)
        if order.action in ("pause", "resume", "reroute"):
            answer = _on_destination(db, order, settings, now)
            audit.record(db, account, order.action, now, subject=order.destination)
        else:
            answer = _on_case(db, order, settings, now, account)
    log.info("operator_acted", **order.model_dump(exclude_none=True, exclude={"seen", "choice"}))
    if order.case_id and order.action in _WITHDRAWALS:
        return "\n".join([answer, *_erase(order.case_id, ledger, Spool(settings.data_dir), now)])
    return answer


def _erase(case_id: str, ledger: Ledger, spool: Spool, now: float) -> list[str]:
    """Erase what can be erased now, and say whether that is all."""
    try:
        finish_erasures(ledger, spool, now)
    except (OSError, sqlite3.Error):  # the withdrawal itself stands, and the daemon tries again
        log.exception("step_crashed", step="erase")
    with ledger.transaction() as db:
        remains = withdrawals.remains_of(db, case_id)
    if remains is None:
        return ["All that this case held about the patient is erased from the data directory. Any other case stays."]
    return [
        "The erasure is not finished. The daemon finishes it by itself, and `senod status` shows when. What remains:",
        *(f"  {what.sentence}" for what in remains or [Remains.FILES, Remains.LEDGER]),
    ]


def _on_destination(db: Db, order: Order, settings: Settings, now: float) -> str:
    name = _destination_named(order.destination, settings).name
    if order.action == "reroute":
        stranded = destinations.stranded(db, settings.destinations)
        if order.earlier_name not in stranded:
            raise SetupError(f"no result is stranded under that name; some are under: {', '.join(stranded) or 'none'}")
        return f"takes over {counted(destinations.reroute(db, order.earlier_name, name, now), 'result')}"
    if order.action == "pause":
        deliveries.pause(db, name)
        return "paused: its results wait, also across restarts"
    deliveries.unpause(db, name, now)
    return "resumed"


def _on_case(db: Db, order: Order, settings: Settings, now: float, account: str | None) -> str:
    """Act on a case. A decision or a withdrawal stands in the audit trail of every case that it touches."""
    case_id = order.case_id or ""
    if case_lists.find_case(db, case_id) is None:
        raise SetupError("no such case")
    reconcile(db, case_id, now)  # an earlier release may have stored it
    case = case_lists.case_of(db, case_id)
    if order.seen is not None and order.seen != case_actions.fingerprint(db, case, order.action):
        raise ChangedError("the case has changed since it was shown: look at it again")
    audited_cases, subject = _audit_entry(db, case, order)
    answer = _act(db, case, order, settings, now)
    for audited in audited_cases:
        audit.record(db, account, order.action, now, case_id=audited, subject=subject)
    retention.refresh_case(db, case.id, now)
    return answer


def _audit_entry(db: Db, case: CaseEntry, order: Order) -> tuple[Sequence[str], str | None]:
    """Return the cases in whose audit trails an order will stand, and its subject there. Ask before acting."""
    if order.action in _WITHDRAWALS:
        return case_actions.erased_by(db, case, order.action), order.destination
    if order.action in _DECISIONS:
        conflict = conflicts.of_case(db, case.id).conflict
        kept = conflict and conflict.choice(_kept_by(order))
        return histories.cases_of(db, case.id), f"case {kept.case_id}" if kept else order.destination
    return [case.id], order.destination


def _kept_by(order: Order) -> conflicts.Keep:
    if order.action == "keep_old":
        return "old"
    if order.action == "keep_new":
        return "new"
    return order.choice or 0


def _act(db: Db, case: CaseEntry, order: Order, settings: Settings, now: float) -> str:
    match order.action:
        case "retry":
            return case_actions.retry(db, case, now)
        case "lift_withdrawal":
            return case_actions.lift_withdrawal(db, case, now)
        case "reanalyze":
            return case_actions.reanalyze(db, case, now)
        case "resend" if order.destination:
            return case_actions.resend(db, case, [_destination_named(order.destination, settings)], now)
        case "resend":
            return case_actions.resend(db, case, deliveries.routes(db, case.id, settings.destinations), now)
        case "dismiss":
            return case_actions.dismiss(db, case)
        case "tick_off":
            return case_actions.tick_off(db, case)
        case "withdraw" | "withdraw_for_good":
            return case_actions.withdraw(db, case, now, for_good=order.action == "withdraw_for_good")
    return case_actions.resolve(db, case, now, _kept_by(order))


def _destination_named(name: str | None, settings: Settings) -> Destination:
    return peer_named(name, settings.destinations, "destination")
