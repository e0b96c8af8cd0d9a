"""The output folder, and the record of each finished study that lets a later run leave it be."""

import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal, TextIO

from pydantic import TypeAdapter, ValidationError

from senod.errors import SetupError
from senod.storage.lock import InUseError, locked
from senod_workers.aesthetics import landmark_file
from senod_workers.batch.outcome import StudyFiles

SUMMARY, IMAGES, FINDINGS = "summary.json", "images.csv", "findings.csv"
RECORDS, TABLE_RECORDS = ".senod", ".senod-tables"


@dataclass(frozen=True)
class Record:
    key: str | None
    """A hash of the options and of the study's files. None if the study is worth another try."""
    outcome: StudyFiles
    sizes: dict[str, int]
    """Of each result, in bytes."""
    format: Literal[1] = 1


_JSON = TypeAdapter(Record)


@dataclass(frozen=True)
class Store:
    """Files come into `out` whole, by renaming, and a study's record comes last."""

    out: Path
    records: Path
    scratch: Path
    tables_only: bool

    def is_finished(self, name: str, key: str) -> bool:
        record = self._record(name)
        return record is not None and record.key == key and all(map(self._is_intact, record.sizes.items()))

    def keep(self, name: str, key: str | None, outcome: StudyFiles, made_in: Path) -> None:
        """Replace all that an earlier run made of this study."""
        earlier, path = self._record(name), self.records / f"{name}.json"
        sizes = {file: (made_in / file).stat().st_size for file in outcome.file_names}
        path.unlink(missing_ok=True)
        for file in earlier.sizes.keys() - sizes.keys() if earlier else ():
            (self.out / Path(file).name).unlink(missing_ok=True)
        for file in sizes:
            (made_in / file).replace(self.out / file)
        path.write_bytes(_JSON.dump_json(Record(key, outcome, sizes)))

    def outcome(self, name: str) -> StudyFiles:
        if (record := self._record(name)) is None:
            raise SetupError(f"{self.records} was changed during the run")
        return record.outcome

    @contextmanager
    def writing(self, name: str) -> Iterator[TextIO]:
        """A table starts with a byte order mark, without which Excel garbles accents."""
        draft = self.records / name
        with draft.open("w", encoding="utf-8" if name == SUMMARY else "utf-8-sig", newline="") as file:
            yield file
        draft.replace(self.out / name)

    def _record(self, name: str) -> Record | None:
        """A record that is cut short, or of another format, is as good as none."""
        try:
            return _JSON.validate_json((self.records / f"{name}.json").read_bytes())
        except (FileNotFoundError, ValidationError):
            return None

    def _is_intact(self, result: tuple[str, int]) -> bool:
        """A landmark file is there to be edited."""
        path = self.out / result[0]
        return path.is_file() and (path.name.endswith(landmark_file.SUFFIX) or path.stat().st_size == result[1])


def check_out(out: Path, *, tables_only: bool) -> None:
    """Refuse a folder in which the run would destroy something, or leave identifiers beside tables that have none."""
    if out.exists() and not out.is_dir():
        raise SetupError(f"--out {out} is not a folder")
    for path in (out / name for name in (SUMMARY, IMAGES, FINDINGS)):
        with suppress(FileNotFoundError), path.open("rb") as file:
            if b"operating_point" not in file.read(1000):
                raise SetupError(f"{path} was not written by senod analyze, and would be lost: choose another --out")
    if tables_only and any((out / name).exists() for name in (SUMMARY, RECORDS)):
        raise SetupError(f"{out} holds results that identify patients: give --tables-only another --out")


@contextmanager
def open_store(out: Path, *, tables_only: bool) -> Iterator[Store]:
    """The summary and tables of an earlier run go first, so that an interrupted run leaves none that is out of date."""
    records = out / (TABLE_RECORDS if tables_only else RECORDS)
    out.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        try:
            stack.enter_context(locked(out, patience_seconds=0))
        except InUseError as error:
            raise SetupError(f"another senod is writing to {out}") from error
        records.mkdir(exist_ok=True)
        for name in (SUMMARY, IMAGES, FINDINGS):
            (out / name).unlink(missing_ok=True)
        for left_over in records.glob("scratch-*"):
            shutil.rmtree(left_over)
        # Scratch files name the patient.
        with TemporaryDirectory(prefix="scratch-", dir=None if tables_only else records) as scratch:
            yield Store(out, records, Path(scratch), tables_only)
        if tables_only:
            shutil.rmtree(records)
