"""Show what `senod adapt` gains from outcomes alone, on a real change of scanner and on simulated ones.

python benchmarks/adapting.py real MODEL FOLDER
python benchmarks/adapting.py simulated MODEL FOLDER... [--cancers N...]

`real` takes a marked data set from a scanner that MODEL has not seen. Adapting is told only which images hold a
cluster. `simulated` takes the benign images of fold 0, for the MODEL `without-fold-0.json` that `senod evaluate
calcifications` wrote for those folders with seed 0. Each is a normal exam under other processing, and with a drawn
cluster, a cancer too. In both, a cluster counts as found only if a mark lies on it.
"""

import argparse
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryFile

import numpy as np
from rich.progress import Progress

from senod_workers.learning.calcifications.adaptation import (
    CancerBreast,
    SiteImage,
    SitePlaces,
    adapt_score,
    compare,
    search_site_image,
)
from senod_workers.learning.calcifications.altered_copies import start_altering
from senod_workers.learning.calcifications.examples import make_example
from senod_workers.learning.calcifications.folds import assign_folds
from senod_workers.learning.calcifications.simulation import EQUALISED, FOR_TRAINING, SHARES, Pattern, boxes_of
from senod_workers.learning.datasets import prepare_image, read_datasets
from senod_workers.mammography.calcifications.model import Detector, load_model
from senod_workers.pipeline import use_one_core

SITES = {"Half the dose, equalised": ("Half the dose", EQUALISED), "Sharpened, 200 µm": ("Sharpening", "200 µm")}
"""The models have met each step in training, but never one on top of another."""
NO_BOXES = np.empty((0, 4))


def search(image, prepared, model):
    """Return the image's places, chosen without a look at its boxes, and the boxes."""
    unmarked = SiteImage(replace(image, clusters=NO_BOXES), is_fully_read=image.is_benign)
    return search_site_image(unmarked, prepared, model, model.score_in_use), image.clusters


def adapt_and_print(title, searched, model, cancers=None):
    """Adapt to the normal images and to the first `cancers` of the others, and measure on all."""
    with ExitStack() as stack:
        told, truth = (SitePlaces(stack.enter_context(TemporaryFile())) for _ in range(2))
        for number, (one, boxes) in enumerate(searched):
            known = one.site_image
            is_told = len(boxes) and (cancers is None or len(told.targets) < cancers)
            told.add(
                replace(one, site_image=replace(known, cancer=CancerBreast(str(number), True) if is_told else None))
            )
            marked = replace(known.image, clusters=boxes, row=replace(known.image.row, image_id=str(number)))
            truth.add(replace(one, site_image=replace(known, image=marked)))
        detector = Detector(model)
        _, before, after = adapt_score(told, detector, seed=0, progress=Progress(disable=True))
    comparison = compare(truth, before, after, detector.point)
    print(f"## {title}, {len(told.targets)} cancers\n\n{comparison.verdict}\n\n{comparison.table}\n", flush=True)


def simulated_site(images, steps, model):
    for number, image in enumerate(images):
        rng = np.random.default_rng(number)
        altered = start_altering(make_example(image, working_mm=model.working_mm), (), rng)
        for is_cancer in (False, True):
            if is_cancer:
                altered.inserter.cluster(list(Pattern)[rng.choice(len(Pattern), p=SHARES)], densest_of=4)
            boxes = boxes_of(altered.inserter.clusters)
            processed = altered.processed([FOR_TRAINING[step] for step in steps])
            if processed and len(boxes) == is_cancer:
                yield search(replace(processed[0], clusters=boxes), processed[1], model)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("kind", choices=["real", "simulated"])
    parser.add_argument("model", type=Path)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--cancers", nargs="+", type=int, default=[6, 20, 60])
    arguments = parser.parse_args()
    use_one_core()
    model, images = load_model(arguments.model), read_datasets(arguments.folders)
    if arguments.kind == "real":
        known = [image for image in images if image.is_benign or len(image.clusters)]
        searched = [search(image, prepare_image(image, working_mm=model.working_mm), model) for image in known]
        adapt_and_print("A real scanner", searched, model)
        return
    fold_of = assign_folds(images, seed=0)
    unseen = [image for image in images if image.is_benign and fold_of[image.row.patient_id] == 0]
    for name, steps in SITES.items():
        searched = list(simulated_site(unseen, steps, model))
        for cancers in arguments.cancers:
            adapt_and_print(f"{name} (simulated)", searched, model, cancers)


if __name__ == "__main__":
    main()
