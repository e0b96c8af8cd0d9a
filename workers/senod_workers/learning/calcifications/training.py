"""`senod train calcifications` and `senod evaluate calcifications`."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from rich.progress import Progress

from senod_workers.arrays import Image
from senod_workers.constants.limits import WORKING_RANGE_MM
from senod_workers.learning import DatasetError
from senod_workers.learning.calcifications.altered_copies import training_copy
from senod_workers.learning.calcifications.evaluation.card import model_card, read_credit, save_model, save_with_card
from senod_workers.learning.calcifications.evaluation.cluster_tables import missed_clusters, model_comparison
from senod_workers.learning.calcifications.evaluation.report import Evaluation
from senod_workers.learning.calcifications.evaluation.sweeps import paper_sweeps
from senod_workers.learning.calcifications.examples import Example, make_example
from senod_workers.learning.calcifications.fitting import require_training_extra
from senod_workers.learning.calcifications.folds import FOLDS, THREADS, assign_folds
from senod_workers.learning.datasets import MarkedImage, read_datasets
from senod_workers.mammography.calcifications.model import Model
from senod_workers.pipeline import use_one_core

if TYPE_CHECKING:
    from senod_workers.learning.calcifications.fitting.fitter import Fitter

REPORT_FILE = "report.md"
FOLD_FILE = "without-fold-{}.json"
MAX_COPIES = 530
_COPIES_WITH_CLUSTER, _MOST_WITH_CLUSTER = 4, 40
"""Real clusters are few, so each of up to 40 images that hold one gets this many more copies."""


def train_calcifications(
    data: Sequence[Path],
    out: Path,
    *,
    name: str,
    baselines: bool,
    is_nested: bool,
    seed: int,
    working_mm: float | None,
    credit: Path | None,
    progress: Progress,
) -> str:
    """Write the model, its card and its plots to `out`, and return the card."""
    images, terms = read_datasets(data), read_credit(credit)
    fold_of = _trainable_folds(images, seed)
    out.mkdir(parents=True, exist_ok=True)
    working_mm = working_mm or _own_spacing(images)
    examples = _examples(images, working_mm, progress)
    fitter = _fitter(examples, fold_of, seed, progress, is_nested=is_nested)
    model = fitter.model(name)
    others = paper_sweeps(images, fold_of, working_mm=working_mm, seed=seed, progress=progress) if baselines else []
    evaluation = Evaluation(_held_out(examples, fitter.held_out_models(), fold_of), progress)
    figures = evaluation.figures(_cutouts(examples, fold_of), others, out, seed=seed)
    card = model_card(model, f"{_method(seed, is_nested=is_nested)}\n\n{figures}", seed=seed, terms=terms)
    save_with_card(model, card, out)
    return card


def evaluate_calcifications(
    data: Sequence[Path],
    out: Path,
    *,
    model: Model | None,
    against: Model | None,
    baselines: bool,
    is_nested: bool,
    seed: int,
    working_mm: float | None,
    progress: Progress,
) -> str:
    """Write the report and its plots to `out`, and return the report.

    With no `model`, cross-validate. `against` is another model to compare with, on the same images.
    """
    images = read_datasets(data)
    fold_of = _trainable_folds(images, seed) if model is None else assign_folds(images, seed=seed)
    out.mkdir(parents=True, exist_ok=True)
    working_mm = model.working_mm if model else working_mm or _own_spacing(images)
    examples = _examples(images, working_mm, progress)
    if model is None:
        models = _fitter(examples, fold_of, seed, progress, is_nested=is_nested).held_out_models()
        for fold, held_out in enumerate(models):
            save_model(held_out, out / FOLD_FILE.format(fold))
        judged = _held_out(examples, models, fold_of)
        method = _method(seed, is_nested=is_nested)
    else:
        judged = [(example, model) for example in examples]
        method = f"Model {model.version}. These figures flatter it if it was trained on any of these patients."
    evaluation, parts = Evaluation(judged, progress), ["# Calcifications", method]
    if against is not None:
        its_own = examples if against.working_mm == working_mm else _examples(images, against.working_mm, progress)
        other = Evaluation([(example, against) for example in its_own], progress)
        names = model.version if model else "the cross-validated method", against.version
        parts.append(model_comparison(evaluation.scored, other.scored, names))
    others = paper_sweeps(images, fold_of, working_mm=working_mm, seed=seed, progress=progress) if baselines else []
    parts += [
        evaluation.figures(_cutouts(examples, fold_of), others, out, seed=seed),
        missed_clusters(evaluation.scored),
    ]
    report = "\n\n".join(filter(None, parts)) + "\n"
    (out / REPORT_FILE).write_text(report, encoding="utf-8")
    return report


def _method(seed: int, *, is_nested: bool) -> str:
    if is_nested:
        return f"Nested {FOLDS}-fold cross-validation by patient, seed {seed}."
    return (
        f"{FOLDS}-fold cross-validation by patient, seed {seed}. It is not nested: the ratings that set a fold's score"
        " and limits come from classifiers that saw that fold, and all folds share the six weights of the certainty."
    )


def _trainable_folds(images: Sequence[MarkedImage], seed: int) -> dict[str, int]:
    """Return each patient's fold, or say what training lacks, before any long work."""
    for labels in ("normal", "complete"):
        if (count := len({image.row.patient_id for image in images if image.row.labels == labels})) < 3:
            raise DatasetError(
                f"training needs `{labels}` images of at least 3 patients, and there are {count}."
                " With verdicts on clusters alone, use `senod adapt`, or measure a model with `--model`"
            )
    fold_of = assign_folds(images, seed=seed)
    if len(fold_of) < FOLDS:
        raise DatasetError(f"training needs at least {FOLDS} patients, and there are {len(fold_of)}")
    require_training_extra()
    from senod_workers.learning.calcifications.fitting.resnet import pretrained_weights

    pretrained_weights()
    return fold_of


def _own_spacing(images: Sequence[MarkedImage]) -> float:
    """Return the working spacing that suits these images.

    The finest that a quarter of the images reach, so that a few fine ones do not decide.
    """
    spacing_mm = np.quantile([image.row.spacing_mm for image in images], 0.25, method="lower")
    return float(np.clip(spacing_mm, *WORKING_RANGE_MM))


def _examples(images: Sequence[MarkedImage], working_mm: float, progress: Progress) -> list[Example]:
    use_one_core()  # sums in a fixed order make the fit repeatable
    with ThreadPoolExecutor(THREADS) as pool:
        made = pool.map(partial(make_example, working_mm=working_mm), images)
        return list(progress.track(made, len(images), description="Images  "))


def _cutouts(examples: Sequence[Example], fold_of: dict[str, int]) -> dict[str, list[Image]]:
    """Return for each patient the real specks of the others in her fold, so that none passes between folds."""
    return {
        patient: [one for e in examples if fold_of[e.patient] == fold and e.patient != patient for one in e.cutouts]
        for patient, fold in fold_of.items()
    }


def _fitter(
    examples: Sequence[Example], fold_of: dict[str, int], seed: int, progress: Progress, *, is_nested: bool
) -> "Fitter":
    """Make altered copies of the examples, and return a fitter of both."""
    from senod_workers.learning.calcifications.fitting.fitter import Fitter

    shuffled = [examples[index] for index in np.random.default_rng(seed).permutation(len(examples))]
    with_cluster = [example for example in shuffled if len(example.image.clusters)][:_MOST_WITH_CLUSTER]
    chosen = (_COPIES_WITH_CLUSTER * with_cluster + 2 * shuffled)[:MAX_COPIES]
    cutouts = _cutouts(examples, fold_of)

    def copy(index: int) -> Example | None:
        return training_copy(chosen[index], cutouts[chosen[index].patient], np.random.default_rng([seed, 1, index]))

    with ThreadPoolExecutor(THREADS) as pool:
        copies = list(progress.track(pool.map(copy, range(len(chosen))), len(chosen), description="Copies  "))
    return Fitter([*examples, *filter(None, copies)], fold_of, is_nested=is_nested, seed=seed, progress=progress)


def _held_out(
    examples: Sequence[Example], models: Sequence[Model], fold_of: dict[str, int]
) -> list[tuple[Example, Model]]:
    return [(example, models[fold_of[example.patient]]) for example in examples]
