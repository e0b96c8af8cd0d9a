"""The steps of `senod analyze`: sort files into studies, then run the pipeline into a folder."""

from collections import defaultdict
from collections.abc import Iterable, Set
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import PIL.Image
from PIL.PngImagePlugin import PngInfo
from pydicom import Dataset
from pydicom.misc import is_dicom

from senod_workers import pipeline
from senod_workers.aesthetics import landmark_file
from senod_workers.aesthetics.graded import Grader, facing
from senod_workers.aesthetics.landmarks import Landmarks
from senod_workers.analysis import Analysis, load_analysis
from senod_workers.contract import KEPT_CLASSES, Kind, Topic
from senod_workers.identity import AFTER_IDENTITY, BEFORE_PIXELS, file_digest, identify, read_until, text
from senod_workers.images.colour import is_photograph, read_photograph
from senod_workers.images.header import tidy_header
from senod_workers.images.picture_files import OWN_MARK, is_picture_file, stand_in_header
from senod_workers.mammography.model import Detector
from senod_workers.reasons import NotSearchedError, Reason
from senod_workers.reports.study import Member, set_aside, study_results
from senod_workers.summary import Entry


@dataclass(frozen=True)
class Source:
    file: Path
    analysis_file: Path


@dataclass(frozen=True)
class Study:
    id: str
    out: Path
    images: tuple[tuple[Source, Reason | None], ...]
    """Each with the reason why it has no analysis file, if it has none."""


Reported = tuple[dict[str, Any], list[Entry]]


def sort_files(files: Iterable[Path], *, named: Set[Path]) -> tuple[dict[str, list[Path]], list[Entry]]:
    """Return the images of each study by its case key, and an entry for every other file.

    An unreadable file counts as a failure if the user `named` it or it claims to be DICOM.
    """
    studies, others = defaultdict(list), []
    seen: dict[str, Path] = {}
    for file in files:
        try:
            dataset = _read_start(file)
            sop_class = text(dataset, "SOPClassUID") or text(dataset.file_meta, "MediaStorageSOPClassUID")
            if sop_class and not any(kept.startswith(sop_class) for kept in KEPT_CLASSES):
                raise NotSearchedError(Reason.NOT_A_MAMMOGRAM)
            identity = identify(dataset)
            first = seen.setdefault(identity.sop_instance_uid, file)
            if first != file:
                raise NotSearchedError(Reason.DUPLICATE if file_digest(first) == file_digest(file) else Reason.CONFLICT)
            studies[identity.case_key].append(file)
        except NotSearchedError as error:
            is_stray = error.reason is Reason.UNREADABLE and file not in named and not _claims_dicom(file)
            others.append(Entry(file, Reason.NOT_DICOM if is_stray else error.reason))
        except OSError:
            others.append(Entry(file, Reason.UNREADABLE))
    return studies, others


def photographs_among(files: Iterable[Path]) -> list[Path]:
    """Judge by the header alone."""
    found = []
    for file in files:
        with suppress(NotSearchedError):
            dataset = _read_start(file, BEFORE_PIXELS)
            if is_photograph(dataset) and not identify(dataset).is_own_result:
                found.append(file)
    return found


def check_placed(landmarks: Landmarks, photograph: Path) -> None:
    """Raise `LandmarkError` if the landmarks are impossible in this photograph. Damage is for its analysis to tell."""
    with suppress(NotSearchedError):
        dataset = _read_start(photograph, BEFORE_PIXELS)
        facing(read_photograph(photograph, dataset, tidy_header(dataset)), landmarks)


def analyse(source: Source, detector: Detector, grader: Grader) -> None:
    pipeline.use_one_core()
    pipeline.analyse_image(source.file, source.analysis_file, detector, grader)


def report(study: Study, detector: Detector, grader: Grader) -> Reported:
    """Write a study's results, previews and landmarks. Their names hold hashes, sides and views only."""
    members = [
        Member(
            pipeline.unsearched(source.file, lost, detector, grader) if lost else load_analysis(source.analysis_file),
            source.analysis_file,
        )
        for source, lost in study.images
    ]
    line = _line(study)
    outputs: dict[Path, dict[str, str]] = defaultdict(dict)
    for result in study_results(members, revision=1, predecessors={}):
        member, is_aesthetic = result.member, result.topic is Topic.AESTHETICS
        stem = "-".join([study.id, *["aesthetic"] * is_aesthetic, *(_image_name(member.analysis) if member else ())])
        path = study.out / f"{stem}-{result.kind}.dcm"
        pipeline.write_result(result, path)
        if member is None:
            line["aesthetic_report" if is_aesthetic else "report"] = path.name
            continue
        made = outputs[member.file]
        made[result.kind] = path.name
        if result.kind is Kind.OVERLAY:
            made["preview"] = write_preview(result.dataset, path).name
        if member.analysis.graded:
            made["landmarks"] = stem + landmark_file.SUFFIX
            landmark_file.write_landmarks(member.analysis.graded.landmarks, study.out / made["landmarks"])
    return line, [
        Entry(source.file, member.analysis.reason, study.id, member.analysis, outputs[member.file])
        for (source, _), member in zip(study.images, set_aside(members), strict=True)
    ]


def unreported(study: Study, reason: Reason) -> Reported:
    return _line(study), [Entry(source.file, reason, study.id) for source, _ in study.images]


def write_preview(overlay: Dataset, beside: Path) -> Path:
    path, mark = beside.with_suffix(".png"), PngInfo()
    mark.add_text(*OWN_MARK)
    PIL.Image.fromarray(overlay.pixel_array).save(path, compress_level=1, pnginfo=mark)
    return path


def _line(study: Study) -> dict[str, Any]:
    return {"id": study.id, "report": None, "aesthetic_report": None}


def _read_start(file: Path, until: int = AFTER_IDENTITY) -> Dataset:
    return stand_in_header(file, file_digest(file)) if is_picture_file(file) else read_until(file, until)


def _image_name(analysis: Analysis) -> list[str]:
    header = analysis.header
    return [*filter(None, (header.side, header.view) if header else ()), analysis.digest[:8]]


def _claims_dicom(file: Path) -> bool:
    return file.suffix.lower() in (".dcm", ".dicom") or is_dicom(file)
