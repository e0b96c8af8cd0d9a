"""The fitted classifiers and their file format: plain JSON, so loading runs no code."""

import codecs
import hashlib
import math
from base64 import b64decode, b64encode
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import (
    AfterValidator,
    Field,
    PositiveFloat,
    SerializerFunctionWrapHandler,
    ValidationError,
    field_validator,
    model_serializer,
    model_validator,
)

from senod_workers.arrays import Values
from senod_workers.constants.limits import MODEL_NAME, WORKING_RANGE_MM
from senod_workers.contract import OperatingPoint
from senod_workers.mammography.calcifications.shapes import (
    FEATURE_COUNT,
    FEATURE_SET,
    KIND_PARAMETERS,
    PARAMETERS,
    PLACE_FEATURE_COUNT,
)
from senod_workers.model_files import ModelError, NamedModel, Part

MAX_MODEL_BYTES = 20_000_000

Chance = Annotated[float, Field(gt=0, lt=1)]
FeatureVector = Annotated[list[float], Field(min_length=FEATURE_COUNT, max_length=FEATURE_COUNT)]


class Svm(Part):
    """An RBF support vector machine on a reduced set of centres, none of which is a training row."""

    mean: FeatureVector
    scale: Annotated[list[PositiveFloat], Field(min_length=FEATURE_COUNT, max_length=FEATURE_COUNT)]
    gamma: PositiveFloat
    centres: list[FeatureVector] = Field(min_length=1)
    weights: list[float]
    bias: float

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if len(self.weights) != len(self.centres):
            raise ValueError("needs one weight for each centre")
        return self

    def decide(self, features: Values) -> Values:
        """Return the signed margin of each row of `features`."""
        rows, centres = (features - self.mean) / self.scale, np.array(self.centres)
        distances = (rows**2).sum(axis=1)[:, None] - 2 * rows @ centres.T + (centres**2).sum(axis=1)
        margins: Values = np.exp(-self.gamma * distances) @ self.weights + self.bias
        return margins


class Calibration(Part):
    """Logistic curves from evidence to certainty. Each lists its weights, then its intercept."""

    alone: tuple[float, float, float]
    """From a speck's SVM margin and its networks' log odds to its own certainty."""
    in_company: tuple[float, float, float]
    """From its own certainty and the specks near it to its final certainty."""
    cluster: tuple[float, float]
    """From the odds that enough members of a group are real to the group's certainty."""


def logistic(curve: tuple[float, ...], evidence: Values) -> Values:
    """Return a certainty for each row of `evidence`. `curve` lists the weights, then the intercept."""
    return to_chances(evidence @ curve[:-1] + curve[-1])


def to_chances(log_odds: Values) -> Values:
    """Return the chances, from 0 to 1, that have these log odds."""
    chances: Values = np.exp(-np.logaddexp(0, -log_odds))
    return chances


def to_log_odds(chances: Values) -> Values:
    """Return the log odds of chances between 0 and 1."""
    log_odds: Values = np.log(chances / (1 - chances))
    return log_odds


class CertaintyLimits(Part):
    """The least certainty that earns a mark."""

    single: Chance
    member: Chance
    """The least certainty at which a speck counts as a member of a group."""
    cluster: Chance
    """The least certainty at which a group that needs no attention is reported."""


def _networks_of(size: int) -> AfterValidator:
    """Return the check that each packed network has `size` finite parameters."""

    def check(networks: list[str]) -> list[str]:
        if not networks or not all(len(one) == size and np.isfinite(one).all() for one in map(unpack, networks)):
            raise ValueError(f"needs networks of {size} finite numbers each")
        return networks

    return AfterValidator(check)


KindNetworks = Annotated[list[str], _networks_of(KIND_PARAMETERS)]
LeastScores = Annotated[dict[OperatingPoint, Chance], Field(min_length=len(OperatingPoint))]
Curve = Annotated[tuple[float, ...], Field(min_length=PLACE_FEATURE_COUNT + 2, max_length=PLACE_FEATURE_COUNT + 2)]


class ClusterNetwork(Part):
    """A network that judges the tissue around a place, as an ONNX graph in Base64."""

    onnx: str = Field(repr=False)
    sha256: str
    """Of the graph. It lets the daemon refuse a damaged one without running it."""

    @classmethod
    def of(cls, graph: bytes) -> Self:
        """Wrap a serialised ONNX graph."""
        return cls(onnx=b64encode(graph).decode(), sha256=hashlib.sha256(graph).hexdigest())

    @property
    def graph(self) -> bytes:
        """The serialised ONNX graph."""
        return b64decode(self.onnx, validate=True)

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if hashlib.sha256(self.graph).hexdigest() != self.sha256:
            raise ValueError("the network does not have its hash")
        return self


class ClusterScore(Part):
    """The part of a model that decides which clusters get a mark."""

    networks: list[ClusterNetwork]
    curves: list[Curve] = Field(min_length=1)
    """Logistic curves. Each lists its weights for a place's features and the networks' log odds, then its intercept."""
    offset: float
    """Added to each curve's log odds, since clusters are far rarer in life than among the drawn ones."""
    least_scores: LeastScores
    """Of a mark. That of `specific` is also the least score of a strong mark."""


class Format2Scorer(Part):
    """How format 2 stores its one curve. The last two weights lower a score, for scatter and for coarse bodies."""

    weights: list[float] = Field(min_length=7, max_length=7)
    bias: float
    offset: float


class Format2Triage(Part):
    """How format 2 stores its kind networks and its cluster score, which has no network."""

    networks: KindNetworks
    scorer: Format2Scorer
    least_scores: LeastScores

    def as_cluster_score(self) -> ClusterScore:
        """Return the score that this gives to a cluster with no scatter and no coarse body near it."""
        *raising, scatter, bodies = self.scorer.weights
        intercept = self.scorer.bias + scatter * math.log(3) + bodies * math.log(0.2)
        curve = (*raising, *[0.0] * (PLACE_FEATURE_COUNT + 1 - len(raising)), intercept)
        return ClusterScore(networks=[], curves=[curve], offset=self.scorer.offset, least_scores=self.least_scores)


_PARTS: dict[int, set[str]] = {1: set(), 2: {"triage"}, 3: {"kinds", "score"}}
"""The optional fields that each format has."""


class Model(NamedModel):
    """A fitted calcification model, as its file holds it."""

    format: Literal[1, 2, 3]
    feature_set: int
    name: str = Field(pattern=MODEL_NAME)
    working_mm: float = Field(ge=WORKING_RANGE_MM[0], le=WORKING_RANGE_MM[1])
    operating_points: dict[OperatingPoint, CertaintyLimits] = Field(min_length=len(OperatingPoint))
    calibration: Calibration
    svm: Svm
    networks: Annotated[list[str], _networks_of(PARAMETERS)]
    """The parameters of each, as little-endian half floats in Base64."""
    triage: Format2Triage | None = None
    kinds: KindNetworks | None = None
    score: ClusterScore | None = None

    @field_validator("feature_set")
    @classmethod
    def _fits_this_version(cls, feature_set: int) -> int:
        if feature_set != FEATURE_SET:
            raise ValueError(f"this senod computes feature set {FEATURE_SET}")
        return feature_set

    @model_validator(mode="after")
    def _has_its_formats_parts(self) -> Self:
        if {part for part in ("triage", "kinds", "score") if getattr(self, part) is not None} != _PARTS[self.format]:
            raise ValueError("format 3 has kinds and a score, format 2 has a triage, and format 1 has none of them")
        return self

    @model_serializer(mode="wrap")
    def _as_saved(self, dump: SerializerFunctionWrapHandler) -> dict[str, object]:
        """Leave out the parts of other formats, so that an older model keeps its hash."""
        return {name: value for name, value in dump(self).items() if value is not None}

    @property
    def kind_networks(self) -> list[str]:
        """The networks that tell kinds apart. A model of format 1 borrows the shipped model's."""
        return self.triage.networks if self.triage else self.kinds or shipped_model().kind_networks

    @cached_property
    def score_in_use(self) -> ClusterScore:
        """The cluster score. A model of format 1 borrows the shipped model's."""
        return self.triage.as_cluster_score() if self.triage else self.score or shipped_model().score_in_use

    @property
    def version(self) -> str:
        """The name and the start of the hash, as results state them, with the hash of a model that it borrows from."""
        return f"{super().version}+{shipped_model().digest[:8]}" if self.format == 1 else super().version


@dataclass(frozen=True)
class Detector:
    """A model at one of its operating points."""

    model: Model
    point: OperatingPoint = OperatingPoint.BALANCED

    @property
    def version(self) -> str:
        """Return the model's version and the operating point, as results state them."""
        return f"{self.model.version} {self.point}"


def pack(parameters: Values) -> str:
    """Return network parameters as little-endian half floats in Base64."""
    return b64encode(parameters.astype("<f2").tobytes()).decode()


def unpack(text: str) -> Values:
    """Return the network parameters that `pack` wrote."""
    return np.frombuffer(b64decode(text, validate=True), "<f2").astype(np.float32)


def load_model(path: Path | None) -> Model:
    """Return the model in the file, or the shipped one."""
    if path is None:
        return shipped_model()
    try:
        with path.open("rb") as file:
            text = file.read(MAX_MODEL_BYTES + 1)
    except OSError as error:
        raise ModelError(f"cannot read the model {path}: {error.strerror}") from error
    if len(text) > MAX_MODEL_BYTES:
        raise ModelError(f"{path} is not a calcification model: it is over {MAX_MODEL_BYTES // 10**6} MB")
    try:
        return _parsed(text.removeprefix(codecs.BOM_UTF8))
    except ValidationError as error:
        problem = min(error.errors(), key=lambda problem: problem["loc"][:1] not in (("format",), ("feature_set",)))
        where = repr(".".join(map(str, problem["loc"])))[1:-1]
        cause = ": ".join(filter(None, (where, problem["msg"].removeprefix("Value error, "))))
        raise ModelError(f"{path} is not a usable calcification model: {cause}") from error


@lru_cache(maxsize=1)
def _parsed(text: bytes) -> Model:
    """Parse a model's file. The last is kept, with its digest, since each call of the Python API names it anew."""
    return Model.model_validate_json(text)


@cache
def shipped_model() -> Model:
    """Return the model that comes with senod."""
    return Model.model_validate_json((files("senod_workers") / "models/calcifications.json").read_bytes())
