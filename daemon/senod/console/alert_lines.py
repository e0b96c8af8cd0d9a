"""The overview's alerts, in durations and cases where the log has settings and codes."""

import re
from dataclasses import dataclass

from senod.ledger import case_lists
from senod.ledger.database import Db, Row
from senod.operations.alerts import overdue_cases, overdue_reviews
from senod.reasons import Alert
from senod.settings.loading import Settings
from senod_workers.words import counted

_MOST_CASES = 3
"""How many cases an alert names. The list of cases has the rest."""

_SECONDS = {"day": 86_400, "hour": 3600, "minute": 60, "second": 1}


@dataclass(frozen=True)
class AlertLine:
    """One alert, with the first of the cases that it concerns."""

    sentence: str
    cases: list[Row]
    has_more: bool


def alert_line(db: Db, alert: Alert, settings: Settings, now: float) -> AlertLine:
    """Return the alert as the overview shows it."""

    def duration(setting: re.Match[str]) -> str:
        return _duration(getattr(settings.alerts, setting[1]), setting[2])

    sentence = re.sub(r"alerts\.(\w+_(day|hour|minute|second)s)", duration, alert.sentence)
    case_ids = _concerned(db, alert, settings, now)
    cases = [case for case_id in case_ids[:_MOST_CASES] if (case := case_lists.find_case(db, case_id))]
    return AlertLine(sentence, cases, len(case_ids) > _MOST_CASES)


def _duration(number: float, unit: str) -> str:
    """Return it in the setting's own unit, unless it is a whole number of minutes or hours given in seconds."""
    larger = (each for each in ("hour", "minute") if unit == "second" and number and number % _SECONDS[each] == 0)
    shown = next(larger, unit)
    return counted(number * _SECONDS[unit] / _SECONDS[shown], shown)


def _concerned(db: Db, alert: Alert, settings: Settings, now: float) -> list[str]:
    limits = settings.alerts
    match alert:
        case Alert.CASES_WAITING:
            return overdue_cases(db, settings, now)
        case Alert.REVIEWS_WAITING:
            return overdue_reviews(db, settings, now)
        case Alert.JOBS_WAITING:
            return case_lists.with_jobs_since(db, now - limits.job_seconds, limit=_MOST_CASES + 1)
        case Alert.DELIVERIES_WAITING:
            return case_lists.with_deliveries_since(db, now - limits.delivery_seconds, limit=_MOST_CASES + 1)
    return []
