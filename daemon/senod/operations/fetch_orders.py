"""Start and stop fetches, and say where they stand."""

from datetime import UTC, datetime
from typing import Any

from senod.errors import SetupError
from senod.ledger.access import audit
from senod.ledger.database import Db
from senod.ledger.entries import FetchEntry
from senod.ledger.fetching import fetched_cases, fetches
from senod.ledger.fetching.fetches import FetchOrder
from senod.reasons import FetchTrouble, explain
from senod.settings.archives import Archive
from senod.settings.loading import Settings
from senod.settings.peers import peer_named


def archive_named(name: str, settings: Settings) -> Archive:
    """Return the archive with this name, or raise `SetupError`."""
    return peer_named(name, settings.archives, "archive")


def running_archive(name: str, settings: Settings) -> Archive:
    """Return the archive with this name in the daemon's settings, which may be older than the file."""
    try:
        return archive_named(name, settings)
    except SetupError:
        raise SetupError(
            "the running daemon has no such archive: send it SIGHUP, so that it reads the settings again"
        ) from None


def carry_out_fetch(db: Db, order: FetchOrder, settings: Settings, now: float) -> str:
    """Start or stop a fetch, and return what was done."""
    if order.action == "stop_fetch":
        if not fetches.stop(db, order.key):
            raise SetupError("no fetch with these arguments is running")
    elif order.send and not settings.destinations:
        raise SetupError("--send needs a destination in the settings")
    else:
        running_archive(order.archive, settings)
        fetches.start(db, order, datetime.fromtimestamp(now, UTC).astimezone().date(), now)
    audit.record(db, None, order.action, now, subject=order.archive)
    return "The fetch has started" if order.action == "fetch" else "The fetch has stopped. Without --stop, it goes on."


def fetch_words(reason: str) -> str:
    """Return the sentence for why a fetch waits or has failed."""
    return explain(reason).replace("the destination", "the archive")


def fetch_reports(db: Db, settings: Settings) -> list[dict[str, Any]]:
    """Describe the polls that the settings ask for, and the fetches that are not done."""
    return [_report(db, fetch) for fetch in _current_fetches(db, settings)]


def is_poll_failing(db: Db, settings: Settings, now: float) -> bool:
    """Return whether the poll of an archive has been failing for longer than `alerts.delivery_seconds`."""
    return any(
        fetch.is_poll and now - fetch.troubled_since > settings.alerts.delivery_seconds
        for fetch in _current_fetches(db, settings)
        if fetch.troubled_since is not None and fetch.reason not in (None, FetchTrouble.NO_ROOM)
    )


def _current_fetches(db: Db, settings: Settings) -> list[FetchEntry]:
    """Return the fetches that are not done. The ledger keeps a poll that the settings no longer ask for."""
    polled = {archive.name for archive in settings.archives if archive.poll_seconds}
    return [fetch for fetch in fetched_cases.current(db) if not fetch.is_poll or fetch.archive in polled]


def _report(db: Db, fetch: FetchEntry) -> dict[str, Any]:
    studies = fetched_cases.progress(db, fetch).studies
    return {
        "id": fetch.id,
        "archive": fetch.archive,
        "state": "polling" if fetch.is_poll else fetch.state,
        "sends_results": bool(fetch.is_sent),
        "studies": {state: studies[state] for state in ("waiting", "done", "empty", "failed")},
        "reason": fetch.reason,
        "explanation": fetch.reason and fetch_words(fetch.reason),
    }
