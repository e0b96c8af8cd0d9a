"""The two functions of the Python API."""

import os
import threading
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from senod.api.errors import InputError, NotAnalysedError
from senod.api.request import Request, is_dataset
from senod.api.results import MammogramResult, NotAnalysed, PhotographResult, StudyResult
from senod_workers.arrays import Image
from senod_workers.contract.landmarks import Landmarks
from senod_workers.processes import HelperLostError, by_name, in_helper
from senod_workers.reasons import Reason

if TYPE_CHECKING:
    from pydicom import Dataset

AnyPath: TypeAlias = str | os.PathLike[str]

_turns: threading.BoundedSemaphore
"""Allows as many calls at once as there are cores. Each has a helper, which takes some 300 MB."""


def analyze_image(
    source: "AnyPath | Dataset | Image",
    spacing_mm: float | None = None,
    *,
    side: str | None = None,
    view: str | None = None,
    operating_point: str = "balanced",
    calcification_model: AnyPath | None = None,
    grade_model: AnyPath | None = None,
    landmarks: Landmarks | AnyPath | None = None,
) -> MammogramResult | PhotographResult:
    """Search one mammogram for calcifications, or grade one photograph.

    Args:
        source: A DICOM, JPEG, PNG or TIFF file, a pydicom data set, or an array. An array of (rows, columns) is a
            mammogram, with dense tissue high. One of (rows, columns, 3) RGB bytes is a photograph.
        spacing_mm: The size of a pixel, for a mammogram that states none: an array, a grey PNG or a grey TIFF.
        side: `L` or `R`, for a mammogram that is given as an array.
        view: Such as `CC` or `MLO`, for a mammogram that is given as an array.
        operating_point: `specific`, `balanced` or `sensitive`, from the fewest marks to the most.
        calcification_model: A file from `senod train calcifications`, in place of the shipped model.
        grade_model: A file from `senod train aesthetics`, in place of the shipped model.
        landmarks: A person's landmarks or their file, to grade a photograph from.

    Returns:
        A `MammogramResult`, with `clusters` and `calcifications`, or a `PhotographResult`, with `grade` and `measures`.

    Raises:
        InputError: An argument cannot be used.
        NotAnalysedError: The image was neither searched nor graded. Its `reason` says why.
    """
    request = Request(
        [source],
        spacing_mm=spacing_mm,
        operating_point=operating_point,
        calcification_model=calcification_model,
        grade_model=grade_model,
        landmarks=landmarks,
        side=side,
        view=view,
    )
    (source,) = request.sources
    if isinstance(source, Path) and source.is_dir():
        raise InputError(f"{source} is a folder: use analyze_study")
    if (side or view) and not (isinstance(source, np.ndarray) and source.ndim == 2):
        raise InputError("side and view are only for a mammogram that is given as an array")
    results = _run(request)
    if len(results) != 1:
        raise InputError(f"{source} stands for {len(results)} images: use analyze_study")
    if isinstance(result := results[0], NotAnalysed):
        raise NotAnalysedError(result.reason)
    return result


def analyze_study(
    sources: "AnyPath | Iterable[AnyPath | Dataset]",
    spacing_mm: float | None = None,
    *,
    operating_point: str = "balanced",
    calcification_model: AnyPath | None = None,
    grade_model: AnyPath | None = None,
    landmarks: Landmarks | AnyPath | None = None,
) -> StudyResult:
    """Analyse the images of one study of one patient, and make its DICOM results.

    Args:
        sources: A folder, or any number of files, folders and pydicom data sets.

    The other arguments are those of `analyze_image`.

    Returns:
        A sequence with a result for each image, whose `objects` are the DICOM results. An image that was neither
        searched nor graded raises nothing: its result is `NotAnalysed`, with the reason.

    Raises:
        InputError: An argument cannot be used, or the images belong to more than one study.
        NotAnalysedError: The analysis itself was stopped, as when memory runs out.
    """
    is_single = isinstance(sources, str | os.PathLike | np.ndarray) or is_dataset(sources)
    given: Any = [sources] if is_single or not isinstance(sources, Iterable) else sources
    request = Request(
        given,
        spacing_mm=spacing_mm,
        operating_point=operating_point,
        calcification_model=calcification_model,
        grade_model=grade_model,
        landmarks=landmarks,
    )
    return _run(request)


def _run(request: Request) -> StudyResult:
    """Analyse the request in a helper process.

    The scratch folder is the caller's, so that it is deleted even if the helper dies.
    """
    working_folder = None
    with suppress(FileNotFoundError):
        working_folder = Path.cwd()
    with _turns, TemporaryDirectory(prefix="senod-") as scratch:
        try:
            analyse = by_name("senod.api.work:analyse", request, working_folder, Path(scratch).absolute())
            result: StudyResult = in_helper(analyse)
        except (HelperLostError, MemoryError) as error:
            raise NotAnalysedError(Reason.WORKER_LOST) from error
    return result


def _reset_turns() -> None:
    """Make all turns at a helper free again.

    A forked child starts afresh, since the threads that held turns are not in it.
    """
    global _turns
    _turns = threading.BoundedSemaphore(os.cpu_count() or 1)


_reset_turns()
os.register_at_fork(after_in_child=_reset_turns)
