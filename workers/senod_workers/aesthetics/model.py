"""The fitted grade model and its file format: plain JSON, so loading runs no code. NumPy and pydantic only."""

import operator
from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, PositiveFloat, SerializeAsAny, ValidationError, model_validator

from senod_workers.aesthetics.measuring.noise import LANDMARK_SD, LEAST_CHANGE, score_deviation
from senod_workers.arrays import Values
from senod_workers.contract.measures import ALL, COLOUR, DIMENSIONLESS, EXTRACTORS, FOREIGN, SCAR
from senod_workers.model_files import ModelError, NamedModel, Part

_KNOWN = {*ALL, *(FOREIGN + name for name in COLOUR + SCAR)}
_NODES, _NODE_WEIGHTS = np.polynomial.hermite_e.hermegauss(7)
"""Points and weights that average a smooth function over a standard normal distribution."""
_SHARE_AT_LIMIT = 0.7
"""How much of a floor holds at its limit: just enough to decide the grade."""


class Term(Part):
    """One measure's weight in a fit, and how large it was in the training cases."""

    measure: str
    weight: float = Field(ge=0, le=1e12)
    """Never negative, so a larger difference cannot earn a better grade."""
    excellent_limit: PositiveFloat
    """No excellent training case exceeds this."""
    good_limit: PositiveFloat
    """No good or excellent one does."""
    limit: PositiveFloat
    """None at all does."""


class Fit(Part):
    """Proportional odds: P(grade > k) = logistic(sum(weight * measure ** power) - thresholds[k])."""

    terms: tuple[Term, ...] = Field(min_length=1)
    power: float = Field(gt=0, le=2)
    thresholds: tuple[float, float, float]
    allows_for_noise: bool = Field(default=False, exclude_if=operator.not_)
    """Average the probabilities over the noise of landmarks and tilt. Format 1 lacks it, in its file and its hash."""

    @model_validator(mode="after")
    def _is_ordered(self) -> Self:
        if not self.thresholds[0] < self.thresholds[1] < self.thresholds[2]:
            raise ValueError("thresholds must rise")
        if len(set(self.measures)) < len(self.terms):
            raise ValueError("a measure has two terms")
        return self

    @property
    def measures(self) -> tuple[str, ...]:
        """The names of the terms' measures, in order."""
        return tuple(term.measure for term in self.terms)

    def contributions(self, values: Values) -> Values:
        """Return each term's part of the score, for (n, terms) values."""
        parts: Values = values**self.power * [term.weight for term in self.terms]
        return parts

    def scores(self, values: Values) -> Values:
        """Return the score of each of (n, terms) values, before any floor. The higher, the worse."""
        return np.asarray(self.contributions(values).sum(axis=1))

    def floors(self, values: Values) -> Values:
        """Return the least score that each of (n, terms) values allows, whatever its weight.

        A difference beyond every excellent case scores at least as a typical good one, and one beyond every good
        case as a typical fair one. Otherwise a nipple far to one side, on even contours, would be excellent.
        """
        beyond_excellent, beyond_good = (values > limits for limits in self._limits)
        typical_good, typical_fair = self._typical_scores
        floors: Values = np.select([beyond_good, beyond_excellent], [typical_fair, typical_good], -np.inf)
        return floors

    def probabilities(self, values: Values) -> Values:
        """Return (n, 4) probabilities, from excellent to poor."""
        deviations = self.allows_for_noise * score_deviation(self.measures, self._slopes(values))
        floors = np.array([-np.inf, *self._typical_scores])
        scores = np.maximum(self.scores(values)[:, None], floors)[..., None] + deviations[:, None, None] * _NODES
        at_most = (1 + np.tanh(np.subtract.outer(self.thresholds, scores) / 2)) / 2 @ _NODE_WEIGHTS
        mixed = (at_most * self._floor_shares(values)).sum(axis=2).T / _NODE_WEIGHTS.sum()
        probabilities: Values = np.diff(mixed, axis=1, prepend=0, append=1)
        return probabilities.clip(0, 1)

    def grades(self, values: Values) -> Values:
        """Return the most probable grade of each of (n, terms) values, from 0, excellent, to 3."""
        return np.asarray(self.probabilities(values).argmax(axis=1))

    @property
    def _limits(self) -> Values:
        """(2, terms): the limits of the excellent cases, and of the good ones."""
        return np.array([(term.excellent_limit, min(term.good_limit, term.limit)) for term in self.terms]).T

    @property
    def _typical_scores(self) -> tuple[float, float]:
        """The score of a typical good case, and of a typical fair one."""
        return sum(self.thresholds[:2]) / 2, sum(self.thresholds[1:]) / 2

    def _floor_shares(self, values: Values) -> Values:
        """Return (n, 3) shares: of no floor, of a good case's, and of a fair case's.

        A floor comes in gradually, across the noise of its measure, so that a hair's breadth never turns one sure
        grade into another.
        """
        beyond = values[:, None] - self._limits
        spans = np.minimum([LEAST_CHANGE.get(name, 1e-12) for name in self.measures], self._limits / 2)
        holds = (_SHARE_AT_LIMIT + beyond / spans).clip(0, 1) if self.allows_for_noise else 1.0 * (beyond > 0)
        good, fair = holds.max(axis=2).T
        return np.column_stack([1 - np.maximum(good, fair), np.maximum(good - fair, 0), fair])

    def _slopes(self, values: Values) -> Values:
        """Return how the score grows with each measure, across the span of that measure's noise."""
        slopes = np.zeros(values.shape)
        for at, name in enumerate(self.measures):
            if name in LANDMARK_SD:
                step = LANDMARK_SD[name] * (np.arange(len(self.terms)) == at)
                low, high = np.maximum(values - step, 0), values + step
                slopes[:, at] = (self.scores(high) - self.scores(low)) / (high - low)[:, at]
        return slopes


class Machine(Part):
    """A support vector machine with an RBF kernel. Its vectors are the standardised measures of training patients."""

    measures: tuple[str, ...] = Field(min_length=1)
    mean: tuple[float, ...]
    spread: tuple[PositiveFloat, ...]
    gamma: PositiveFloat
    vectors: tuple[tuple[float, ...], ...]
    weights: tuple[float, ...]

    @model_validator(mode="after")
    def _has_one_shape(self) -> Self:
        if {len(row) for row in (self.mean, self.spread, *self.vectors)} != {len(self.measures)}:
            raise ValueError("mean, spread and each vector need one number for each measure")
        if len(self.weights) != len(self.vectors):
            raise ValueError("each vector needs one weight")
        return self


class SvmFit(Fit):
    """The paper's data replication. The machine gives the score, in log odds, and the terms give only their limits."""

    machine: Machine

    @model_validator(mode="after")
    def _has_its_terms(self) -> Self:
        if not set(self.machine.measures) <= set(self.measures):
            raise ValueError("the machine uses a measure that has no term")
        return self

    def scores(self, values: Values) -> Values:
        """Return the machine's score of each of (n, terms) values."""
        machine = self.machine
        rows = (values[:, [self.measures.index(name) for name in machine.measures]] - machine.mean) / machine.spread
        distances = ((rows[:, None] - np.reshape(machine.vectors, (-1, len(machine.measures)))) ** 2).sum(axis=2)
        return np.asarray(np.exp(-machine.gamma * distances) @ machine.weights)

    def contributions(self, values: Values) -> Values:
        """Return how far each measure raises the score above what it would be if that one showed no difference."""
        without = np.column_stack([self.scores(values * kept) for kept in 1 - np.eye(len(self.terms))])
        return np.asarray(np.maximum(self.scores(values)[:, None] - without, 0))

    def grades(self, values: Values) -> Values:
        """Return the number of boundaries that each of (n, terms) values lies above, as the paper does."""
        floored = np.maximum(self.scores(values), self.floors(values).max(axis=1))
        return np.asarray(np.searchsorted(self.thresholds, floored))


def _svm_if_it_has_a_machine(fit: Any) -> Any:
    return SvmFit.model_validate(fit) if isinstance(fit, dict) and "machine" in fit else fit


class GradeModel(NamedModel):
    """The content of a model file: one fit for each set of measures that a photograph may give."""

    format: Literal[1, 2]
    """Format 2 adds the allowance for noise, and the SVM."""
    kind: Literal["aesthetics"]
    name: str
    extractor: str | None = None
    """What measured the colour and scar of the training photographs, if senod did."""
    fits: tuple[SerializeAsAny[Annotated[Fit, BeforeValidator(_svm_if_it_has_a_machine)]], ...] = Field(min_length=1)
    """The first whose measures are all at hand gives the grade. The last needs only landmarks, with no scale."""

    @model_validator(mode="after")
    def _can_be_fed(self) -> Self:
        if any(name not in _KNOWN for fit in self.fits for name in fit.measures):
            raise ValueError("a term's measure is not one of the 30 measures")
        if self.format == 1 and any(fit.allows_for_noise or isinstance(fit, SvmFit) for fit in self.fits):
            raise ValueError("format: an SVM or an allowance for noise needs format 2")
        if not set(self.fits[-1].measures) <= set(DIMENSIONLESS):
            raise ValueError("the last of the fits must use dimensionless geometry only")
        if self.uses_colour and self.extractor not in EXTRACTORS:
            raise ValueError("its colour and scar were not measured by senod; train it again on photographs")
        return self

    @property
    def uses_colour(self) -> bool:
        """Whether a photograph's colour and scar can change the grade."""
        return any(name in COLOUR + SCAR for fit in self.fits for name in fit.measures)

    def fit_for(self, measures: Mapping[str, float]) -> Fit:
        """Return the first fit that these measures can feed, or else the last."""
        return next((fit for fit in self.fits if measures.keys() >= set(fit.measures)), self.fits[-1])


def load_model(path: Path) -> GradeModel:
    """Read a model file, or raise `ModelError` with the cause."""
    try:
        return GradeModel.model_validate_json(path.read_bytes().removeprefix(b"\xef\xbb\xbf"))
    except OSError as error:
        raise ModelError(f"{path}: {error.strerror}") from error
    except ValidationError as error:
        faults = {".".join(map(str, fault["loc"])): fault["msg"] for fault in error.errors()}
        # A file of another kind or version is wrong everywhere; say that first.
        field = next((key for key in ("kind", "format") if key in faults), next(iter(faults)))
        cause = f"{field}: {faults[field]}" if field else faults[field]
        raise ModelError(f"{path}: not a grade model: {cause.replace('Value error, ', '')}") from error


@cache
def shipped_model() -> GradeModel:
    """Return the model that comes with senod."""
    return GradeModel.model_validate_json((files("senod_workers") / "models/aesthetics.json").read_bytes())
