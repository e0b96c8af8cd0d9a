"""Say what needs an administrator. `/health`, `/metrics`, the log, the console and `senod status` show the same."""

import re
from dataclasses import dataclass, replace
from typing import Any

from senod.context import Context
from senod.ledger import backups
from senod.ledger.database import Db
from senod.ledger.queries import case_lists, queues
from senod.ledger.reading import devices
from senod.ledger.studies import retention
from senod.operations.fetch_orders import is_poll_failing
from senod.operations.health.certificates import expired
from senod.operations.health.silence import Silence, silences
from senod.reasons import Alert, Hold
from senod.settings.loading import Settings
from senod.storage.spool import Spool
from senod_workers.words import counted

MOST_CASES = 3
"""How many cases an alert names. The list of cases has the rest."""

_SECONDS = {"day": 86_400, "hour": 3600, "minute": 60, "second": 1}


@dataclass(frozen=True)
class Checkup:
    """The alerts that are raised, with the senders and cases that were found on the way."""

    alerts: list[Alert]
    silences: list[Silence]
    """Also those that are too short to raise an alert."""
    overdue_cases: list[str]
    overdue_reviews: list[str]


def stored_checkup(db: Db, settings: Settings, now: float) -> Checkup:
    """Return what the ledger and the disk show, whether or not the daemon runs."""
    silent = silences(db, settings, now)
    cases, reviews = _overdue_cases(db, settings, now), overdue_reviews(db, settings, now)
    found = {
        Alert.DISK_FULL: not Spool(settings.data_dir).has_room(settings.limits.reserve_mb, backlog=queues.backlog(db)),
        Alert.JOBS_WAITING: _are_jobs_late(db, settings.alerts.job_seconds, now),
        Alert.DELIVERIES_WAITING: _are_deliveries_late(db, settings.alerts.delivery_seconds, now),
        Alert.POLL_FAILING: is_poll_failing(db, settings, now),
        Alert.SENDER_SILENT: any(silence.is_alarming for silence in silent),
        Alert.CASES_WAITING: bool(cases),
        Alert.REVIEWS_WAITING: bool(reviews),
        Alert.RESTORED: not backups.held_since_restore(db).isdisjoint(each.name for each in settings.destinations),
        Alert.DEVICE_DRIFT: bool(devices.alerting(db, now)),
    }
    return Checkup([alert for alert, is_raised in found.items() if is_raised], silent, cases, reviews)


def current_checkup(context: Context) -> Checkup:
    """Return the `stored_checkup`, with the alerts that only the running daemon knows of."""
    with context.ledger.transaction() as db:
        stored = stored_checkup(db, context.settings, context.clock())
    live = {
        Alert.BROKER_UNREACHABLE: context.broker_down.is_set(),
        Alert.CERTIFICATE_EXPIRED: bool(expired(context.certificate_expiries, context.clock())),
        Alert.STEP_FAILING: bool(context.failing_steps),
    }
    return replace(stored, alerts=stored.alerts + [alert for alert, is_raised in live.items() if is_raised])


def alert_reports(db: Db, checkup: Checkup, settings: Settings, now: float) -> list[dict[str, Any]]:
    """Describe each alert for a person, with the cases that it concerns. A case is named only by its random ID."""
    reports = []
    for alert in checkup.alerts:
        case_ids = _cases_of(db, alert, checkup, settings, now)
        reports.append(
            {
                "reason": alert,
                "explanation": _explanation(alert, checkup, settings),
                "case_ids": case_ids[:MOST_CASES],
                "has_more_cases": len(case_ids) > MOST_CASES,
            }
        )
    return reports


def overdue_reviews(db: Db, settings: Settings, now: float) -> list[str]:
    """Return the cases that have waited too long for a clinician."""
    return retention.held_since(db, Hold.REVIEW, now - settings.alerts.review_days * _SECONDS["day"])


def _overdue_cases(db: Db, settings: Settings, now: float) -> list[str]:
    """Return the cases that have waited too long for an operator. With no destination, unsent ones do not count."""
    holds = [Hold.UNDELIVERED, Hold.CONFLICT, Hold.FAILED]
    if settings.destinations:
        holds.append(Hold.UNSENT)
    since = now - settings.alerts.case_hours * _SECONDS["hour"]
    return [case_id for hold in holds for case_id in retention.held_since(db, hold, since)]


def _are_jobs_late(db: Db, limit_s: float, now: float) -> bool:
    """Return whether a job has waited too long. Bulk work may wait as long as it likes while the workers are busy."""
    fresh, bulk = queues.of_jobs(db, now, is_bulk=False), queues.of_jobs(db, now, is_bulk=True)
    is_stalled = _is_over(bulk.oldest_s, limit_s) and queues.seconds_since_claim(db, now) > limit_s
    return _is_over(fresh.oldest_s, limit_s) or is_stalled


def _are_deliveries_late(db: Db, limit_s: float, now: float) -> bool:
    outgoing = queues.of_destinations(db, (), now).values()
    return any(_is_over(queue.oldest_s, limit_s) for queue in outgoing if not queue.is_paused)


def _is_over(age_s: float | None, limit_s: float) -> bool:
    return age_s is not None and age_s > limit_s


def _cases_of(db: Db, alert: Alert, checkup: Checkup, settings: Settings, now: float) -> list[str]:
    """Return the cases that an alert concerns: all of them, or at least one more than it names."""
    limits = settings.alerts
    match alert:
        case Alert.CASES_WAITING:
            return checkup.overdue_cases
        case Alert.REVIEWS_WAITING:
            return checkup.overdue_reviews
        case Alert.JOBS_WAITING:
            return case_lists.with_jobs_since(db, now - limits.job_seconds, limit=MOST_CASES + 1)
        case Alert.DELIVERIES_WAITING:
            return case_lists.with_deliveries_since(db, now - limits.delivery_seconds, limit=MOST_CASES + 1)
    return []


def _explanation(alert: Alert, checkup: Checkup, settings: Settings) -> str:
    """Return an alert's sentence, with the duration that is set in place of a key such as `alerts.job_seconds`."""

    def duration(key: re.Match[str]) -> str:
        return _duration(getattr(settings.alerts, key["name"]), key["unit"])

    words = re.sub(r"alerts\.(?P<name>\w+_(?P<unit>day|hour|minute|second)s)", duration, alert.sentence)
    if alert is Alert.SENDER_SILENT:
        words += f": {', '.join(each.sender for each in checkup.silences if each.is_alarming)}"
    return words


def _duration(number: float, unit: str) -> str:
    """Return a duration in words. Seconds that make whole hours or minutes are given as those."""
    if unit == "second":
        for larger in ("hour", "minute"):
            if number % _SECONDS[larger] == 0:
                return counted(number / _SECONDS[larger], larger)
    return counted(number, unit)
