"""What a call of the Python API sends to its helper process."""

import os
import sys
from collections.abc import Iterable
from copy import copy
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from senod.api.errors import InputError
from senod_workers.arrays import Image
from senod_workers.contract.landmarks import Landmarks

if TYPE_CHECKING:
    from pydicom import Dataset


class Request:
    """The arguments of one call, in a form that pickles. The helper checks their values."""

    def __init__(
        self,
        sources: Iterable[object],
        *,
        spacing_mm: object,
        operating_point: str,
        calcification_model: object,
        grade_model: object,
        landmarks: object,
        side: str | None = None,
        view: str | None = None,
    ) -> None:
        """Raise `InputError` if an argument has the wrong type."""
        self.sources = [_sendable(source) for source in sources]
        self.spacing_mm = _spacing(spacing_mm)
        self.operating_point = operating_point
        self.calcification_model = _path(calcification_model)
        self.grade_model = _path(grade_model)
        self.landmarks = landmarks if isinstance(landmarks, Landmarks) else _path(landmarks)
        self.side, self.view = side, view


def _sendable(source: Any) -> "Path | Dataset | Image":
    """Return the source in a form that pickles, without touching what the caller holds."""
    if isinstance(source, str | os.PathLike):
        return Path(source).expanduser()
    if isinstance(source, np.ndarray):
        return np.asarray(source)
    if not is_dataset(source):
        raise InputError(f"an image must be a path, a pydicom data set or an array, not {type(source).__name__}")
    dataset: Dataset = copy(source)
    if getattr(dataset, "buffer", None) is not None:  # the stream that it was read from
        dataset.buffer = None
    return dataset


def is_dataset(source: object) -> bool:
    """Return whether this is a pydicom data set. pydicom is not imported for that, since it would set up its logger."""
    return "pydicom" in sys.modules and isinstance(source, sys.modules["pydicom"].Dataset)


def _spacing(spacing_mm: object) -> float | None:
    if spacing_mm is not None and not isinstance(spacing_mm, Real):
        raise InputError("spacing_mm must be one number, the side of a square pixel in millimetres")
    return None if spacing_mm is None else float(spacing_mm)


def _path(path: object) -> Path | None:
    if path is not None and not isinstance(path, str | os.PathLike):
        raise InputError(f"a model or a landmark file must be given by its path, not as {type(path).__name__}")
    return None if path is None else Path(path).expanduser()
