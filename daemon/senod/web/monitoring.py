"""`/health` and `/metrics`. They need no token, and name no patient."""

from collections.abc import Iterator, Mapping
from http import HTTPStatus

from fastapi import APIRouter, Response
from fastapi.responses import JSONResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, REGISTRY, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from senod import metrics
from senod.context import Context
from senod.ledger.fetching import fetches
from senod.ledger.queries import queues
from senod.ledger.reading import devices
from senod.ledger.results import retractions
from senod.operations.health.alerts import Checkup, alert_reports, current_checkup
from senod.operations.health.certificates import expiring
from senod.reasons import Alert, DeliveryFailure, Hold
from senod.settings.loading import Settings
from senod.site_figures.drift import Drift
from senod_workers import __version__


def monitoring_routes(context: Context) -> APIRouter:
    """Return the routes of `/health` and `/metrics`."""
    router, gauges = APIRouter(), _Gauges(context)

    @router.api_route("/health", methods=["GET", "HEAD"])
    def health() -> Response:
        checkup = current_checkup(context)
        with context.ledger.transaction() as db:
            reasons = alert_reports(db, checkup, context.settings, context.clock())
        answer = {"healthy": not reasons, "reasons": reasons}
        if warnings := _warnings(context, checkup):
            answer["warnings"] = warnings
        return JSONResponse(answer, HTTPStatus.SERVICE_UNAVAILABLE if reasons else HTTPStatus.OK)

    @router.get("/metrics")
    def exposition() -> Response:
        _start_counters(context.settings)
        return Response(generate_latest(REGISTRY) + generate_latest(gauges), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    return router


def _warnings(context: Context, checkup: Checkup) -> list[dict[str, str]]:
    """Describe what may soon raise an alert."""
    warnings = [
        {"reason": "certificate_expiring", "explanation": words}
        for words in expiring(context.certificate_expiries, context.clock())
    ]
    return warnings + [
        {"reason": "sender_quiet", "explanation": f"{silence.sender} is silent when it usually sends"}
        for silence in checkup.silences
        if not silence.is_alarming
    ]


def _start_counters(settings: Settings) -> None:
    """Show each peer's counters, since one must be seen at 0 for its first rise to count."""
    for destination in settings.destinations:
        metrics.DELIVERED.labels(destination.name)
        for reason in (*DeliveryFailure, "refused"):
            metrics.DELIVERY_FAILURES.labels(destination.name, reason)
    for archive in settings.archives:
        metrics.FETCHED.labels(archive.name)


class _Gauges(Collector):
    """The gauges, read from the ledger at each scrape."""

    def __init__(self, context: Context) -> None:
        self._context = context

    def collect(self) -> Iterator[GaugeMetricFamily]:
        context = self._context
        settings, now, checkup = context.settings, context.clock(), current_checkup(context)
        with context.ledger.transaction() as db:
            cases, images, holds = (queues.tallies(db, topic) for topic in ("cases", "images", "holds"))
            jobs = {"fresh": queues.of_jobs(db, now, is_bulk=False), "bulk": queues.of_jobs(db, now, is_bulk=True)}
            outgoing = queues.of_destinations(db, [destination.name for destination in settings.destinations], now)
            backlog, to_delete = queues.backlog(db), retractions.count_to_delete(db)
            to_fetch = dict.fromkeys((archive.name for archive in settings.archives), 0) | fetches.waiting(db)
            running = queues.running_jobs(db)
            drifts = {(row.device, row.drift) for row in devices.alerting(db, now)}
        silent = {each.sender: each.working_days for each in checkup.silences}
        drifting = {drift: sum(kind == drift for _, kind in drifts) for drift in map(str, Drift)}
        raised = {str(alert): alert in checkup.alerts for alert in Alert}
        paused = {name: queue.is_paused for name, queue in outgoing.items()}
        seconds_left = {key: time - now for key, time in context.certificate_expiries.items()}
        overdue = len(checkup.overdue_cases)
        room = max(0, context.spool.room_bytes(settings.limits.reserve_mb, backlog=backlog))

        yield _gauge("sender_silent_days", "Its own working days for which a sender has been silent.", "sender", silent)
        yield _gauge("devices_drifting", "Devices that have left their own history.", "drift", drifting)
        yield _gauge("info", "The running version.", "version", {__version__: 1})
        yield _gauge("alert", "1 while /health gives this reason.", "reason", raised)
        yield _gauge("cases", "Cases in the ledger.", "state", cases)
        yield _gauge("images", "Images in the ledger.", "state", images)
        yield _gauge("cases_held", "Cases that may not expire.", "reason", dict.fromkeys(map(str, Hold), 0) | holds)
        for name, label, group in (("jobs", "priority", jobs), ("deliveries", "destination", outgoing)):
            depths = {key: queue.waiting for key, queue in group.items()}
            ages = {key: queue.oldest_s or 0 for key, queue in group.items()}
            yield _gauge(f"{name}_waiting", "The depth of the queue.", label, depths)
            yield _gauge(f"{name}_oldest_seconds", "How long the oldest in the queue has waited.", label, ages)
        yield _gauge("paused", "1 while it is paused.", "destination", paused)
        yield _gauge("fetch_waiting", "Studies that are listed and still to be fetched.", "archive", to_fetch)
        yield _gauge("certificate_left_seconds", "How long a certificate stays valid.", "setting", seconds_left)
        yield _total("jobs_running", "Jobs that workers have.", running)
        yield _total("cases_overdue", "Cases that have waited too long for a person.", overdue)
        yield _total("results_to_delete", "Wrong results that a destination may still show.", to_delete)
        yield _total("disk_room_bytes", "Free space above the reserve and the room for the backlog's results.", room)


def _total(name: str, meaning: str, value: float) -> GaugeMetricFamily:
    return GaugeMetricFamily(f"senod_{name}", meaning, value)


def _gauge(name: str, meaning: str, label: str, values: Mapping[str, float]) -> GaugeMetricFamily:
    family = GaugeMetricFamily(f"senod_{name}", meaning, labels=[label])
    for key, value in values.items():
        family.add_metric([str(key)], float(value))
    return family
