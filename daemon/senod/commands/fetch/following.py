"""Give the daemon the order of `senod fetch`, and follow it in the ledger."""

import signal
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, date, datetime
from functools import partial
from pathlib import Path

import typer

from senod.archives import MOST_UNFINISHED, Handover, check_literal
from senod.commands.common import INTERRUPTED, printable, progress_bars
from senod.commands.fetch.report import report
from senod.commands.fetch.saved_images import SavedImages
from senod.delivery import PeerError
from senod.errors import SetupError
from senod.ledger.database import read_only
from senod.ledger.fetching import fetched_cases
from senod.ledger.fetching.fetched_cases import Progress
from senod.ledger.fetching.fetches import MOST_ACCESSIONS, FetchOrder
from senod.operations.control import control
from senod.operations.fetch_orders import archive_named, fetch_words
from senod.operations.links import archive_for
from senod.reasons import DeliveryFailure
from senod.service.supervisor import supervising
from senod.settings.archives import parse_hours
from senod.settings.loading import Settings
from senod.storage.lock import is_locked
from senod.storage.spool import Spool
from senod_workers.batch import BatchError, check_out
from senod_workers.learning import DatasetError
from senod_workers.learning.exams import read_accessions

_LOOK_SECONDS = 0.25
_LONGEST_ACCESSION = 64
"""DICOM allows 16 characters, and some archives hold more."""
_EARLIEST = date(1900, 1, 1)


def order_of(
    archive: str,
    first: date | None,
    last: date | None,
    typed: Sequence[str],
    listed_in: Path | None,
    *,
    send: bool,
    hours: str | None,
) -> FetchOrder:
    """Return the order for these days, or for the accession numbers typed and listed, or raise `SetupError`."""
    accessions = [*typed, *(_listed_in(listed_in) if listed_in else [])]
    if bool(accessions) == bool(first or last):
        raise SetupError("give either --from and --to, or accession numbers")
    if last and not first:
        raise SetupError("--to needs --from")
    if first and not _EARLIEST <= first <= (last or datetime.now(UTC).astimezone().date()):
        raise SetupError("--from must lie between 1900 and --to, which is today unless you give it")
    if len(accessions) > MOST_ACCESSIONS:
        raise SetupError(f"one fetch takes up to {MOST_ACCESSIONS:,} accession numbers")
    for accession in accessions:
        with _naming(f"the accession number {printable(accession)[:_LONGEST_ACCESSION]}"):
            check_literal(accession, _LONGEST_ACCESSION)
    with _naming("--hours"):
        parse_hours(hours or "0-0")
    numbers = sorted({accession.strip() for accession in accessions})
    return FetchOrder(
        action="fetch", archive=archive, first=first, last=last, accessions=numbers, send=send, hours=hours
    )


def stop_fetch(settings: Settings, order: FetchOrder) -> str:
    """Stop the fetch of an order, and return words that say so."""
    with control(settings) as give:
        return give(order.model_copy(update={"action": "stop_fetch"}))


def hand_to_daemon(settings: Settings, order: FetchOrder) -> str:
    """Leave an order to the daemon, and return words that say so."""
    _check_archive(settings, order)
    if not is_locked(settings.data_dir):
        raise SetupError("--detach needs a running daemon")
    with control(settings) as give:
        answer = give(order)
    return f"{answer}. `senod status` shows how far it is, and this command without --detach writes the tables."


def fetch_to_end(
    settings: Settings, order: FetchOrder, out: Path, *, tables_only: bool, save_images: Path | None
) -> bool:
    """Carry out an order to its end, write the tables, and return whether nothing failed."""
    try:
        check_out(out, tables_only=tables_only)
    except BatchError as error:
        raise SetupError(str(error)) from error
    if save_images and out.resolve().is_relative_to(save_images.resolve()):
        raise SetupError("give --save-images a folder of its own, without the tables in it")
    _check_archive(settings, order)
    saved = SavedImages(save_images) if save_images else None
    with _daemon(settings) as keep_alive, _collecting(settings, order, saved) as collect:
        progress = _follow(settings, order, [keep_alive, collect])
        collect()
    return report(settings, order, progress, out, saved, tables_only=tables_only)


def _listed_in(file: Path) -> list[str]:
    """Return the accession numbers of a plain list or of a table of outcomes."""
    try:
        return read_accessions(file)
    except DatasetError as error:
        raise SetupError(str(error)) from error


@contextmanager
def _collecting(settings: Settings, order: FetchOrder, saved: SavedImages | None) -> Iterator[Callable[[], None]]:
    """Yield a function that takes over the images that have arrived, if they are to be saved."""
    if saved is None:
        yield lambda: None
        return
    handover = Handover.of(Spool(settings.data_dir), order.key)
    with handover.opened(saved.reopen):
        yield partial(saved.collect, handover)


@contextmanager
def _naming(subject: str) -> Iterator[None]:
    """Turn a `ValueError`, whose message is the rest of a sentence, into a `SetupError` that starts with `subject`."""
    try:
        yield
    except ValueError as error:
        raise SetupError(f"{subject} {error}") from None


def _check_archive(settings: Settings, order: FetchOrder) -> None:
    try:
        archive_for(settings, archive_named(order.archive, settings)).check()
    except PeerError as error:
        if error.reason != DeliveryFailure.BUSY:  # which the fetch waits out
            raise SetupError(error.words(f"the archive {order.archive}")) from error


@contextmanager
def _daemon(settings: Settings) -> Iterator[Callable[[], None]]:
    """Yield a function to call while waiting. If no daemon runs, one is started for as long as the block runs."""
    if is_locked(settings.data_dir):
        yield lambda: None
        return
    typer.echo("No daemon is running, so one runs until this fetch has ended.", err=True)
    if "level" not in settings.log.model_fields_set:
        settings = settings.model_copy(update={"log": settings.log.model_copy(update={"level": "error"})})
    with supervising(settings, is_hurried=True) as supervisor:
        yield supervisor.keep_alive


def _follow(settings: Settings, order: FetchOrder, chores: Sequence[Callable[[], None]]) -> Progress:
    """Give the order, and show its progress until its studies are finished. Ctrl-C and SIGTERM stop the fetch."""
    earlier = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with control(settings) as give:
            give(order)
        with progress_bars() as bars:
            bar, said = bars.add_task("Studies", total=None), ""
            while True:
                for chore in chores:
                    chore()
                with read_only(Spool(settings.data_dir).ledger) as db:
                    row = fetched_cases.by_key(db, order.key)
                    assert row is not None
                    progress = fetched_cases.progress(db, row)
                    is_busy = progress.analysing or fetched_cases.is_delivery_moving(db, row.id)
                total = progress.studies.total()
                bars.update(bar, total=total, completed=total - progress.studies["waiting"] - progress.analysing)
                if row.state == "stopped":
                    why = f", since {fetch_words(row.reason)}" if row.reason else ""
                    raise SetupError(f"the fetch has stopped{why}. The same command goes on with it.")
                if row.state == "done" and not is_busy:
                    return progress
                words = _waiting_words(settings, progress)
                if words and words != said:
                    bars.console.print(f"Waiting: {words}.", markup=False, highlight=False)
                said = words
                time.sleep(_LOOK_SECONDS)
    except KeyboardInterrupt:
        with suppress(SetupError):  # it has ended just now
            stop_fetch(settings, order)
        typer.echo("senod: interrupted. The same command goes on from the studies that are fetched.", err=True)
        raise typer.Exit(INTERRUPTED) from None
    finally:
        signal.signal(signal.SIGTERM, earlier)


def _waiting_words(settings: Settings, progress: Progress) -> str:
    if not is_locked(settings.data_dir):
        return "the daemon is not running"
    if progress.delivering >= MOST_UNFINISHED:
        return "the destinations have yet to take the results so far"
    return fetch_words(progress.fetch.reason) if progress.fetch.reason else ""
