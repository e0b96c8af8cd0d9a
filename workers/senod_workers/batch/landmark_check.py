"""Check, before any work starts, that a person's landmarks have one photograph and fit it."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from senod_workers.aesthetics.graded import facing
from senod_workers.aesthetics.landmarks import Landmarks
from senod_workers.aesthetics.plausibility import LandmarkError
from senod_workers.batch.sorting import File, read_start
from senod_workers.images.colour import is_photograph, read_photograph
from senod_workers.images.header import tidy_header
from senod_workers.images.identity import BEFORE_PIXELS
from senod_workers.reasons import NotSearchedError


def check_landmarks_fit(landmarks: Landmarks, images: Iterable[File]) -> str | None:
    """Return why the landmarks cannot be used. Damage is for the photograph's analysis to tell."""
    photographs: dict[str, list[Path]] = {}
    for image in images:
        with suppress(NotSearchedError):
            if is_photograph(read_start(Path(image.path), BEFORE_PIXELS)):
                photographs.setdefault(image.sop_instance_uid, []).append(Path(image.path))
    if len(photographs) != 1:
        return f"--landmarks needs exactly one photograph, and there are {len(photographs)}"
    ((path, *_),) = photographs.values()
    try:
        with suppress(NotSearchedError):
            dataset = read_start(path, BEFORE_PIXELS)
            facing(read_photograph(path, dataset, tidy_header(dataset)), landmarks)
    except LandmarkError as error:
        return str(error)
    return None
