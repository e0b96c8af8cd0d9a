"""Search a site's images once, and keep each one's best places: their evidence in memory, their pictures on disk."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import BinaryIO

import numpy as np

from senod_workers.arrays import Image, Mask, Values
from senod_workers.learning.calcifications.adaptation.site_images import SiteImage
from senod_workers.learning.calcifications.examples import CLEAR_MM
from senod_workers.learning.calcifications.fitting.batches import TissueWindow, WindowSet
from senod_workers.learning.datasets import CLUSTER_TOLERANCE_MM, distances_to_boxes, stored_mm
from senod_workers.mammography.calcifications.detector import cut_window, find_clusters, judge_places
from senod_workers.mammography.calcifications.detector.specks import describe_candidates, rate
from senod_workers.mammography.calcifications.model import ClusterScore, Model
from senod_workers.mammography.working_image import WorkingImage

PLACES_AN_IMAGE = 6
"""These are kept, the highest score first, and any other that lies on a marked cluster."""


@dataclass(frozen=True)
class ImagePlaces:
    """The best places of one image."""

    site_image: SiteImage
    centres_mm: Values
    evidence: Values
    windows: list[Image]


@dataclass(frozen=True)
class Target:
    """A cluster that should get a mark, with the places that may be it: those on its box, or all of its breast's."""

    patient: str
    places: list[int]
    is_sure: bool = True
    """False for a cancer that may not have shown as calcifications."""


@dataclass
class SitePlaces:
    """The places of all images, by number. `file` takes their pictures, so that memory stays flat."""

    file: BinaryIO
    evidence: list[Values] = field(default_factory=list)
    patients: list[str] = field(default_factory=list)
    detector_mm: list[float] = field(default_factory=list)
    false: list[int] = field(default_factory=list)
    """The places that need no mark."""
    read_images: list[tuple[str, list[int]]] = field(default_factory=list)
    """Each fully read image's patient, and those of its places where a mark would be false."""
    targets: dict[object, Target] = field(default_factory=dict)
    _shape: tuple[int, ...] = ()

    def add(self, searched: ImagePlaces) -> None:
        """Number an image's places, and sort them by what is known of it."""
        known, numbers = searched.site_image, len(self.evidence) + np.arange(len(searched.evidence))
        row = known.image.row
        for evidence, window in zip(searched.evidence, searched.windows, strict=True):
            self.file.write(window.tobytes())
            self.evidence.append(evidence)
            self.patients.append(row.patient_id)
            self.detector_mm.append(row.spacing_mm)
            self._shape = window.shape
        self.file.flush()

        def is_near(boxes: Values, reach_mm: float) -> Mask:
            return distances_to_boxes(searched.centres_mm, boxes) <= reach_mm

        for index, is_on in enumerate(is_near(known.image.clusters, CLUSTER_TOLERANCE_MM).T):
            self.targets[row.image_id, index] = Target(row.patient_id, numbers[is_on].tolist())
        if known.cancer:
            breast = Target(row.patient_id, [], known.cancer.is_surely_calcified)
            self.targets.setdefault(known.cancer.key, breast).places.extend(numbers.tolist())
        real = np.vstack([known.image.clusters, known.benign])
        is_false = is_near(known.rejected, 0).any(axis=1) | known.is_fully_read
        self.false += numbers[is_false & ~is_near(real, CLEAR_MM).any(axis=1)].tolist()
        if known.is_fully_read:
            self.read_images.append(
                (row.patient_id, numbers[~is_near(real, CLUSTER_TOLERANCE_MM).any(axis=1)].tolist())
            )

    def picture(self, place: int) -> Image:
        """Read a place's window back."""
        size = 2 * int(np.prod(self._shape))
        return np.frombuffer(os.pread(self.file.fileno(), size, place * size), np.float16).reshape(self._shape)

    def windows(self, weights: Mapping[int, float], doubt: float = 0.0) -> WindowSet:
        """Return the places that have a weight, as windows to learn from."""
        places = list(weights)

        def read(index: int) -> TissueWindow:
            return TissueWindow(self.picture(places[index]), self.detector_mm[places[index]], doubt)

        return WindowSet(np.array(list(weights.values())), read)


def search_site_image(known: SiteImage, prepared: WorkingImage, model: Model, score: ClusterScore) -> ImagePlaces:
    """Find the model's specks in a working image, and return the places that this score likes best."""
    candidates = describe_candidates(prepared)
    judged = judge_places(candidates, rate(candidates, model), score.networks)
    clusters = find_clusters(judged, score)
    centres_mm = stored_mm(known.image, prepared.frame, np.array([cluster.centre for cluster in clusters]))
    is_on_cluster = (distances_to_boxes(centres_mm, known.image.clusters) <= CLUSTER_TOLERANCE_MM).any(axis=1)
    is_kept = is_on_cluster | (np.arange(len(clusters)) < PLACES_AN_IMAGE)
    places = np.array([cluster.place for cluster in clusters], dtype=int)[is_kept]
    windows = [
        cut_window(candidates.image, centre, model.working_mm).astype(np.float16)
        for centre in judged.places.centres[places]
    ]
    return ImagePlaces(known, centres_mm[is_kept], judged.evidence[places], windows)
