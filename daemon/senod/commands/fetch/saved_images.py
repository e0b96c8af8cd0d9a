"""The folder of `senod fetch --save-images`: `STUDY/N.dcm`, where STUDY is the exam's number in `exams.csv`."""

import shutil
from collections import Counter
from contextlib import suppress
from pathlib import Path

from senod.archives import Handover
from senod.errors import SetupError
from senod.ledger.database import key_of
from senod_workers.batch import InputRecord

_INDEX = ".senod-images"
"""Marks the folder as senod's. Each line has the hash of an image's UID, and the image's path."""
_UNSORTED = ".unsorted"
"""Exams get their numbers when the tables are written. Until then the images wait here, named by those hashes."""


class SavedImages:
    """Collects a fetch's images, and sorts them into their exams' folders. Only their owner can read them."""

    def __init__(self, folder: Path) -> None:
        """Take over an empty folder or one of an earlier run, or raise `SetupError`."""
        self.folder, self._unsorted, self._index = folder, folder / _UNSORTED, folder / _INDEX
        self.counts: Counter[int] = Counter()
        """Of the images that are sorted, by exam."""
        self.missing = 0
        """How many images have findings in the tables, and no file here."""
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if any(folder.iterdir()) and not self._index.exists():
            raise SetupError(f"{folder} holds other files: give --save-images a folder of its own")
        folder.chmod(0o700)
        self._index.touch(mode=0o600)

    def reopen(self) -> list[str]:
        """Unsort an earlier run's images, since the exams' numbers may change. Return the hashes of all there are."""
        self._unsorted.mkdir(mode=0o700, exist_ok=True)
        for line in self._index.read_text().splitlines():
            key, _, path = line.partition(" ")
            with suppress(OSError):  # it was deleted, or its folder holds more
                (self.folder / path).rename(self._unsorted / f"{key}.dcm")
                (self.folder / path).parent.rmdir()
        self._index.write_text("")
        return [file.stem for file in self._unsorted.glob("*.dcm")]

    def collect(self, handover: Handover) -> None:
        """Take the images that the daemon has handed over."""
        partial = self._unsorted / "partial"
        for file in handover.files():
            partial.touch(mode=0o600)
            shutil.copyfile(file, partial)
            partial.rename(self._unsorted / file.name)
            file.unlink()

    def sort(self, entry: InputRecord) -> None:
        """Move the image of one row of the tables to its exam's folder."""
        key = key_of(entry.sop_instance_uid or "")
        if entry.study is None or not (file := self._unsorted / f"{key}.dcm").exists():
            self.missing += entry.outcome.status == "analysed"
            return
        self.counts[entry.study.number] += 1
        path = Path(str(entry.study.number), f"{self.counts[entry.study.number]}.dcm")
        with self._index.open("a") as index:
            index.write(f"{key} {path}\n")
        (self.folder / path.parent).mkdir(mode=0o700, exist_ok=True)
        file.rename(self.folder / path)

    def finish(self) -> None:
        """Delete the images that the tables do not have, such as those of a study that was withdrawn meanwhile."""
        shutil.rmtree(self._unsorted)
