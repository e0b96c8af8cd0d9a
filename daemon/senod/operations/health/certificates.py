"""When the certificates that the settings name expire."""

from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from pathlib import Path

from senod.settings.loading import Settings
from senod.tls import expiry_times, peer_context, server_context

WARNING_DAYS = 30
"""Time enough to order and install a certificate. Let's Encrypt renews its 90-day ones with as many left."""


def expiries(settings: Settings) -> dict[str, float]:
    """Return when each certificate file stops working, by its setting, or raise `SetupError` if one cannot be used.

    A chain ends with its first certificate to expire. A file of authorities may keep old ones, and ends with its last.
    """
    for key, tls in settings.served_tls.items():
        server_context(tls, key)
    for peer in settings.peers:
        if peer.tls:
            peer_context(peer)
    times = {}
    for key, file in _files(settings):
        if file:
            in_file = expiry_times(file, key)
            times[key] = max(in_file) if key.endswith("ca") else min(in_file)
    return times


def expired(times: Mapping[str, float], now: float) -> list[str]:
    """Return a sentence for each certificate that has expired."""
    return [f"{key} expired on {_day(time)}" for key, time in times.items() if time <= now]


def expiring(times: Mapping[str, float], now: float) -> list[str]:
    """Return a sentence for each certificate that is still valid, for less than `WARNING_DAYS`."""
    return [f"{key} expires on {_day(time)}" for key, time in times.items() if 0 < time - now < WARNING_DAYS * 86_400]


def _files(settings: Settings) -> Iterator[tuple[str, Path | None]]:
    """Yield each key that can name a file of certificates, with its file if it is set."""
    yield "broker.ca", settings.broker.ca
    yield "workers.daemon_ca", settings.workers.daemon_ca
    of_peers = {f"{peer.section}.{peer.name}.tls": peer.tls for peer in settings.peers}
    for table, tls in (settings.served_tls | of_peers).items():
        for key in ("certificate", "ca", "client_ca"):
            yield f"{table}.{key}", getattr(tls, key, None)


def _day(time: float) -> str:
    return f"{datetime.fromtimestamp(time, UTC):%Y-%m-%d}"
