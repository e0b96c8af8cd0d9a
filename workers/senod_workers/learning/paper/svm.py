"""The paper's false-positive reduction: eight grey-level features and an RBF SVM, after over-detection."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GroupShuffleSplit
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from senod_workers.arrays import Image, Points, Values
from senod_workers.learning.datasets import MarkedImage
from senod_workers.learning.paper.protocol import match
from senod_workers.learning.paper.surprise import PAPER_SPACING_MM

OVER_DETECTION_INTERCEPT = -10.0
OVER_DETECTION_CAP = 1000
WINDOW_PX = 21
"""The window's width, in pixels of the paper's spacing."""

COST = 10.0
GAMMA = 0.125
MAX_POSITIVES, MAX_NEGATIVES = 1500, 3000
SPLITS = 40
TRAINING_SHARE = 0.75


@dataclass(frozen=True)
class Detections:
    """One image's over-detections."""

    image: MarkedImage
    points_mm: Points
    features: Values


def eight_features(image: Image, points: Points, *, spacing_mm: float) -> Values:
    """Return the point's value, then its window's deviation, minimum, q1, median, mean, q3 and maximum."""
    reach = int(WINDOW_PX * PAPER_SPACING_MM / spacing_mm / 2)
    size = 2 * reach + 1
    rows, columns = np.floor(points + 0.5).astype(np.intp).T
    views = sliding_window_view(np.pad(image, reach, mode="reflect"), (size, size))
    windows = views[rows, columns].reshape(-1, size**2)
    low, q1, median, q3, high = np.percentile(windows, [0, 25, 50, 75, 100], axis=1)
    return np.stack([image[rows, columns], windows.std(axis=1), low, q1, median, windows.mean(axis=1), q3, high], 1)


def training_rows(detections: Detections) -> tuple[Values, Values]:
    """Return the features of the true and of the false positives. A `partial` image has no false ones."""
    matching = match(detections.points_mm, detections.image)
    is_negative = matching.false & detections.image.row.is_fully_marked
    return detections.features[matching.true], detections.features[is_negative]


def held_out_margins(train: Sequence[Detections], held_out: Sequence[Detections], *, seed: int) -> list[Values] | None:
    """Return the SVM's margin for each held-out detection, or nothing if `train` lacks one of the classes."""
    if not train:
        return None
    rng = np.random.default_rng(seed)
    true, false = zip(*map(training_rows, train), strict=True)
    positives = rng.permutation(np.vstack(true))[:MAX_POSITIVES]
    negatives = rng.permutation(np.vstack(false))[:MAX_NEGATIVES]
    if not (len(positives) and len(negatives)):
        return None
    scaler = StandardScaler()
    rows = scaler.fit_transform(np.vstack([positives, negatives]))
    svm = SVC(C=COST, gamma=GAMMA, class_weight="balanced").fit(rows, np.arange(len(rows)) < len(positives))

    def margins(features: Values) -> Values:
        """`decision_function`, as one matrix product, which is several times faster."""
        kernel = rbf_kernel(scaler.transform(features), svm.support_vectors_, gamma=GAMMA)
        return np.asarray(kernel @ svm.dual_coef_[0] + svm.intercept_[0])

    return [margins(one.features) if len(one.features) else np.empty(0) for one in held_out]


def repeated_splits(detections: Sequence[Detections], *, seed: int) -> Iterator[tuple[float, float] | None]:
    """Yield each 75/25 split's sensitivity and false positives an image, on its held-out `complete` images.

    The splits are by patient. One that leaves nothing to learn from, or nothing to find, yields None.
    """
    patients = [one.image.row.patient_id for one in detections]
    if len(set(patients)) < 2:
        return
    splitter = GroupShuffleSplit(SPLITS, train_size=TRAINING_SHARE, random_state=seed)
    for train, test in splitter.split(patients, groups=patients):
        complete = [detections[i] for i in test if detections[i].image.row.labels == "complete"]
        marked = sum(len(one.image.calcifications) for one in complete)
        margins = held_out_margins([detections[i] for i in train], complete, seed=seed) if marked else None
        if margins is None:
            yield None
            continue
        matchings = [match(one.points_mm[kept > 0], one.image) for one, kept in zip(complete, margins, strict=True)]
        yield sum(m.true.sum() for m in matchings) / marked, sum(m.false.sum() for m in matchings) / len(complete)
