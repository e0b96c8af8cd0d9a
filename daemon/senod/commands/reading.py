"""`senod figures`, `findings`, `dataset` and `adapt`: measure the detector on a site's images, and improve it."""

import json
from dataclasses import asdict
from datetime import date, datetime
from typing import Annotated

import typer
from rich.console import Console
from rich.table import Table
from rich.text import Text

from senod.commands.common import Config, Out, command, printable
from senod.commands.learn import Mammograms, Name, Seed, learning_command
from senod.errors import SetupError
from senod.ledger import devices
from senod.ledger.database import read_only
from senod.reading import figure_wording
from senod.reading.dataset import write_dataset
from senod.reading.figures import COLUMNS, FORMAT, Figure, Figures, read_figures, table_rows
from senod.storage.csv_text import as_csv
from senod.storage.spool import Spool
from senod_workers.mammography.calcifications.model import Detector

app = typer.Typer()

_DAY = ["%Y-%m-%d"]
First = Annotated[datetime | None, typer.Option("--from", formats=_DAY, metavar="DATE", help="The first study date.")]
Last = Annotated[datetime | None, typer.Option("--to", formats=_DAY, metavar="DATE", help="The last study date.")]

_MOST_DRIFTS = 100
_WIDTH = 130
"""Characters, for output that goes to no terminal."""


@app.command()
def figures(
    first: First = None,
    last: Last = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    as_table: Annotated[bool, typer.Option("--csv", help="Print CSV, with a row for each device and month.")] = False,
    config: Config = None,
) -> None:
    """Show volumes, mark rates and readers' verdicts by device and month."""
    with command(config) as settings:
        if as_json and as_table:
            raise SetupError("give --json or --csv, not both")
        with read_only(Spool(settings.data_dir).ledger) as db:
            found = read_figures(db, _day(first), _day(last))
            drifts = [
                {"device": row["device"], "drift": row["drift"], "time": _moment(row["time"])}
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


@app.command()
def findings(
    out: Out,
    first: First = None,
    last: Last = None,
    tables_only: Annotated[bool, typer.Option("--tables-only", help="Write no identifier, device or month.")] = False,
    config: Config = None,
) -> None:
    """Write the findings on the daemon's mammograms, in the tables of `senod analyze`."""
    from senod.commands.findings import write_findings

    with command(config) as settings:
        write_findings(settings, _day(first), _day(last), out, tables_only=tables_only)
    typer.echo(f"The tables are in {out}")


@app.command()
def dataset(out: Out, config: Config = None) -> None:
    """Turn readers' verdicts into a data set for `senod adapt`, `train` and `evaluate`."""
    with command(config) as settings:
        counts = write_dataset(Spool(settings.data_dir), out)
    for name in ("patients", "images", "fully_read", "clusters"):
        typer.echo(f"{name.replace('_', ' ').capitalize()}: {counts[name]:,}")
    if counts["left_out"]:
        typer.echo(f"Left out, since they have expired or their pixels are not square: {counts['left_out']:,}")
    typer.echo(f"The data set is in {out}. Its DICOM files name patients, and a withdrawal does not reach them.")


@app.command()
def adapt(data: Mammograms, out: Out, name: Name = "site", seed: Seed = 0, config: Config = None) -> None:
    """Adapt the calcification model of the settings to a data set, and say whether that makes it better."""
    from senod_workers.learning.calcifications.adapting import adapt_calcifications

    with command(config) as settings, learning_command() as progress:
        old = Detector(settings.calcifications.load_model(), settings.calcifications.operating_point)
        card = adapt_calcifications(data, out, old, name=name, seed=seed, progress=progress)
    typer.echo(f"{card}\nThe model and its card are in {out}")


def _day(given: datetime | None) -> date | None:
    return given.date() if given else None


def _moment(time: float) -> str:
    return datetime.fromtimestamp(time).astimezone().isoformat(timespec="seconds")


def _print(found: Figures) -> None:
    if not found.months:
        typer.echo("No exam of mammograms has been reported for these days.")
        return
    rows = [*found.months, found.total]
    named = [(f"{row['device']} {row['month']}" if row["month"] else "All", row) for row in rows]
    _print_table("Exams and attention marks", named, figure_wording.VOLUMES)
    if found.total["read_exams"]:
        sampled = [(name, row) for name, row in named if row["sampled_exams"]]
        _print_table("Accuracy in the random sample, with 95% intervals", sampled, figure_wording.ACCURACY)
    for trial in found.shadows:
        both = [("Working", trial["working"]), ("In shadow", trial["shadow"])]
        title = f"In shadow: {trial['model']}. Exams: {trial['exams']:,}"
        _print_table(title, both, figure_wording.MARKS | figure_wording.ESTIMATES)


def _print_table(title: str, rows: list[tuple[str, Figure]], columns: figure_wording.Columns) -> None:
    table = Table("", *columns, title=title, title_justify="left", box=None)
    for name, row in rows:
        table.add_row(Text(printable(name)), *(cell(row) for cell in columns.values()))
    Console(highlight=False, width=None if Console().is_terminal else _WIDTH).print(table, "")
