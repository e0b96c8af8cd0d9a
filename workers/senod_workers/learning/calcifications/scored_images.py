"""Search an example with a model, and keep what measuring needs: where the possible marks lie, and their scores."""

from dataclasses import dataclass

import numpy as np

from senod_workers.arrays import Mask, Points, Values
from senod_workers.contract import OperatingPoint
from senod_workers.learning.calcifications.examples import Example
from senod_workers.learning.calcifications.simulation import InsertedCluster, boxes_of
from senod_workers.learning.datasets import CLUSTER_TOLERANCE_MM, MarkedImage, distances_to_boxes
from senod_workers.mammography.calcifications.detector import (
    JudgedPlaces,
    find_clusters,
    image_score,
    judge_places,
)
from senod_workers.mammography.calcifications.detector.specks import rate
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

    def best_scores(self, boxes: Values) -> Values:
        """Return the highest score of a group on each box, or 0 if there is none."""
        is_on = distances_to_boxes(self.centres_mm, boxes) <= CLUSTER_TOLERANCE_MM
        best: Values = (is_on * self.scores[:, None]).max(axis=0, initial=0)
        return best

    def has_mark(self, boxes: Values, point: OperatingPoint = OperatingPoint.BALANCED) -> Mask:
        """Tell for each box whether an attention mark lies on it."""
        return self.best_scores(boxes) >= self.least_scores[point]

    def stray_scores(self) -> Values:
        """Return the scores of the groups that lie on no inserted cluster."""
        is_on = distances_to_boxes(self.centres_mm, boxes_of(self.inserted)) <= CLUSTER_TOLERANCE_MM
        stray: Values = self.scores[~is_on.any(axis=1)]
        return stray


def search_example(example: Example, model: Model) -> JudgedPlaces:
    """Rate an example's candidates, and judge the places where its specks gather."""
    return judge_places(example.candidates, rate(example.candidates, model), model.score_in_use.networks)


def score_image(example: Example, judged: JudgedPlaces, score: ClusterScore) -> ScoredImage:
    """Grow and score the clusters at an example's places."""
    clusters = find_clusters(judged, score)
    centres_mm = example.in_mm(np.array([cluster.centre for cluster in clusters]))
    scores = np.array([cluster.score for cluster in clusters])
    return ScoredImage(example.image, example.inserted, centres_mm, scores, image_score(clusters), score.least_scores)
