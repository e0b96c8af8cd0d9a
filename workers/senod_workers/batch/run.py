"""One run of `senod analyze`: find the files, analyse each study, and write the tables and the summary."""

import asyncio
import signal
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TypeVar

import structlog
from rich.progress import Progress

from senod_workers.batch import store
from senod_workers.batch.discovery import STRAYS, InputFile, classify, walk
from senod_workers.batch.grouping import StudyInputs, group_into_studies
from senod_workers.batch.options import BatchError, Options
from senod_workers.batch.steps import check_landmarks_fit
from senod_workers.batch.study import Entries, RecordedStudy, StudyRunner, digests_of
from senod_workers.constants.limits import TASK_TIME_LIMIT_SECONDS
from senod_workers.processes import HelperLostError, HelperPool
from senod_workers.reasons import Reason

ATTEMPTS = 2
"""How often a call is tried. A process may die of no fault of its call, as when the machine runs out of memory."""

log = structlog.get_logger()

Item = TypeVar("Item")
Answer = TypeVar("Answer")

REFRESH_SECONDS = 0.1

FILES_A_CALL = 256
"""Enough that passing a call to a process costs little beside reading the files."""


@dataclass(frozen=True)
class Host:
    """What the command line lends to a run, since this package may not import `senod`."""

    processes: int
    set_up_logging: Callable[[], None]
    """Runs first in each new process."""
    is_disk_full: Callable[[BaseException], bool]


class StepPool(HelperPool):
    """The processes of a run, in which a file that crashes or hangs its decoder costs only its own result."""

    def __init__(self, host: Host, held: object = None, *, cpu_seconds_a_call: float = TASK_TIME_LIMIT_SECONDS) -> None:
        super().__init__(host.processes, host.set_up_logging, held)
        self._host, self._cpu_seconds = host, cpu_seconds_a_call

    async def attempt(self, function: Callable[[], Answer]) -> Answer | Reason:
        """Return the answer, or why there is none. A full disk raises, since every other call would meet it too."""
        try:
            for _ in range(ATTEMPTS):
                with suppress(HelperLostError):
                    return await self.call(function, cpu_seconds=self._cpu_seconds)
        except Exception as error:
            if self._host.is_disk_full(error):
                raise
            log.error("job_crashed", exc_info=error)
            return Reason.INTERNAL_ERROR
        return Reason.WORKER_LOST

    async def each(self, work: Callable[[Item], Awaitable[Answer]], items: Iterable[Item]) -> list[Answer]:
        """Return the answers in order. One item more than there are processes is under way, so that none idles."""
        waiting, answers = enumerate(items), dict[int, Answer]()

        async def lane() -> None:
            for index, item in waiting:
                answers[index] = await work(item)

        await asyncio.gather(*(lane() for _ in range(self._host.processes + 1)))
        return [answers[index] for index in range(len(answers))]


@contextmanager
def analyse_paths(
    paths: Sequence[Path], out: Path, options: Options, host: Host, progress: Progress, *, tables_only: bool
) -> Iterator[Entries]:
    """Analyse all at or below `paths` into `out`, and yield what became of each file while `out` is still held.

    Raises `BatchError` for unusable paths or landmarks, `KeyboardInterrupt` on Ctrl-C and `CancelledError` on SIGTERM.
    """
    store.check_out(out, tables_only=tables_only)
    _ = options.key  # hashes the models before the processes get their copies, so that none does it again
    with ExitStack() as held:

        async def work() -> Entries:
            task = asyncio.current_task()
            assert task is not None
            asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)
            _keep_refreshing(progress)
            with StepPool(host, held=options) as pool:
                studies, others = await _usable_inputs(paths, out, options, pool, progress)
                # `out` is made only now, and is held until after the processes have ended.
                opened = held.enter_context(store.open_store(out, tables_only=tables_only))
                return Entries(
                    opened, await _analyse_studies(StudyRunner(options, opened, pool), pool, studies, progress), others
                )

        entries = asyncio.run(work())
        entries.store.write_tables(entries, options.versions, options.grader.model.version)
        if not tables_only:
            entries.store.write_summary(entries.studies(), entries, options.versions)
        yield entries


def _keep_refreshing(progress: Progress) -> None:
    """Redraw the bars from the event loop. A thread for that would keep this process from forking."""
    progress.refresh()
    asyncio.get_running_loop().call_later(REFRESH_SECONDS, _keep_refreshing, progress)


async def _usable_inputs(
    paths: Sequence[Path], out: Path, options: Options, pool: StepPool, progress: Progress
) -> tuple[list[StudyInputs], list[InputFile]]:
    """Return each study and all other files, or raise `BatchError` if there is nothing to run on."""
    leave_out = out, out / store.RECORDS, out / store.TABLE_RECORDS
    studies, others = await _find_studies(
        paths, pool, progress, leave_out=leave_out, takes_tiff=options.spacing_mm is not None
    )
    if not studies and all(file.reason in STRAYS for file in others):
        hint = "" if options.spacing_mm else ". A grey TIFF is taken as a mammogram with --spacing-mm"
        raise BatchError(f"no DICOM, JPEG or PNG file in {', '.join(map(str, paths))}{hint}")
    if options.grader.landmarks:
        images = [image for study in studies for image in study.images]
        answer = await pool.attempt(partial(check_landmarks_fit, options, images))
        if answer is not None:
            why = answer.sentence if isinstance(answer, Reason) else answer
            raise BatchError(f"the landmarks cannot be used: {why}")
    return studies, others


async def _analyse_studies(
    runner: StudyRunner, pool: StepPool, studies: list[StudyInputs], progress: Progress
) -> list[RecordedStudy]:
    bar = progress.add_task("Images", total=sum(len(study.images) for study in studies))

    async def run(study: StudyInputs) -> RecordedStudy:
        digests = await pool.attempt(partial(digests_of, study))
        if isinstance(digests, Reason):
            digests = digests_of(study)
        done = await runner.run(study, digests)
        progress.advance(bar, len(study.images))
        return done

    return await pool.each(run, studies)


async def _find_studies(
    paths: Sequence[Path], pool: StepPool, progress: Progress, *, leave_out: Sequence[Path], takes_tiff: bool
) -> tuple[list[StudyInputs], list[InputFile]]:
    """Read the start of every file, on every core. Return each study, and everything else with its reason."""
    unread, unreachable = [], []
    for file in walk(paths, leave_out=leave_out):
        if file.reason:
            unreachable.append(file)
        else:
            unread.append(file.path)
    named, bar = set(map(str, paths)), progress.add_task("Files ", total=len(unread))

    async def look(some: list[str]) -> list[InputFile]:
        """Classify some files in one call. If the call dies, they are tried one by one."""
        answer = await pool.attempt(partial(classify, some, named=named.intersection(some), takes_tiff=takes_tiff))
        if isinstance(answer, Reason) and len(some) > 1:
            return [file for path in some for file in await look([path])]
        progress.advance(bar, len(some))
        return [InputFile(some[0], answer)] if isinstance(answer, Reason) else answer

    batches = (unread[start : start + FILES_A_CALL] for start in range(0, len(unread), FILES_A_CALL))
    return group_into_studies([*chain.from_iterable(await pool.each(look, batches)), *unreachable])
