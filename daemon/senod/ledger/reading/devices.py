"""Each device's running totals, its history, and the times that it has left that history."""

import json
import statistics
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from datetime import date

import structlog

from senod.errors import SetupError
from senod.ledger.database import Db
from senod.ledger.entries import DriftEntry
from senod.site_figures.drift import DeviceHistory, Drift, watch_marks, watch_noise
from senod.site_figures.figures import Figures, sum_figures
from senod_workers.contract import Searched

log = structlog.get_logger()

ALERT_DAYS = 7
"""A drift that nobody acknowledges is an alert for this long, which outlasts a weekend."""


def add_counts(db: Db, device: str, day: str, counts: Mapping[str, int], *, sign: int = 1) -> None:
    """Add an exam's counts to the totals of its day and its month, or with a `sign` of -1 take them off."""
    periods = ((True, day), (False, day[:7]))
    db.executemany(
        """INSERT INTO device_counts VALUES (?, ?, ?, ?, ?)
           ON CONFLICT (is_day, period, device, name) DO UPDATE SET count = count + excluded.count""",
        [(*period, device, name, sign * count) for period in periods for name, count in counts.items()],
    )
    db.executemany(
        "DELETE FROM device_counts WHERE is_day = ? AND period = ? AND device = ? AND count = 0",
        [(*period, device) for period in periods if sign < 0],
    )


def read_figures(db: Db, first: date | None, last: date | None) -> Figures:
    """Return the figures of the exams from the day `first` to the day `last`. Either end may be open."""
    if first and last and first > last:
        raise SetupError(f"the first day, {first}, is after the last, {last}")
    return sum_figures(_counts_between(db, first or date.min, last or date.max))


def _counts_between(db: Db, first: date, last: date) -> list[tuple[str, str, str, int]]:
    """Return (device, month, name, count) for the days from `first` to `last`.

    The months between the two come whole, and the first and the last are summed from their days.
    """
    by_day = """SELECT device, substr(period, 1, 7), name, sum(count) FROM device_counts
                WHERE is_day = 1 AND period BETWEEN {} GROUP BY 1, 2, 3"""
    cursor = db.cursor()
    cursor.row_factory = None
    return cursor.execute(
        f"""SELECT device, period, name, count FROM device_counts
            WHERE is_day = 0 AND period > :first_month AND period < :last_month
            UNION ALL {by_day.format(":first AND min(:last, :first_month || '-31')")}
            UNION ALL {by_day.format("max(:last_month, :first_month || '-32') AND :last")}""",
        {"first": str(first), "last": str(last), "first_month": str(first)[:7], "last_month": str(last)[:7]},
    ).fetchall()


def watch(db: Db, device: str, searches: Sequence[Searched], now: float) -> None:
    """Add a new exam to its device's history, and record a drift if the device has left it."""
    if not searches:
        return
    marks = sum(mark.needs_attention for search in searches for mark in search.marks)
    _watch(db, device, searches[0].model, lambda history: watch_marks(history, marks, len(searches)), now)
    if noises := [search.noise for search in searches if search.noise]:
        _watch(db, device, "noise", lambda history: watch_noise(history, statistics.geometric_mean(noises)), now)


def alerting(db: Db, now: float) -> list[DriftEntry]:
    """Return the recent drifts that nobody has acknowledged, the oldest first."""
    query = "SELECT * FROM drifts WHERE time > ? AND NOT is_acknowledged ORDER BY time"
    return db.all(DriftEntry, query, (now - ALERT_DAYS * 86_400,))


def latest_drifts(db: Db, *, limit: int) -> list[DriftEntry]:
    """Return the last drifts, the latest first."""
    return db.all(DriftEntry, "SELECT * FROM drifts WHERE time > 0 ORDER BY time DESC LIMIT ?", (limit,))


def acknowledge(db: Db, drift_id: int) -> bool:
    """End a drift's alert. Return whether there is such a drift."""
    return db.execute("UPDATE drifts SET is_acknowledged = 1 WHERE id = ?", (drift_id,)).rowcount > 0


def _watch(db: Db, device: str, measure: str, step: Callable[[DeviceHistory], Drift | None], now: float) -> None:
    """Add one exam to a measure's history with `step`. A drift starts the history afresh, so it is reported once."""
    row = db.execute("SELECT history FROM device_histories WHERE device = ? AND measure = ?", (device, measure))
    history = next((DeviceHistory(**json.loads(text)) for (text,) in row.fetchall()), DeviceHistory())
    if drift := step(history):
        db.execute("INSERT INTO drifts (device, drift, time) VALUES (?, ?, ?)", (device, drift, now))
        log.warning("device_drifted", reason=drift)
        history = DeviceHistory()
    db.execute(
        "INSERT OR REPLACE INTO device_histories VALUES (?, ?, ?)", (device, measure, json.dumps(asdict(history)))
    )
