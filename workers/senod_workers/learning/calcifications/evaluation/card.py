"""Write a calcification model to a folder, with the card that describes it."""

from pathlib import Path

from senod_workers import __version__
from senod_workers.learning import DatasetError
from senod_workers.learning.markdown import markdown_table
from senod_workers.mammography.calcifications.model import Model

MODEL_FILE, CARD_FILE = "calcifications.json", "calcifications.md"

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


def save_model(model: Model, path: Path) -> None:
    """Write a model's file."""
    path.write_text(model.model_dump_json() + "\n", encoding="utf-8")


def save_with_card(model: Model, card: str, out: Path) -> None:
    """Write a model and its card into the folder `out`."""
    save_model(model, out / MODEL_FILE)
    (out / CARD_FILE).write_text(card, encoding="utf-8")
