"""What `senod analyze` prints when it has finished."""

from collections import Counter
from collections.abc import Iterable

import typer

from senod.commands.common import printable
from senod_workers.batch.outcome import Entry

LINES_A_KIND = 10
"""How many paths are printed for each status and reason: enough to show a pattern, and few enough to read."""


def print_outcomes(entries: Iterable[Entry], *, with_paths: bool) -> bool:
    """List the first few files of each outcome, and count the rest. Return whether nothing failed."""
    statuses: Counter[str] = Counter()
    kinds: Counter[tuple[str, str]] = Counter()
    most = LINES_A_KIND if with_paths else 0
    for entry in entries:
        statuses[entry.outcome.status] += 1
        if kind := _kind(entry):
            kinds[kind] += 1
            if kinds[kind] <= most:
                typer.echo(f"{kind[0]}: {printable(entry.path)}: {kind[1]}")
    for (status, words), count in kinds.items():
        if rest := max(0, count - most):
            typer.echo(f"{status}: {rest:,} {'more ' * with_paths}file{'s' * (rest > 1)}: {words}")
    typer.echo(", ".join(f"{statuses[status]} {status}" for status in ("analysed", "failed", "skipped")))
    if statuses["declined"]:
        typer.echo(f"{statuses['declined']} declined: --landmarks grades a photograph from points placed by a person")
    return statuses["failed"] == 0


def _kind(entry: Entry) -> tuple[str, str] | None:
    outcome = entry.outcome
    if outcome.reason is not None:
        return outcome.status, outcome.reason.sentence
    if graded := outcome.graded:
        origin = "preliminary" if graded.is_automatic else "from the landmarks given"
        return "graded", f"{graded.assessment.grade.lower()} ({origin})"
    return None
