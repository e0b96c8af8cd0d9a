"""What a search of one image finds. Positions are in stored pixels."""

from dataclasses import dataclass

Point = tuple[float, float]
"""(row, column), with pixel centres on whole numbers."""

Outline = tuple[Point, ...]
"""The corners of a polygon. The first is not repeated."""


@dataclass(frozen=True)
class Calcification:
    centre: Point
    long_axis_mm: float
    certainty: float


@dataclass(frozen=True)
class Cluster:
    centre: Point
    outline: Outline
    long_axis_mm: float
    certainty: float
    members: tuple[Calcification, ...]


@dataclass(frozen=True)
class Findings:
    """`calcifications` holds those that belong to no cluster. Both lists start with the most certain."""

    breast: Outline
    pectoral: Outline | None
    clusters: tuple[Cluster, ...]
    calcifications: tuple[Calcification, ...]

    @property
    def specks(self) -> tuple[Calcification, ...]:
        """Every calcification, in a cluster or not."""
        return (*(member for cluster in self.clusters for member in cluster.members), *self.calcifications)
