"""`senod analyze`: turn the arguments and settings into a run of `senod_workers.batch`, and print what came of it."""

import os
from asyncio import CancelledError
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import typer

from senod.commands.common import INTERRUPTED, printable, progress_bars
from senod.errors import SetupError
from senod.logs import configure_logging
from senod.settings.loading import Settings
from senod.storage.spool import is_disk_full
from senod_workers import analyses
from senod_workers.aesthetics.analyser import AestheticAnalyser
from senod_workers.aesthetics.landmark_file import read_landmarks
from senod_workers.aesthetics.plausibility import LandmarkError
from senod_workers.aesthetics.spec import AESTHETICS
from senod_workers.batch import SUMMARY, BatchError, InputRecord, Options
from senod_workers.batch.run import Host, analyse_paths
from senod_workers.contract.landmarks import Landmarks
from senod_workers.mammography.calcifications.analyser import CalcificationAnalyser
from senod_workers.mammography.calcifications.spec import CALCIFICATIONS
from senod_workers.reasons import Reason

LINES_A_KIND = 10
"""How many paths are printed for each status and reason: enough to show a pattern, and few enough to read."""


def analyze(
    paths: Sequence[Path],
    out: Path,
    settings: Settings,
    landmarks: Path | None = None,
    *,
    tables_only: bool = False,
    spacing_mm: float | None = None,
) -> bool:
    """Write results, previews, `summary.json` and the tables to `out`. Return whether nothing failed."""
    options = options_of(settings, landmarks, spacing_mm)
    printer = OutcomePrinter(with_paths=not tables_only, has_spacing=spacing_mm is not None)
    try:
        with (
            progress_bars(refreshes_itself=False) as progress,
            analyse_paths(paths, out, options, host(settings), progress, tables_only=tables_only) as entries,
        ):
            progress.stop()
            for entry in entries:
                printer.see(entry)
            succeeded = printer.finish()
    except BatchError as error:
        raise SetupError(str(error)) from error
    except (KeyboardInterrupt, CancelledError):
        typer.echo("senod: interrupted. The same command goes on from the studies that are finished.", err=True)
        raise typer.Exit(INTERRUPTED) from None
    if kept := sum(done.was_finished for done in entries.done):
        typer.echo(f"{kept} of {len(entries.done)} studies were finished already, and were not analysed again")
    written = "The tables" if tables_only else f"Results, previews, tables and {SUMMARY}"
    typer.echo(f"{written} are in {typer.format_filename(out)}")
    return succeeded


def host(settings: Settings) -> Host:
    """Return what a run borrows from `senod`. It uses every core, unless the settings give a number of processes."""
    given = settings.workers.processes if "processes" in settings.workers.model_fields_set else 0
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return Host(given or cores, configure_logging, is_disk_full)


def options_of(settings: Settings, landmarks: Path | None = None, spacing_mm: float | None = None) -> Options:
    """Return how images are analysed under these settings."""
    topics = settings.load_topics()
    search, grading = (analyses.analyser(topics.pop(topic)) for topic in (CALCIFICATIONS, AESTHETICS))
    assert isinstance(search, CalcificationAnalyser) and isinstance(grading, AestheticAnalyser)
    grader = replace(grading.grader, landmarks=_read_landmarks(landmarks))
    return Options(search.detector, grader, spacing_mm, tuple(topics.values()), search.has_rings)


def _read_landmarks(file: Path | None) -> Landmarks | None:
    try:
        return read_landmarks(file) if file else None
    except LandmarkError as error:
        raise SetupError(f"{typer.format_filename(str(file))}: {error}") from error


class OutcomePrinter:
    """Prints the first few files of each outcome as they pass, and counts the rest. `senod fetch` uses it too."""

    def __init__(self, *, with_paths: bool, has_spacing: bool) -> None:
        self._most, self._has_spacing = LINES_A_KIND if with_paths else 0, has_spacing
        self._statuses: Counter[str] = Counter()
        self._kinds: Counter[tuple[str, str]] = Counter()
        self._may_need_spacing = False

    def see(self, entry: InputRecord) -> None:
        """Count one file, and print it if it is among the first of its kind."""
        self._may_need_spacing |= _may_need_spacing(entry)
        self._statuses[entry.outcome.status] += 1
        if kind := _kind(entry):
            self._kinds[kind] += 1
            if self._kinds[kind] <= self._most:
                typer.echo(": ".join(filter(None, (kind[0], printable(entry.path), kind[1]))))

    def finish(self) -> bool:
        """Print the counts, and return whether nothing failed."""
        for (status, words), count in self._kinds.items():
            if rest := max(0, count - self._most):
                typer.echo(f"{status}: {rest:,} {'more ' if self._most else ''}file{'s' * (rest > 1)}: {words}")
        typer.echo(", ".join(f"{self._statuses[status]} {status}" for status in ("analysed", "failed", "skipped")))
        if declined := self._statuses["declined"]:
            typer.echo(f"{declined} declined: --landmarks grades a photograph from points placed by a person")
        if self._may_need_spacing and not self._has_spacing:
            typer.echo("With --spacing-mm, a grey PNG or TIFF, or DICOM with no pixel size, is searched as a mammogram")
        return self._statuses["failed"] == 0


def _may_need_spacing(entry: InputRecord) -> bool:
    name, reason = entry.path.lower(), entry.outcome.reason
    is_grey_png = reason is Reason.NOT_IN_COLOUR and name.endswith(".png")
    return is_grey_png or reason is Reason.NO_SPACING or (entry.study is None and name.endswith((".tif", ".tiff")))


def _kind(entry: InputRecord) -> tuple[str, str] | None:
    """Return the words before and after a file's path, or None for a searched mammogram, which gets no line."""
    outcome = entry.outcome
    if outcome.reason is not None:
        return outcome.status, outcome.reason.sentence
    if graded := outcome.aesthetics:
        origin = "preliminary" if graded.landmarks == "automatic" else "from the landmarks given"
        return "graded", f"{graded.grade.lower()} ({origin})"
    return None
