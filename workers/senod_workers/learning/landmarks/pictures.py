"""Pictures whose true landmarks are known: phantoms on real keypoints, or a site's own photographs."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from rich.progress import Progress

from senod_workers.aesthetics.assessment import WORKING_PX
from senod_workers.aesthetics.finding.prior import shipped_prior
from senod_workers.aesthetics.landmark_file import SUFFIX, read_landmarks
from senod_workers.aesthetics.plausibility import LandmarkError
from senod_workers.aesthetics.posing import facing
from senod_workers.arrays import Image, Points
from senod_workers.contract.landmarks import Landmarks
from senod_workers.images.headers import BEFORE_PIXELS, read_until, tidy_header
from senod_workers.images.photographs import Photograph, is_picture_file, read_photograph, read_picture
from senod_workers.learning import DatasetError
from senod_workers.learning.landmarks.shape_prior import KeypointCase, read_cases, split_cases
from senod_workers.learning.tables import TableRow, read_table
from senod_workers.phantoms.torso import SKIN_TONES, Arms, Look, Style, draw_torso, random_look
from senod_workers.reasons import NotSearchedError, Reason

TABLE = "photographs.csv"
PICTURE_SUFFIXES = (".jpg", ".jpeg", ".png", ".dcm")

MAX_ROLL_DEGREES = 7
"""What a handheld camera does."""

_PHANTOM_SIZES = ((900, 1200), (800, 1200), (1200, 900))


@dataclass(frozen=True)
class KnownPicture:
    """One picture with its true landmarks."""

    name: str
    patient: str
    skin_tone: str
    """Empty if it is not known."""
    rgb: Image
    """Upright, and at the size at which senod grades."""
    truth: Landmarks


@dataclass(frozen=True)
class TorsoRecipe:
    """All that is needed to draw one picture, so that it can be drawn again with one thing changed."""

    name: str
    patient: str
    shape_cm: Points
    look: Look
    size: tuple[int, int]
    seed: int

    @classmethod
    def random(cls, name: str, case: KeypointCase, tone: str, style: Style, rng: np.random.Generator) -> "TorsoRecipe":
        """Return a phantom with a random look, its arms down or on the hips, and the camera rolled."""
        look, size = random_look(rng, skin=tone), _PHANTOM_SIZES[rng.integers(len(_PHANTOM_SIZES))]
        arms: Arms = "down" if look.arms == "raised" else look.arms
        look = replace(look, style=style, arms=arms, tilt_degrees=rng.uniform(-MAX_ROLL_DEGREES, MAX_ROLL_DEGREES))
        return cls(name, case.group, case.shape_cm, look, size, int(rng.integers(2**32)))

    def changed(self, **changes: Any) -> "TorsoRecipe":
        """Return the same patient in the same room, with these fields of her look changed."""
        return replace(self, look=replace(self.look, **changes))

    def draw(self) -> KnownPicture:
        """Draw the picture."""
        torso = draw_torso(self.seed, look=self.look, shape_cm=self.shape_cm, size=self.size)
        return KnownPicture(self.name, self.patient, self.look.skin, torso.rgb, torso.landmarks)


def held_out_phantoms(data: Path, *, count: int | None, seed: int, name: str = "phantom") -> list[TorsoRecipe]:
    """Return the held-out cases of `keypoints.csv` in every skin tone and style: once, or until there are `count`.

    A short list still spreads over the cases, the tones and the styles. Each `name` has its own random looks.
    """
    cases, tones = split_cases(read_cases(data), seed=shipped_prior().seed).held_out, list(SKIN_TONES)
    styles: tuple[Style, ...] = ("shaded", "soft")
    phantoms = []
    for index in range(count or len(cases) * len(tones) * len(styles)):
        turn, style = divmod(index, len(styles))
        lap, case = divmod(turn, len(cases))
        rng = np.random.default_rng([seed, index, *name.encode()])
        tone = tones[(case + lap) % len(tones)]
        phantoms.append(TorsoRecipe.random(f"{name} {index}", cases[case], tone, styles[style], rng))
    return phantoms


def other_pictures(folder: Path, *, progress: Progress) -> Iterator[Image]:
    """Read each JPEG and PNG in `folder`, in the order of their names. One that is not in colour is left out."""
    paths = sorted(path for path in folder.glob("*") if path.is_file() and is_picture_file(path))
    if not paths:
        raise DatasetError(f"{folder}: no JPEG or PNG file is there")
    for path in progress.track(paths, description="Other pictures"):
        try:
            yield read_picture(path).reduced(WORKING_PX).rgb
        except NotSearchedError as error:
            if error.reason is not Reason.NOT_IN_COLOUR:
                raise DatasetError(f"{path}: {error.reason.sentence}") from error


def site_pictures(folder: Path, *, progress: Progress) -> Iterator[KnownPicture]:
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
        name, truth = picture.relative_to(folder).as_posix(), stored.moved(photograph.from_stored)
        cells = rows[picture].cells if picture in rows else {}
        patient = rows[picture].identifier("patient") if cells.get("patient") else name
        yield KnownPicture(name, patient, cells.get("skin_tone", "").lower(), photograph.rgb, truth)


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
