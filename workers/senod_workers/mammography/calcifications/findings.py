"""What a search of one image finds. Positions are in stored pixels."""

from dataclasses import dataclass, replace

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

    def shifted(self, columns: int) -> "Findings":
        """Return what was found in a part of an image, in the pixels of the whole."""

        def moved(*points: PixelPoint) -> Outline:
            return tuple((row, round(column + columns, 2)) for row, column in points)

        def each(specks: tuple[Calcification, ...]) -> tuple[Calcification, ...]:
            return tuple(replace(speck, centre=moved(speck.centre)[0]) for speck in specks)

        clusters = tuple(
            replace(c, centre=moved(c.centre)[0], outline=moved(*c.outline), members=each(c.members))
            for c in self.clusters
        )
        pectoral = moved(*self.pectoral) if self.pectoral else None
        return Findings(moved(*self.breast), pectoral, clusters, each(self.calcifications))
