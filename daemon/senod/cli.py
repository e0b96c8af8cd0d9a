"""The `senod` command. Each command imports what it needs, so that the daemon loads no image code."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console

from senod.errors import SetupError
from senod.logs import configure_logging, log_uncaught_exceptions
from senod.settings import CONFIG_VARIABLE, Settings, load_settings
from senod_workers import __version__

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
train = typer.Typer(no_args_is_help=True, help="Fit a model.")
app.add_typer(train, name="train")

Config = Annotated[Path | None, typer.Option(envvar=CONFIG_VARIABLE, metavar="FILE", help="A TOML settings file.")]
Out = Annotated[Path, typer.Option(metavar="DIR", help="Where to write.")]


@contextmanager
def _command(config: Path | None = None) -> Iterator[Settings]:
    """Yield the settings. An error that the user can mend ends the command with one line and status 2."""
    try:
        settings = load_settings(config)
        configure_logging(settings.log.level)
        yield settings
    except (SetupError, OSError) as error:
        typer.echo(f"senod: {error}", err=True)
        raise typer.Exit(2) from error


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"senod {__version__}")
        raise typer.Exit


@app.callback()
def main(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """A DICOM daemon that finds calcifications in mammograms. Research use only."""


@app.command()
def serve(config: Config = None) -> None:
    """Run the daemon with local workers, until SIGTERM or Ctrl-C."""
    from senod.supervisor import serve

    with _command(config) as settings:
        serve(settings)


@app.command()
def worker(config: Config = None) -> None:
    """Run more workers for a daemon on this machine."""
    with _command(config) as settings:
        from senod.worker import run_worker

        log_uncaught_exceptions()
        raise typer.Exit(run_worker(settings))


@app.command()
def status(
    config: Config = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    limit: Annotated[int, typer.Option(min=1, max=10**6, help="How many cases and failures to list.")] = 20,
) -> None:
    """Show queues, cases, and failures with their reasons."""
    from senod.status import read_status
    from senod.status_view import print_status

    with _command(config) as settings:
        report = read_status(settings, time.time(), limit=limit)
    if as_json:
        typer.echo(json.dumps(report, indent=2))
    else:
        console = Console(highlight=False)
        print_status(report, console if console.is_terminal else Console(highlight=False, width=160))


@app.command()
def analyze(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", help="DICOM files, or folders of them.")],
    out: Out,
    config: Config = None,
) -> None:
    """Analyse files with no daemon. Exits with 1 if an image failed."""
    with _command(config) as settings:
        from senod.analyze import analyze

        succeeded = analyze(paths, out, settings)
    raise typer.Exit(0 if succeeded else 1)


@app.command()
def demo(
    paths: Annotated[list[Path] | None, typer.Argument(metavar="[PATH...]", help="Send these, not phantoms.")] = None,
    out: Out = Path("senod-demo"),
) -> None:
    """Send phantoms through a real daemon to a stand-in PACS, and save what comes back."""
    with _command():
        from senod.demo import run_demo

        succeeded = run_demo(paths or [], out)
    raise typer.Exit(0 if succeeded else 1)


@train.command()
def calcifications(
    data: Annotated[Path, typer.Argument(help="A folder with images.csv, marks.csv and images/.")],
    out: Out,
    name: Annotated[str, typer.Option(help="The model's name, which every report states.")] = "inbreast",
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1)] = 0,
) -> None:
    """Fit the calcification model, and measure it on patients that it has not seen."""
    from senod.progress import progress_bars
    from senod_workers.learning.dataset import DatasetError
    from senod_workers.learning.training import train_calcifications

    with _command(), progress_bars() as progress:
        try:
            table = train_calcifications(data, out, name=name, seed=seed, progress=progress)
        except DatasetError as error:
            raise SetupError(str(error)) from error
    typer.echo(table)
