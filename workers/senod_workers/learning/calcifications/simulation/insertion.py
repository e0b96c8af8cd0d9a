"""Insert simulated clusters, and the benign things that resemble them, into real tissue."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import cv2
import numpy as np
from scipy.spatial.distance import cdist

from senod_workers.arrays import Image, Points, Values
from senod_workers.learning.calcifications.simulation.drawing import Canvas
from senod_workers.learning.calcifications.simulation.patterns import (
    FAINT_BELOW,
    HEIGHTS,
    DrawnSpeck,
    Pattern,
    SpeckMaker,
    lay_out,
    log_uniform,
    rotation,
    winding_path,
)

_APART_MM = 32.0
"""The distance that is kept between the middles of drawn clusters."""
_LEAST_SPECKS = 4
_SKIN_MM, _DEEP_MM = 4.0, 12.0
"""Nothing is drawn nearer to the breast's edge than the first. Dense tissue is sought beyond the second."""
_IN_DENSITY_SHARE = 0.3


@dataclass(frozen=True)
class InsertedCluster:
    """A simulated cluster, and the box around its specks: top, left, bottom and right in mm."""

    pattern: Pattern
    box_mm: Values
    is_faint: bool = False


def boxes_of(clusters: Sequence[InsertedCluster]) -> Values:
    """Return the (n, 4) boxes of inserted clusters."""
    return np.reshape([cluster.box_mm for cluster in clusters], (-1, 4))


@dataclass
class Inserter:
    """Chooses places on a canvas, draws there, and remembers every fine speck and cluster."""

    canvas: Canvas
    taken_mm: list[Points]
    """Clusters keep away from these."""
    cutouts: Sequence[Image] = ()
    specks_mm: list[Points] = field(default_factory=list)
    clusters: list[InsertedCluster] = field(default_factory=list)

    def __post_init__(self) -> None:
        step = max(1, round(1 / self.canvas.spacing_mm))
        depth = cv2.distanceTransform(np.pad(self.canvas.breast[::step, ::step], 1), cv2.DIST_L2, 3)[1:-1, 1:-1]
        self._places_mm, self._deep_places_mm = (
            np.argwhere(depth >= min(least_mm, depth.max())) * step * self.canvas.spacing_mm
            for least_mm in (_SKIN_MM, _DEEP_MM)
        )

    def cluster(self, pattern: Pattern, *, densest_of: int = 1) -> None:
        """Draw a cluster at the brightest of `densest_of` random places, unless the breast has no room left."""
        canvas, rng = self.canvas, self.canvas.rng
        places = self._deep_places_mm if densest_of > 1 else self._places_mm
        if self.taken_mm:
            places = places[cdist(places, self.taken_mm).min(axis=1) > _APART_MM]
        if len(places) == 0 or (pattern is Pattern.MOVED and not self.cutouts):
            return
        middle, height = max(rng.choice(places, densest_of), key=canvas.grey_at), log_uniform(rng, *HEIGHTS)
        specks = [speck for speck in lay_out(pattern, height, rng) if canvas.is_in_breast(middle + speck.place_mm)]
        if len(specks) < _LEAST_SPECKS:
            return
        noise, points = canvas.noise_at(middle), middle + np.array([speck.place_mm for speck in specks])
        if pattern is Pattern.MOVED:
            for point in points:
                canvas.cutout(point, noise, self.cutouts[int(rng.integers(len(self.cutouts)))])
        else:
            draw_cluster(canvas, specks, middle, noise)
        self.specks_mm.extend(points)
        self.taken_mm.append(middle)
        is_faint = height < FAINT_BELOW and pattern is not Pattern.MOVED
        self.clusters.append(InsertedCluster(pattern, np.hstack([points.min(axis=0), points.max(axis=0)]), is_faint))
        draw_neighbour(canvas, pattern, points, noise)
        if pattern is Pattern.IN_SCATTER:
            self.scatter()

    def scatter(self) -> None:
        """Draw lone specks all over the breast, one in every 1 to 3 square cm."""
        rng = self.canvas.rng
        places = rng.choice(self._places_mm, int(len(self._places_mm) / rng.uniform(100, 300)))
        for speck in SpeckMaker(rng, 16, 0.12).specks(places + rng.uniform(0, 1, places.shape), pieces=0):
            self.canvas.speck(speck, np.zeros(2), self.canvas.noise_at(speck.place_mm))
            self.specks_mm.append(speck.place_mm)

    def benign(self) -> None:
        """Draw two arteries, some coarse calcifications, and three foreign bodies, clear of the clusters."""
        canvas, rng, places = self.canvas, self.canvas.rng, self._places_mm
        if self.taken_mm:
            places = places[cdist(places, self.taken_mm).min(axis=1) > _APART_MM / 2]
        for index, place in enumerate(rng.choice(places, 11) if len(places) else ()):
            noise = canvas.noise_at(place)
            if index < 2:
                canvas.artery(winding_path(rng, place, rng.uniform(12, 45), bend=log_uniform(rng, 0.04, 0.3)), noise)
            elif index < 5:
                canvas.foreign(place, noise)
            else:
                canvas.coarse(place, noise)


def draw_cluster(canvas: Canvas, specks: Sequence[DrawnSpeck], middle_mm: Points, noise: float) -> None:
    """Draw the specks of a cluster, sometimes in a patch of denser tissue."""
    if canvas.rng.random() < _IN_DENSITY_SHARE:
        canvas.density(middle_mm + canvas.rng.normal(0, 1, 2), noise)
    for speck in specks:
        canvas.speck(speck, middle_mm, noise)


def draw_neighbour(canvas: Canvas, pattern: Pattern, specks_mm: Points, noise: float) -> None:
    """Draw the artery or the coarse calcification that the pattern has beside its specks, if it has one."""
    rng = canvas.rng
    outermost = specks_mm[np.linalg.norm(specks_mm - specks_mm.mean(axis=0), axis=1).argmax()]
    if pattern is Pattern.ON_ARTERY:
        canvas.artery(winding_path(rng, outermost, rng.uniform(30, 60), bend=0.08), noise)
    elif pattern is Pattern.BY_BODY:
        canvas.coarse(outermost + rng.uniform(1, 4) * rotation(rng)[0], noise)
