"""Search both views of a data set's breasts, and note which of their marks truly belong together."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from senod_workers.arrays import Image, Values
from senod_workers.learning.anatomy.drawn_pairs import DEPTH_ERROR_MM, SolidCluster, ViewCanvas
from senod_workers.learning.datasets import MarkedImage, as_dataset_error, box_centres, distances_to_boxes, read_pixels
from senod_workers.mammography.calcifications.detector import detect
from senod_workers.mammography.calcifications.findings import Findings
from senod_workers.mammography.calcifications.model import Detector, shipped_model
from senod_workers.mammography.calcifications.reports import sighting_of
from senod_workers.mammography.location import NippleLine, nipple_line
from senod_workers.mammography.pairing import Sighting
from senod_workers.mammography.working_image import working_image

ROUNDS = 4
"""How often clusters are drawn into each benign breast."""
UNKNOWN = -1
"""What a mark shows if it lies on no outlined or drawn cluster."""

_ONE_VIEW_CHANCE = 0.1
"""That a view gets a further cluster, which the other does not show. The breast's own marks come on top of those."""
_NEAR_MM = 2.0

BreastViews = tuple[MarkedImage, MarkedImage]
"""One breast's CC and MLO views."""


@dataclass(frozen=True)
class KnownMarks:
    """The marks of one view, the highest score first, and the number of the cluster that each shows."""

    sightings: list[Sighting]
    shows: list[int]


PairTrial = tuple[KnownMarks, KnownMarks]
"""The marks of a breast's CC and MLO view."""


def breasts_of(images: Sequence[MarkedImage]) -> list[BreastViews]:
    """Return the breasts of which there is exactly one CC and one MLO view."""
    by_breast = defaultdict(list)
    for image in sorted(images, key=lambda image: (image.row.patient_id, image.row.side, image.row.view)):
        if image.row.side and image.row.view in ("CC", "MLO"):
            by_breast[image.row.patient_id, image.row.side].append(image)
    return [(own[0], own[1]) for own in by_breast.values() if [image.row.view for image in own] == ["CC", "MLO"]]


def outlined_trial(breast: BreastViews) -> PairTrial:
    """Return the marks of a breast whose views have as many outlines. Those correspond in their order of depth."""

    def known(view: _SearchedView) -> KnownMarks:
        boxes = view.image.clusters / view.image.row.spacing_mm - 0.5
        findings, line = view.search(view.density.copy())
        if line:
            middles = box_centres(boxes).tolist()
            boxes = boxes[np.argsort([line.locate((row, column)).depth_mm for row, column in middles])]
        return _known_marks(findings, line, dict(enumerate(boxes)))

    return known(_SearchedView(breast[0])), known(_SearchedView(breast[1]))


def drawn_trials(breast: BreastViews, rng: np.random.Generator) -> Iterator[PairTrial]:
    """Yield the marks of a breast into which one or two clusters are drawn, and at times one more in a single view."""
    views, canvases = [_SearchedView(image) for image in breast], []
    for view in views:
        findings, line = view.search(view.density.copy())
        if line is None:
            return
        canvases.append(ViewCanvas(view.image.row.view, findings, line))
    length_mm = min(canvas.line.length_mm for canvas in canvases)
    for _ in range(ROUNDS):
        # The clusters of both views have the numbers 0 and 1. One that a single view shows has 2 or 3.
        shared = {number: SolidCluster.random(rng) for number in range(rng.integers(1, 3))}
        errors_mm, known = rng.laplace(0, DEPTH_ERROR_MM, 4), []
        for own_number, error_share, view, canvas in zip((2, 3), (0.5, -0.5), views, canvases, strict=True):
            clusters = dict(shared)
            if rng.uniform() < _ONE_VIEW_CHANCE:
                clusters[own_number] = SolidCluster.random(rng)
            density, boxes = view.density.copy(), {}
            for number, cluster in clusters.items():
                depth_mm = cluster.depth_share * length_mm + error_share * errors_mm[number]
                boxes[number] = canvas.draw(density, cluster, depth_mm, rng)
            known.append(_known_marks(*view.search(density), boxes))
        yield known[0], known[1]


class _SearchedView:
    """An image that is searched again and again, with other pixels."""

    def __init__(self, image: MarkedImage) -> None:
        self.image = image
        self._mammogram, self._head = read_pixels(image.path, image.source, spacing_mm=image.row.spacing_mm)
        self.density = self._mammogram.density

    def search(self, density: Image) -> tuple[Findings, NippleLine | None]:
        row, detector = self.image.row, Detector(shipped_model())
        mammogram = replace(self._mammogram, density=density)
        with as_dataset_error(self.image.source):
            prepared = working_image(mammogram, view=row.view, head=self._head, working_mm=detector.model.working_mm)
        found = detect(prepared, detector)
        if found.nipple is None or found.upright is None:
            return found, None
        spacing_mm = row.spacing_mm, row.spacing_mm
        line = nipple_line(
            found.nipple, found.breast, found.pectoral, upright=found.upright, spacing_mm=spacing_mm, view=row.view
        )
        return found, replace(line, top_sign=1)  # pairs do not depend on which end is the outer one


def _known_marks(findings: Findings, line: NippleLine | None, boxes: dict[int, Values]) -> KnownMarks:
    """Return an image's marks, each with the true cluster that it shows.

    A mark shows the cluster whose box is nearest to its centre, if that is near. Without a nipple there are none.
    """
    if line is None:
        return KnownMarks([], [])
    marks, numbers = findings.attention_marks, list(boxes)
    centres = np.reshape([mark.centre for mark in marks], (-1, 2))
    apart_mm = distances_to_boxes(centres, np.array([*boxes.values()])) * line.spacing_mm[0]
    shows = [numbers[row.argmin()] if row.min() <= _NEAR_MM else UNKNOWN for row in apart_mm]
    return KnownMarks([sighting_of(mark, line.locate(mark.centre)) for mark in marks], shows)
