"""`senod evaluate landmarks`."""

import csv
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

from rich.progress import Progress

from senod_workers.aesthetics.finding import find_gradable
from senod_workers.contract.measures import DIMENSIONLESS
from senod_workers.learning import DatasetError
from senod_workers.learning.landmarks.lighting import lighting_report, under_lamps
from senod_workers.learning.landmarks.pictures import (
    MAX_ROLL_DEGREES,
    TorsoRecipe,
    held_out_phantoms,
    other_pictures,
    site_pictures,
)
from senod_workers.learning.landmarks.report import (
    PARTS,
    PicturePair,
    decline_report,
    landmark_report,
    repeatability_report,
    skin_report,
)
from senod_workers.learning.landmarks.results import PictureResult, try_finder
from senod_workers.phantoms.torso import Defect, Lighting
from senod_workers.pipeline import use_one_core
from senod_workers.reasons import NotSearchedError, Reason
from senod_workers.words import as_cell

REPORT_FILE = "landmarks-report.md"
ROWS_FILE = "landmarks.csv"

_DARKEST = "very dark"
_DISTANCE_CM = 150
"""The camera's distance in the picture that each of `_CONDITIONS` is compared with."""
_CONDITIONS: dict[str, Callable[[int], dict[str, object]]] = {
    "Body turned by 5 degrees": lambda way: {"turn_degrees": 5 * way},
    "Body turned by 10 degrees": lambda way: {"turn_degrees": 10 * way},
    "Camera 10 degrees above or below": lambda way: {"pitch_degrees": 10 * way},
    "Camera 20 degrees above or below": lambda way: {"pitch_degrees": 20 * way},
    "Camera at 0.7 m in place of 1.5 m": lambda _: {"distance_cm": 70},
    "Light 45 degrees to one side": lambda way: {"light_degrees": (25, 45 * way)},
}
"""Each gives the changes to a look, one way or the other."""


def evaluate_landmarks(
    data: Path,
    out: Path,
    *,
    seed: int,
    progress: Progress,
    phantoms: int | None = None,
    defects: int | None = None,
    not_torsos: Path | None = None,
) -> str:
    """Measure the finder on phantoms if `data` has `keypoints.csv`, and otherwise on its photographs.

    `defects` is how many phantoms to draw with each defect. `not_torsos` is a folder of ordinary pictures.
    Write the report and a row for each picture to `out`, and return the report.
    """
    use_one_core()
    others = [_not_torso_report(not_torsos, progress)] if not_torsos else []
    if (data / "keypoints.csv").exists():
        results, parts = _PhantomStudy(data, seed, progress).run(phantoms, defects)
    elif phantoms or defects:
        raise DatasetError(f"{data}: phantoms need keypoints.csv")
    else:
        results = [try_finder(picture) for picture in site_pictures(data, progress=progress)]
        source = "The pictures are the folder's photographs, and their landmark files count as the truth."
        parts = [source, landmark_report(results, seed=seed)]
    report = "\n\n".join([*parts, *others])
    out.mkdir(parents=True, exist_ok=True)
    (out / REPORT_FILE).write_text(report + "\n", encoding="utf-8")
    _write_rows(results, out / ROWS_FILE)
    return report


@dataclass(frozen=True)
class _PhantomStudy:
    """Draws phantoms on the held-out patients of `keypoints.csv`, and runs the finder on them."""

    data: Path
    seed: int
    progress: Progress

    def run(self, count: int | None, defects: int | None) -> tuple[list[PictureResult], list[str]]:
        """Return what became of each phantom, and the parts of the report."""
        phantoms = held_out_phantoms(self.data, count=count, seed=self.seed)
        results, count = self._find(phantoms, "Phantoms"), len(phantoms)
        parts = ["**Simulated.** The pictures are phantoms, drawn on the held-out third of the keypoints' patients."]
        rolled, darkened = {}, {}
        for style in dict.fromkeys(phantom.look.style for phantom in phantoms):
            own = [(each, result) for each, result in zip(phantoms, results, strict=True) if each.look.style == style]
            own_results = [result for _, result in own]
            parts += [f"## The {style} style", landmark_report(own_results, seed=self.seed)]
            level = self._find([each.changed(tilt_degrees=0) for each, _ in own], "Level twins")
            title = f"Camera rolled by up to {MAX_ROLL_DEGREES} degrees, {style} style"
            rolled[title] = list(zip(level, own_results, strict=True))
            if lighter := [(each, result) for each, result in own if each.look.skin != _DARKEST]:
                dark = self._find([each.changed(skin=_DARKEST) for each, _ in lighter], "Very dark twins")
                darkened[style.capitalize()] = list(zip((result for _, result in lighter), dark, strict=True))
        parts += ["## By light and skin tone", lighting_report(self._under_each_light(count))]
        parts += ["## The same patient again", repeatability_report(rolled | self._under_each_condition(count // 5))]
        parts += ["## The same patient in very dark skin", skin_report(darkened, seed=self.seed)]
        parts += ["## Defects", decline_report(self._with_each_defect(defects or count // 6, raised_arms=count // 5))]
        return results, parts

    def _under_each_light(self, count: int) -> dict[str, list[PictureResult]]:
        phantoms = self._phantoms("room", count)
        return {lighting: self._find(under_lamps(phantoms, lighting), lighting) for lighting in get_args(Lighting)}

    def _under_each_condition(self, count: int) -> dict[str, list[PicturePair]]:
        """Pair a plain view of each phantom with one under each condition. Its direction changes every two phantoms."""
        plain = [
            each.changed(tilt_degrees=0, distance_cm=_DISTANCE_CM, light_degrees=(25, 0))
            for each in self._phantoms("condition", count)
        ]
        firsts, pairs = self._find(plain, "Plain views"), {}
        for title, changes in _CONDITIONS.items():
            changed = [each.changed(**changes((-1) ** (at // 2))) for at, each in enumerate(plain)]
            pairs[title] = list(zip(firsts, self._find(changed, title), strict=True))
        return pairs

    def _with_each_defect(self, count: int, *, raised_arms: int) -> dict[str, list[Reason | None]]:
        """Return why each phantom was declined that must get no grade."""
        groups = {
            defect.capitalize(): [each.changed(defect=defect) for each in self._phantoms(defect, count)]
            for defect in get_args(Defect)
        }
        groups["Raised arms"] = [each.changed(arms="raised") for each in self._phantoms("arms", raised_arms)]
        return {title: [result.reason for result in self._find(group, title)] for title, group in groups.items()}

    def _phantoms(self, name: str, count: int) -> list[TorsoRecipe]:
        return held_out_phantoms(self.data, count=max(1, count), seed=self.seed, name=name)

    def _find(self, phantoms: Sequence[TorsoRecipe], description: str) -> list[PictureResult]:
        return [try_finder(phantom.draw()) for phantom in self.progress.track(phantoms, description=description)]


def _not_torso_report(folder: Path, progress: Progress) -> str:
    """Say what became of ordinary pictures. The thresholds were set on every other one, so the halves stand apart."""
    reasons: list[Reason | None] = []
    for rgb in other_pictures(folder, progress=progress):
        try:
            find_gradable(rgb)
            reasons.append(None)
        except NotSearchedError as error:
            reasons.append(error.reason)
    halves = {"First, third and so on": reasons[::2], "Second, fourth and so on": reasons[1::2]}
    return f"## Pictures of no torso\n\n{decline_report(halves)}"


def _write_rows(results: Sequence[PictureResult], path: Path) -> None:
    columns = [f"{kind} {name}" for name in ("grade", *DIMENSIONLESS) for kind in ("true", "found")]
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, ["picture", "skin tone", "declined", *PARTS, *columns])
        writer.writeheader()
        for result in results:
            row = {
                "picture": as_cell(result.name),
                "skin tone": as_cell(result.skin_tone),
                "declined": result.reason or "",
            }
            row |= {part: f"{error:.5f}" for part, error in result.errors.items()}
            for kind, graded in (("true", result.truth), ("found", result.found)):
                if graded:
                    row[f"{kind} grade"] = graded.grade
                    row |= {f"{kind} {name}": f"{value:.4f}" for name, value in graded.measures.items()}
            writer.writerow(row)
