"""What a search of one image finds. Positions are in stored pixels."""

from dataclasses import dataclass

from senod_workers.arrays import PixelPoint

Outline = tuple[PixelPoint, ...]
"""The corners of a polygon. The first is not repeated."""


@dataclass(frozen=True)
class Calcification:
    """One calcification. `certainty` is the chance, from 0 to 1, that a reader would mark it as one."""

    centre: PixelPoint
    long_axis_mm: float
    certainty: float


@dataclass(frozen=True)
class Cluster:
    """A group of three or more calcifications that lie close together."""

    centre: PixelPoint
    outline: Outline
    long_axis_mm: float
    certainty: float
    members: tuple[Calcification, ...]


@dataclass(frozen=True)
class Findings:
    """What the search of one image found.

    `calcifications` holds those that belong to no cluster. Both lists start with the most certain.
    """

    breast: Outline
    pectoral: Outline | None
    clusters: tuple[Cluster, ...]
    calcifications: tuple[Calcification, ...]

    @property
    def specks(self) -> tuple[Calcification, ...]:
        """Return every calcification, in a cluster or not."""
        return (*(member for cluster in self.clusters for member in cluster.members), *self.calcifications)
