"""The card that goes with a calcification model."""

from collections.abc import Iterable
from itertools import pairwise
from pathlib import Path

import numpy as np

from senod_workers import __version__
from senod_workers.learning import DatasetError
from senod_workers.learning.calcifications.examples import POSITIVE, UNKNOWN, Example
from senod_workers.learning.markdown import markdown_table
from senod_workers.mammography.calcifications.detector.specks.rating import Specks
from senod_workers.mammography.calcifications.model import Model

_BANDS = (0.03, 0.1, 0.3, 0.6, 0.9, 1.0)
_OWN_TERMS = "Research use only. The terms of the images that it was trained on apply to it."


def read_credit(path: Path | None) -> str:
    """Return the text on the data's source and terms, or a general notice if there is no file."""
    try:
        return path.read_text(encoding="utf-8-sig").strip() if path else _OWN_TERMS
    except UnicodeError as error:
        raise DatasetError(f"{path}: not UTF-8 text") from error


def model_card(model: Model, figures: str, *, seed: int, terms: str) -> str:
    """Return the model's card as Markdown. `figures` are its tables on unseen patients."""
    limits = markdown_table(
        ["Operating point", "Single calcification", "Member of a cluster", "Benign group", "Score of a mark"],
        [
            [point, *(f"{least:.3f}" for _, least in own), f"{model.score_in_use.least_scores[point]:.3f}"]
            for point, own in model.operating_points.items()
        ],
    )
    return f"""# Calcification model {model.version}

It rates peaks of Bayesian surprise in 2D mammograms, at {1000 * model.working_mm:.0f} µm a pixel, types them, and
scores their clusters. It learnt the types mostly from simulated calcifications. It says nothing about
masses, distortion or malignancy, and it is not a certified device. The file holds fitted coefficients only.
`senod train calcifications` made it, with senod {__version__} and seed {seed}.

Its cluster networks start from the weights of [timm/resnet18.a1_in1k](https://huggingface.co/timm/resnet18.a1_in1k)
(Wightman, Touvron and Jégou, 2021; Apache-2.0), which were trained on ImageNet.

## Data and terms

{terms}

## Least certainty for a mark

{limits}

A mark is strong from the score of `specific` on.

## On unseen patients

Each patient is scored by a model that was fitted in the same way on the other folds. Other scanners and other patients
may differ.

{figures}
"""


def reliability_table(rated: Iterable[tuple[Example, Specks]]) -> str:
    """Set stated certainties beside the share of such specks that were marked, where the labels are whole."""
    pairs = [np.empty((0, 2))]
    for example, specks in rated:
        if example.image.row.is_fully_marked:
            labels = example.labels[specks.indices]
            pairs.append(np.stack([specks.certainties, labels == POSITIVE], axis=1)[labels != UNKNOWN])
    certainty, is_marked = np.concatenate(pairs).T
    rows = []
    for low, high in pairwise(_BANDS):
        if (inside := (certainty > low) & (certainty <= high)).any():
            shares = (f"{values[inside].mean():.0%}" for values in (certainty, is_marked))
            rows.append([f"{low:.0%} to {high:.0%}", str(inside.sum()), *shares])
    return markdown_table(["Certainty", "Specks", "Mean certainty", "Labelled as calcifications"], rows)
