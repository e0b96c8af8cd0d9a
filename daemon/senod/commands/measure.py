"""The commands that measure the detector on a site's own exams: `senod fetch`, `figures` and `findings`."""

from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from senod.commands.common import Config, Out, command, day_of, day_option
from senod.errors import SetupError

app = typer.Typer()

First = Annotated[datetime | None, day_option("--from", "The first study date.")]
Last = Annotated[datetime | None, day_option("--to", "The last study date.")]


@app.command()
def fetch(
    archive: Annotated[str, typer.Argument(help="The name of an archive in the settings.")],
    first: Annotated[datetime | None, day_option("--from", "The first study date, as 2023-01-31.")] = None,
    last: Annotated[datetime | None, day_option("--to", "The last study date. The default is today.")] = None,
    accession: Annotated[list[str] | None, typer.Option(metavar="NUMBER", help="An accession number.")] = None,
    accessions: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A list, or a table with `accession`.")
    ] = None,
    send: Annotated[bool, typer.Option("--send", help="Also send the results to the destinations.")] = False,
    hours: Annotated[str | None, typer.Option(metavar="20:00-06:00", help="Fetch only at these times.")] = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to write the tables.")] = Path("senod-fetch"),
    tables_only: Annotated[bool, typer.Option("--tables-only", help="Leave out what identifies a patient.")] = False,
    save_images: Annotated[Path | None, typer.Option(metavar="DIR", help="Also keep the DICOM files here.")] = None,
    detach: Annotated[bool, typer.Option("--detach", help="Leave it to the daemon, and return at once.")] = False,
    stop: Annotated[bool, typer.Option("--stop", help="Stop the fetch that these arguments started.")] = False,
    config: Config = None,
) -> None:
    """Pull studies from an archive and analyse them. The same command resumes. Exits with 1 if anything failed."""
    with command(config) as settings:
        from senod.commands.fetch import fetch_to_end, hand_to_daemon, order_of, stop_fetch

        order = order_of(archive, day_of(first), day_of(last), accession or [], accessions, send=send, hours=hours)
        if detach and save_images:
            raise SetupError("--save-images needs this command to keep running, so it cannot go with --detach")
        if stop:
            typer.echo(stop_fetch(settings, order))
        elif detach:
            typer.echo(hand_to_daemon(settings, order))
        elif not fetch_to_end(settings, order, out, tables_only=tables_only, save_images=save_images):
            raise typer.Exit(1)


@app.command()
def figures(
    first: First = None,
    last: Last = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    as_table: Annotated[bool, typer.Option("--csv", help="Print CSV, with a row for each device and month.")] = False,
    config: Config = None,
) -> None:
    """Show volumes, mark rates and readers' verdicts by device and month."""
    from senod.commands.figures import print_figures

    with command(config) as settings:
        if as_json and as_table:
            raise SetupError("give --json or --csv, not both")
        print_figures(settings, day_of(first), day_of(last), as_json=as_json, as_table=as_table)


@app.command()
def findings(
    out: Out,
    first: First = None,
    last: Last = None,
    tables_only: Annotated[bool, typer.Option("--tables-only", help="Write no identifier, device or month.")] = False,
    config: Config = None,
) -> None:
    """Write the findings on the daemon's mammograms, in the tables of `senod analyze`."""
    from senod.operations.tables import write_days

    with command(config) as settings:
        write_days(
            settings.data_dir, settings.calcifications, day_of(first), day_of(last), out, tables_only=tables_only
        )
    typer.echo(f"The tables are in {out}")
