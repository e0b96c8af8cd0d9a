"""One screen that answers "is it working?"."""

import shutil
from typing import Annotated, Literal

from fastapi import APIRouter, Form, Response

from senod.console.user_request import Anyone, Operator
from senod.errors import SetupError
from senod.jobs.dispatch import ROLL_CALL_SECONDS
from senod.ledger import deliveries, reviews
from senod.operations.alerts import current_alerts
from senod.operations.orders import Order, carry_out
from senod.operations.status import read_status

router = APIRouter()

_SILENT_SECONDS = 3 * ROLL_CALL_SECONDS
_FORGOTTEN_SECONDS = 86_400


@router.get("/")
def home(user: Anyone) -> Response:
    """Lead an operator to the overview, and anyone else to the review list."""
    return user.redirect("/review" if not user.is_operator else "/overview")


@router.get("/overview")
def overview(user: Anyone) -> Response:
    """Show the alerts, the queue, the workers, the destinations and recent failures."""
    context, now = user.context, user.context.clock()
    silences = {address: now - seen for address, seen in context.workers_seen.copy().items()}
    with user.read() as db:
        to_review = reviews.count_awaited(db)
        names = [destination.name for destination in context.settings.destinations]
        last_delivery = {name: deliveries.last_delivered_at(db, name) for name in names}
        failing = [name for name in names if deliveries.is_failing(db, name)]
    return user.page(
        "overview",
        status=read_status(context.settings, now, limit=10),
        alerts=current_alerts(context),
        workers={address: silence for address, silence in silences.items() if silence < _FORGOTTEN_SECONDS},
        has_workers=any(silence < _SILENT_SECONDS for silence in silences.values()),
        to_review=to_review,
        last_delivery=last_delivery,
        failing=failing,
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
