"""The shape prior, which is what real torsos' landmarks have in common, and the belief that each cue narrows it to."""

from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Literal

import numpy as np
import scipy  # which loads each of its parts when it is first used
from pydantic import BaseModel, ConfigDict

from senod_workers.arrays import PixelPoint, Points, Values
from senod_workers.contract.landmarks import Breast, Landmarks

# A shape is 37 points. Pairs hold the patient's right, then her left.
CONTOUR_POINTS = 17
CONTOURS = (slice(0, 17), slice(17, 34))
ARMPITS = (0, 17)
MEDIAL_ENDS = (16, 33)
NIPPLES = (34, 35)
NOTCH = 36
POINTS = 37

DOWN = np.array([1.0, 0.0])
ACROSS = np.array([0.0, 1.0])

_FREEDOM = 0.015
"""How far, in armpit widths, each stretch of a contour may leave every shape that the prior has seen."""


class ShapePrior(BaseModel):
    """Principal components of shapes whose notch is at the origin and whose armpits are one unit apart."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    format: Literal[1]
    seed: int
    cases: int
    width_cm: float
    """The mean distance between the armpits."""
    mean: list[float]
    modes: list[list[float]]
    """Each is one standard deviation long."""


@cache
def shipped_prior() -> ShapePrior:
    """Return the shape prior that comes with senod."""
    return ShapePrior.model_validate_json((files("senod_workers") / "models" / "torso-shape.json").read_bytes())


@dataclass(frozen=True)
class Belief:
    """Where a torso's landmarks may be, given the cues so far: a Gaussian over a shape's 74 coordinates."""

    mean: Values
    covariance: Values

    @property
    def points(self) -> Points:
        """The likeliest shape, as (37, 2) points."""
        return self.mean.reshape(POINTS, 2)

    @property
    def width(self) -> float:
        """The distance between the armpits."""
        return float(np.linalg.norm(self.points[ARMPITS[1]] - self.points[ARMPITS[0]]))

    def spread(self, index: int, direction: Values) -> float:
        """Return the standard deviation of one point along `direction`."""
        row = probe(index, direction)
        return float(np.sqrt(row @ self.covariance @ row))

    def given(self, probes: Values, values: Values, errors: Values) -> "Belief":
        """Return the belief after measuring `probes @ shape` as `values`, with standard deviations `errors`."""
        shared = probes @ self.covariance
        gain = np.linalg.solve(shared @ probes.T + np.diag(errors**2), shared).T
        return Belief(self.mean + gain @ (values - probes @ self.mean), self.covariance - gain @ shared)

    def given_along(self, index: int, direction: Values, value: float, error: float) -> "Belief":
        """Return the belief after measuring one point's place along `direction`."""
        return self.given(probe(index, direction)[None], np.array([value]), np.array([error]))

    def given_point(self, index: int, point: Values, error: float) -> "Belief":
        """Return the belief after measuring one point's row and column."""
        return self.given(np.stack([probe(index, DOWN), probe(index, ACROSS)]), point, np.full(2, error))


def probe(index: int, direction: Values) -> Values:
    """Return the row vector that takes a shape to one point's place along `direction`."""
    row = np.zeros(2 * POINTS)
    row[2 * index : 2 * index + 2] = direction
    return row


def belief_from_nipples(prior: ShapePrior, nipples: Points) -> Belief:
    """Return where the other landmarks may be, with position, size and a few degrees of tilt left open."""
    mean = np.reshape(prior.mean, (POINTS, 2))
    mean = mean - mean[list(NIPPLES)].mean(axis=0)
    width = float((nipples[1, 1] - nipples[0, 1]) / (mean[NIPPLES[1], 1] - mean[NIPPLES[0], 1]))
    pose = [
        np.tile(DOWN, POINTS),
        np.tile(ACROSS, POINTS),
        0.3 * mean.ravel(),
        0.04 * (mean[:, ::-1] * (1, -1)).ravel(),
    ]
    modes = np.vstack([prior.modes, pose])
    steps = np.subtract.outer(np.arange(CONTOUR_POINTS), np.arange(CONTOUR_POINTS))
    free = _FREEDOM**2 * np.kron(np.exp(-0.5 * (steps / 1.5) ** 2), np.eye(2))
    covariance = modes.T @ modes + scipy.linalg.block_diag(free, free, _FREEDOM**2 * np.eye(6))
    belief = Belief((width * mean + nipples.mean(axis=0)).ravel(), width**2 * covariance)
    for index, nipple in zip(NIPPLES, nipples, strict=True):
        belief = belief.given_point(index, nipple, 0.001 * width)
    return belief


def as_landmarks(shape: Points, scale_mark: Values | None) -> Landmarks:
    """Return a shape's 37 points as `Landmarks`."""

    def point(values: Values) -> PixelPoint:
        return float(values[0]), float(values[1])

    right, left = (Breast(point(shape[NIPPLES[s]]), tuple(map(point, shape[CONTOURS[s]]))) for s in (0, 1))
    return Landmarks(point(shape[NOTCH]), None if scale_mark is None else point(scale_mark), right, left)
