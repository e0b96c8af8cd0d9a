"""What `senod analyze` prints when it has finished."""

from collections import Counter
from collections.abc import Iterable

import typer

from senod.commands.common import printable
from senod_workers.batch.outcome import Entry
from senod_workers.reasons import Reason

LINES_A_KIND = 10
"""How many paths are printed for each status and reason: enough to show a pattern, and few enough to read."""


def print_outcomes(entries: Iterable[Entry], *, with_paths: bool, has_spacing: bool) -> bool:
    """List the first few files of each outcome, and count the rest. Return whether nothing failed."""
    statuses: Counter[str] = Counter()
    kinds: Counter[tuple[str, str]] = Counter()
    most = LINES_A_KIND if with_paths else 0
    may_need_spacing = False
    for entry in entries:
        may_need_spacing |= _may_need_spacing(entry)
        statuses[entry.outcome.status] += 1
        if kind := _kind(entry):
            kinds[kind] += 1
            if kinds[kind] <= most:
                typer.echo(": ".join(filter(None, (kind[0], printable(entry.path), kind[1]))))
    for (status, words), count in kinds.items():
        if rest := max(0, count - most):
            typer.echo(f"{status}: {rest:,} {'more ' * with_paths}file{'s' * (rest > 1)}: {words}")
    typer.echo(", ".join(f"{statuses[status]} {status}" for status in ("analysed", "failed", "skipped")))
    if statuses["declined"]:
        typer.echo(f"{statuses['declined']} declined: --landmarks grades a photograph from points placed by a person")
    if may_need_spacing and not has_spacing:
        typer.echo("With --spacing-mm, a grey PNG or TIFF, or DICOM with no pixel size, is searched as a mammogram")
    return statuses["failed"] == 0


def _may_need_spacing(entry: Entry) -> bool:
    name, reason = entry.path.lower(), entry.outcome.reason
    is_grey_png = reason is Reason.NOT_IN_COLOUR and name.endswith(".png")
    return is_grey_png or reason is Reason.NO_SPACING or (entry.study is None and name.endswith((".tif", ".tiff")))


def _kind(entry: Entry) -> tuple[str, str] | None:
    outcome = entry.outcome
    if outcome.reason is not None:
        return outcome.status, outcome.reason.sentence
    if graded := outcome.aesthetics:
        origin = "preliminary" if graded.landmarks == "automatic" else "from the landmarks given"
        return "graded", f"{graded.grade.lower()} ({origin})"
    return None
