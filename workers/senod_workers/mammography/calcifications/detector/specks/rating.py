"""The second stage: from candidates to specks, each with its kind and the chance that it is a calcification."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from senod_workers.arrays import Mask, Points, Values
from senod_workers.mammography.calcifications.detector.chains import distances
from senod_workers.mammography.calcifications.detector.specks.bodies import Body, find_body, is_opaque
from senod_workers.mammography.calcifications.detector.specks.candidates import Candidates
from senod_workers.mammography.calcifications.detector.specks.kinds import COARSE, FINE, FOREIGN, VASCULAR, rate_kinds
from senod_workers.mammography.calcifications.detector.specks.network import rate_patches
from senod_workers.mammography.calcifications.model import Model, Svm, logistic, to_log_odds, unpack
from senod_workers.mammography.calcifications.shapes import KIND_COUNT

LIKELY_MARGIN = -0.2
SHORTLIST, MAX_SHORTLIST = 200, 1500
"""The networks see every candidate with an SVM margin over `LIKELY_MARGIN`, and this many more, up to the limit."""
NEIGHBOURS_MM = 12.0
LEAST_OWN_CERTAINTY = 0.004
"""The least certainty at which neighbouring specks can raise a speck's own."""
_ON_BODY_MM, _BESIDE_BODY_MM = 0.2, 0.7
"""A peak this near a body's outline is part of it: any peak at the first distance, a coarse one at the second."""
_SURELY_CLUSTERED = 1.0
"""The log odds above which a fine speck is never taken to be part of a coarse body."""
_LONGEST_MM = 35.0
"""Nothing longer is one calcification."""
_MM_A_PEAK = 2.5
"""A large calcification has a peak in about every such length. A bright region with fewer is tissue."""
_BLURRED_SHARE = 0.1
"""What is left of the certainty of a peak that looks coarse but has no edge. Most are vessels seen end on."""


@dataclass(frozen=True)
class Specks:
    """One entry for each calcification or foreign body. Points are in the working image."""

    indices: Values
    """Of each one's best candidate."""
    points: Points
    long_axis_mm: Values
    skin_mm: Values
    kinds: Values
    """(n, 4) chances, in the order of `kinds.py`."""
    clustered: Values
    """The log odds, by the picture around each, that it is part of a cluster that needs attention."""
    outlines: tuple[Points | None, ...]
    """Of those that were outlined as bodies."""
    own_certainties: Values
    """The certainty of each from its own looks."""
    certainties: Values
    """The same, given its neighbours too."""
    spacing_mm: float

    @property
    def points_mm(self) -> Points:
        """Return the points in mm from the working image's corner."""
        return self.points * self.spacing_mm


def rate(candidates: Candidates, model: Model) -> Specks:
    """Give the candidates their certainties and kinds, and keep one for each calcification."""
    shortlist, evidence = weigh(candidates, model.svm, [unpack(network) for network in model.networks])
    kind_networks = [unpack(network) for network in model.kind_networks]
    specks = separate(candidates, shortlist, logistic(model.calibration.alone, evidence), kind_networks)
    return with_neighbours(specks, model.calibration.in_company)


def weigh(candidates: Candidates, svm: Svm, networks: Sequence[Values]) -> tuple[Values, Values]:
    """Return the candidates that the SVM rates highest, and for each its margin and the networks' logit.

    The list grows with the likely ones, so that an artery or dust cannot push a cluster off it.
    """
    margins = svm.decide(candidates.features)
    count = min(MAX_SHORTLIST, SHORTLIST + int(np.count_nonzero(margins > LIKELY_MARGIN)))
    shortlist = np.argsort(-margins, kind="stable")[:count]
    return shortlist, np.column_stack([margins[shortlist], rate_patches(networks, candidates.patches[shortlist])])


def separate(candidates: Candidates, shortlist: Values, certainties: Values, kind_networks: Sequence[Values]) -> Specks:
    """Return one speck for each calcification among the shortlist, given each candidate's own certainty."""
    order = np.argsort(-certainties, kind="stable")[: np.count_nonzero(certainties >= LEAST_OWN_CERTAINTY)]
    indices, certainties = shortlist[order], certainties[order]
    kinds, clustered = rate_kinds(candidates, indices, kind_networks)
    points, sizes_mm = candidates.points[indices].astype(np.float64), candidates.long_axis_mm[indices]
    bodies, is_blurred = _bodies(candidates, indices, kinds, clustered)
    certainties = np.where(is_blurred, _BLURRED_SHARE * certainties, certainties)
    kept, outlines = certainties >= LEAST_OWN_CERTAINTY, {}
    for parts, body in bodies:
        best = parts[0]
        kept[parts] = parts == best
        outlines[best] = candidates.from_coarse(body.outline)
        points[best], sizes_mm[best] = (outlines[best].min(axis=0) + outlines[best].max(axis=0)) / 2, body.long_axis_mm
        solid = kinds[parts].sum(axis=0) * np.isin(range(KIND_COUNT), [COARSE, FOREIGN])
        # What the image's edge cuts off cannot be seen whole, and is most often a film's clear corner or a label.
        is_cut_off = (body.outline <= 0).any() or (body.outline >= np.subtract(candidates.coarse_image.shape, 1)).any()
        is_foreign = is_cut_off or is_opaque(candidates.image, outlines[best], candidates.spacing_mm)
        kinds[best] = np.eye(KIND_COUNT)[FOREIGN] if is_foreign else solid / solid.sum()
    # A peak within a speck's own width is that speck again. A body has claimed its peaks by its outline.
    widths_mm = np.where(np.isin(np.arange(len(indices)), list(outlines)), 0, sizes_mm)
    same = distances(points) * candidates.spacing_mm < 0.6 * np.maximum.outer(widths_mm, widths_mm)
    for index in range(len(indices)):
        if kept[index]:
            kept[index + 1 :] &= ~same[index, index + 1 :] | (widths_mm[index + 1 :] == 0)
    return Specks(
        indices=indices[kept],
        points=points[kept],
        long_axis_mm=sizes_mm[kept],
        skin_mm=candidates.skin_mm[indices[kept]],
        kinds=kinds[kept],
        clustered=clustered[kept],
        outlines=tuple(outlines.get(index) for index in np.flatnonzero(kept)),
        own_certainties=certainties[kept],
        certainties=certainties[kept],
        spacing_mm=candidates.spacing_mm,
    )


def neighbour_evidence(specks: Specks) -> Values:
    """Return each speck's own log odds, and the log of the number of small calcifications to be expected near it."""
    small = specks.own_certainties * specks.kinds[:, [FINE, VASCULAR]].sum(axis=1)
    near = np.exp(-0.5 * (distances(specks.points_mm) / NEIGHBOURS_MM) ** 2) @ small - small
    return np.stack([to_log_odds(np.minimum(specks.own_certainties, 1 - 1e-9)), np.log(0.1 + near)], axis=1)


def with_neighbours(specks: Specks, curve: tuple[float, ...]) -> Specks:
    """Return the specks with their final certainties. A faint one is likelier to be real where others are near."""
    return replace(specks, certainties=logistic(curve, neighbour_evidence(specks)))


def _bodies(
    candidates: Candidates, indices: Values, kinds: Values, clustered: Values
) -> tuple[list[tuple[Values, Body]], Mask]:
    """Return each coarse or foreign body with its peaks, as places in `indices`. Flag the peaks that only seem one."""
    peaks, is_solid = candidates.to_coarse(candidates.points[indices]), kinds[:, [COARSE, FOREIGN]].sum(axis=1) > 0.5
    owners, is_blurred = np.full(len(indices), -1), np.zeros(len(indices), dtype=bool)
    coarse_image = candidates.coarse_image.astype(np.float32, copy=False)
    bodies: dict[int, Body] = {}
    for seed in np.flatnonzero(is_solid).tolist():
        if owners[seed] >= 0:
            continue
        noise, is_foreign = float(candidates.noise[indices[seed]]), kinds[seed].argmax() == FOREIGN
        body = find_body(coarse_image, peaks[seed], noise, is_foreign=is_foreign)
        is_part = np.arange(len(peaks)) == seed
        if body is not None:
            is_part |= body.distances_mm(peaks) < np.where(is_solid, _BESIDE_BODY_MM, _ON_BODY_MM)
        if body is None or (not is_foreign and body.long_axis_mm > _MM_A_PEAK * (1 + is_part.sum())):
            is_blurred[seed] = True
            continue
        # A dense cluster or an artery may be joined too. When its peaks say so, they stay apart.
        shares = kinds[is_part].mean(axis=0)
        is_plausible = (
            shares[FOREIGN] > 0.5 if body.long_axis_mm > _LONGEST_MM else shares[[FINE, VASCULAR]].max() < 0.6
        )
        is_larger = all(body.long_axis_mm > bodies[other].long_axis_mm for other in set(owners[is_part]) - {-1})
        if is_plausible and is_larger:
            is_part &= is_solid | (clustered < _SURELY_CLUSTERED)
            owners[is_part | np.isin(owners, owners[is_part & (owners >= 0)])] = seed
            bodies[seed] = body
    owned = [(np.flatnonzero(owners == seed), bodies[seed]) for seed in np.unique(owners[owners >= 0])]
    return owned, is_blurred & (owners < 0)
