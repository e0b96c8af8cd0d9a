"""The second stage: from candidates to specks, each with the chance that it is a calcification."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import logit

from senod_workers.arrays import Points, Values
from senod_workers.mammography.calcifications.candidates import Candidates
from senod_workers.mammography.calcifications.model import Calibration, Model, Svm, logistic, unpack
from senod_workers.mammography.calcifications.network import rate_patches

SHORTLIST = 250
COMPANY_MM = 12.0
LEAST_ALONE = 0.01
"""Company cannot make a calcification of a speck that is less certain than this by itself."""


@dataclass(frozen=True)
class Specks:
    """One for each calcification, the most certain first. Points are in the working image."""

    indices: Values
    """Among the candidates."""
    points: Points
    long_axis_mm: Values
    certainties: Values


def rate(candidates: Candidates, model: Model) -> Specks:
    """Give the candidates their certainties, and keep one for each calcification."""
    shortlist, evidence = weigh(candidates, model.svm, [unpack(network) for network in model.networks])
    return calibrate(candidates, shortlist, evidence, model.calibration)


def weigh(candidates: Candidates, svm: Svm, networks: Sequence[Values]) -> tuple[Values, Values]:
    """Return the candidates that the SVM rates highest, and for each its margin and the networks' logit."""
    margins = svm.decide(candidates.features)
    shortlist = np.argsort(-margins, kind="stable")[:SHORTLIST]
    return shortlist, np.stack([margins[shortlist], rate_patches(networks, candidates.patches[shortlist])], axis=1)


def calibrate(candidates: Candidates, shortlist: Values, evidence: Values, calibration: Calibration) -> Specks:
    """Turn the classifiers' evidence on the shortlist into specks with certainties."""
    kept, context = in_company(candidates, shortlist, logistic(calibration.alone, evidence))
    certainties = logistic(calibration.in_company, context)
    order = np.argsort(-certainties, kind="stable")
    kept = kept[order]
    return Specks(kept, *_whole_bodies(candidates, kept), certainties[order])


def in_company(candidates: Candidates, shortlist: Values, alone: Values) -> tuple[Values, Values]:
    """Return the best candidate of each calcification, and for each its own odds and its neighbours' count.

    Calcifications come in groups, so a faint speck is likelier to be one where others are near.
    """
    order = np.argsort(-alone, kind="stable")[: np.count_nonzero(alone >= LEAST_ALONE)]
    indices, alone = shortlist[order], alone[order]
    points_mm, sizes_mm = candidates.points[indices] * candidates.spacing_mm, candidates.long_axis_mm[indices]
    apart_mm, bodies = cdist(points_mm, points_mm), candidates.bodies[indices]
    same = (apart_mm < 0.6 * np.maximum.outer(sizes_mm, sizes_mm)) | (bodies[:, None] == bodies)
    kept = np.ones(len(indices), dtype=bool)
    for index in range(len(indices)):
        if kept[index]:
            kept[index + 1 :] &= ~same[index, index + 1 :]
    alone, apart_mm = alone[kept], apart_mm[kept][:, kept]
    near = np.exp(-0.5 * (apart_mm / COMPANY_MM) ** 2) @ alone - alone
    return indices[kept], np.stack([logit(np.minimum(alone, 1 - 1e-9)), np.log(0.1 + near)], axis=1)


def _whole_bodies(candidates: Candidates, indices: Values) -> tuple[Points, Values]:
    """Return the place and length of each speck. One with several peaks spans them all."""
    points, sizes_mm = candidates.points[indices].astype(np.float64), candidates.long_axis_mm[indices]
    for place, body in enumerate(candidates.bodies[indices]):
        parts = candidates.bodies == body
        if parts.sum() > 1:
            peaks = candidates.points[parts]
            span_mm = cdist(peaks, peaks).max() * candidates.spacing_mm + candidates.long_axis_mm[parts].min()
            points[place], sizes_mm[place] = peaks.mean(axis=0), max(sizes_mm[place], span_mm)
    return points, sizes_mm
