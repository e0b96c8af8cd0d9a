"""Deal patients into the folds of a cross-validation."""

import os
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from senod_workers.learning.datasets import MarkedImage

FOLDS = 4
THREADS = min(8, os.cpu_count() or 1)
"""How many images are searched, or folds fitted, at once."""


def assign_folds(images: Sequence[MarkedImage], *, seed: int) -> dict[str, int]:
    """Return each patient's fold. Patients with the same kinds of image are dealt out evenly."""
    kinds: dict[str, set[str]] = {}
    for image in images:
        kinds.setdefault(image.row.patient_id, set()).update([image.row.labels, *["cluster"] * len(image.clusters)])
    return deal(
        kinds, lambda patient: [kind in kinds[patient] for kind in ("normal", "complete", "cluster")], seed=seed
    )


def deal(patients: Iterable[str], traits: Callable[[str], list[bool]], *, seed: int) -> dict[str, int]:
    """Return each patient's fold, at random. Patients with the same traits are dealt out evenly."""
    shuffled = np.random.default_rng(seed).permutation(sorted(patients)).tolist()
    return {patient: place % FOLDS for place, patient in enumerate(sorted(shuffled, key=traits))}
