"""The private output folder, and the record of each finished study that lets a later run skip it."""

import fcntl
import json
import os
import shutil
import stat
from collections.abc import Iterable, Iterator, Set
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal, TextIO

from pydantic import TypeAdapter

from senod_workers.aesthetics import landmark_file
from senod_workers.batch.options import BatchError
from senod_workers.batch.outcome import AnalysedStudy, InputRecord, NumberedStudy, Versions
from senod_workers.batch.tables import MARKERS, SUMMARY, TABLES, write_summary, write_tables

RECORDS, TABLE_RECORDS = ".senod", ".senod-tables"
"""The folders of the records, for a full run and for one that writes only tables."""

_MARKED_CHARACTERS = 1000
"""How much of a file is read to find its marker, which takes under 200."""

PRIVATE_FILE, PRIVATE_FOLDER = 0o600, 0o700


@dataclass(frozen=True)
class FinishedStudy:
    """What a run remembers of one study. Of a record in an earlier format, only the names in `sizes` are read."""

    key: str | None
    """A hash of the options and of the study's files. None if the study is worth another try."""
    outcome: AnalysedStudy
    sizes: dict[str, int]
    """Of each result, in bytes, by its name."""
    format: Literal[3] = 3


_RECORD_JSON = TypeAdapter(FinishedStudy)


@dataclass(frozen=True)
class Store:
    """An open output folder. Files come into `out` whole, by renaming, and a study's record comes last."""

    out: Path
    records: Path
    scratch: Path
    tables_only: bool

    def is_finished(self, name: str, key: str) -> bool:
        """Return whether an earlier run analysed this study under the same key, and its results are still there."""
        record = self._record(name)
        if record is None or record.key != key:
            return False
        return all(self._is_intact(file, size) for file, size in record.sizes.items())

    def keep(self, name: str, key: str | None, outcome: AnalysedStudy, made_in: Path) -> None:
        """Move a study's results from `made_in` to `out` and record them, in place of those of an earlier run."""
        path = self._record_file(name)
        sizes = {file: (made_in / file).stat().st_size for file in outcome.file_names}
        self.forget(name)
        for file in sizes:
            self._publish(made_in / file)
        path.write_bytes(_RECORD_JSON.dump_json(FinishedStudy(key, outcome, sizes)))
        make_private(path)

    def forget(self, name: str) -> None:
        """Delete all that an earlier run made of this study. The record goes last, since it lists the rest."""
        for file in self._results_of(name):
            (self.out / Path(file).name).unlink(missing_ok=True)
        self._record_file(name).unlink(missing_ok=True)

    def outcome(self, name: str) -> AnalysedStudy:
        """Return what became of a study that is finished."""
        if (record := self._record(name)) is None:
            raise BatchError(f"{self.records} was changed during the run")
        return record.outcome

    @contextmanager
    def writing(self, name: str) -> Iterator[TextIO]:
        """Yield a table or the summary to write, and put it in place when it is whole.

        A table starts with a byte order mark, without which Excel garbles accents.
        """
        draft = self.records / name
        with draft.open("w", encoding="utf-8" if name == SUMMARY else "utf-8-sig", newline="") as file:
            yield file
        self._publish(draft)

    def write_tables(self, entries: Iterable[InputRecord], versions: Versions, grade_model: str = "") -> None:
        """Write `exams.csv`, `images.csv` and `findings.csv`. The versions are for entries that have none."""
        with ExitStack() as stack:
            files = {name: stack.enter_context(self.writing(name)) for name in TABLES}
            write_tables(files, entries, versions, grade_model, identifying=not self.tables_only)

    def write_summary(
        self, studies: Iterable[NumberedStudy], entries: Iterable[InputRecord], versions: Versions
    ) -> None:
        """Write `summary.json`."""
        with self.writing(SUMMARY) as file:
            write_summary(file, studies, entries, versions)

    def close_earlier_files(self) -> None:
        """Make private all that earlier runs wrote, since release 0.1.0 let every user read it."""
        own = {RECORDS, TABLE_RECORDS}
        for path in self.records.glob("*.json"):
            make_private(path)
            own.update(self._results_of(path.stem))
        close_to_others(self.out, own)

    def _publish(self, draft: Path) -> None:
        make_private(draft)
        draft.replace(self.out / draft.name)

    def _record_file(self, name: str) -> Path:
        return self.records / f"{name}.json"

    def _record(self, name: str) -> FinishedStudy | None:
        """Return None if there is no record, or if it is cut short or in another format."""
        try:
            return _RECORD_JSON.validate_json(self._record_file(name).read_bytes())
        except (FileNotFoundError, ValueError):
            return None

    def _results_of(self, name: str) -> list[str]:
        """Return the names of the files that a record lists, whichever release wrote it."""
        try:
            return list(json.loads(self._record_file(name).read_bytes())["sizes"])
        except (FileNotFoundError, ValueError, KeyError, TypeError):
            return []

    def _is_intact(self, file: str, size: int) -> bool:
        """Return whether a result still has its size. A landmark file is there to be edited, so any size will do."""
        path = self.out / file
        return path.is_file() and (path.name.endswith(landmark_file.SUFFIX) or path.stat().st_size == size)


def check_out(out: Path, *, tables_only: bool) -> None:
    """Refuse a folder in which the run would destroy something, or leave identifiers beside tables that have none."""
    if out.exists() and not out.is_dir():
        raise BatchError(f"--out {out} is not a folder")
    for name, marker in MARKERS.items():
        with suppress(FileNotFoundError), (out / name).open(encoding="utf-8-sig", errors="replace") as file:
            if not marker.match(file.read(_MARKED_CHARACTERS)):
                raise BatchError(f"{out / name} was not written by senod, and would be lost: choose another --out")
    if tables_only and any((out / name).exists() for name in (SUMMARY, RECORDS)):
        raise BatchError(f"{out} holds results that identify patients: give --tables-only another --out")


@contextmanager
def open_store(out: Path, *, tables_only: bool) -> Iterator[Store]:
    """Lock the output folder and yield it.

    The summary and tables of an earlier run go first, so that an interrupted run leaves none that is out of date.
    """
    records = out / (TABLE_RECORDS if tables_only else RECORDS)
    out.mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)
    with _locked(out):
        records.mkdir(PRIVATE_FOLDER, exist_ok=True)
        for name in MARKERS:
            (out / name).unlink(missing_ok=True)
        for left_over in records.glob("scratch-*"):
            shutil.rmtree(left_over)
        # Scratch files name the patient.
        with TemporaryDirectory(prefix="scratch-", dir=None if tables_only else records) as scratch:
            store = Store(out, records, Path(scratch), tables_only)
            store.close_earlier_files()
            yield store
        if tables_only:
            shutil.rmtree(records)


@contextmanager
def _locked(out: Path) -> Iterator[None]:
    descriptor = os.open(out, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise BatchError(f"another senod is writing to {out}") from None
        yield
    finally:
        os.close(descriptor)


def close_to_others(folder: Path, own_names: Set[str]) -> None:
    """Make private the entries of `folder` that senod wrote, and the folder itself if it holds nothing else.

    A folder that has other uses, such as the input folder or the system's temporary one, keeps its mode.
    """
    entries = list(folder.iterdir())
    own = [entry for entry in entries if entry.name in own_names and not entry.is_symlink()]
    is_senods = len(own) == len(entries) and not folder.stat().st_mode & stat.S_ISVTX
    for path in [*own, folder] if is_senods else own:
        make_private(path)


def make_private(path: Path) -> None:
    """Let only its owner use a file or folder. Another user's, or one on a disk without modes, stays as it is."""
    with suppress(OSError):
        path.chmod(PRIVATE_FOLDER if path.is_dir() else PRIVATE_FILE)
