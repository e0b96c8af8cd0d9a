"""Turn a marked image into an example to learn from: its candidate specks, each with a label."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from senod_workers.arrays import Image, Mask, Points, Values
from senod_workers.learning.calcifications.simulation import CUTOUT_MM, CUTOUT_PX, InsertedCluster, boxes_of
from senod_workers.learning.datasets import MarkedImage, distances_to_boxes, prepare_image, stored_mm
from senod_workers.mammography.calcifications.detector.specks import Candidates, describe_candidates
from senod_workers.mammography.calcifications.detector.specks.kinds import COARSE, FINE, cut_kind_patches
from senod_workers.mammography.calcifications.shapes import KIND_COUNT
from senod_workers.mammography.filters import outline, sample
from senod_workers.mammography.working_image import WorkingImage

POSITIVE, NEGATIVE, UNKNOWN = 1, 0, -1
CLUSTERED, IN_DUCT, HARMLESS = range(KIND_COUNT, KIND_COUNT + 3)
"""More values of `Example.kinds`: a speck in a true cluster, one in a linear cluster, anything on a benign image."""

MARKS_AT_FULL_WEIGHT = 60
"""A patient with more marks than this, copies included, counts for less with each, so that no one patient decides."""
_MOST_UNMARKED = 5.0
"""How many likely calcifications without a mark count in full on one image. Even a `complete` image may have hundreds,
in an artery or in dense scatter, and they are no tissue."""
ON_MARK_MM, NEAR_MARK_MM = 0.35, 1.0
"""A candidate within the first distance of a mark is on it. Within the second, it is no negative."""
ON_CLUSTER_MM, CLEAR_MM = 1.0, 10.0
"""The same for a place and a cluster."""
DOUBT_IF_BENIGN, DOUBT_IF_NORMAL = 0.15, 0.02
"""The chance that a true fine group goes unmarked on such an image. On a BI-RADS 2 image it may have been stable for
years, which one image cannot show. Pressing it down would teach the network to dismiss real clusters."""

_FINE_UP_TO_MM, _COARSE_FROM_MM = 0.8, 1.3
"""A mark's box tells its kind only outside this range."""
_MOST_SURPRISING = 200
"""This many candidates of an image take their kind from a marked cluster around them, or from its BI-RADS."""
_CUTOUTS_AN_IMAGE = 8


@dataclass(frozen=True)
class Example:
    """A marked image, or an altered copy of one, with its labelled candidates."""

    image: MarkedImage
    candidates: Candidates
    labels: Values
    """`POSITIVE`, `NEGATIVE` or `UNKNOWN` for each candidate."""
    kinds: Values
    """For each candidate, one of the detector's kinds, or `CLUSTERED`, `IN_DUCT`, `HARMLESS` or `UNKNOWN`."""
    breast_mm: Points
    """The outline of the searched tissue, in mm from the stored image's corner."""
    cutouts: tuple[Image, ...] = ()
    """Pictures of some of its marked fine specks, to insert elsewhere."""
    inserted: tuple[InsertedCluster, ...] = ()
    is_copy: bool = False

    @property
    def patient(self) -> str:
        """Return the id that folds are split on."""
        return self.image.row.patient_id

    @property
    def doubt(self) -> float:
        """Return the chance that a true fine group would have no mark, if the image is benign."""
        return DOUBT_IF_NORMAL if self.image.row.labels == "normal" else DOUBT_IF_BENIGN

    @cached_property
    def kind_patches(self) -> Values:
        """Return the pictures of the candidates whose kind is known."""
        return cut_kind_patches(self.candidates, np.flatnonzero(self.kinds != UNKNOWN))

    def in_mm(self, points: Points) -> Points:
        """Turn points of the working image into mm from the stored image's corner."""
        return stored_mm(self.image, self.candidates.frame, points)

    def label_places(self, centres: Points) -> tuple[Mask, Mask]:
        """Return which places lie on each cluster, as (clusters, places), and which places are clear of all clusters.

        The marked clusters come first, and then the inserted ones.
        """
        boxes = np.vstack([self.image.clusters, boxes_of(self.inserted)])
        away_mm = distances_to_boxes(self.in_mm(centres), boxes)
        return away_mm.T <= ON_CLUSTER_MM, np.all(away_mm > CLEAR_MM, axis=1)


def make_example(image: MarkedImage, *, working_mm: float) -> Example:
    """Read an image, find its candidates and label them."""
    return label_candidates(image, prepare_image(image, working_mm=working_mm))


def label_candidates(image: MarkedImage, prepared: WorkingImage) -> Example:
    """Find and label the candidates of a working image, with the daemon's own first stage."""
    candidates = describe_candidates(prepared)
    points_mm = stored_mm(image, prepared.frame, candidates.points)
    to_specks, to_clusters = (distances_to_boxes(points_mm, boxes) for boxes in (image.calcifications, image.clusters))
    labels = np.full(len(points_mm), NEGATIVE if image.row.is_fully_marked else UNKNOWN)
    labels[(np.hstack([to_specks, to_clusters]) < NEAR_MARK_MM).any(axis=1)] = UNKNOWN
    labels[first_on_each(to_specks < ON_MARK_MM)] = POSITIVE

    sides_mm = (image.calcifications[:, 2:] - image.calcifications[:, :2]).max(axis=1)
    fine = first_on_each(to_specks[:, sides_mm < _FINE_UP_TO_MM] < ON_MARK_MM)
    kinds = np.full(len(points_mm), UNKNOWN)
    kinds[:_MOST_SURPRISING] = HARMLESS if image.is_benign else UNKNOWN
    kinds[(to_specks[:, sides_mm > _COARSE_FROM_MM] == 0).any(axis=1)] = COARSE
    kinds[fine] = FINE if image.is_benign else UNKNOWN
    kinds[:_MOST_SURPRISING][(to_clusters[:_MOST_SURPRISING] == 0).any(axis=1)] = CLUSTERED

    breast_mm = stored_mm(image, prepared.frame, outline(prepared.tissue, tolerance_px=4))
    cutouts = tuple(_cutout(prepared, candidates, index) for index in fine[:_CUTOUTS_AN_IMAGE])
    # Training holds hundreds of examples, so their pictures are kept in half floats.
    small = {name: getattr(candidates, name).astype(np.float16) for name in ("image", "coarse_image")}
    return Example(image, replace(candidates, **small), labels, kinds, breast_mm, cutouts)


def first_on_each(is_on: Values) -> Values:
    """Return the most surprising candidate on each mark that has one, from (candidates, marks) flags."""
    return np.array([column.argmax() for column in is_on.T if column.any()], dtype=int)


def mark_weights(examples: Sequence[Example]) -> Values:
    """Return, for each example, the weight of each of its marks."""
    marks: Counter[str] = Counter()
    for example in examples:
        marks[example.patient] += int((example.labels == POSITIVE).sum())
    counts = np.maximum(MARKS_AT_FULL_WEIGHT, [marks[example.patient] for example in examples])
    weights: Values = np.sqrt(MARKS_AT_FULL_WEIGHT / counts)
    return weights


def negative_weight(chances: Values) -> float:
    """Return the weight of an image's negatives, given the chance by its looks that each is a calcification."""
    return _MOST_UNMARKED / max(_MOST_UNMARKED, float(chances.sum()))


def _cutout(prepared: WorkingImage, candidates: Candidates, index: int) -> Image:
    """Return a speck's rise above the tissue around it, in units of its noise, faded out beyond its edge."""
    offsets_mm = CUTOUT_MM * (np.moveaxis(np.indices((CUTOUT_PX, CUTOUT_PX)), 0, -1) - CUTOUT_PX // 2)
    picture = sample(prepared.image, candidates.points[index] + offsets_mm / prepared.spacing_mm)
    radius_mm = np.linalg.norm(offsets_mm, axis=2)
    fade = 0.5 ** ((radius_mm / np.clip(0.8 * candidates.long_axis_mm[index], 0.3, 0.6)) ** 4)
    rise: Image = (picture - np.median(picture[radius_mm > 0.6])) * fade / candidates.noise[index]
    return rise.astype(np.float32)
