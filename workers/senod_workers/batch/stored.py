"""Write the tables from analysis files that a daemon has stored, for `senod fetch`."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from zipfile import BadZipFile

from senod_workers.analysis import Analysis, load_analysis
from senod_workers.batch import store
from senod_workers.batch.describing import describe
from senod_workers.batch.host import Host
from senod_workers.batch.options import Options
from senod_workers.batch.outcome import Entry, FileOutcome, Study, StudyFiles, Versions
from senod_workers.batch.tables import write_tables
from senod_workers.contract import OperatingPoint
from senod_workers.pipeline import set_aside
from senod_workers.reasons import Reason
from senod_workers.topics.study import Member


@dataclass(frozen=True)
class StoredImage:
    """One image of a case."""

    sop_instance_uid: str
    analysis_file: Path | None
    reason: Reason | None
    """Why it has no analysis file, if it has none."""


@dataclass(frozen=True)
class StoredStudy:
    """One case."""

    accession: str
    """It stands where a file's path would."""
    patient: str
    """Anything that is the same for one patient, or empty if she is not known. It is not written."""
    images: Sequence[StoredImage]


def entries_of(studies: Iterable[StoredStudy]) -> Iterator[Entry]:
    """Yield an entry for each image, reading one study's analyses at a time."""
    patients: dict[str, int] = {}
    for number, stored in enumerate(studies, start=1):
        patient_number = patients.setdefault(stored.patient, len(patients) + 1) if stored.patient else None
        study = Study("", number, patient_number, StudyFiles(()))
        members = dict(_members(stored.images))
        outcomes = dict(zip(members, describe(set_aside([*members.values()]), {}), strict=True))
        for image in stored.images:
            outcome = outcomes.get(image) or FileOutcome(None, image.reason or Reason.CANNOT_OPEN)
            versions = _versions(members[image].analysis) if image in members else None
            yield Entry(stored.accession, outcome, study, image.sop_instance_uid, versions)


def write_stored(entries: Iterable[Entry], out: Path, options: Options, host: Host, *, tables_only: bool) -> None:
    """Write `images.csv` and `findings.csv` to `out`."""
    with (
        store.open_store(out, host, tables_only=tables_only) as folder,
        folder.writing(store.IMAGES) as images,
        folder.writing(store.FINDINGS) as findings,
    ):
        write_tables(images, findings, entries, options, identifying=not tables_only)


def _members(images: Sequence[StoredImage]) -> Iterator[tuple[StoredImage, Member[Analysis]]]:
    for image in images:
        if image.analysis_file:
            with suppress(FileNotFoundError, BadZipFile):
                yield image, Member(load_analysis(image.analysis_file), image.analysis_file)


def _versions(analysis: Analysis) -> Versions | None:
    """Read them from the answer's `algorithm`, such as `0.1.0, model 2-1a2b3c balanced`."""
    if analysis.topic is None:
        return None
    senod, _, model = analysis.answers[analysis.topic].algorithm.partition(", model ")
    name, _, point = model.rpartition(" ")
    return Versions(senod, name, point) if point in tuple(OperatingPoint) else Versions(senod, model, None)
