"""Compare an adapted model with the one that it came from, on patients that it has not learnt from."""

from dataclasses import dataclass

import numpy as np
from scipy.special import logit

from senod_workers.arrays import Values
from senod_workers.contract import OperatingPoint
from senod_workers.learning.calcifications.adaptation.site_places import SitePlaces
from senod_workers.learning.calcifications.fitting.score import BUDGETS
from senod_workers.learning.markdown import markdown_table
from senod_workers.learning.stats import bootstrap_interval
from senod_workers.mammography.calcifications.detector import place_scores
from senod_workers.mammography.calcifications.model import ClusterScore
from senod_workers.mammography.calcifications.shapes import PLACE_FEATURE_COUNT

LEAST_PATIENTS_WITH_CLUSTERS = 3
"""With fewer patients who have a cluster, nothing shows what a new model would miss."""

_IS_CLUSTER, _IS_FOUND, _FALSE_MARKS, _IS_IMAGE = range(4)
"""The columns of a comparison's counts."""


@dataclass(frozen=True)
class Comparison:
    """Both models on the same images.

    `old` and `new` have a row for each cluster and for each fully read image: 1 if it is a cluster, 1 if that has a
    mark, the false marks, and 1 if it is an image.
    """

    patients: list[str]
    old: Values
    new: Values
    point: OperatingPoint
    false_at_equal_sensitivity: float | None = None
    """The new model's false marks an image, at the limit where it finds just as many clusters as the old one."""

    @property
    def verdict(self) -> str:
        """Say whether the new model is better, which needs a gain that chance does not explain, and why."""
        with_clusters = len({patient for patient, row in zip(self.patients, self.old, strict=True) if row[_IS_CLUSTER]})
        if with_clusters < LEAST_PATIENTS_WITH_CLUSTERS:
            return (
                f"The new model is no better as far as can be told: that takes {LEAST_PATIENTS_WITH_CLUSTERS} patients"
                f" with a cluster, and the data set has {with_clusters}. Keep the old one."
            )
        gain, clusters, images = self.new - self.old, self.old[:, _IS_CLUSTER], self.old[:, _IS_IMAGE]
        more_found = self._interval(gain[:, _IS_FOUND], clusters, is_share=False)[0] > 0
        fewer_false = self._interval(gain[:, _FALSE_MARKS], images, is_share=False)[1] < 0
        most_false = max(1.2 * BUDGETS[self.point] * images.sum(), self.old[:, _FALSE_MARKS].sum())
        is_affordable = self.new[:, _FALSE_MARKS].sum() <= most_false
        if gain[:, _IS_FOUND].sum() < 0:
            return "The new model is no better: it finds fewer clusters. Keep the old one."
        if more_found and is_affordable:
            return "The new model is better: it finds more clusters. Run it in shadow before you switch it on."
        if fewer_false:
            return (
                "The new model is better: it finds as many clusters, with fewer false marks."
                " Run it in shadow before you switch it on."
            )
        return "The new model is no better: it shows no clear gain. Keep the old one, and judge more exams."

    @property
    def table(self) -> str:
        """Both models' sensitivity and false marks, with 95% intervals, as Markdown."""
        rows = []
        for name, (clusters, found, false_marks, read) in (("Old", self.old.T), ("New", self.new.T)):
            sensitivity = f"{found.sum():.0f} of {clusters.sum():.0f}"
            if clusters.any():
                sensitivity += " ({:.0%} to {:.0%})".format(*self._interval(found, clusters, is_share=True))
            low, high = self._interval(false_marks, read, is_share=False)
            rows.append([name, sensitivity, f"{false_marks.sum() / read.sum():.2f} ({low:.2f} to {high:.2f})"])
        if self.false_at_equal_sensitivity is not None:
            rows.append(["New, at the old sensitivity", rows[0][1], f"{self.false_at_equal_sensitivity:.2f}"])
        return markdown_table(["Model", "Clusters found", "False marks an image"], rows)

    def _interval(self, counts: Values, totals: Values, *, is_share: bool) -> tuple[float, float]:
        return bootstrap_interval(np.column_stack([counts, totals]), self.patients, is_share=is_share, seed=0) or (0, 1)


def over_limit(evidence: Values, score: ClusterScore, point: OperatingPoint) -> Values:
    """Return by how many log odds each place's score is over the limit of a mark."""
    scores = place_scores(evidence.reshape(-1, PLACE_FEATURE_COUNT + 1), score)
    excess: Values = logit(scores) - logit(score.least_scores[point])
    return excess


def compare(site: SitePlaces, old: Values, new: Values, point: OperatingPoint) -> Comparison:
    """Count two models' marks, given how far each puts each place over its limit."""
    targets, read = site.targets.values(), [places for _, places in site.read_images]

    def best(excess: Values) -> Values:
        return np.array([excess[target.places].max(initial=-np.inf) for target in targets])

    def rows(excess: Values) -> Values:
        of_images = [(0, 0, (excess[places] >= 0).sum(), 1) for places in read]
        return np.array([*((1, is_found, 0, 0) for is_found in best(excess) >= 0), *of_images])

    patients = [*(target.patient for target in targets), *(patient for patient, _ in site.read_images)]
    equal = None
    if read and (found := int((best(old) >= 0).sum())):
        limit = np.sort(best(new))[-found]
        equal = float(np.mean([(new[places] >= limit).sum() for places in read]))
    return Comparison(patients, rows(old), rows(new), point, equal)
