"""`senod train calcifications` and `senod evaluate calcifications`."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from rich.progress import Progress

from senod_workers.learning.calcifications.card import model_card, read_credit, reliability_table
from senod_workers.learning.calcifications.examples import Example, make_example
from senod_workers.learning.calcifications.fit import FOLDS, THREADS, Fitter, assign_folds
from senod_workers.learning.calcifications.own_sweep import own_sweep
from senod_workers.learning.calcifications.report import describe, write_report
from senod_workers.learning.calcifications.score_tables import score_table
from senod_workers.learning.calcifications.scoring import is_reserved
from senod_workers.learning.calcifications.simulated import simulated_example
from senod_workers.learning.datasets.dataset import read_dataset
from senod_workers.learning.datasets.marked import DatasetError, MarkedImage
from senod_workers.learning.paper.sweeps import Fold, paper_sweeps
from senod_workers.mammography.calcifications.model import WORKING_RANGE_MM, Model
from senod_workers.pipeline import use_one_core

MODEL_FILE, CARD_FILE, REPORT_FILE = "calcifications.json", "calcifications.md", "report.md"
MAX_SIMULATED_IMAGES = 100


def train_calcifications(
    data: Path, out: Path, *, name: str, seed: int, working_mm: float | None, credit: Path | None, progress: Progress
) -> str:
    """Write the model, its card and its plots to `out`, and return the card."""
    images, terms = read_dataset(data), read_credit(credit)
    fold_of = _trainable_folds(images, seed)
    out.mkdir(parents=True, exist_ok=True)
    examples = _examples(images, working_mm or _own_spacing(images), progress)
    fitter = _fitter(examples, fold_of, seed, progress)
    judged = _held_out(examples, fitter, fold_of, progress)
    model, sweep = fitter.model(name), own_sweep(judged)
    figures = f"{write_report(images, [sweep], out, seed=seed, by_spacing=sweep)}\n\n{reliability_table(judged)}"
    card = model_card(model, figures, seed=seed, terms=terms)
    (out / MODEL_FILE).write_text(model.model_dump_json() + "\n", encoding="utf-8")
    (out / CARD_FILE).write_text(card, encoding="utf-8")
    return card


def evaluate_calcifications(
    data: Path,
    out: Path,
    *,
    model: Model | None,
    baselines: bool,
    seed: int,
    working_mm: float | None,
    progress: Progress,
) -> str:
    """Write the report and its plots to `out`, and return the report. With no `model`, cross-validate."""
    images = read_dataset(data)
    fold_of = _trainable_folds(images, seed) if model is None else assign_folds(images, seed=seed)
    out.mkdir(parents=True, exist_ok=True)
    working_mm = model.working_mm if model else working_mm or _own_spacing(images)
    examples = _examples(images, working_mm, progress)
    if model is None:
        judged = _held_out(examples, _fitter(examples, fold_of, seed, progress), fold_of, progress)
        method = f"Nested {FOLDS}-fold cross-validation by patient, seed {seed}."
    else:
        judged = [(example, model) for example in examples]
        method = f"Model {model.version}. These figures flatter it if it was trained on any of these patients."
    sweeps = [own_sweep(progress.track(judged, description="Marks   "))]
    if baselines:
        sweeps += paper_sweeps(images, _folds(images, fold_of), seed=seed, progress=progress, working_mm=working_mm)
    parts = ["# Calcifications", method, write_report(images, sweeps, out, seed=seed, by_spacing=sweeps[0])]
    parts.append(reliability_table(judged))
    if model is None and (reserved := [image for image in images if is_reserved(image.row.patient_id)]):
        parts += ["## The reserved half of the patients", describe(reserved), score_table(reserved, sweeps, seed=seed)]
    report = "\n\n".join(parts) + "\n"
    (out / REPORT_FILE).write_text(report, encoding="utf-8")
    return report


def _trainable_folds(images: Sequence[MarkedImage], seed: int) -> dict[str, int]:
    """Say what is lacking before any long work."""
    for labels in ("normal", "complete"):
        if (count := len({image.row.patient_id for image in images if image.row.labels == labels})) < 3:
            raise DatasetError(f"training needs `{labels}` images of at least 3 patients, and there are {count}")
    fold_of = assign_folds(images, seed=seed)
    if len(fold_of) < FOLDS:
        raise DatasetError(f"training needs at least {FOLDS} patients, and there are {len(fold_of)}")
    return fold_of


def _own_spacing(images: Sequence[MarkedImage]) -> float:
    """The finest that a quarter of the images reach, so that a few fine ones do not decide."""
    spacing_mm = np.quantile([image.row.spacing_mm for image in images], 0.25, method="lower")
    return float(np.clip(spacing_mm, *WORKING_RANGE_MM))


def _examples(images: Sequence[MarkedImage], working_mm: float, progress: Progress) -> list[Example]:
    use_one_core()  # sums in a fixed order make the fit repeatable
    with ThreadPoolExecutor(THREADS) as pool:
        made = pool.map(partial(make_example, working_mm=working_mm), images)
        return list(progress.track(made, len(images), description="Images  "))


def _fitter(examples: Sequence[Example], fold_of: dict[str, int], seed: int, progress: Progress) -> Fitter:
    normal = [example for example in examples if example.image.row.labels == "normal"][:MAX_SIMULATED_IMAGES]

    def simulate(index: int) -> Example:
        return simulated_example(normal[index].image, working_mm=normal[index].candidates.spacing_mm, seed=seed + index)

    with ThreadPoolExecutor(THREADS) as pool:
        simulated = list(progress.track(pool.map(simulate, range(len(normal))), len(normal), description="Specks  "))
    return Fitter([*examples, *simulated], fold_of, seed=seed, progress=progress)


def _held_out(
    examples: Sequence[Example], fitter: Fitter, fold_of: dict[str, int], progress: Progress
) -> list[tuple[Example, Model]]:
    models = [fitter.model("held-out", without=fold) for fold in progress.track(range(FOLDS), description="Folds   ")]
    return [(example, models[fold_of[example.patient]]) for example in examples]


def _folds(images: Sequence[MarkedImage], fold_of: dict[str, int]) -> list[Fold]:
    return [
        (
            [image for image in images if fold_of[image.row.patient_id] != fold],
            [image for image in images if fold_of[image.row.patient_id] == fold],
        )
        for fold in sorted(set(fold_of.values()))
    ]
