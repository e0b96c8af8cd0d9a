"""What `senod figures` prints."""

import json
from dataclasses import asdict
from datetime import date, datetime

import typer
from rich.console import Console
from rich.table import Table
from rich.text import Text

from senod.commands.common import printable
from senod.ledger.database import read_only
from senod.ledger.reading import devices
from senod.settings.loading import Settings
from senod.site_figures import MarkOutcome, wording
from senod.site_figures.figures import COLUMNS, FORMAT, Figure, Figures, table_rows
from senod.storage.csv_text import as_csv
from senod.storage.spool import Spool

_MOST_DRIFTS = 100
_WIDTH = 130
"""The width in characters of output that goes to no terminal."""


def print_figures(settings: Settings, first: date | None, last: date | None, *, as_json: bool, as_table: bool) -> None:
    """Print the figures of these days: as JSON, as CSV, or else as tables to read."""
    with read_only(Spool(settings.data_dir).ledger) as db:
        found = devices.read_figures(db, first, last)
        drifts = [
            {"device": row.device, "drift": row.drift, "time": _moment(row.time)}
            for row in devices.latest_drifts(db, limit=_MOST_DRIFTS)
        ]
    if as_json:
        typer.echo(json.dumps({"format": FORMAT, **asdict(found), "drifts": drifts}, indent=2))
    elif as_table:
        typer.echo("".join(as_csv(COLUMNS, table_rows(found))).encode(), nl=False)
    else:
        _print(found)
        for drift in drifts:
            typer.echo(printable(f"{drift['time']}  {drift['device']}: {drift['drift'].replace('_', ' ')} than before"))


def _moment(time: float) -> str:
    return datetime.fromtimestamp(time).astimezone().isoformat(timespec="seconds")


def _print(found: Figures) -> None:
    if not found.months:
        typer.echo("No exam of mammograms has been reported for these days.")
        return
    rows = [*found.months, found.total]
    named = [(f"{row['device']} {row['month']}" if row["month"] else "All", row) for row in rows]
    _print_table("Exams and attention marks", named, wording.VOLUMES)
    if found.flags:
        _print_table("What each threshold would flag", [(wording.flag_rule(r), r) for r in found.flags], wording.FLAGS)
    if any(found.total[f"marks_{outcome}"] for outcome in MarkOutcome):
        _print_table("Verdicts on attention marks", named, wording.VERDICTS)
    if found.total["read_exams"]:
        sampled = [(name, row) for name, row in named if row["sampled_exams"]]
        _print_table("Accuracy in the random sample, with 95% intervals", sampled, wording.ACCURACY)
    if found.total["twice_read_exams"]:
        twice = [(name, row) for name, row in named if row["twice_read_exams"]]
        _print_table("Agreement between readers", twice, wording.AGREEMENT)
    for trial in found.shadows:
        both = [("Working", trial["working"]), ("In shadow", trial["shadow"])]
        title = f"In shadow: {trial['model']}. Exams: {trial['exams']:,}"
        _print_table(title, both, wording.MARKS | wording.ESTIMATES)


def _print_table(title: str, rows: list[tuple[str, Figure]], columns: wording.Columns) -> None:
    table = Table("", *columns, title=title, title_justify="left", box=None)
    for name, row in rows:
        table.add_row(Text(printable(name)), *(cell(row) for cell in columns.values()))
    Console(highlight=False, width=None if Console().is_terminal else _WIDTH).print(table, "")
