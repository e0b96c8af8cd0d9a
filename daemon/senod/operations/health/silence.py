"""Tell a sender that has fallen silent, as when the PACS has lost its forwarding rule, from a weekend or a holiday.

A silence is measured in the sender's own working days. A day of the week on which it has always sent counts as one, a
day on which it never has counts as none, and one between counts by how unlikely a silent day is there.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import pairwise
from math import log

from senod.ledger.database import Db
from senod.ledger.studies import arrivals
from senod.settings.loading import Settings

WARNING_DAYS = 0.5
ALERT_DAYS = 2.5
"""The working days of silence that raise an alert. Easter and Christmas each close a clinic for two."""
FEWEST_DAYS = 10
"""A sender is watched once it has sent on this many days, over two weeks or more."""

_HABIT_DAYS = 26 * 7
_SILENT_WORKING_DAY = 0.05
"""The chance that a clinic is shut on one of its working days."""
_TURN_OF_THE_YEAR = 0.3
"""What a working day from 24 December to 1 January counts for. Many clinics close for all seven."""
_SAME_SEASON_DAYS = 40
"""A closure comes back within this many days of its date last year. Easter moves by up to 35."""


@dataclass(frozen=True)
class Silence:
    """How long a sender has sent nothing."""

    sender: str
    working_days: float
    allowed_days: float

    @property
    def is_alarming(self) -> bool:
        """Whether no holiday explains it."""
        return self.working_days > self.allowed_days


def silences(db: Db, settings: Settings, now: float) -> list[Silence]:
    """Return the senders that have been silent for half a working day or more."""
    hour = int(now // 3600)
    quiet = [sender for sender, last in arrivals.last_heard(db).items() if hour - last > 12]
    watched = (sender for sender in quiet if sender not in settings.alerts.retired_senders)
    found = (silence_of(sender, arrivals.hours_heard(db, sender), hour) for sender in watched)
    return [silence for silence in found if silence.working_days >= WARNING_DAYS]


def silence_of(sender: str, hours: Sequence[int], now: int) -> Silence:
    """Measure the silence since the last of the hours in which a sender has sent. All are counted from 1970."""
    dawn = _quietest_hour(hours)  # a day starts there, so that the sender's time zone does not matter
    days = sorted({(hour - dawn) // 24 for hour in hours})
    if len(days) < FEWEST_DAYS or days[-1] - days[0] < 13:
        return Silence(sender, 0, ALERT_DAYS)
    weights = _weekday_weights(days)

    def working_days(span: range) -> float:
        return sum(weights[day % 7] * _season_weight(24 * day + dawn + 12) for day in span)

    today, hours_today = divmod(now - dawn, 24)
    share_of_today = sum((hour - dawn) % 24 < hours_today for hour in hours) / len(hours)
    missed = working_days(range(days[-1] + 1, today))
    missed += share_of_today * working_days(range(max(today, days[-1] + 1), today + 1))
    gaps = (range(before + 1, after) for before, after in pairwise(days))
    last_year = (working_days(gap) for gap in gaps if abs(gap.start + 365 - days[-1]) <= _SAME_SEASON_DAYS)
    return Silence(sender, missed, max(ALERT_DAYS, 1.5 + max(last_year, default=0)))


def _quietest_hour(hours: Sequence[int]) -> int:
    """Return the hour of the day, in UTC, that lies furthest from the sender's work."""
    counts = Counter(hour % 24 for hour in hours)
    return min(
        range(24), key=lambda middle: sum(counts[(middle + step) % 24] * (7 - abs(step)) for step in range(-6, 7))
    )


def _weekday_weights(days: Sequence[int]) -> list[float]:
    """Return what a silent day counts for, from 0 to 1, by the day's number modulo 7."""
    recent = range(max(days[0], days[-1] - _HABIT_DAYS), days[-1] + 1)
    active = Counter(day % 7 for day in days if day in recent)
    total = Counter(day % 7 for day in recent)
    chances = (max(_SILENT_WORKING_DAY, 1 - active[weekday] / total[weekday]) for weekday in range(7))
    return [log(chance) / log(_SILENT_WORKING_DAY) for chance in chances]


def _season_weight(hour: int) -> float:
    day = date(1970, 1, 1) + timedelta(days=hour // 24)
    return _TURN_OF_THE_YEAR if (day.month, day.day) >= (12, 24) or (day.month, day.day) == (1, 1) else 1
