"""`senod adapt`: search a site's images, fine-tune the model on them, and write it with a card."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryFile

import numpy as np
from rich.progress import Progress

from senod_workers import __version__
from senod_workers.arrays import Values
from senod_workers.learning import DatasetError
from senod_workers.learning.calcifications.adaptation.comparison import (
    LEAST_PATIENTS_WITH_CLUSTERS,
    compare,
    over_limit,
)
from senod_workers.learning.calcifications.adaptation.rescoring import refit_score
from senod_workers.learning.calcifications.adaptation.site_images import SiteImage, read_site
from senod_workers.learning.calcifications.adaptation.site_places import ImagePlaces, SitePlaces, search_site_image
from senod_workers.learning.calcifications.evaluation.card import MODEL_FILE, save_with_card
from senod_workers.learning.calcifications.fitting import require_training_extra
from senod_workers.learning.calcifications.folds import FOLDS, THREADS, deal
from senod_workers.learning.datasets import prepare_image
from senod_workers.mammography.calcifications.model import ClusterScore, Detector, Model, shipped_model
from senod_workers.pipeline import use_one_core

_IMAGES_AT_ONCE = 32


def adapt_calcifications(
    data: Sequence[Path], out: Path, old: Detector, *, outcomes: Path | None, name: str, seed: int, progress: Progress
) -> str:
    """Write the adapted model and its card to `out`, and return the card, which compares it with the old model."""
    require_training_extra()
    if (out / MODEL_FILE).exists():
        raise DatasetError(f"{out / MODEL_FILE} exists, and may be in use: name another folder")
    images, account = read_site(data, outcomes)
    _require_enough({each.image.row.patient_id for each in images if each.is_fully_read})
    out.mkdir(parents=True, exist_ok=True)
    with TemporaryFile(dir=out) as file:
        site, unsearched = SitePlaces(file), list[str]()
        for searched in progress.track(_search(images, old.model, unsearched), len(images), description="Images  "):
            site.add(searched)
        patients = {patient for patient, _ in site.read_images}
        _require_enough(patients, unsearched)
        score, before, after = adapt_score(site, old, seed=seed, progress=progress)
    comparison = compare(site, before, after, old.point)
    parts = {"format": 3, "name": name, "triage": None, "kinds": old.model.kind_networks, "score": score}
    model = Model.model_validate(old.model.model_dump() | parts)
    if unsearched:
        account += f" Images that could not be searched: {len(unsearched)}. The first is {unsearched[0]}"
    card = f"""# Calcification model {model.version}

**{comparison.verdict}**

{comparison.table}

These figures are for the {old.point} operating point, with 95% intervals. False marks are counted on the normal or
fully read images of {len(patients)} patients. The patients are dealt into {FOLDS} folds, and each is judged by a
network that has not seen it, with limits from the other folds. The figures flatter the old model if it was itself
fitted to these patients.
{account.strip()}

`senod adapt` made the model from {old.model.version} and {len(images)} images, with senod {__version__} and
seed {seed}. Only the cluster networks, the score and its limits may have changed. Research use only. The terms and
credits of the old model and of the shipped one apply to it.
"""
    save_with_card(model, card, out)
    return card


def adapt_score(
    site: SitePlaces, old: Detector, *, seed: int, progress: Progress
) -> tuple[ClusterScore, Values, Values]:
    """Return the adapted score, and how far over the limit each place is under the old model and under the new.

    The second comes from a network and limits that have not learnt from the place's patient.
    """
    from senod_workers.learning.calcifications.adaptation.tuning import steps_for, tune_networks

    start, point = _starting_score(old.model), old.point
    before = over_limit(np.array(site.evidence), old.model.score_in_use, point)
    with_clusters = {target.patient for target in site.targets.values()}
    patients = {*site.patients, *with_clusters, *(patient for patient, _ in site.read_images)}
    fold_of = deal(patients, lambda patient: [patient in with_clusters], seed=seed)
    has_false_places = len({fold_of[site.patients[place]] for place in site.false}) > 1
    if len(with_clusters) < LEAST_PATIENTS_WITH_CLUSTERS or not has_false_places:
        return start, before, over_limit(np.array(site.evidence), start, point)

    task = progress.add_task("Networks", total=FOLDS * steps_for(site))
    networks, evidence = tune_networks(
        site, start, fold_of, old.model.working_mm, seed=seed, on_step=lambda: progress.advance(task)
    )
    after, folds = np.empty_like(before), np.array([fold_of[patient] for patient in site.patients])
    for fold in range(FOLDS):
        blind = refit_score(site, evidence, start, {patient for patient, own in fold_of.items() if own != fold})
        after[folds == fold] = over_limit(evidence[folds == fold], blind, point)
    score = refit_score(site, evidence, start, set(fold_of)).model_copy(update={"networks": networks})
    return score, before, after


def _require_enough(read_patients: set[str], unsearched: Sequence[str] = ()) -> None:
    """Refuse data with too few patients whose images show which marks are false."""
    if len(read_patients) < FOLDS:
        lack = f"adapting needs fully read images or normal exams of {FOLDS} patients, and has {len(read_patients)}"
        raise DatasetError(f"{lack}. One that cannot be searched is {unsearched[0]}" if unsearched else lack)


def _starting_score(model: Model) -> ClusterScore:
    """Return the model's score. One of format 2 has no network to fine-tune, and starts from the shipped model's."""
    return model.score_in_use if model.score_in_use.networks else shipped_model().score_in_use


def _search(images: Sequence[SiteImage], model: Model, unsearched: list[str]) -> Iterator[ImagePlaces]:
    """Yield each image with its best places. One that cannot be searched has none, and its fault joins `unsearched`."""
    use_one_core()

    def search(known: SiteImage) -> ImagePlaces:
        try:
            prepared = prepare_image(known.image, working_mm=model.working_mm)
        except DatasetError as error:
            unsearched.append(str(error))
            return ImagePlaces(replace(known, is_fully_read=False), np.empty((0, 2)), np.empty(0), [])
        return search_site_image(known, prepared, model, _starting_score(model))

    with ThreadPoolExecutor(THREADS) as pool:
        for start in range(0, len(images), _IMAGES_AT_ONCE):
            yield from pool.map(search, images[start : start + _IMAGES_AT_ONCE])
