"""Draw clusters into both views of a real breast, from one shape in three dimensions.

Points are (depth, outward, upward) in millimetres. The CC view shows the first two, and the MLO view the depth and the
diagonal of the others.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from senod_workers.arrays import Image, Points, Values
from senod_workers.mammography.calcifications.findings import Findings
from senod_workers.mammography.location import NippleLine

DEPTH_ERROR_MM = 7.5
"""The mean difference of a finding's depth between two views. Nine real findings in ten differ by 15 mm or less."""

_ACROSS = {"CC": np.array([1.0, 0.0]), "MLO": np.array([1.0, 1.0]) / np.sqrt(2)}
_GRID_MM = 3.0
_FROM_SKIN_MM = 6.0
_HIDDEN_SHARE = 0.15
"""The share of a cluster's specks that each view hides."""


@dataclass(frozen=True)
class SolidCluster:
    """A cluster in the uncompressed breast."""

    specks_mm: Points
    """(n, 3), from its centre."""
    diameters_mm: Values
    contrasts: Values
    """In multiples of the noise."""
    depth_share: float
    across: Values
    """Outward and upward, from -1 to 1 of the breast's width at that depth."""

    @classmethod
    def random(cls, rng: np.random.Generator) -> "SolidCluster":
        """Return one of 5 to 50 specks over 4 to 25 mm, round or drawn out, anywhere in the breast."""
        size = rng.uniform()
        count = round(5 * 10 ** np.clip(size + rng.normal(0, 0.25), 0, 1))
        spread_mm = 4 * 6.25**size / 4 * np.array([1, *rng.uniform(0.4, 1, 2)])
        specks_mm = Rotation.random(random_state=rng).apply(rng.normal(0, spread_mm, (count, 3)))
        angle, radius = rng.uniform(0, 2 * np.pi), np.sqrt(rng.uniform())
        return cls(
            specks_mm=specks_mm,
            diameters_mm=rng.uniform(0.25, 0.55) * rng.lognormal(0, 0.3, count),
            contrasts=rng.uniform(6, 14) * rng.lognormal(0, 0.3, count),
            depth_share=np.sqrt(rng.uniform(0.02, 0.9)),
            across=radius * np.array([np.cos(angle), np.sin(angle)]),
        )


class ViewCanvas:
    """One view of a real breast, and the places in its tissue at which a cluster can be drawn."""

    def __init__(self, view: str, findings: Findings, line: NippleLine) -> None:
        self.line, self._across, self._spacing_mm = line, _ACROSS[view], line.spacing_mm[0]
        breast, step = np.array(findings.breast, np.float32), _GRID_MM / self._spacing_mm
        muscle = np.array(findings.pectoral, np.float32) if findings.pectoral else None
        rows, columns = (np.arange(axis.min(), axis.max(), step).tolist() for axis in breast.T)
        self._points = [
            (row, column)
            for row in rows
            for column in columns
            if cv2.pointPolygonTest(breast, (row, column), True) * self._spacing_mm > _FROM_SKIN_MM
            and (muscle is None or cv2.pointPolygonTest(muscle, (row, column), False) < 0)
        ]
        places = [line.locate(point) for point in self._points]
        self._depths_mm = np.array([place.depth_mm for place in places])
        self._offsets_mm = np.array([place.offset_mm or 0.0 for place in places])

    def draw(self, density: Image, cluster: SolidCluster, depth_mm: float, rng: np.random.Generator) -> Values:
        """Add a cluster to `density`, and return its box in stored pixels: top, left, bottom and right.

        Each view stretches it, hides some specks and changes their contrast in its own way, as compression and the
        tissue above them do.
        """
        misses_mm = np.abs(self._depths_mm - depth_mm)
        strip = np.flatnonzero(misses_mm <= misses_mm.min() + _GRID_MM)
        strip = strip[np.argsort(self._offsets_mm[strip], kind="stable")]
        along_strip = round((len(strip) - 1) * (cluster.across @ self._across + 1) / 2)
        centre = np.array(self._points[strip[along_strip]])
        flat_mm = np.column_stack([cluster.specks_mm[:, 1:] @ self._across, cluster.specks_mm[:, 0]])
        points = centre + flat_mm * rng.lognormal(0, 0.2, 2) / self._spacing_mm
        gains = rng.lognormal(0, 0.25) * rng.lognormal(0, 0.2, len(points))
        gains *= _noise(density, centre) * (rng.uniform(size=len(points)) > _HIDDEN_SHARE)
        for point, diameter_mm, contrast in zip(points, cluster.diameters_mm, gains * cluster.contrasts, strict=True):
            _add_speck(density, point, diameter_mm / self._spacing_mm, contrast)
        return np.concatenate([points.min(axis=0), points.max(axis=0)])


def _noise(density: Image, centre: Values) -> float:
    """Return the spread of the finest detail around a point."""
    top, left = np.maximum(centre.astype(int) - 24, 0)
    patch = density[top : top + 48, left : left + 48].astype(np.float32)
    return float(np.std(patch - cv2.GaussianBlur(patch, (0, 0), 2)))


def _add_speck(density: Image, point: Values, diameter_px: float, contrast: float) -> None:
    reach = int(2 * diameter_px) + 2
    top, left = point.astype(int) - reach
    if min(top, left) < 0:
        return
    patch = density[top : top + 2 * reach + 1, left : left + 2 * reach + 1]
    down, across = np.indices(patch.shape) + np.reshape([top, left] - point, (2, 1, 1))
    patch += contrast * 0.5 ** ((down**2 + across**2) / (diameter_px / 2) ** 2)
