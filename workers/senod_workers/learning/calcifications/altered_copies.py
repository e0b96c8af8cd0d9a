"""Altered copies of real images: with clusters and benign things drawn in, and under another machine's processing.

They are needed because real clusters are few, no data set says which calcifications are arteries, and the real images
come from one scanner.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from senod_workers.arrays import Image, Points
from senod_workers.images.xray import mammogram_from_pixels
from senod_workers.learning.calcifications.examples import (
    CLUSTERED,
    IN_DUCT,
    NEAR_MARK_MM,
    ON_MARK_MM,
    POSITIVE,
    UNKNOWN,
    Example,
    first_on_each,
    label_candidates,
)
from senod_workers.learning.calcifications.simulation import (
    EQUALISED,
    FILM,
    FOR_TRAINING,
    IN_DUCTS,
    SHARES,
    Canvas,
    GreyImage,
    Inserter,
    Pattern,
    Processing,
    boxes_of,
)
from senod_workers.learning.datasets import MarkedImage, box_centres, distances_to_boxes, read_pixels
from senod_workers.mammography.calcifications.detector.specks.kinds import FINE, VASCULAR
from senod_workers.mammography.working_image import WorkingImage, working_image
from senod_workers.reasons import NotSearchedError

CLUSTERS_AN_IMAGE = 3
_UNPROCESSED_SHARE = 0.3
_CLEAR_OF_CLUSTER_MM = 4.0
_POSITIVES_A_COPY = 12
"""Of inserted fine specks. More would outweigh the real ones in the classifiers."""
_DENSEST_OF = (1, 4, 30)
"""Most real clusters lie in dense tissue. One of these is drawn for `Inserter.cluster`."""


@dataclass(frozen=True)
class AlteredImage:
    """A real image with things drawn into it, before any processing."""

    original: Example
    inserter: Inserter
    head: tuple[int, int] | None

    def example(self, steps: Sequence[Processing] = ()) -> Example | None:
        """Process the picture and label its candidates. Return nothing if the daemon would refuse it."""
        if (processed := self.processed(steps)) is None:
            return None
        example = label_candidates(*processed)
        self._label_inserted(example)
        return replace(example, cutouts=(), inserted=tuple(self.inserter.clusters), is_copy=True)

    def processed(self, steps: Sequence[Processing]) -> tuple[MarkedImage, WorkingImage] | None:
        """Return the image at its new pixel size, and its working image, or nothing if the daemon would refuse it."""
        canvas, image = self.inserter.canvas, self.original.image
        exposure = GreyImage(canvas.pixels, canvas.spacing_mm)
        for step in steps:
            exposure = step(exposure, canvas.rng)
        try:
            mammogram = mammogram_from_pixels(exposure.pixels, (exposure.spacing_mm,) * 2)
            working_mm = self.original.candidates.spacing_mm
            prepared = working_image(mammogram, view=image.row.view, head=self.head, working_mm=working_mm)
        except NotSearchedError:
            return None
        return replace(image, row=replace(image.row, spacing_mm=exposure.spacing_mm)), prepared

    def _label_inserted(self, example: Example) -> None:
        """Label the candidates on what was drawn, in place. An artery's teach only their kind."""
        canvas, points_mm = self.inserter.canvas, example.in_mm(example.candidates.points)
        to_specks = distances_to_boxes(points_mm, np.tile(np.reshape(self.inserter.specks_mm, (-1, 2)), 2))
        bodies = canvas.bodies[_pixels_at(points_mm, canvas)]
        is_on_body = bodies > 0
        example.labels[(to_specks < NEAR_MARK_MM).any(axis=1) | is_on_body] = UNKNOWN

        kind_of_body = np.array([UNKNOWN, *canvas.kinds])
        example.kinds[is_on_body] = kind_of_body[bodies[is_on_body]]
        solid_bodies = np.flatnonzero(~np.isin(kind_of_body, (UNKNOWN, VASCULAR)))
        example.labels[first_on_each(bodies[:, None] == solid_bodies)] = POSITIVE

        fine = first_on_each((to_specks < ON_MARK_MM) & ~is_on_body[:, None])
        boxes = boxes_of(self.inserter.clusters)
        to_cluster = distances_to_boxes(points_mm, boxes).min(axis=1, initial=np.inf)
        example.kinds[(to_cluster < _CLEAR_OF_CLUSTER_MM) & ~is_on_body] = UNKNOWN
        example.kinds[fine[to_cluster[fine] > _CLEAR_OF_CLUSTER_MM]] = FINE
        example.kinds[fine[to_cluster[fine] < ON_MARK_MM]] = CLUSTERED
        is_linear = np.array([cluster.pattern in IN_DUCTS for cluster in self.inserter.clusters], dtype=bool)
        in_duct = fine[(distances_to_boxes(points_mm[fine], boxes[is_linear]) < ON_MARK_MM).any(axis=1)]
        example.kinds[in_duct] = IN_DUCT
        for specks in (fine, fine, in_duct):  # a third of the positives come from the ducts
            example.labels[canvas.rng.permutation(specks)[: _POSITIVES_A_COPY // 3]] = POSITIVE


def start_altering(original: Example, cutouts: Sequence[Image], rng: np.random.Generator) -> AlteredImage:
    """Read an example's image again, ready to draw on. `cutouts` are other patients' specks."""
    image = original.image
    mammogram, head = read_pixels(image.path, image.source, spacing_mm=image.row.spacing_mm)
    pixels = mammogram.density - mammogram.density.min()
    canvas = Canvas(pixels, image.row.spacing_mm, original.breast_mm, rng)
    return AlteredImage(original, Inserter(canvas, list(box_centres(image.clusters)), cutouts), head)


def insert_clusters(altered: AlteredImage, shares: Sequence[float] | None = None) -> None:
    """Draw up to `CLUSTERS_AN_IMAGE` clusters, of different patterns. Without `shares`, every pattern is as likely."""
    rng = altered.inserter.canvas.rng
    for index in rng.choice(len(Pattern), CLUSTERS_AN_IMAGE, replace=False, p=shares):
        altered.inserter.cluster(list(Pattern)[index], densest_of=int(rng.choice(_DENSEST_OF)))


def training_copy(original: Example, cutouts: Sequence[Image], rng: np.random.Generator) -> Example | None:
    """Return a copy with clusters and benign things in it, most often under one other processing."""
    altered = start_altering(original, cutouts, rng)
    pixels = altered.inserter.canvas.pixels
    white = pixels.max()
    altered.inserter.cluster(IN_DUCTS[rng.integers(len(IN_DUCTS))])  # these are the hardest to tell from an artery
    insert_clusters(altered, SHARES)
    altered.inserter.benign()
    choices = [*FOR_TRAINING.values(), FOR_TRAINING[FILM], FOR_TRAINING[EQUALISED]]  # these two differ most
    steps = [] if rng.random() < _UNPROCESSED_SHARE else [choices[rng.integers(len(choices))]]
    if steps:  # metal would take most of the grey values that processing has
        np.minimum(pixels, 1.5 * white, out=pixels)
    return altered.example(steps)


def _pixels_at(points_mm: Points, canvas: Canvas) -> tuple[Points, Points]:
    at = np.clip(points_mm / canvas.spacing_mm, 0, np.subtract(canvas.pixels.shape, 1)).astype(int)
    return at[:, 0], at[:, 1]
