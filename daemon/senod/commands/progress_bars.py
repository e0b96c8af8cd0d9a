"""The progress bars of long commands."""

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn


def progress_bars(*, refreshes_itself: bool = True) -> Progress:
    """Return a display of progress bars on standard error, each with its count and the time that is left."""
    columns = ("{task.description}", BarColumn(), MofNCompleteColumn(), TimeRemainingColumn(elapsed_when_finished=True))
    return Progress(*columns, console=Console(stderr=True), auto_refresh=refreshes_itself)
