"""The output folder, and the record of each finished study that lets a later run leave it be."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TextIO

from senod_workers.aesthetics import landmark_file
from senod_workers.batch.host import BatchError, Host
from senod_workers.batch.outcome import StudyFiles
from senod_workers.batch.privacy import PRIVATE_FOLDER, close_to_others, make_private
from senod_workers.batch.records import Record, read_record, write_record
from senod_workers.batch.summary import SUMMARY_MARKER
from senod_workers.batch.tables import TABLE_MARKER

SUMMARY, IMAGES, FINDINGS = "summary.json", "images.csv", "findings.csv"
RECORDS, TABLE_RECORDS = ".senod", ".senod-tables"

_MARKED_CHARACTERS = 1000
"""How much of a file is read to find its marker, which takes under 200."""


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
        return record is not None and record.key == key and all(map(self._is_intact, record.sizes.items()))

    def keep(self, name: str, key: str | None, outcome: StudyFiles, made_in: Path) -> None:
        """Replace all that an earlier run made of this study."""
        path = self.records / f"{name}.json"
        sizes = {file: (made_in / file).stat().st_size for file in outcome.file_names}
        self.forget(name)
        for file in sizes:
            self._publish(made_in / file)
        write_record(path, Record(key, outcome, sizes))
        make_private(path)

    def forget(self, name: str) -> None:
        """Delete all that an earlier run made of this study. The record goes last, since it lists the rest."""
        if record := self._record(name):
            for file in record.sizes:
                (self.out / Path(file).name).unlink(missing_ok=True)
        (self.records / f"{name}.json").unlink(missing_ok=True)

    def outcome(self, name: str) -> StudyFiles:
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

    def close_earlier_files(self) -> None:
        """Make private all that earlier runs wrote, since release 0.1.0 let every user read it."""
        own = {RECORDS, TABLE_RECORDS}
        for path in self.records.glob("*.json"):
            make_private(path)
            own |= record.sizes.keys() if (record := self._record(path.stem)) else set()
        close_to_others(self.out, own)

    def _publish(self, draft: Path) -> None:
        make_private(draft)
        draft.replace(self.out / draft.name)

    def _record(self, name: str) -> Record | None:
        return read_record(self.records / f"{name}.json")

    def _is_intact(self, result: tuple[str, int]) -> bool:
        """Return whether a result still has its size. A landmark file is there to be edited, so any size will do."""
        path = self.out / result[0]
        return path.is_file() and (path.name.endswith(landmark_file.SUFFIX) or path.stat().st_size == result[1])


def check_out(out: Path, *, tables_only: bool) -> None:
    """Refuse a folder in which the run would destroy something, or leave identifiers beside tables that have none."""
    if out.exists() and not out.is_dir():
        raise BatchError(f"--out {out} is not a folder")
    for name, marker in ((SUMMARY, SUMMARY_MARKER), (IMAGES, TABLE_MARKER), (FINDINGS, TABLE_MARKER)):
        with suppress(FileNotFoundError), (out / name).open(encoding="utf-8-sig", errors="replace") as file:
            if not marker.match(file.read(_MARKED_CHARACTERS)):
                raise BatchError(
                    f"{out / name} was not written by senod analyze, and would be lost: choose another --out"
                )
    if tables_only and any((out / name).exists() for name in (SUMMARY, RECORDS)):
        raise BatchError(f"{out} holds results that identify patients: give --tables-only another --out")


@contextmanager
def open_store(out: Path, host: Host, *, tables_only: bool) -> Iterator[Store]:
    """Lock the output folder and yield it.

    The summary and tables of an earlier run go first, so that an interrupted run leaves none that is out of date.
    """
    records = out / (TABLE_RECORDS if tables_only else RECORDS)
    out.mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)
    with host.lock(out):
        records.mkdir(PRIVATE_FOLDER, exist_ok=True)
        for name in (SUMMARY, IMAGES, FINDINGS):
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
