"""The fitted false-positive filter and its file format: plain JSON, so loading runs no code."""

import hashlib
from functools import cache, cached_property
from importlib.resources import files
from typing import Literal

import numpy as np
from pydantic import BaseModel, ConfigDict
from scipy.spatial.distance import cdist
from scipy.special import expit

from senod_workers.arrays import Values


class Svm(BaseModel):
    """An RBF support vector machine on a reduced set of centres, none of which is a training row."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    mean: list[float]
    scale: list[float]
    gamma: float
    centres: list[list[float]]
    weights: list[float]
    bias: float

    def decide(self, features: Values) -> Values:
        """Return the signed margin of each row of `features`."""
        if len(features) == 0:
            return np.empty(0)
        distances = cdist((features - self.mean) / self.scale, self.centres, "sqeuclidean")
        margins: Values = np.exp(-self.gamma * distances) @ self.weights + self.bias
        return margins


class OperatingPoint(BaseModel):
    """The least certainty that earns a mark."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    single: float
    member: float
    """Lower than `single`: a faint speck counts when it has company."""
    cluster: float


class Model(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    format: Literal[1]
    name: str
    feature_set: int
    working_mm: float
    svm: Svm
    calibration: tuple[float, float]
    """Slope and intercept of the logistic curve from margin to certainty."""
    operating_point: OperatingPoint

    def certainty(self, features: Values) -> Values:
        slope, intercept = self.calibration
        certainties: Values = expit(slope * self.svm.decide(features) + intercept)
        return certainties

    @cached_property
    def version(self) -> str:
        """The name, and the start of a hash of every coefficient."""
        return f"{self.name} {hashlib.sha256(self.model_dump_json().encode()).hexdigest()[:8]}"


@cache
def shipped_model() -> Model:
    return Model.model_validate_json((files("senod_workers") / "models/calcifications.json").read_bytes())
