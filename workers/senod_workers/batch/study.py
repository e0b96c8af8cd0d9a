"""Take one study from its files to its record, unless an earlier run has done so, and read the records back."""

import asyncio
import hashlib
import re
import shutil
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import partial
from pathlib import Path
from tempfile import mkdtemp
from typing import Protocol, TypeVar

from senod_workers.batch import steps
from senod_workers.batch.discovery import InputFile
from senod_workers.batch.grouping import StudyInputs
from senod_workers.batch.options import Options
from senod_workers.batch.outcome import AnalysedStudy, FileOutcome, InputRecord, NumberedStudy, StudyNames
from senod_workers.batch.steps import ImageFiles
from senod_workers.batch.store import Store
from senod_workers.images.headers import file_digest
from senod_workers.reasons import Reason

_WORTH_ANOTHER_TRY = (Reason.WORKER_LOST, Reason.INTERNAL_ERROR)
_NAME_LENGTH = 16
"""How many hexadecimal digits of a study's key start the names of its results."""

Answer = TypeVar("Answer")


class StepRunner(Protocol):
    """Runs the steps: in a pool of processes for `senod analyze`, and in the helper itself for the Python API."""

    async def attempt(self, function: Callable[[], Answer]) -> Answer | Reason:
        """Return the function's answer, or why there is none."""


@dataclass(frozen=True)
class RecordedStudy:
    """What stays in memory of a study once it has a record: enough to read that back."""

    name: str
    """The name of its record."""
    inputs: StudyInputs
    digests: Sequence[str | None]
    was_finished: bool
    """Whether an earlier run had analysed it already."""


def digests_of(study: StudyInputs) -> list[str | None]:
    """Return the SHA-256 of each of the study's images, or None for one that cannot be read."""
    return [_digest_of(file) for file in study.images]


def _digest_of(file: InputFile) -> str | None:
    """Return the file's SHA-256, or None if it cannot be read."""
    if file.reason in (Reason.MISSING, Reason.CANNOT_OPEN):
        return None
    try:
        return file_digest(Path(file.path))
    except OSError:
        return None


@dataclass(frozen=True)
class StudyRunner:
    """Analyses studies into one output folder."""

    options: Options
    store: Store
    step_runner: StepRunner

    async def run(self, study: StudyInputs, digests: Sequence[str | None]) -> RecordedStudy:
        """Analyse a study, whose images have these digests, unless it is finished.

        A study is known by what its files hold, since names and dates can stay the same when that does not.
        """
        distinct: dict[str, InputFile] = {}
        for digest, file in zip(digests, study.images, strict=True):
            if digest:
                distinct.setdefault(digest, file)
        key = self._key(study, distinct)
        name = key if self.store.tables_only else study.key[:_NAME_LENGTH]
        if not (was_finished := self.store.is_finished(name, key)):
            folder = Path(mkdtemp(dir=self.store.scratch))
            outcome = await self._analyse(study, distinct, name, folder)
            is_final = not any(image.reason in _WORTH_ANOTHER_TRY for image in outcome.images)
            # An earlier run may have taken the images without the issuer for a study of their own.
            for part in {file.identity.case_key for file in study.images if file.identity} - {study.key}:
                self.store.forget(part[:_NAME_LENGTH])
            self.store.keep(name, key if is_final else None, outcome, folder)
            shutil.rmtree(folder)
        return RecordedStudy(name, study, digests, was_finished)

    def _key(self, study: StudyInputs, digests: Iterable[str]) -> str:
        """Return a hash of all that decides the study's results."""
        left_out = {f"{file.sop_instance_uid} {file.reason}" for file in study.unsearched}
        parts = [self.options.key, *sorted(digests), *sorted(left_out)]
        if study.has_two_patients:
            parts.append(Reason.TWO_PATIENTS)
        return hashlib.sha256(" ".join(parts).encode()).hexdigest()

    async def _analyse(self, study: StudyInputs, files: dict[str, InputFile], name: str, folder: Path) -> AnalysedStudy:
        """Run the steps on the study's distinct files, which are given by their digests, and write to `folder`."""
        if study.has_two_patients:
            return AnalysedStudy(tuple(FileOutcome(digest, Reason.TWO_PATIENTS) for digest in files))
        copies = await self._copies(files)
        lost = [replace(files[digest], reason=why) for digest, why in copies.items() if why is not Reason.DUPLICATE]
        study = replace(study, unsearched=study.unsearched + lost)
        wanted = {
            digest: ImageFiles(Path(f.path), folder / digest) for digest, f in files.items() if digest not in copies
        }
        sources = await asyncio.gather(*map(self._analyse_image, wanted.values()))
        if self.store.tables_only:
            outcome = await self.step_runner.attempt(partial(steps.outcome_only, study, sources, self.options))
        else:
            outcome = await self.step_runner.attempt(
                partial(steps.write_results, study, sources, self.options, name, folder)
            )
        if not isinstance(outcome, Reason) and [image.digest for image in outcome.images] != list(wanted):
            outcome = Reason.INTERNAL_ERROR  # a file changed while it was read
        if isinstance(outcome, Reason):
            outcome = AnalysedStudy(tuple(FileOutcome(digest, outcome) for digest in wanted))
        return replace(outcome, images=(*outcome.images, *(FileOutcome(*copy) for copy in copies.items())))

    async def _analyse_image(self, source: ImageFiles) -> ImageFiles:
        return replace(source, lost=await self.step_runner.attempt(partial(steps.analyse_image, source, self.options)))

    async def _copies(self, files: dict[str, InputFile]) -> dict[str, Reason]:
        """Return a reason, by its digest, for each file that another with its SOP Instance UID stands for."""
        by_uid: dict[str, dict[str, InputFile]] = defaultdict(dict)
        for digest, file in files.items():
            by_uid[file.sop_instance_uid][digest] = file
        groups = [group for group in by_uid.values() if len(group) > 1]
        answers = await asyncio.gather(
            *(self.step_runner.attempt(partial(steps.judge_copies, group)) for group in groups)
        )
        copies: dict[str, Reason] = {}
        for group, answer in zip(groups, answers, strict=True):
            copies |= dict.fromkeys(list(group)[1:], answer) if isinstance(answer, Reason) else answer
        return copies


@dataclass(frozen=True)
class Entries:
    """Every input of a run, with what became of it.

    Each pass reads the records anew, so that no findings pile up in memory.
    """

    store: Store
    done: Sequence[RecordedStudy]
    others: Sequence[InputFile]

    def __iter__(self) -> Iterator[InputRecord]:
        for done, study in self._studies():
            unclaimed = {image.digest: image for image in study.outcome.images}
            for file, digest in zip(done.inputs.images, done.digests, strict=True):
                other = FileOutcome(digest, Reason.DUPLICATE if digest else Reason.CANNOT_OPEN)
                yield InputRecord(file.path, unclaimed.pop(digest, other), study, file.sop_instance_uid)
        for file in self.others:
            digest = _digest_of(file) if file.reason and file.reason.is_failure else None
            yield InputRecord(file.path, FileOutcome(digest, file.reason), None, file.sop_instance_uid or None)

    def studies(self) -> Iterator[NumberedStudy]:
        """Yield each study, in the order of the paths."""
        return (study for _, study in self._studies())

    def _studies(self) -> Iterator[tuple[RecordedStudy, NumberedStudy]]:
        """Yield each study with running numbers. A hash of an ID would give it away to anyone who tries all IDs."""
        patients: dict[tuple[str, str], int] = {}
        for number, done in enumerate(self.done, start=1):
            identity = done.inputs.images[0].identity
            patient = identity and (identity.patient_id or identity.patient_name)
            patient_number = patients.setdefault((patient, done.inputs.issuer), len(patients) + 1) if patient else None
            yield done, NumberedStudy(done.name, number, patient_number, self.store.outcome(done.name), _names(done))


def _names(done: RecordedStudy) -> StudyNames:
    """Return what identifies a study. Each value is that of the first image that has one, in the report's order."""
    in_order = sorted(zip(done.digests, done.inputs.images, strict=True), key=lambda pair: pair[0] or "")
    identities = [file.identity for _, file in in_order if file.identity]
    stated = [
        (each.accession, each.patient_id, each.study_instance_uid, _iso_date(each.study_date)) for each in identities
    ]
    return StudyNames(*(next(filter(None, values), "") for values in zip(*stated, strict=True)))


def _iso_date(text: str) -> str:
    try:
        return date.fromisoformat(re.sub(r"\D", "", text)).isoformat()
    except ValueError:
        return ""
