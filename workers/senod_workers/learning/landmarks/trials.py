"""Pictures whose true landmarks are known: phantoms on real keypoints, or a site's own photographs."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from rich.progress import Progress

from senod_workers.aesthetics.assessment import WORKING_PX
from senod_workers.aesthetics.finding.prior import shipped_prior
from senod_workers.aesthetics.graded import facing
from senod_workers.aesthetics.landmark_file import SUFFIX, read_landmarks
from senod_workers.aesthetics.landmarks import Landmarks
from senod_workers.aesthetics.plausibility import LandmarkError
from senod_workers.arrays import Image
from senod_workers.images.colour import read_photograph
from senod_workers.images.header import tidy_header
from senod_workers.images.identity import BEFORE_PIXELS, read_until
from senod_workers.images.photograph import Photograph
from senod_workers.images.picture_files import is_picture_file, read_picture
from senod_workers.learning.datasets.marked import DatasetError
from senod_workers.learning.datasets.tables import TableRow, read_table
from senod_workers.learning.landmarks.shape_prior import Case, read_cases, split_cases
from senod_workers.phantoms.torso import SKIN_TONES, Defect, draw_torso, random_look
from senod_workers.reasons import NotSearchedError

TABLE = "photographs.csv"
PICTURE_SUFFIXES = (".jpg", ".jpeg", ".png", ".dcm")

_PHANTOM_SIZES = ((900, 1200), (800, 1200), (1200, 900))


@dataclass(frozen=True)
class Trial:
    """One picture with its true landmarks."""

    name: str
    patient: str
    skin_tone: str
    """Empty if it is not known."""
    rgb: Image
    """Upright, and at the size at which senod grades."""
    truth: Landmarks


def phantom_trials(data: Path, *, count: int | None, seed: int, progress: Progress) -> Iterator[Trial]:
    """Draw the held-out cases of `keypoints.csv`, each in every skin tone in turn: once, or until there are `count`."""
    cases, tones = split_cases(read_cases(data), seed=shipped_prior().seed).held_out, list(SKIN_TONES)
    for index in progress.track(range(count or len(cases) * len(tones)), description="Phantoms"):
        case, tone = cases[index // len(tones) % len(cases)], tones[index % len(tones)]
        yield _phantom(f"phantom {index}", case, tone, np.random.default_rng([seed, index]))


def defect_trials(data: Path, defect: Defect, *, count: int, seed: int, progress: Progress) -> Iterator[Trial]:
    """Draw the held-out cases with a defect that must get no grade."""
    cases, tones = split_cases(read_cases(data), seed=shipped_prior().seed).held_out, list(SKIN_TONES)
    for index in progress.track(range(count), description=defect.capitalize()):
        rng = np.random.default_rng([seed, index, *defect.encode()])
        yield _phantom(f"{defect} {index}", cases[index % len(cases)], tones[index % len(tones)], rng, defect)


def _phantom(name: str, case: Case, tone: str, rng: np.random.Generator, defect: Defect | None = None) -> Trial:
    look, size = random_look(rng, skin=tone), _PHANTOM_SIZES[rng.integers(len(_PHANTOM_SIZES))]
    torso = draw_torso(int(rng.integers(2**32)), look=replace(look, defect=defect), shape_cm=case.shape_cm, size=size)
    return Trial(name, case.group, tone, torso.rgb, torso.landmarks)


def site_trials(folder: Path, *, progress: Progress) -> Iterator[Trial]:
    """Read each landmark file under `folder` with its picture. `photographs.csv` may give patients and skin tones."""
    pictures = {path: _picture_beside(path) for path in sorted(folder.rglob(f"*{SUFFIX}"))}
    if not pictures:
        raise DatasetError(f"{folder}: not a data set, which has photographs with *{SUFFIX}, or keypoints.csv")
    rows = _described(folder)
    for path, picture in progress.track(pictures.items(), description="Photographs"):
        try:
            stored = read_landmarks(path)
            photograph = facing(_read(picture).reduced(WORKING_PX), stored)
        except LandmarkError as error:
            raise DatasetError(f"{path}: {error}") from error
        except NotSearchedError as error:
            raise DatasetError(f"{picture}: {error.reason.sentence}") from error
        name, cells = picture.relative_to(folder).as_posix(), rows[picture].cells if picture in rows else {}
        truth = stored.moved(photograph.from_stored)
        yield Trial(name, cells.get("patient") or name, cells.get("skin_tone", ""), photograph.rgb, truth)


def _picture_beside(landmarks: Path) -> Path:
    stem = landmarks.with_name(landmarks.name.removesuffix(SUFFIX))
    endings = ("", *PICTURE_SUFFIXES, *map(str.upper, PICTURE_SUFFIXES))
    for path in (stem.with_name(stem.name + ending) for ending in endings):
        if path.is_file():
            return path
    raise DatasetError(f"{landmarks}: no JPEG, PNG or DICOM file of that name lies beside it")


def _described(folder: Path) -> dict[Path, TableRow]:
    table = folder / TABLE
    rows = read_table(table, ["file"], optional=["patient", "skin_tone"]) if table.exists() else []
    described = {folder / row.text("file").replace("\\", "/"): row for row in rows}
    for picture, row in described.items():
        if not picture.is_file():
            raise row.error("the picture is not there")
    return described


def _read(picture: Path) -> Photograph:
    if is_picture_file(picture):
        return read_picture(picture)
    dataset = read_until(picture, BEFORE_PIXELS)
    return read_photograph(picture, dataset, tidy_header(dataset))
