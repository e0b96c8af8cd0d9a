"""A site's images, with what is known of each: a reader's verdicts, or the outcome of its exam."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from senod_workers.arrays import Values
from senod_workers.images.headers import BEFORE_PIXELS, Header, identify, read_until, reason_to_skip, text, tidy_header
from senod_workers.images.photographs import is_photograph
from senod_workers.learning import DatasetError
from senod_workers.learning.datasets import (
    ImageRow,
    MarkedImage,
    as_dataset_error,
    boxes_in_mm,
    is_dataset,
    no_boxes,
    read_datasets,
    read_verdicts,
)
from senod_workers.learning.exams import ExamOutcome, Outcome, match_accessions, read_outcomes
from senod_workers.learning.tables import plain_id
from senod_workers.reasons import NotSearchedError


@dataclass(frozen=True)
class CancerBreast:
    """A breast with a cancer, or an exam with one on an unknown side. All of its views name the same one."""

    key: str
    is_surely_calcified: bool


@dataclass(frozen=True)
class SiteImage:
    """An image to adapt to. Boxes are as in `MarkedImage`."""

    image: MarkedImage
    is_fully_read: bool
    """Whether every mark is false that lies on none of its clusters or benign groups."""
    rejected: Values = field(default_factory=no_boxes)
    benign: Values = field(default_factory=no_boxes)
    """Real but benign fine groups. They are no clusters to find, and a mark on one is not false."""
    cancer: CancerBreast | None = None


@dataclass(frozen=True)
class _Mammogram:
    path: Path
    patient_id: str
    accession: str
    header: Header


def read_site(folders: Sequence[Path], outcomes: Path | None) -> tuple[list[SiteImage], str]:
    """Return the images of data sets and of folders of DICOM files, and a paragraph on the outcomes that were used."""
    datasets = [folder for folder in folders if is_dataset(folder)]
    archives = [folder for folder in folders if folder not in datasets]
    if outcomes is None:
        if archives:
            raise DatasetError(f"{archives[0]}: not a data set, which has images.csv. For DICOM files, give --outcomes")
        return _with_verdicts(datasets), ""
    if not archives:
        raise DatasetError("--outcomes needs a folder of DICOM files, as `senod fetch --save-images` writes")
    images, account = _with_outcomes(archives, outcomes)
    return _joined(_with_verdicts(datasets), images), account


def _joined(with_verdicts: Sequence[SiteImage], with_outcomes: Sequence[SiteImage]) -> list[SiteImage]:
    """Return each image once, with its verdicts if it has any. A patient gets one id, and so one fold."""
    judged, uids = [], set()
    for known in with_verdicts:
        image = known.image
        if read := _read_mammogram(image.path):  # a data set's table has a pseudonym, and its DICOM file the real id
            image = replace(image, row=replace(image.row, patient_id=read.patient_id))
            uids.add(read.header.sop_instance_uid)
        judged.append(replace(known, image=image))
    return [*judged, *(known for known in with_outcomes if known.image.row.image_id not in uids)]


def _with_verdicts(folders: Sequence[Path]) -> list[SiteImage]:
    verdicts, images = read_verdicts(folders), []
    for image in read_datasets(folders):
        row = image.row
        rejected = boxes_in_mm(verdicts.rejected[row.image_id], row.spacing_mm)
        benign = boxes_in_mm(verdicts.benign[row.image_id], row.spacing_mm)
        is_fully_read = row.image_id in verdicts.fully_read or image.is_benign or row.is_fully_marked
        images.append(SiteImage(image, is_fully_read, rejected, benign))
    return images


def _with_outcomes(folders: Sequence[Path], path: Path) -> tuple[list[SiteImage], str]:
    table, exams = read_outcomes(path), defaultdict(list)
    for mammogram in _mammograms(folders):
        exams[mammogram.accession].append(mammogram)
    matched = match_accessions(table, [accession for accession in exams if accession])
    if not matched:
        raise DatasetError(f"{path}: no accession number in it is that of a searchable mammogram in {folders[0]}")
    images, unmatched = [], set(table.exams) - set(matched.values())
    for accession, outcome in matched.items():
        own = list(_of_exam(exams[accession], outcome))
        images += own
        if _may_be_calcified_cancer(outcome) and not own:  # only the other breast can be searched
            unmatched.add(outcome)
    account = (
        f"Exams with an outcome: {len(matched)}. Exams with none: {len(exams) - len(matched)}. Outcomes with no"
        f" searchable image: {len(unmatched)}, of which {sum(outcome.is_cancer for outcome in unmatched)} are cancers."
        " Only normal exams, and breasts whose cancer may have shown as calcifications, are learnt from and counted."
        " Such a cancer counts as found if any view of its breast has a mark."
    )
    return images, account


def _mammograms(folders: Sequence[Path]) -> Iterator[_Mammogram]:
    """Yield each image below the folders that senod would search, once."""
    seen = set()
    for folder in folders:
        if not folder.is_dir():
            raise DatasetError(f"{folder}: no such folder")
        for path in sorted(filter(Path.is_file, folder.rglob("*"))):
            with as_dataset_error(f"a file in {folder}"):
                mammogram = _read_mammogram(path)
            if mammogram and mammogram.header.sop_instance_uid not in seen:
                seen.add(mammogram.header.sop_instance_uid)
                yield mammogram


def _read_mammogram(path: Path) -> _Mammogram | None:
    """Return what a file's header says, or nothing if it is no DICOM image that senod would search."""
    try:
        dataset = read_until(path, BEFORE_PIXELS)
        header = tidy_header(dataset)
    except NotSearchedError:
        return None
    if not header.spacing_mm or identify(dataset).is_own_result or is_photograph(dataset) or reason_to_skip(dataset):
        return None
    patient_id = plain_id(text(dataset, "PatientID")) or header.case_key
    return _Mammogram(path, patient_id, text(dataset, "AccessionNumber"), header)


def _may_be_calcified_cancer(outcome: ExamOutcome) -> bool:
    return outcome.is_cancer and outcome.calcifications is not False


def _of_exam(mammograms: Sequence[_Mammogram], outcome: ExamOutcome) -> Iterator[SiteImage]:
    """Yield the views that the outcome says something of. A recall or a benign biopsy may or may not have a cluster."""
    shown = [mammogram for mammogram in mammograms if not mammogram.header.for_processing] or mammograms
    for mammogram in shown:
        header, side = mammogram.header, mammogram.header.side or ""
        assert header.spacing_mm is not None
        row = ImageRow(
            header.sop_instance_uid, mammogram.patient_id, header.view or "", header.spacing_mm[0], "unmarked", side
        )
        image = MarkedImage(row, mammogram.path, no_boxes(), no_boxes(), f"an image of line {outcome.lines[0]}")
        if outcome.outcome is Outcome.NORMAL:
            yield SiteImage(image, is_fully_read=True)
        elif _may_be_calcified_cancer(outcome) and (not outcome.sides or side in set(outcome.sides)):
            breast = CancerBreast(f"line {outcome.lines[0]}", bool(outcome.calcifications))
            yield SiteImage(image, is_fully_read=False, cancer=breast)
