"""Join the files of this run to the records of their studies, one study at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from senod_workers.batch.outcome import Entry, FileOutcome, Study
from senod_workers.batch.sorting import File
from senod_workers.batch.store import Store
from senod_workers.batch.studies import Done, digest_of
from senod_workers.reasons import Reason


@dataclass(frozen=True)
class Entries:
    """Every input of a run, with what became of it.

    Each pass reads the records anew, so that no findings pile up in memory.
    """

    store: Store
    done: Sequence[Done]
    others: Sequence[File]

    def __iter__(self) -> Iterator[Entry]:
        for done, study in self._studies():
            unclaimed = {image.digest: image for image in study.files.images}
            for file, digest in zip(done.inputs.images, done.digests, strict=True):
                other = FileOutcome(digest, Reason.DUPLICATE if digest else Reason.CANNOT_OPEN)
                yield Entry(file.path, unclaimed.pop(digest, other), study, file.sop_instance_uid)
        for file in self.others:
            digest = digest_of(file) if file.reason and file.reason.is_failure else None
            yield Entry(file.path, FileOutcome(digest, file.reason), None, file.sop_instance_uid or None)

    def studies(self) -> Iterator[Study]:
        """Yield each study, in the order of the paths."""
        return (study for _, study in self._studies())

    def _studies(self) -> Iterator[tuple[Done, Study]]:
        """Yield each study with running numbers. A hash of an ID would give it away to anyone who tries all IDs."""
        patients: dict[tuple[str, str], int] = {}
        for number, done in enumerate(self.done, start=1):
            identity = done.inputs.images[0].identity
            name = identity and (identity.patient_id or identity.patient_name)
            patient_number = patients.setdefault((name, done.inputs.issuer), len(patients) + 1) if name else None
            yield done, Study(done.name, number, patient_number, self.store.outcome(done.name))
