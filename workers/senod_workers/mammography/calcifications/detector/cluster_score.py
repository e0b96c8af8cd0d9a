"""Score each place by the specks there and by the network's view of it, and grow the places into clusters."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from senod_workers.arrays import Mask, Points, Values
from senod_workers.mammography.calcifications.detector.chains import chain_from, distances
from senod_workers.mammography.calcifications.detector.cluster_network import judge_crops
from senod_workers.mammography.calcifications.detector.crops import crop_of, cut_window
from senod_workers.mammography.calcifications.detector.places import Places, cluster_weights, find_places
from senod_workers.mammography.calcifications.detector.specks import Candidates, Specks
from senod_workers.mammography.calcifications.detector.specks.kinds import FINE, FOREIGN
from senod_workers.mammography.calcifications.model import ClusterNetwork, ClusterScore, to_chances

LOWEST_SCORE = 1e-5
"""The score of an image in which no specks gather anywhere."""
_GROWTH_MM = 3.0
"""A cluster reaches beyond its place in steps of up to this, from one speck that looks clustered to the next."""
_LEAST_FINE = 0.25
"""The chance of being fine from which a speck may be a member. It is low, so that a doubt leads to a mark."""


@dataclass(frozen=True)
class JudgedPlaces:
    """An image's specks, the places where they gather, and the evidence at each."""

    specks: Specks
    places: Places
    evidence: Values
    """A row a place: its features, and then the network's log odds."""


@dataclass(frozen=True)
class CandidateCluster:
    """A group of specks that gets a mark if its score is high enough."""

    members: Values
    """Indices among the specks."""
    centre: Points
    score: float
    place: int
    """The index of the place that it grew from."""


def judge_places(candidates: Candidates, specks: Specks, networks: Sequence[ClusterNetwork]) -> JudgedPlaces:
    """Find where the specks gather, and show each place to the networks."""
    places, spacing_mm = find_places(specks), candidates.spacing_mm
    odds = np.zeros(len(places.centres))
    if networks:  # a model of format 2 has none
        crops = [crop_of(cut_window(candidates.image, centre, spacing_mm), spacing_mm) for centre in places.centres]
        odds = judge_crops(networks, crops)
    return JudgedPlaces(specks, places, np.column_stack([places.features, odds]))


def place_scores(evidence: Values, score: ClusterScore) -> Values:
    """Return each place's score: the mean of the chances that the curves give it.

    Clusters are rare, so a mark needs only a small chance, and any one curve can earn it.
    """
    curves = np.array(score.curves)
    chances = to_chances(evidence @ curves[:, :-1].T + curves[:, -1] + score.offset)
    scores: Values = np.clip(chances.mean(axis=1), LOWEST_SCORE, 1 - LOWEST_SCORE)
    return scores


def find_clusters(judged: JudgedPlaces, score: ClusterScore) -> list[CandidateCluster]:
    """Return groups that share no speck, the highest score first. A place that a better one has grown over is none."""
    specks, scores = judged.specks, place_scores(judged.evidence, score)
    weights, is_free = cluster_weights(specks) + 1e-9, np.ones(len(specks.points), bool)
    is_calcium, looks_clustered = specks.kinds[:, FOREIGN] < 0.5, specks.clustered > 0
    may_be_member = is_calcium & (looks_clustered | (specks.kinds[:, FINE] > _LEAST_FINE))
    is_linked, clusters = distances(specks.points_mm) <= _GROWTH_MM, []
    for place in np.argsort(-scores, kind="stable"):
        own = judged.places.members[place]
        if np.average(is_free[own], weights=weights[own]) < 0.5:
            continue
        own = own[is_free[own] & is_calcium[own]]
        if may_be_member[own].any():
            own = own[may_be_member[own]]
        members = np.flatnonzero(_grown(own, is_linked, is_free & may_be_member & looks_clustered))
        if len(members):
            is_free[members] = False
            centre = np.average(specks.points[members], axis=0, weights=weights[members])
            clusters.append(CandidateCluster(members, centre, float(scores[place]), int(place)))
    return clusters


def image_score(clusters: Sequence[CandidateCluster]) -> float:
    """Return the score of an image's best group."""
    return clusters[0].score if clusters else LOWEST_SCORE


def _grown(members: Values, is_linked: Mask, may_join: Mask) -> Mask:
    """Flag the members, and the specks that may join and hang on one of them by a chain of such specks."""
    is_member = np.isin(np.arange(len(may_join)), members)
    return is_member | chain_from(is_member & may_join, is_linked & may_join)
