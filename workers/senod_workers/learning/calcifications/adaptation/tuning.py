"""Fine-tune a model's cluster networks on a site's places.

Each network learns without one fold of the patients, and then judges that fold. Drawn clusters stay in every batch and
the steps are small, so that the networks keep what they know of the kinds of cluster that the site has not shown them.
"""

from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from scipy.special import logit

from senod_workers.arrays import Values
from senod_workers.contract import OperatingPoint
from senod_workers.learning.calcifications.adaptation.site_places import SitePlaces
from senod_workers.learning.calcifications.fitting.batches import BatchMaker, TrainingWindows
from senod_workers.learning.calcifications.fitting.cluster_network import batch_loss
from senod_workers.learning.calcifications.fitting.resnet import ResNet
from senod_workers.learning.calcifications.folds import FOLDS, THREADS
from senod_workers.learning.calcifications.simulation import Overlays
from senod_workers.learning.descent import descend
from senod_workers.mammography.calcifications.detector import crop_of, judge_crops, place_scores
from senod_workers.mammography.calcifications.model import ClusterNetwork, ClusterScore

LEAST_STEPS, MOST_STEPS = 300, 1500
"""Between these, a network takes a step for every five false places."""
RATE = 1e-3
DRAWN_CLUSTERS = 3000
_DOUBT = 0.05
"""The chance that a true fine group is among the false places, as a stable one on a normal exam may be."""
_UNSEEN_IF_SURE, _UNSEEN_IF_UNSURE = 1.0, 20.0
"""The odds, against a place at the default limit, that a target is none of its places."""


def steps_for(site: SitePlaces) -> int:
    """Return how many steps each network takes."""
    return int(np.clip(len(site.false) // 5, LEAST_STEPS, MOST_STEPS))


def tune_networks(
    site: SitePlaces,
    old: ClusterScore,
    fold_of: Mapping[str, int],
    working_mm: float,
    *,
    seed: int,
    on_step: Callable[[], None],
) -> tuple[list[ClusterNetwork], Values]:
    """Return the new networks, and each place's evidence with the odds from the one that has not seen its patient."""
    evidence, folds = np.array(site.evidence), np.array([fold_of[patient] for patient in site.patients])
    overlays, scores = Overlays.draw(working_mm, DRAWN_CLUSTERS, seed=seed), place_scores(evidence, old)
    true = _chances_of_being_true(site, scores, old.least_scores[OperatingPoint.BALANCED])

    def tune(fold: int) -> ClusterNetwork:
        false = [place for place in site.false if folds[place] != fold]
        windows = TrainingWindows(
            real=site.windows({place: chance for place, chance in true.items() if folds[place] != fold}),
            inserted=site.windows({}),
            false=site.windows({place: min(scores[place], 0.1) ** 0.3 for place in false}, _DOUBT),
            tissue=site.windows(dict.fromkeys(false, 1.0), _DOUBT),
        )
        network = ResNet.read(old.networks[fold % len(old.networks)])
        loss = batch_loss(network, BatchMaker(windows, overlays, np.random.default_rng([seed, 5, fold])))
        parameters = network.matrices, network.other_parameters
        descend(loss, *parameters, steps=steps_for(site), rate=RATE, decay=0, on_step=on_step)
        tuned = network.stored()
        for place in np.flatnonzero(folds == fold).tolist():
            evidence[place, -1] = judge_crops([tuned] * 2, [crop_of(site.picture(place), working_mm)])[0]
        return tuned

    with ThreadPoolExecutor(THREADS) as pool:
        return list(pool.map(tune, range(FOLDS))), evidence


def _chances_of_being_true(site: SitePlaces, scores: Values, least_score: float) -> dict[int, float]:
    """Share each target out among the places that may be it, by their odds under the old model."""
    chances: dict[int, float] = {}
    for target in site.targets.values():
        odds = np.exp(logit(scores[target.places]) - logit(least_score))
        unseen = _UNSEEN_IF_SURE if target.is_sure else _UNSEEN_IF_UNSURE
        chances.update(zip(target.places, (odds / (odds.sum() + unseen)).tolist(), strict=True))
    return chances
