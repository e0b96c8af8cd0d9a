"""Bring an operator's order to the ledger: through the daemon, or directly while none runs."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from http import HTTPStatus

import httpx

from senod.errors import SetupError
from senod.ledger.database import Ledger, read_only
from senod.operations.orders import AnyOrder, carry_out
from senod.settings.loading import Settings
from senod.storage.lock import InUseError, locked
from senod.storage.spool import OPERATOR_TOKEN, Spool
from senod.tls import pinned_context
from senod_workers.jobs.client import connect


@contextmanager
def control(settings: Settings, *, may_create: bool = False) -> Iterator[Callable[[AnyOrder], str]]:
    """Yield a function that has an order carried out, and returns what was done or raises `SetupError`."""
    spool = Spool(settings.data_dir)
    if may_create and not spool.ledger.exists():
        spool.make_private()
    else:
        with read_only(spool.ledger):  # raises `SetupError` if there is no ledger
            pass
    with ExitStack() as stack:
        try:
            stack.enter_context(locked(spool.root, patience_seconds=0.1))
        except InUseError:
            http = stack.enter_context(operator_client(settings))
            yield lambda order: _ask(http, order)
            return
        owned = spool.ledger if spool.ledger.exists() else spool.root
        if owned.stat().st_uid != os.geteuid():
            raise SetupError(f"the daemon is stopped, so run this as the owner of {spool.root}")
        earlier_umask = os.umask(0o077)
        stack.callback(os.umask, earlier_umask)
        ledger = stack.enter_context(closing(Ledger(spool.ledger)))
        yield lambda order: carry_out(order, ledger, settings, time.time())


def operator_client(settings: Settings) -> httpx.Client:
    """Return a client for the running daemon's `/operator` routes, which the caller closes."""
    token = Spool(settings.data_dir).token(OPERATOR_TOKEN)
    return connect(settings.http.url, token, pinned_context(settings.http.tls))


def raise_if_refused(response: httpx.Response) -> None:
    """Raise `SetupError` unless an `/operator` route has done what was asked. With 409 the daemon says why not."""
    if response.status_code == HTTPStatus.CONFLICT:
        raise SetupError(response.json())
    if response.status_code != HTTPStatus.OK:
        raise SetupError(f"the daemon answered {response.status_code} {response.reason_phrase}")


def _ask(http: httpx.Client, order: AnyOrder) -> str:
    try:
        response = http.post("/operator/orders", json=order.model_dump(mode="json"))
    except httpx.HTTPError as error:
        raise SetupError(f"the daemon does not answer at {http.base_url}: check http.host and http.port") from error
    raise_if_refused(response)
    return str(response.json())
