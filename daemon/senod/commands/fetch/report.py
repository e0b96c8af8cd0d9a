"""The end of `senod fetch`: write the tables, and say all that they lack."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import typer

from senod.commands.analyze import LINES_A_KIND, OutcomePrinter
from senod.commands.common import printable
from senod.commands.fetch.saved_images import SavedImages
from senod.ledger.database import Db, read_only
from senod.ledger.fetching import fetched_cases
from senod.ledger.fetching.fetched_cases import Progress
from senod.ledger.fetching.fetches import FetchOrder
from senod.operations.fetch_orders import fetch_words
from senod.operations.tables import write_cases
from senod.settings.loading import Settings
from senod.storage.spool import Spool
from senod_workers.batch import InputRecord
from senod_workers.words import counted


def report(
    settings: Settings,
    order: FetchOrder,
    progress: Progress,
    out: Path,
    saved: SavedImages | None,
    *,
    tables_only: bool,
) -> bool:
    """Write the tables of a finished fetch, and return whether they hold all that was asked for."""
    fetch_id, search = progress.fetch.id, settings.calcifications
    printer, models = OutcomePrinter(with_paths=not tables_only, has_spacing=True), Counter[str]()

    def watch(entry: InputRecord) -> None:
        printer.see(entry)
        if entry.versions and entry.outcome.status == "analysed":
            models[f"{entry.versions.model} {entry.versions.operating_point}"] += 1
        if saved:
            saved.sort(entry)

    with read_only(Spool(settings.data_dir).ledger) as db:
        cases = (case for case, _ in fetched_cases.with_images(db, fetch_id))
        write_cases(settings.data_dir, search, db, cases, out, tables_only=tables_only, watch=watch)
        has_no_failure = printer.finish()
        differing = fetched_cases.differing(db, fetch_id)
        lacks = [*_not_fetched(db, order, fetch_id), *_other_models(models, search.version(search.load_model()))]
        may_have_more = any(query.state == "failed" for query in fetched_cases.unanswered(db, fetch_id))
    if saved:
        saved.finish()
        if saved.missing:
            lacks.append(f"not saved: {counted(saved.missing, 'image')} that the archive did not send")
    if progress.delivering:
        lacks += [f"The results of {progress.delivering:,} studies still wait for a destination: see `senod status`"]
    differences = [f"case {each}: senod has this study otherwise, and nothing was changed" for each in differing]
    for line in (*_first_few("differs", differences), *lacks, _totals(progress, may_have_more=may_have_more)):
        typer.echo(line)
    if saved:
        typer.echo(f"{counted(saved.counts.total(), 'image')} saved in {typer.format_filename(saved.folder)}")
    typer.echo(f"The tables are in {typer.format_filename(out)}")
    return has_no_failure and not lacks


def _not_fetched(db: Db, order: FetchOrder, fetch_id: int) -> Iterator[str]:
    for reason, count in fetched_cases.failure_reasons(db, fetch_id).items():
        yield f"not fetched: {count:,} of the studies: {fetch_words(reason)}"
    unlisted = []
    for query in fetched_cases.unanswered(db, fetch_id):
        asked = f"{query.first_day} to {query.last_day}" if query.first_day else order.accessions[query.number]
        why = fetch_words(query.reason or "") if query.state == "failed" else "the archive has no such study"
        unlisted.append(f"{printable(asked)}: {why}")
    yield from _first_few("not listed", unlisted)


def _other_models(models: Counter[str], todays: str) -> Iterator[str]:
    if others := {model: count for model, count in models.items() if model != todays}:
        yield (
            f"not of today's model, {todays}: {counted(sum(others.values()), 'image')}, by {', '.join(others)}."
            " A running daemon keeps its model until it restarts. A study whose results were sent keeps them unless"
            " you add --send. A data_dir of its own spares a trial both."
        )


def _first_few(heading: str, lines: Sequence[str]) -> Iterator[str]:
    yield from (f"{heading}: {line}" for line in lines[:LINES_A_KIND])
    if rest := lines[LINES_A_KIND:]:
        yield f"{heading}: {len(rest):,} more"


def _totals(progress: Progress, *, may_have_more: bool) -> str:
    studies = progress.studies
    empty = f", and {studies['empty']:,} with no breast image" if studies["empty"] else ""
    more = ", and the archive may have more" if may_have_more else ""
    return f"{studies['done']:,} of {studies.total():,} studies fetched{empty}{more}"
