"""`senod analyze`: the daemon's pipeline, on files."""

import asyncio
import signal
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from itertools import chain
from pathlib import Path

import typer
from rich.progress import Progress

from senod.commands.progress_bars import progress_bars
from senod.commands.progress_output import print_outcomes
from senod.errors import SetupError
from senod.folders import store
from senod.folders.entries import Entries
from senod.folders.processes import Processes, usable_cores
from senod.folders.studies import Done, Runner
from senod.folders.survey import survey
from senod.settings.loading import Settings
from senod_workers.aesthetics.graded import Grader
from senod_workers.aesthetics.landmark_file import read_landmarks
from senod_workers.aesthetics.landmarks import Landmarks
from senod_workers.aesthetics.plausibility import LandmarkError
from senod_workers.batch.landmark_check import check_landmarks_fit
from senod_workers.batch.options import Options
from senod_workers.batch.sorting import File
from senod_workers.batch.summary import write_summary
from senod_workers.batch.tables import write_tables
from senod_workers.reasons import Reason

INTERRUPTED = 130

_STRAYS = (Reason.NOT_DICOM, Reason.NOT_A_FILE, Reason.REPEATED_FOLDER)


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
    options = Options(
        settings.calcifications.load(), Grader(settings.aesthetics.load(), _placed(landmarks)), spacing_mm
    )
    store.check_out(out, tables_only=tables_only)
    try:
        with ExitStack() as held:
            work = _work(paths, out, options, held, processes=process_count(settings), tables_only=tables_only)
            entries = asyncio.run(work)
            _write(entries, options)
            succeeded = print_outcomes(entries, with_paths=not tables_only)
    except (KeyboardInterrupt, asyncio.CancelledError):
        typer.echo("senod: interrupted. The same command goes on from the studies that are finished.", err=True)
        raise typer.Exit(INTERRUPTED) from None
    if kept := sum(done.was_finished for done in entries.done):
        typer.echo(f"{kept} of {len(entries.done)} studies were finished already, and were not analysed again")
    written = "The tables" if tables_only else f"Results, previews, tables and {store.SUMMARY}"
    typer.echo(f"{written} are in {typer.format_filename(out)}")
    return succeeded


def process_count(settings: Settings) -> int:
    """The setting's default leaves cores to the rest of a server. Here it counts only if it is given."""
    given = settings.workers.processes if "processes" in settings.workers.model_fields_set else 0
    return given or usable_cores()


def _placed(file: Path | None) -> Landmarks | None:
    try:
        return read_landmarks(file) if file else None
    except LandmarkError as error:
        raise SetupError(f"{typer.format_filename(str(file))}: {error}") from error


async def _work(
    paths: Sequence[Path], out: Path, options: Options, held: ExitStack, *, processes: int, tables_only: bool
) -> Entries:
    """`out` is made only once the inputs are known to be usable, and is `held` until after the processes have ended."""
    task = asyncio.current_task()
    assert task is not None
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)
    with Processes(processes) as pool, progress_bars() as progress:
        leave_out = out, out / store.RECORDS, out / store.TABLE_RECORDS
        studies, others = await survey(paths, pool, progress, leave_out=leave_out)
        if not studies and all(file.reason in _STRAYS for file in others):
            raise SetupError(f"no DICOM, JPEG or PNG file in {', '.join(map(str, paths))}")
        if landmarks := options.grader.landmarks:
            answer = await pool.call(partial(check_landmarks_fit, landmarks, list(chain.from_iterable(studies))))
            if answer is not None:
                raise SetupError(f"the landmarks cannot be used: {getattr(answer, 'sentence', answer)}")
        runner = Runner(options, held.enter_context(store.open_store(out, tables_only=tables_only)), pool)
        return Entries(runner.store, await _run_all(runner, studies, progress), others)


async def _run_all(runner: Runner, studies: list[list[File]], progress: Progress) -> list[Done]:
    bar = progress.add_task("Images", total=sum(map(len, studies)))

    async def run(files: list[File]) -> Done:
        done = await runner.run(files)
        progress.advance(bar, len(files))
        return done

    return await runner.processes.each(run, studies)


def _write(entries: Entries, options: Options) -> None:
    kept = entries.store
    with kept.writing(store.IMAGES) as images, kept.writing(store.FINDINGS) as findings:
        write_tables(images, findings, entries, options, identifying=not kept.tables_only)
    if not kept.tables_only:
        with kept.writing(store.SUMMARY) as summary:
            write_summary(summary, entries.studies(), entries, options)
