"""One run of `senod analyze`: find the files, analyse each study, and write the tables and the summary."""

import asyncio
import signal
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import chain
from pathlib import Path

from rich.progress import Progress

from senod_workers.batch import store
from senod_workers.batch.entries import Entries
from senod_workers.batch.host import BatchError, Host
from senod_workers.batch.landmark_check import check_landmarks_fit
from senod_workers.batch.options import Options
from senod_workers.batch.processes import Processes
from senod_workers.batch.sorting import File
from senod_workers.batch.studies import Done, Runner
from senod_workers.batch.summary import write_summary
from senod_workers.batch.survey import survey
from senod_workers.batch.tables import write_tables
from senod_workers.reasons import Reason

_STRAYS = (Reason.NOT_DICOM, Reason.NOT_A_FILE, Reason.REPEATED_FOLDER)


@contextmanager
def analysed(
    paths: Sequence[Path], out: Path, options: Options, host: Host, progress: Progress, *, tables_only: bool
) -> Iterator[Entries]:
    """Analyse all at or below `paths` into `out`, and yield what became of each file while `out` is still held.

    Raises `BatchError` for unusable paths or landmarks, `KeyboardInterrupt` on Ctrl-C and `CancelledError` on SIGTERM.
    """
    store.check_out(out, tables_only=tables_only)
    with ExitStack() as held:

        async def work() -> Entries:
            task = asyncio.current_task()
            assert task is not None
            asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)
            with Processes(host) as pool:
                studies, others = await _usable_inputs(paths, out, options, pool, progress)
                # `out` is made only now, and is held until after the processes have ended.
                opened = held.enter_context(store.open_store(out, host, tables_only=tables_only))
                return Entries(opened, await _run_all(Runner(options, opened, pool), studies, progress), others)

        entries = asyncio.run(work())
        _write_tables_and_summary(entries, options)
        yield entries


async def _usable_inputs(
    paths: Sequence[Path], out: Path, options: Options, pool: Processes, progress: Progress
) -> tuple[list[list[File]], list[File]]:
    """Return the images of each study and all other files, or raise `BatchError` if there is nothing to run on."""
    leave_out = out, out / store.RECORDS, out / store.TABLE_RECORDS
    studies, others = await survey(paths, pool, progress, leave_out=leave_out)
    if not studies and all(file.reason in _STRAYS for file in others):
        raise BatchError(f"no DICOM, JPEG or PNG file in {', '.join(map(str, paths))}")
    if landmarks := options.grader.landmarks:
        answer = await pool.call(partial(check_landmarks_fit, landmarks, list(chain.from_iterable(studies))))
        if answer is not None:
            raise BatchError(f"the landmarks cannot be used: {getattr(answer, 'sentence', answer)}")
    return studies, others


async def _run_all(runner: Runner, studies: list[list[File]], progress: Progress) -> list[Done]:
    bar = progress.add_task("Images", total=sum(map(len, studies)))

    async def run(files: list[File]) -> Done:
        done = await runner.run(files)
        progress.advance(bar, len(files))
        return done

    return await runner.processes.each(run, studies)


def _write_tables_and_summary(entries: Entries, options: Options) -> None:
    kept = entries.store
    with kept.writing(store.IMAGES) as images, kept.writing(store.FINDINGS) as findings:
        write_tables(images, findings, entries, options, identifying=not kept.tables_only)
    if not kept.tables_only:
        with kept.writing(store.SUMMARY) as summary:
            write_summary(summary, entries.studies(), entries, options)
