"""`senod evaluate landmarks`."""

import csv
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import get_args

from rich.progress import Progress

from senod_workers.aesthetics.finding import find_landmarks
from senod_workers.aesthetics.measures import DIMENSIONLESS
from senod_workers.batch.cells import as_text
from senod_workers.learning.datasets.marked import DatasetError
from senod_workers.learning.landmarks.errors import Measured, landmark_errors
from senod_workers.learning.landmarks.report import PARTS, TrialResult, defect_report, landmark_report
from senod_workers.learning.landmarks.trials import Trial, defect_trials, phantom_trials, site_trials
from senod_workers.phantoms.torso import Defect
from senod_workers.pipeline import use_one_core
from senod_workers.reasons import NotSearchedError

REPORT_FILE = "landmarks-report.md"
ROWS_FILE = "landmarks.csv"


def evaluate_landmarks(data: Path, out: Path, *, seed: int, progress: Progress, phantoms: int | None = None) -> str:
    """Measure the finder on phantoms if `data` has `keypoints.csv`, and otherwise on its photographs.

    Write the report and a row for each picture to `out`, and return the report.
    """
    if is_simulated := (data / "keypoints.csv").exists():
        source = "**Simulated.** The pictures are phantoms, drawn on the held-out third of the keypoints' patients."
        trials = phantom_trials(data, count=phantoms, seed=seed, progress=progress)
    elif phantoms:
        raise DatasetError(f"{data}: phantoms need keypoints.csv")
    else:
        source = "The pictures are the folder's photographs, and their landmark files count as the truth."
        trials = site_trials(data, progress=progress)
    out.mkdir(parents=True, exist_ok=True)
    use_one_core()
    outcomes = [try_finder(trial) for trial in trials]
    report = f"{source}\n\n{landmark_report(outcomes, seed=seed)}"
    if is_simulated:
        count = max(1, len(outcomes) // 6)
        defects = {
            defect: list(map(try_finder, defect_trials(data, defect, count=count, seed=seed, progress=progress)))
            for defect in get_args(Defect)
        }
        report += f"\n\n{defect_report(defects)}"
    (out / REPORT_FILE).write_text(report + "\n", encoding="utf-8")
    _write_rows(outcomes, out / ROWS_FILE)
    return report


def try_finder(trial: Trial) -> TrialResult:
    """Run the finder on one picture, and compare what it finds with the truth."""
    truth = trial.truth
    outcome = TrialResult(trial.name, trial.patient, trial.skin_tone, Measured.of(truth), truth.scale_mark is not None)
    try:
        found = find_landmarks(trial.rgb).landmarks
    except NotSearchedError as error:
        return replace(outcome, reason=error.reason)
    errors = landmark_errors(found, truth, trial.rgb.shape)
    return replace(outcome, found=Measured.of(found), errors=errors, found_scale_mark=found.scale_mark is not None)


def _write_rows(outcomes: Sequence[TrialResult], path: Path) -> None:
    verdicts = [f"{kind} {name}" for name in ("grade", *DIMENSIONLESS) for kind in ("true", "found")]
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, ["picture", "skin tone", "declined", *PARTS, *verdicts])
        writer.writeheader()
        for outcome in outcomes:
            row = {
                "picture": as_text(outcome.name),
                "skin tone": as_text(outcome.skin_tone),
                "declined": outcome.reason or "",
            }
            row |= {part: f"{error:.5f}" for part, error in outcome.errors.items()}
            for kind, verdict in (("true", outcome.truth), ("found", outcome.found)):
                if verdict:
                    row[f"{kind} grade"] = verdict.grade
                    row |= {f"{kind} {name}": f"{value:.4f}" for name, value in verdict.measures.items()}
            writer.writerow(row)
