"""`senod evaluate landmarks`."""

import csv
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import get_args

from rich.progress import Progress

from senod_workers.aesthetics.finding import find_gradable
from senod_workers.contract.measures import DIMENSIONLESS
from senod_workers.learning import DatasetError
from senod_workers.learning.landmarks.errors import LandmarkResult, landmark_errors
from senod_workers.learning.landmarks.lighting import lighting_report, under_lamps
from senod_workers.learning.landmarks.repeatability import Pair, repeatability_report, skin_report
from senod_workers.learning.landmarks.report import PARTS, TrialResult, decline_report, landmark_report
from senod_workers.learning.landmarks.trials import (
    MAX_ROLL_DEGREES,
    TorsoRecipe,
    Trial,
    held_out_phantoms,
    other_pictures,
    site_trials,
)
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
        outcomes, parts = _on_phantoms(data, count=phantoms, defects=defects, seed=seed, progress=progress)
    elif phantoms or defects:
        raise DatasetError(f"{data}: phantoms need keypoints.csv")
    else:
        outcomes = [try_finder(trial) for trial in site_trials(data, progress=progress)]
        source = "The pictures are the folder's photographs, and their landmark files count as the truth."
        parts = [source, landmark_report(outcomes, seed=seed)]
    report = "\n\n".join([*parts, *others])
    out.mkdir(parents=True, exist_ok=True)
    (out / REPORT_FILE).write_text(report + "\n", encoding="utf-8")
    _write_rows(outcomes, out / ROWS_FILE)
    return report


def try_finder(trial: Trial) -> TrialResult:
    """Run the finder on one picture, and compare what it finds with the truth."""
    truth = trial.truth
    outcome = TrialResult(
        trial.name, trial.patient, trial.skin_tone, LandmarkResult.of(truth), truth.scale_mark is not None
    )
    try:
        found = find_gradable(trial.rgb).landmarks
    except NotSearchedError as error:
        return replace(outcome, reason=error.reason)
    return replace(
        outcome,
        found=LandmarkResult.of(found),
        errors=landmark_errors(found, truth, trial.rgb.shape),
        found_scale_mark=found.scale_mark is not None,
        tilt_error_degrees=abs(found.tilt_degrees - truth.tilt_degrees),
    )


def _on_phantoms(
    data: Path, *, count: int | None, defects: int | None, seed: int, progress: Progress
) -> tuple[list[TrialResult], list[str]]:
    """Return what became of each phantom, and the parts of the report."""

    def tried(phantoms: Sequence[TorsoRecipe], description: str) -> list[TrialResult]:
        return [try_finder(phantom.draw()) for phantom in progress.track(phantoms, description=description)]

    def named(name: str, count: int) -> list[TorsoRecipe]:
        return held_out_phantoms(data, count=max(1, count), seed=seed, name=name)

    phantoms = held_out_phantoms(data, count=count, seed=seed)
    outcomes = tried(phantoms, "Phantoms")
    parts = ["**Simulated.** The pictures are phantoms, drawn on the held-out third of the keypoints' patients."]
    pairs: dict[str, list[Pair]] = {}
    tones: dict[str, list[Pair]] = {}
    for style in dict.fromkeys(phantom.look.style for phantom in phantoms):
        own = [(each, outcome) for each, outcome in zip(phantoms, outcomes, strict=True) if each.look.style == style]
        parts += [f"## The {style} style", landmark_report([outcome for _, outcome in own], seed=seed)]
        level = tried([each.changed(tilt_degrees=0) for each, _ in own], "Level twins")
        title = f"Camera rolled by up to {MAX_ROLL_DEGREES} degrees, {style} style"
        pairs[title] = list(zip(level, (outcome for _, outcome in own), strict=True))
        if lighter := [(each, outcome) for each, outcome in own if each.look.skin != _DARKEST]:
            dark = tried([each.changed(skin=_DARKEST) for each, _ in lighter], "Very dark twins")
            tones[style.capitalize()] = list(zip((outcome for _, outcome in lighter), dark, strict=True))
    in_rooms = named("room", len(phantoms))
    lit = {lighting: tried(under_lamps(in_rooms, lighting), lighting) for lighting in get_args(Lighting)}
    parts += ["## By light and skin tone", lighting_report(lit)]
    plain = [
        each.changed(tilt_degrees=0, distance_cm=_DISTANCE_CM, light_degrees=(25, 0))
        for each in named("condition", len(phantoms) // 5)
    ]
    firsts = tried(plain, "Plain views")
    for title, changes in _CONDITIONS.items():
        seconds = tried([each.changed(**changes((-1) ** (at // 2))) for at, each in enumerate(plain)], title)
        pairs[title] = list(zip(firsts, seconds, strict=True))
    faulty = {
        defect: tried([each.changed(defect=defect) for each in named(defect, defects or len(phantoms) // 6)], defect)
        for defect in get_args(Defect)
    }
    faulty["raised arms"] = tried([each.changed(arms="raised") for each in named("arms", len(phantoms) // 5)], "Arms")
    declines = decline_report(
        {name.capitalize(): [each.reason for each in results] for name, results in faulty.items()}
    )
    parts += ["## The same patient again", repeatability_report(pairs)]
    return outcomes, [
        *parts,
        "## The same patient in very dark skin",
        skin_report(tones, seed=seed),
        "## Defects",
        declines,
    ]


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


def _write_rows(outcomes: Sequence[TrialResult], path: Path) -> None:
    verdicts = [f"{kind} {name}" for name in ("grade", *DIMENSIONLESS) for kind in ("true", "found")]
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, ["picture", "skin tone", "declined", *PARTS, *verdicts])
        writer.writeheader()
        for outcome in outcomes:
            row = {
                "picture": as_cell(outcome.name),
                "skin tone": as_cell(outcome.skin_tone),
                "declined": outcome.reason or "",
            }
            row |= {part: f"{error:.5f}" for part, error in outcome.errors.items()}
            for kind, verdict in (("true", outcome.truth), ("found", outcome.found)):
                if verdict:
                    row[f"{kind} grade"] = verdict.grade
                    row |= {f"{kind} {name}": f"{value:.4f}" for name, value in verdict.measures.items()}
            writer.writerow(row)
