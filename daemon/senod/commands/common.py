"""What the commands share: their usual options, how they start and end, and how they print."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from senod.errors import SetupError
from senod.settings import CONFIG_VARIABLE

if TYPE_CHECKING:
    from rich.progress import Progress

    from senod.settings.loading import Settings

INTERRUPTED = 130
"""The exit status that shells give after Ctrl-C."""

Config = Annotated[Path | None, typer.Option(envvar=CONFIG_VARIABLE, metavar="FILE", help="A TOML settings file.")]
Out = Annotated[Path, typer.Option(metavar="DIR", help="Where to write.")]


def day_option(name: str, meaning: str) -> Any:
    """Return an option that takes a date, with or without its hyphens."""
    return typer.Option(name, formats=["%Y-%m-%d", "%Y%m%d"], metavar="DATE", help=meaning)


def day_of(given: datetime | None) -> date | None:
    """Return the day of a `day_option`, which Typer can give only with a time."""
    return given.date() if given else None


@contextmanager
def command(config: Path | None = None) -> Iterator["Settings"]:
    """Yield the settings. An error that the user can mend ends the command with one line and status 2."""
    from senod.logs import configure_logging
    from senod.settings.loading import load_settings
    from senod.storage.ballast import room_to_write

    try:
        settings = load_settings(config)
        configure_logging(settings.log.level)
        with room_to_write(settings.data_dir):
            yield settings
    except (SetupError, OSError) as error:
        typer.echo(f"senod: {error}", err=True)
        raise typer.Exit(2) from error


def progress_bars(*, refreshes_itself: bool = True) -> "Progress":
    """Return a display of progress bars on standard error, each with its count and the time that is left."""
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    columns = ("{task.description}", BarColumn(), MofNCompleteColumn(), TimeRemainingColumn(elapsed_when_finished=True))
    return Progress(*columns, console=Console(stderr=True), auto_refresh=refreshes_itself)


def printable(text: str) -> str:
    """Return `text` with a question mark for each character that cannot be printed.

    A sender's text or a file's name can hold bytes that are no text, and codes that a terminal would obey.
    """
    return "".join(character if character.isprintable() else "?" for character in text)
