"""The two steps that the daemon's jobs and `senod analyze` both run: an image, then its study."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import cv2
from pydicom import Dataset
from threadpoolctl import threadpool_limits

from senod_workers import __version__
from senod_workers.analysis import Analysis, save_analysis
from senod_workers.arrays import Image
from senod_workers.contract import ResultEntry
from senod_workers.identity import AFTER_IDENTITY, BEFORE_PIXELS, file_digest, identify, read_until
from senod_workers.images.display import read_display
from senod_workers.images.header import Header, tidy_header
from senod_workers.images.pixels import read_mammogram
from senod_workers.images.views import VIEWS_WITHOUT_MUSCLE, reason_to_skip
from senod_workers.mammography.detect import detect
from senod_workers.mammography.model import Detector
from senod_workers.mammography.prepare import prepare
from senod_workers.reasons import NotSearchedError, Reason
from senod_workers.reports.picture import draw_picture
from senod_workers.reports.study import Result
from senod_workers.reports.windowing import Shading


@cache
def use_one_core() -> None:
    """Work is spread by process. Threads within each would only contend."""
    cv2.setNumThreads(1)
    threadpool_limits(1)


def analyse_image(source: Path, target: Path, detector: Detector) -> Analysis:
    """Search the DICOM file `source`, and write its analysis file to `target`."""
    analysis, dataset = _examine(source, detector)
    picture = None
    if analysis.reason is None:
        assert analysis.header is not None
        try:
            analysis, picture = _search(source, dataset, analysis.header, analysis, detector)
        except NotSearchedError as error:
            analysis = replace(analysis, reason=error.reason)
    save_analysis(target, analysis, picture)
    return analysis


def unsearched(source: Path, reason: Reason, detector: Detector) -> Analysis:
    """Describe an image whose own job gave no answer, from its header alone."""
    analysis, _ = _examine(source, detector)
    return replace(analysis, reason=analysis.reason or reason)


def write_result(result: Result, path: Path) -> ResultEntry:
    dataset = result.dataset
    dataset.save_as(path, enforce_file_format=True)
    return ResultEntry(
        kind=result.kind,
        sop_class_uid=dataset.SOPClassUID,
        sop_instance_uid=dataset.SOPInstanceUID,
        series_instance_uid=dataset.SeriesInstanceUID,
    )


def _examine(source: Path, detector: Detector) -> tuple[Analysis, Dataset]:
    """Read the header. The analysis has no reason yet if the pixels should be searched."""
    analysis = Analysis(file_digest(source), f"{__version__}, model {detector.version}", None, None)
    damage = None
    try:
        try:
            dataset = read_until(source, BEFORE_PIXELS)
            identity = identify(dataset)
        except NotSearchedError:
            dataset, damage = read_until(source, AFTER_IDENTITY), Reason.UNREADABLE
            identity = identify(dataset)
    except NotSearchedError as error:
        return replace(analysis, reason=error.reason), Dataset()
    reason = Reason.OWN_RESULT if identity.is_own_result else reason_to_skip(dataset) or damage
    return replace(analysis, header=tidy_header(dataset), display=read_display(dataset), reason=reason), dataset


def _search(
    source: Path, dataset: Dataset, header: Header, analysis: Analysis, detector: Detector
) -> tuple[Analysis, Image]:
    mammogram = read_mammogram(source, dataset, header)
    prepared = prepare(
        mammogram.density,
        spacing_mm=mammogram.spacing_mm,
        working_mm=detector.model.working_mm,
        may_show_muscle=header.view not in VIEWS_WITHOUT_MUSCLE,
        head=header.head,
    )
    findings = detect(prepared, detector)
    shading = Shading(mammogram, findings.breast)
    return replace(analysis, findings=findings, display=shading.display), draw_picture(mammogram, findings, shading)
