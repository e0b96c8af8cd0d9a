"""Run the steps of `senod analyze` on one study, inside the helper process."""

import asyncio
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

from senod.api.errors import InputError
from senod.api.request import Request
from senod.api.results import ImageResult, MammogramResult, NotAnalysed, PhotographResult, StudyResult
from senod.api.sources import write_source
from senod_workers import pipeline
from senod_workers.aesthetics.analyser import Grader
from senod_workers.aesthetics.landmark_file import read_landmarks
from senod_workers.aesthetics.plausibility import LandmarkError
from senod_workers.aesthetics.spec import AestheticSettings
from senod_workers.batch import (
    STRAYS,
    AnalysedStudy,
    BatchError,
    Entries,
    InputFile,
    InputRecord,
    Options,
    Store,
    StudyInputs,
    StudyRunner,
    check_landmarks_fit,
    classify,
    digests_of,
    group_into_studies,
    walk,
)
from senod_workers.constants.limits import SPACING_RANGE_MM
from senod_workers.contract import OperatingPoint
from senod_workers.images.xray import is_grey_picture
from senod_workers.mammography.calcifications.model import Detector, load_model
from senod_workers.model_files import ModelError
from senod_workers.reasons import Reason

Answer = TypeVar("Answer")


class _InThisProcess:
    """Runs the steps in this process, which is already apart from the caller's."""

    async def attempt(self, function: Callable[[], Answer]) -> Answer:
        """Return the function's answer."""
        return function()


def analyse(request: Request, working_folder: Path | None, scratch: Path) -> StudyResult:
    """Return the results of the one study in the request, or raise `InputError`.

    Relative paths start from `working_folder`, and all files are written to `scratch`.
    """
    pipeline.use_one_core()
    os.chdir(working_folder or scratch)
    options, files = _options(request), _files(request, scratch)
    studies, others = group_into_studies(files)
    _check(studies, others, options)
    store = Store(out=scratch, records=scratch, scratch=scratch, tables_only=False)
    runner = StudyRunner(options, store, _InThisProcess())
    done = [asyncio.run(runner.run(study, digests_of(study))) for study in studies]
    entries, order = Entries(store, done, others), {file.path: place for place, file in enumerate(files)}
    images = [entry for entry in entries if entry.outcome.reason not in (*STRAYS, Reason.DICOMDIR)]
    images.sort(key=lambda entry: order.get(entry.path, len(order)))
    made = next((study.outcome for study in entries.studies()), AnalysedStudy(()))
    return StudyResult(
        tuple(_result(entry, options, scratch) for entry in images),
        {name: (scratch / name).read_bytes() for name in made.file_names if name.endswith(".dcm")},
        made.report,
        made.aesthetic_report,
    )


def _options(request: Request) -> Options:
    least, most = SPACING_RANGE_MM
    if request.spacing_mm is not None and not least <= request.spacing_mm <= most:
        raise InputError(f"spacing_mm must be from {least} to {most} millimetres, not {request.spacing_mm:g}")
    if (point := str(request.operating_point).strip().lower()) not in list(OperatingPoint):
        raise InputError(f"operating_point must be one of {', '.join(OperatingPoint)}")
    try:
        landmarks = read_landmarks(request.landmarks) if isinstance(request.landmarks, Path) else request.landmarks
        grader = Grader(AestheticSettings(model=request.grade_model).load_model(), landmarks)
        detector = Detector(load_model(request.calcification_model), OperatingPoint(point))
        return Options(detector, grader, request.spacing_mm)
    except (ModelError, LandmarkError) as error:
        raise InputError(str(error)) from error


def _files(request: Request, scratch: Path) -> list[InputFile]:
    """Say what each file is. Data sets and arrays become files in `scratch`."""
    paths = []
    for place, source in enumerate(request.sources):
        if isinstance(source, Path):
            if request.spacing_mm is None and source.is_file() and is_grey_picture(source):
                raise InputError(f"{source} is no colour photograph. To search it as a mammogram, give spacing_mm")
            paths.append(source)
        else:
            paths.append(scratch / f"input-{place}")
            write_source(source, request, paths[-1])
    try:
        found = list(walk(paths, leave_out=[scratch]))
    except BatchError as error:
        raise InputError(str(error)) from error
    named, takes_tiff = set(map(str, paths)), request.spacing_mm is not None
    return [file if file.reason else classify([file.path], named=named, takes_tiff=takes_tiff)[0] for file in found]


def _check(studies: Sequence[StudyInputs], others: Sequence[InputFile], options: Options) -> None:
    if len(studies) > 1:
        raise InputError(
            f"the images belong to {len(studies)} studies: give one at a time."
            " A picture file or an array is a study of its own"
        )
    if not studies and all(file.reason in STRAYS for file in others):
        raise InputError("no image was given")
    images = [image for study in studies for image in study.images]
    if options.grader.landmarks and (fault := check_landmarks_fit(options, images)):
        raise InputError(f"the landmarks cannot be used: {fault}")


def _result(entry: InputRecord, options: Options, scratch: Path) -> ImageResult:
    outcome, path = entry.outcome, Path(entry.path)
    facts: dict[str, Any] = {
        "path": None if path.is_relative_to(scratch) else path,
        "sop_instance_uid": entry.sop_instance_uid,
        "side": outcome.side,
        "view": outcome.view,
    }
    if outcome.reason:
        return NotAnalysed(**facts, status=outcome.status, reason=outcome.reason)
    facts |= {"caveats": outcome.caveats, "png": (scratch / outcome.outputs["preview"]).read_bytes()}
    if outcome.aesthetics:
        points = read_landmarks(scratch / outcome.outputs["landmarks"])
        return PhotographResult(**facts, **vars(outcome.aesthetics), points=points)
    return MammogramResult(**facts, **vars(outcome.findings), model=options.detector.version)
