"""One screen that answers "is it working?"."""

import shutil
from dataclasses import dataclass
from typing import Annotated, Literal

from fastapi import APIRouter, Form, Request, Response

from senod.console.pages.reachability import Contact
from senod.console.user_request import Anyone, Operator
from senod.errors import SetupError
from senod.ledger.database import Db
from senod.ledger.queries import case_lists, case_queries
from senod.ledger.results import deliveries
from senod.ledger.review import reviews
from senod.operations.health.alerts import alert_reports, current_checkup
from senod.operations.orders import Order, carry_out
from senod.operations.status import read_status
from senod.reasons import explain

router = APIRouter()

_FORGOTTEN_SECONDS = 86_400
"""Workers that have been silent for a day are no longer listed."""


@dataclass(frozen=True)
class DestinationHealth:
    """How a destination is doing."""

    last_delivered_at: float | None
    is_checked: bool
    """False until the first question to it has had an answer, or has failed."""
    problem: str | None


@router.get("/")
def home(user: Anyone) -> Response:
    """Lead an operator to the overview, and a clinician to the photographs to review, or the mammograms to judge."""
    if user.is_operator:
        return user.redirect("/overview")
    return user.redirect("/review" if user.context.settings.console.photograph_pages else "/reading")


@router.get("/overview")
def overview(request: Request, user: Anyone) -> Response:
    """Show the alerts, the queue, the workers, the destinations and recent failures."""
    context, now = user.context, user.context.clock()
    silences = {address: now - seen for address, seen in context.workers_seen.copy().items()}
    with user.read() as db:
        active = [each for each in context.settings.destinations if not deliveries.is_paused(db, each.name)]
    contacts = request.app.state.reachability.contacts(active)
    checkup = current_checkup(context)
    with user.read() as db:
        alert_lines = [
            report | {"cases": [case for each in report["case_ids"] if (case := case_lists.find_case(db, each))]}
            for report in alert_reports(db, checkup, context.settings, now)
        ]
        to_review, troubled = reviews.count_awaited(db), case_lists.count_troubled(db)
        latest = case_queries.latest_cases(db, 1)
        health = {each.name: _health(db, each.name, contacts.get(each.name)) for each in context.settings.destinations}
    return user.page(
        "pages/overview",
        status=read_status(context.settings, now, limit=10),
        alerts=alert_lines,
        workers={address: silence for address, silence in silences.items() if silence < _FORGOTTEN_SECONDS},
        to_review=to_review,
        troubled=troubled,
        health=health,
        last_received_at=latest[0].last_received_at if latest else None,
        free_gb=shutil.disk_usage(context.spool.root).free / 1e9,
        settings=context.settings,
    )


@router.post("/destinations/{action}")
def pause_or_resume(user: Operator, action: Literal["pause", "resume"], name: Annotated[str, Form()]) -> Response:
    """Pause or resume delivery to a destination."""
    context, order = user.context, Order(action=action, destination=name)
    try:
        answer = carry_out(order, context.ledger, context.settings, context.clock(), user.account.name)
    except SetupError as error:
        return user.redirect("/overview", f"Nothing was done: {error}.", tone="bad")
    return user.redirect("/overview", f"{name} is {answer}.")


def _health(db: Db, name: str, contact: Contact | None) -> DestinationHealth:
    delivered_at, failure = deliveries.last_delivered_at(db, name), deliveries.failure(db, name)
    if contact and delivered_at and delivered_at >= contact.time:
        contact = Contact(delivered_at, None)
    problem = contact.problem if contact else None
    if failure:
        problem = explain(failure)
    return DestinationHealth(delivered_at, contact is not None, problem)
