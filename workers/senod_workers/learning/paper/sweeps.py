"""Run every method of the paper over a data set, at each of its settings."""

from collections.abc import Mapping, Sequence

import numpy as np
from rich.progress import Progress

from senod_workers.arrays import Points, Values
from senod_workers.learning.calcifications.evaluation.scoring import Marks, Published, Sweep
from senod_workers.learning.datasets import MarkedImage, prepare_image
from senod_workers.learning.paper import comparisons, surprise, svm

Fold = tuple[Sequence[MarkedImage], Sequence[MarkedImage]]

INTERCEPTS = (2000, 1600, 1300, 1000, 800, 650, 500, 400, 300, 240, 178, 130, 90, 50, 0, -100, -500, -1000, -2000)
SVM_MARGINS = (3.0, 2.5, 2.0, 1.75, 1.5, 1.25, 1.0, 0.75, 0.5, 0.25, 0.0, -0.25, -0.5, -0.75, -1.0, -1.5, -np.inf)

FIXED, OUTLIERS, MORPHOLOGY = "Fixed threshold", "Outlier rule", "Morphology"
SURPRISE, WITH_SVM = "Paper's surprise", "Paper's surprise + SVM"

_WITHOUT_TRAINING = {
    FIXED: (comparisons.THRESHOLDS.index(comparisons.THRESHOLD), Published(0.345, 164)),
    OUTLIERS: (comparisons.OFFSETS.index(comparisons.OFFSET), Published(0.458, 60)),
    MORPHOLOGY: (comparisons.ALPHAS.index(comparisons.ALPHA), Published(0.403, 225)),
    SURPRISE: (INTERCEPTS.index(surprise.INTERCEPT), Published(0.603, 108)),
}


def paper_sweeps(
    images: Sequence[MarkedImage],
    folds: Sequence[Fold],
    *,
    seed: int,
    progress: Progress,
    working_mm: float | None = None,
) -> list[Sweep]:
    """Return a sweep for each method. `folds` are (training, held-out) images, and hold each image out once.

    The working spacing is the images' finest unless it is given. The SVM's sweep comes last, and is left out
    if some fold has no true or no false detection to learn from.
    """
    _check_folds(images, folds)
    working_mm = working_mm or min(image.row.spacing_mm for image in images)
    marks: dict[str, dict[str, list[Marks]]] = {name: {} for name in _WITHOUT_TRAINING}
    over_detected = {}
    for image in progress.track(images, description="Baselines"):
        by_method, over_detected[image.row.image_id] = _search(image, working_mm)
        for name, settings in by_method.items():
            marks[name][image.row.image_id] = settings
    sweeps = [
        Sweep(name, marks[name], {"default": index}, published={"default": published})
        for name, (index, published) in _WITHOUT_TRAINING.items()
    ]
    with_svm = _svm_sweep(over_detected, folds, seed=seed, progress=progress)
    return sweeps if with_svm is None else [*sweeps, with_svm]


def _check_folds(images: Sequence[MarkedImage], folds: Sequence[Fold]) -> None:
    held_out_ids = sorted(image.row.image_id for _, held_out in folds for image in held_out)
    if held_out_ids != sorted(image.row.image_id for image in images):
        raise ValueError("the folds must hold each image out exactly once")
    for train, held_out in folds:
        if {image.row.patient_id for image in train} & {image.row.patient_id for image in held_out}:
            raise ValueError("a fold trains on a patient that it holds out")


def _search(image: MarkedImage, working_mm: float) -> tuple[dict[str, list[Marks]], svm.Detections]:
    prepared = prepare_image(image, working_mm=working_mm)

    def in_mm(points: Points) -> Points:
        return ((prepared.frame.to_stored(points) + 0.5) * image.row.spacing_mm).astype(np.float32)

    grey = comparisons.unit_range(prepared.image, prepared.tissue)
    patches = surprise.surprise_patches(prepared.image, prepared.tissue, spacing_mm=working_mm)
    found = {
        FIXED: comparisons.fixed_threshold(grey, prepared.tissue),
        OUTLIERS: comparisons.outliers(grey, prepared.tissue),
        MORPHOLOGY: comparisons.morphology(grey, prepared.tissue, spacing_mm=working_mm),
        SURPRISE: [patches.detected(intercept) for intercept in INTERCEPTS],
    }
    over = patches.detected(svm.OVER_DETECTION_INTERCEPT, cap=svm.OVER_DETECTION_CAP)
    return (
        {name: [Marks(in_mm(points)) for points in settings] for name, settings in found.items()},
        svm.Detections(image, in_mm(over), svm.eight_features(prepared.image, over, spacing_mm=working_mm)),
    )


def _svm_sweep(
    detections: Mapping[str, svm.Detections], folds: Sequence[Fold], *, seed: int, progress: Progress
) -> Sweep | None:
    marks = {}
    for fold in progress.track(folds, description="Paper's SVM"):
        train, held_out = ([detections[image.row.image_id] for image in part] for part in fold)
        margins = svm.held_out_margins(train, held_out, seed=seed)
        if margins is None:
            return None
        for one, own in zip(held_out, margins, strict=True):
            marks[one.image.row.image_id] = [Marks(one.points_mm[own > least]) for least in SVM_MARGINS]
    splits = svm.repeated_splits(list(detections.values()), seed=seed)
    results = [result for result in progress.track(splits, svm.SPLITS, description="Paper's splits") if result]
    return Sweep(
        WITH_SVM,
        marks,
        {"default": SVM_MARGINS.index(0.0), "over-detection": SVM_MARGINS.index(-np.inf)},
        published={"default": Published(0.488, 87), "over-detection": Published(0.839, 355)},
        note=_splits_note(np.array(results)),
    )


def _splits_note(results: Values) -> str:
    if len(results) < 2:
        return ""
    (sensitivity, false), (sensitivity_sd, false_sd) = results.mean(axis=0), results.std(axis=0, ddof=1)
    return (
        f"{WITH_SVM}, over {len(results)} random 75/25 splits by patient: sensitivity {sensitivity:.1%}"
        f" (sd {100 * sensitivity_sd:.1f} points) at {false:.0f} false positives an image (sd {false_sd:.0f})."
        " Published: 48.8% (sd 14.3 points) at 87 (sd 46)."
    )
