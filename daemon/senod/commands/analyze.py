"""`senod analyze`: turn the arguments and settings into a run of `senod_workers.batch`, and print what came of it."""

import os
from asyncio import CancelledError
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import typer

from senod.commands.outcome_output import OutcomePrinter
from senod.commands.progress_bars import progress_bars
from senod.errors import SetupError
from senod.logs import configure_logging
from senod.settings.loading import Settings
from senod.storage.spool import is_disk_full
from senod_workers import analyses
from senod_workers.aesthetics.analyser import AestheticAnalyser
from senod_workers.aesthetics.landmark_file import read_landmarks
from senod_workers.aesthetics.plausibility import LandmarkError
from senod_workers.aesthetics.spec import AESTHETICS
from senod_workers.batch import SUMMARY, BatchError, Host, Options, analyse_paths
from senod_workers.contract.landmarks import Landmarks
from senod_workers.mammography.calcifications.analyser import CalcificationAnalyser
from senod_workers.mammography.calcifications.spec import CALCIFICATIONS

INTERRUPTED = 130
"""The exit status that shells give after Ctrl-C."""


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
    """Return the plumbing for a run. It uses every core, unless the settings give a number of processes."""
    given = settings.workers.processes if "processes" in settings.workers.model_fields_set else 0
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return Host(given or cores, configure_logging, is_disk_full)


def options_of(settings: Settings, landmarks: Path | None = None, spacing_mm: float | None = None) -> Options:
    """Return how images are analysed under these settings."""
    topics = settings.load_topics()
    search, grading = (analyses.analyser(topics.pop(topic)) for topic in (CALCIFICATIONS, AESTHETICS))
    assert isinstance(search, CalcificationAnalyser) and isinstance(grading, AestheticAnalyser)
    grader = replace(grading.grader, landmarks=_placed(landmarks))
    return Options(search.detector, grader, spacing_mm, tuple(topics.values()), search.has_rings)


def _placed(file: Path | None) -> Landmarks | None:
    try:
        return read_landmarks(file) if file else None
    except LandmarkError as error:
        raise SetupError(f"{typer.format_filename(str(file))}: {error}") from error
