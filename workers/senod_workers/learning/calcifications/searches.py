"""Search an example with a model, and keep what measuring needs: where the possible marks lie, and their scores."""

from dataclasses import dataclass

import numpy as np

from senod_workers.arrays import Points, Values
from senod_workers.learning.calcifications.examples import Example
from senod_workers.learning.calcifications.simulation.insertion import InsertedCluster
from senod_workers.learning.datasets import CLUSTER_TOLERANCE_MM, MarkedImage, distances_to_boxes
from senod_workers.mammography.calcifications.detector.cluster_score import (
    JudgedPlaces,
    find_clusters,
    image_score,
    judge_places,
)
from senod_workers.mammography.calcifications.detector.specks.rating import rate
from senod_workers.mammography.calcifications.model import ClusterScore, LeastScores, Model


@dataclass(frozen=True)
class ScoredImage:
    """An image's candidate clusters, in mm from its stored corner, with its own score and its model's limits."""

    image: MarkedImage
    inserted: tuple[InsertedCluster, ...]
    centres_mm: Points
    scores: Values
    score: float
    least_scores: LeastScores

    @property
    def inserted_boxes(self) -> Values:
        """Return the (n, 4) boxes of the inserted clusters."""
        return np.reshape([cluster.box_mm for cluster in self.inserted], (-1, 4))

    def best_scores(self, boxes: Values) -> Values:
        """Return the highest score of a group on each box, or 0 if there is none."""
        is_on = distances_to_boxes(self.centres_mm, boxes) <= CLUSTER_TOLERANCE_MM
        best: Values = (is_on * self.scores[:, None]).max(axis=0, initial=0)
        return best

    def stray_scores(self) -> Values:
        """Return the scores of the groups that lie on no inserted cluster."""
        is_on = distances_to_boxes(self.centres_mm, self.inserted_boxes) <= CLUSTER_TOLERANCE_MM
        stray: Values = self.scores[~is_on.any(axis=1)]
        return stray


def search(example: Example, model: Model) -> JudgedPlaces:
    """Rate an example's candidates, and judge the places where its specks gather."""
    return judge_places(example.candidates, rate(example.candidates, model), model.score_in_use.networks)


def summarise(example: Example, judged: JudgedPlaces, score: ClusterScore) -> ScoredImage:
    """Grow and score the clusters at an example's places."""
    clusters = find_clusters(judged, score)
    centres_mm = example.in_mm(np.array([cluster.centre for cluster in clusters]))
    scores = np.array([cluster.score for cluster in clusters])
    return ScoredImage(example.image, example.inserted, centres_mm, scores, image_score(clusters), score.least_scores)
