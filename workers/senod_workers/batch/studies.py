"""Take one study from its files to its record, unless an earlier run has done so."""

import asyncio
import hashlib
import shutil
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import mkdtemp

from senod_workers.batch import steps
from senod_workers.batch.options import Options
from senod_workers.batch.outcome import FileOutcome, StudyFiles
from senod_workers.batch.processes import Processes
from senod_workers.batch.sorting import File
from senod_workers.batch.steps import Source
from senod_workers.batch.store import Store
from senod_workers.images.fingerprint import fingerprint
from senod_workers.images.identity import file_digest
from senod_workers.reasons import Reason

_WORTH_ANOTHER_TRY = (Reason.WORKER_LOST, Reason.INTERNAL_ERROR)


@dataclass(frozen=True)
class Done:
    """The little that stays in memory of a study."""

    name: str
    """Of its record."""
    files: Sequence[File]
    digests: list[str | None]
    was_finished: bool


def digest_of(file: File) -> str | None:
    """Return the file's SHA-256, or None if it cannot be read."""
    if file.reason in (Reason.MISSING, Reason.CANNOT_OPEN):
        return None
    try:
        return file_digest(Path(file.path))
    except OSError:
        return None


@dataclass(frozen=True)
class Runner:
    """Analyses studies into one output folder."""

    options: Options
    store: Store
    processes: Processes

    async def run(self, files: Sequence[File]) -> Done:
        """Analyse a study unless it is finished.

        A study is known by what its files hold, since names and dates can stay the same when that does not.
        """
        digests = await asyncio.to_thread(lambda: [digest_of(file) for file in files])
        distinct: dict[str, File] = {}
        for digest, file in zip(digests, files, strict=True):
            if digest:
                distinct.setdefault(digest, file)
        key = hashlib.sha256(" ".join([self.options.key, *sorted(distinct)]).encode()).hexdigest()
        name = key if self.store.tables_only else files[0].case_key[:16]
        if not (was_finished := self.store.is_finished(name, key)):
            folder = Path(mkdtemp(dir=self.store.scratch))
            outcome = await self._analyse(distinct, name, folder)
            is_final = not any(image.reason in _WORTH_ANOTHER_TRY for image in outcome.images)
            self.store.keep(name, key if is_final else None, outcome, folder)
            shutil.rmtree(folder)
        return Done(name, files, digests, was_finished)

    async def _analyse(self, files: dict[str, File], name: str, folder: Path) -> StudyFiles:
        copies = await self._copies(files)
        wanted = {digest: Source(Path(file.path), folder / digest) for digest, file in files.items()}
        wanted = {digest: source for digest, source in wanted.items() if digest not in copies}
        sources = await asyncio.gather(*map(self._analyse_image, wanted.values()))
        if self.store.tables_only:
            outcome = await self.processes.call(partial(steps.conclude, sources, self.options))
        else:
            outcome = await self.processes.call(partial(steps.report, sources, self.options, name, folder))
        if not isinstance(outcome, Reason) and [image.digest for image in outcome.images] != list(wanted):
            outcome = Reason.INTERNAL_ERROR  # a file changed while it was read
        if isinstance(outcome, Reason):
            outcome = StudyFiles(tuple(FileOutcome(digest, outcome) for digest in wanted))
        return replace(outcome, images=(*outcome.images, *(FileOutcome(*copy) for copy in copies.items())))

    async def _analyse_image(self, source: Source) -> Source:
        return replace(source, lost=await self.processes.call(partial(steps.analyse, source, self.options)))

    async def _copies(self, files: dict[str, File]) -> dict[str, Reason]:
        """Of files with one SOP Instance UID, the first that decodes stands for all. Return a reason for the rest."""
        by_uid, copies = defaultdict(list), {}
        for digest, file in files.items():
            by_uid[file.sop_instance_uid].append(digest)
        for digests in (digests for digests in by_uid.values() if len(digests) > 1):
            calls = (self.processes.call(partial(fingerprint, Path(files[digest].path))) for digest in digests)
            answers = zip(digests, await asyncio.gather(*calls), strict=True)
            decoded = {digest: answer for digest, answer in answers if answer and not isinstance(answer, Reason)}
            first = next(iter(decoded), digests[0])
            for digest in digests:
                if digest != first:
                    is_same = digest in decoded and decoded[digest] == decoded[first]
                    copies[digest] = Reason.DUPLICATE if is_same else Reason.CONFLICT
        return copies
