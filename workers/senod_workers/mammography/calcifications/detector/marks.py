"""Choose what to report at an operating point: attention marks, benign groups, single calcifications and artefacts."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from senod_workers.arrays import Mask, Points, Values
from senod_workers.mammography.calcifications.detector.chains import FINE_UP_TO_MM, MIN_MEMBERS, group, group_odds
from senod_workers.mammography.calcifications.detector.cluster_score import CandidateCluster
from senod_workers.mammography.calcifications.detector.specks import Specks, kinds
from senod_workers.mammography.calcifications.findings import Appearance
from senod_workers.mammography.calcifications.model import Calibration, CertaintyLimits, logistic

SKIN_MM = 2.0
"""Skin is about this thick. Only where it is seen edge on can a calcification be placed in it."""
DIFFUSE_FROM = 20
"""This many fine calcifications outside a group make the image's scatter diffuse."""
_VASCULAR_SHARE = 0.35
"""Many pieces of an artery look fine by themselves, so less than half decides a group."""
_SURELY_FOREIGN = 0.85
"""A body with less of a chance than this is more often a dense calcification than metal."""
_LEAST_ARTEFACT = 0.1
"""The certainty under which a line is most often a ligament or a fold of skin, and is not reported."""


@dataclass(frozen=True)
class Group:
    """A cluster to report."""

    members: Values
    """Indices among the specks, the most certain first."""
    centre: Points
    certainty: float
    kind: Appearance
    score: float
    needs_attention: bool


@dataclass(frozen=True)
class Selection:
    """What to report of an image's specks."""

    groups: list[Group]
    singles: Values
    artefacts: Values
    kinds: list[Appearance]
    """Of every speck."""


def choose_marks(
    specks: Specks,
    clusters: Sequence[CandidateCluster],
    calibration: Calibration,
    limits: CertaintyLimits,
    least_score: float,
) -> Selection:
    """Mark the clusters of `least_score` or more, then group and type the specks that are left."""
    has_edge = np.array([outline is not None for outline in specks.outlines], dtype=bool)
    is_artefact = specks.kinds[:, kinds.FOREIGN] > np.where(has_edge, _SURELY_FOREIGN, 0.5)
    is_free, groups = ~is_artefact, []
    own = _own_kinds(specks)

    def add(members: Values, centre: Points, kind: Appearance, score: float) -> None:
        certainty = group_certainty(specks, members, calibration)
        groups.append(Group(members, centre, certainty, kind, score, needs_attention=score >= least_score))
        is_free[members] = False
        own[members[own[members] != Appearance.COARSE]] = kind

    scores = np.zeros(len(own))
    for cluster in clusters:
        if cluster.score < least_score:
            scores[cluster.members] = cluster.score
        else:
            members = _by_certainty(specks, cluster.members)
            count = max(MIN_MEMBERS, int(np.count_nonzero(specks.certainties[members] >= limits.member)))
            own[members] = Appearance.FINE
            add(members[:count], cluster.centre, Appearance.FINE, cluster.score)
    is_scatter = is_free & (own == Appearance.FINE) & (specks.certainties >= limits.member)
    for members in free_chains(specks, is_free, limits.member):
        if group_certainty(specks, members, calibration) >= limits.cluster:
            is_diffuse = is_scatter.sum() - is_scatter[members].sum() >= DIFFUSE_FROM
            centre = np.average(specks.points[members], axis=0, weights=specks.certainties[members])
            add(members, centre, _group_kind(specks, members, is_diffuse=is_diffuse), float(scores[members].max()))
    if (is_scatter & is_free).sum() >= DIFFUSE_FROM:
        own[is_free & (own == Appearance.FINE)] = Appearance.DIFFUSE
    is_listed = is_artefact & has_edge & (specks.own_certainties >= _LEAST_ARTEFACT)
    singles = _by_certainty(specks, np.flatnonzero(is_free & (specks.certainties >= limits.single)))
    return Selection(groups, singles, np.flatnonzero(is_listed), own.tolist())


def free_chains(specks: Specks, is_free: Mask, least: float) -> list[Values]:
    """Return the chains of free specks with `least` certainty or more that hold enough small ones, largest first."""
    eligible = np.flatnonzero(is_free & (specks.certainties >= least))
    found = [_by_certainty(specks, eligible[indices]) for indices in group(specks.points_mm[eligible])]
    is_small = specks.long_axis_mm <= FINE_UP_TO_MM
    return sorted((members for members in found if is_small[members].sum() >= MIN_MEMBERS), key=len, reverse=True)


def group_certainty(specks: Specks, members: Values, calibration: Calibration) -> float:
    """Return the chance that a group is made of real calcifications."""
    return float(logistic(calibration.cluster, np.array([group_odds(specks.certainties[members])])))


def _by_certainty(specks: Specks, indices: Values) -> Values:
    ordered: Values = indices[np.argsort(-specks.certainties[indices], kind="stable")]
    return ordered


def _own_kinds(specks: Specks) -> Values:
    """Return the `Appearance` of each speck by itself, as an array of objects."""
    own = np.array([Appearance.FINE] * len(specks.own_certainties), dtype=object)
    own[specks.skin_mm < SKIN_MM] = Appearance.SKIN
    own[(specks.kinds[:, kinds.COARSE] > 0.5) | (specks.long_axis_mm > FINE_UP_TO_MM)] = Appearance.COARSE
    own[specks.kinds[:, kinds.VASCULAR] > 0.5] = Appearance.VASCULAR
    return own


def _group_kind(specks: Specks, members: Values, *, is_diffuse: bool) -> Appearance:
    shares = specks.kinds[members].mean(axis=0)
    if shares[kinds.VASCULAR] > max(_VASCULAR_SHARE, shares[kinds.COARSE]):
        return Appearance.VASCULAR
    if shares[kinds.COARSE] > _VASCULAR_SHARE:
        return Appearance.COARSE
    if np.median(specks.skin_mm[members]) < SKIN_MM:
        return Appearance.SKIN
    return Appearance.DIFFUSE if is_diffuse else Appearance.FINE
