"""`senod train calcifications`: fit a model, and measure the method by nested cross-validation."""

from pathlib import Path

from rich.progress import Progress

from senod_workers.learning.dataset import read_dataset
from senod_workers.learning.examples import make_example
from senod_workers.learning.fit import FOLDS, by_patient, fit_model
from senod_workers.learning.scoring import Score, is_reserved, score, score_table
from senod_workers.pipeline import use_one_core


def train_calcifications(data: Path, out: Path, *, name: str, seed: int, progress: Progress) -> str:
    """Write `calcifications.json` to `out`, and return the table of held-out figures.

    The model works at the finest spacing among the images.
    """
    use_one_core()  # sums in a fixed order make the fit repeatable
    images = read_dataset(data)
    out.mkdir(parents=True, exist_ok=True)
    spacings = sorted({image.row.spacing_mm for image in images})
    examples = [make_example(image, working_mm=spacings[0]) for image in progress.track(images, description="Images")]
    scores: list[Score] = []
    for train, held_out in progress.track(by_patient(examples, seed=seed), FOLDS, description="Folds "):
        model = fit_model(train, name=name, seed=seed)
        scores += [score(example, model) for example in held_out]
    model = fit_model(examples, name=name, seed=seed)
    (out / "calcifications.json").write_text(model.model_dump_json() + "\n", encoding="utf-8")
    groups = {
        "Reserved patients": [s for s in scores if is_reserved(s.row.patient_id)],
        "All patients": scores,
        **{f"All at {1000 * mm:.0f} µm": [s for s in scores if s.row.spacing_mm == mm] for mm in spacings},
    }
    return f"Model {model.version}\n\n{score_table(groups)}"
