"""Run senod and each of the paper's methods over a data set, at each of their settings."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from rich.progress import Progress

from senod_workers.arrays import Points, Values
from senod_workers.contract import OperatingPoint
from senod_workers.learning.calcifications.evaluation.counts import Marks, Published, Sweep
from senod_workers.learning.calcifications.examples import Example
from senod_workers.learning.datasets import MarkedImage, prepare_image, stored_mm
from senod_workers.learning.paper import comparisons, surprise, svm
from senod_workers.mammography.calcifications.detector import JudgedPlaces, choose_marks, find_clusters
from senod_workers.mammography.calcifications.model import CertaintyLimits, Model

_CERTAINTIES = (0.995, 0.98, 0.95, 0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3, 0.2, 0.15, 0.1, 0.07, 0.04, 0.02, 0.01, 0.003)
"""senod's settings beyond its operating points. Each is both a least certainty and a least score."""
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
"""For each method that learns nothing: which setting is the paper's own, and what the paper reports for it."""


def own_sweep(rated: Iterable[tuple[Example, Model, JudgedPlaces]]) -> Sweep:
    """Mark each example's specks by its model: at the operating points, then at a range of certainties and scores.

    The sweep's clusters are the attention marks. Its specks are all calcifications that are reported, of any kind.
    """
    marks = {example.image.row.image_id: _own_marks(example, model, found) for example, model, found in rated}
    return Sweep("senod", marks, {str(point): index for index, point in enumerate(OperatingPoint)})


def _own_marks(example: Example, model: Model, found: JudgedPlaces) -> list[Marks]:
    specks, score, member = found.specks, model.score_in_use, model.operating_points[OperatingPoint.BALANCED].member
    settings = [(model.operating_points[point], score.least_scores[point]) for point in OperatingPoint]
    settings += [(CertaintyLimits(single=least, member=member, cluster=least), least) for least in _CERTAINTIES]
    clusters, marks = find_clusters(found, score), []
    for limits, least_score in settings:
        chosen = choose_marks(specks, clusters, model.calibration, limits, least_score)
        marked = np.concatenate([chosen.singles, *(group.members for group in chosen.groups)])
        centres = np.array([group.centre for group in chosen.groups if group.needs_attention])
        marks.append(Marks(example.in_mm(specks.points[marked]), example.in_mm(centres)))
    return marks


def paper_sweeps(
    images: Sequence[MarkedImage], fold_of: Mapping[str, int], *, working_mm: float, seed: int, progress: Progress
) -> list[Sweep]:
    """Return a sweep for each of the paper's methods. Its SVM is cross-validated over the patients' folds.

    The SVM's sweep comes last, and is left out if some fold has no true or no false detection to learn from.
    """
    marks: dict[str, dict[str, list[Marks]]] = {name: {} for name in _WITHOUT_TRAINING}
    over_detected = []
    for image in progress.track(images, description="Baselines"):
        by_method, detections = _run_paper_methods(image, working_mm)
        over_detected.append(detections)
        for name, settings in by_method.items():
            marks[name][image.row.image_id] = settings
    sweeps = [
        Sweep(name, marks[name], {"default": index}, published={"default": published})
        for name, (index, published) in _WITHOUT_TRAINING.items()
    ]
    with_svm = _svm_sweep(over_detected, fold_of, seed=seed, progress=progress)
    return sweeps if with_svm is None else [*sweeps, with_svm]


def _run_paper_methods(image: MarkedImage, working_mm: float) -> tuple[dict[str, list[Marks]], svm.Detections]:
    prepared = prepare_image(image, working_mm=working_mm)

    def in_mm(points: Points) -> Points:
        return stored_mm(image, prepared.frame, points).astype(np.float32)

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
    detections: Sequence[svm.Detections], fold_of: Mapping[str, int], *, seed: int, progress: Progress
) -> Sweep | None:
    marks = {}
    for fold in progress.track(sorted(set(fold_of.values())), description="Paper's SVM"):
        train = [one for one in detections if fold_of[one.image.row.patient_id] != fold]
        held_out = [one for one in detections if fold_of[one.image.row.patient_id] == fold]
        margins = svm.held_out_margins(train, held_out, seed=seed)
        if margins is None:
            return None
        for one, own in zip(held_out, margins, strict=True):
            marks[one.image.row.image_id] = [Marks(one.points_mm[own > least]) for least in SVM_MARGINS]
    splits = svm.repeated_splits(detections, seed=seed)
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
