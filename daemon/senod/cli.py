"""The `senod` command. Each command imports what it needs, so that the daemon loads no image code."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from senod.commands import learn, measure, operate, users
from senod.commands.common import Config, Out, command
from senod.commands.help_page import CommandsByHeading
from senod_workers import __version__
from senod_workers.constants.limits import SPACING_RANGE_MM
from senod_workers.start_up import start_lightly

app = typer.Typer(cls=CommandsByHeading, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.add_typer(operate.app)
app.add_typer(measure.app)
app.add_typer(learn.app)
app.add_typer(users.app, name="user")


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"senod {__version__}")
        raise typer.Exit


@app.callback()
def main(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """A DICOM daemon that finds calcifications in mammograms and grades breast photographs. Research use only."""
    start_lightly(uses_threads=context.invoked_subcommand in ("train", "evaluate"))


@app.command()
def serve(config: Config = None) -> None:
    """Run the daemon with local workers, until SIGTERM or Ctrl-C. SIGHUP reloads the settings."""
    from senod.service.supervisor import serve

    with command(config) as settings:
        serve(settings, config)


@app.command()
def worker(config: Config = None) -> None:
    """Run more workers, on any machine."""
    with command(config) as settings, TemporaryDirectory(prefix="senod-") as scratch:
        from senod.logs import log_uncaught_exceptions
        from senod.service.worker import run_worker

        log_uncaught_exceptions()
        raise typer.Exit(run_worker(settings, Path(scratch)))


@app.command()
def analyze(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", help="DICOM or picture files, or folders.")],
    out: Out,
    config: Config = None,
    landmarks: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Grade the one photograph from these points, as JSON.")
    ] = None,
    tables_only: Annotated[
        bool, typer.Option("--tables-only", help="Write CSV tables with no patient identifiers, and nothing else.")
    ] = False,
    spacing_mm: Annotated[
        float | None,
        typer.Option(
            min=SPACING_RANGE_MM[0],
            max=SPACING_RANGE_MM[1],
            help="The pixel size of mammograms whose header gives none. With it, a grey PNG or TIFF is a mammogram.",
        ),
    ] = None,
) -> None:
    """Analyse files with no daemon. Exits with 1 if an image failed."""
    with command(config) as settings:
        from senod.commands.analyze import analyze

        succeeded = analyze(paths, out, settings, landmarks, tables_only=tables_only, spacing_mm=spacing_mm)
    raise typer.Exit(0 if succeeded else 1)


@app.command()
def demo(
    paths: Annotated[list[Path] | None, typer.Argument(metavar="[PATH...]", help="Send these, not phantoms.")] = None,
    out: Out = Path("senod-demo"),
    console: Annotated[bool, typer.Option("--console", help="Keep running, and say how to log in.")] = False,
) -> None:
    """Send phantoms through a real daemon to a stand-in PACS, and save what comes back."""
    with command():
        from senod.commands.demo import run_demo

        succeeded = run_demo(paths or [], out, keeps_running=console)
    raise typer.Exit(0 if succeeded else 1)
