"""The two steps that the daemon's jobs and `senod analyze` both run: an image, then its study."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import cv2
from pydicom import Dataset
from threadpoolctl import threadpool_limits

from senod_workers import __version__
from senod_workers.aesthetics.graded import Grader, facing, grade_photograph
from senod_workers.aesthetics.reports.torso_picture import draw_torso_picture
from senod_workers.analysis import Analysis, save_analysis
from senod_workers.arrays import Image
from senod_workers.contract import ResultEntry
from senod_workers.images.colour import is_photograph, read_photograph
from senod_workers.images.decoding import decoding_once
from senod_workers.images.display import read_display
from senod_workers.images.fingerprint import likeness
from senod_workers.images.header import tidy_header
from senod_workers.images.identity import AFTER_IDENTITY, BEFORE_PIXELS, file_digest, identify, read_until
from senod_workers.images.picture_files import is_picture_file, stand_in_header
from senod_workers.images.pixels import read_mammogram
from senod_workers.images.views import VIEWS_WITHOUT_MUSCLE, reason_to_skip
from senod_workers.mammography.calcifications.detect import detect
from senod_workers.mammography.calcifications.model import Detector
from senod_workers.mammography.calcifications.reports.picture import draw_picture
from senod_workers.mammography.prepare import prepare
from senod_workers.reasons import NotSearchedError, Reason
from senod_workers.reports.study import Result
from senod_workers.reports.windowing import Shading


@cache
def use_one_core() -> None:
    """Work is spread by process. Threads within each would only contend."""
    cv2.setNumThreads(1)
    threadpool_limits(1)


@decoding_once()
def analyse_image(
    source: Path, target: Path, detector: Detector, grader: Grader | None = None, *, spacing_mm: float | None = None
) -> Analysis:
    """Search a mammogram or grade a photograph, and write its analysis file to `target`.

    `spacing_mm` is for a mammogram whose header gives none. Impossible landmarks in `grader` raise `LandmarkError`.
    """
    grader = grader or Grader()
    analysis, dataset = _examine(source, detector, grader)
    analysis = _with_spacing(analysis, spacing_mm)
    if not is_picture_file(source):
        analysis = replace(analysis, likeness=likeness(source))
    picture = None
    if analysis.reason is None:
        try:
            if analysis.is_photograph:
                analysis, picture = _grade(source, dataset, analysis, grader)
            else:
                analysis, picture = _search(source, dataset, analysis, detector)
        except NotSearchedError as error:
            analysis = replace(analysis, reason=error.reason)
    save_analysis(target, analysis, picture)
    return analysis


def unsearched(source: Path, reason: Reason, detector: Detector, grader: Grader | None = None) -> Analysis:
    """Describe an image whose own job gave no answer, from its header alone."""
    analysis, _ = _examine(source, detector, grader or Grader())
    return replace(analysis, reason=analysis.reason or reason)


def write_result(result: Result, path: Path) -> ResultEntry:
    dataset = result.dataset
    dataset.save_as(path, enforce_file_format=True)
    return ResultEntry(
        kind=result.kind,
        topic=result.topic,
        sop_class_uid=dataset.SOPClassUID,
        sop_instance_uid=dataset.SOPInstanceUID,
        series_instance_uid=dataset.SeriesInstanceUID,
    )


def _examine(source: Path, detector: Detector, grader: Grader) -> tuple[Analysis, Dataset]:
    """Read the header. The analysis has no reason yet if the pixels should be searched."""
    analysis = Analysis(file_digest(source), f"{__version__}, model {detector.version}", None, None)
    try:
        dataset, damage = _read_header(source, analysis.digest)
        analysis = replace(analysis, header=tidy_header(dataset))
    except NotSearchedError as error:
        return replace(analysis, reason=error.reason), Dataset()
    if identify(dataset).is_own_result:
        return replace(analysis, reason=Reason.OWN_RESULT), dataset
    if is_photograph(dataset):
        algorithm = f"{__version__}, model {grader.model.version}"
        reason = damage if grader.is_wanted else Reason.NOT_WANTED
        return replace(analysis, algorithm=algorithm, is_photograph=True, reason=reason), dataset
    return replace(analysis, display=read_display(dataset), reason=reason_to_skip(dataset) or damage), dataset


def _with_spacing(analysis: Analysis, spacing_mm: float | None) -> Analysis:
    header = analysis.header
    if spacing_mm is None or header is None or header.spacing_mm or analysis.is_photograph:
        return analysis
    return replace(analysis, header=replace(header, spacing_mm=(spacing_mm, spacing_mm), is_spacing_assumed=True))


def _read_header(source: Path, digest: str) -> tuple[Dataset, Reason | None]:
    """Of a damaged header, return the part that identifies the image."""
    if is_picture_file(source):
        return stand_in_header(source, digest), None
    try:
        dataset = read_until(source, BEFORE_PIXELS)
        identify(dataset)
    except NotSearchedError:
        return read_until(source, AFTER_IDENTITY), Reason.UNREADABLE
    return dataset, None


def _grade(source: Path, dataset: Dataset, analysis: Analysis, grader: Grader) -> tuple[Analysis, Image]:
    assert analysis.header is not None
    photograph = read_photograph(source, dataset, analysis.header)
    graded = grade_photograph(photograph, grader)
    return replace(analysis, graded=graded), draw_torso_picture(facing(photograph, graded.landmarks), graded.landmarks)


def _search(source: Path, dataset: Dataset, analysis: Analysis, detector: Detector) -> tuple[Analysis, Image]:
    header = analysis.header
    assert header is not None
    mammogram = read_mammogram(source, dataset, header)
    prepared = prepare(
        mammogram.density[:, mammogram.columns],
        spacing_mm=mammogram.spacing_mm,
        working_mm=detector.model.working_mm,
        may_show_muscle=header.view not in VIEWS_WITHOUT_MUSCLE,
        head=header.head,
    )
    findings = detect(prepared, detector).shifted(mammogram.columns.start)
    shading = Shading(mammogram, findings.breast)
    return replace(analysis, findings=findings, display=shading.display), draw_picture(mammogram, findings, shading)
